#include "memory/pool.h"
#undef fail /* cmocka has its own */

#include "custom_kinds.h"
#include "small_net.h"

#include <stdatomic.h>

static atomic_long allocations;

#ifdef __SANITIZE_ADDRESS__
/* NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer calls it by this name */
__attribute__((visibility("default"))) void __sanitizer_malloc_hook(const volatile void *block,
                                                                    size_t size) {
  (void)block, (void)size;
  allocations++;
}
#else
/* These stand in for the C library's own, in every library of the process. */
#define COUNTED(name, real, parameters, arguments)                                                 \
  void *real parameters;                                                                           \
  __attribute__((visibility("default"))) void *name parameters {                                   \
    allocations++;                                                                                 \
    return real arguments;                                                                         \
  }
/* NOLINTBEGIN(bugprone-reserved-identifier) */
COUNTED(malloc, __libc_malloc, (size_t size), (size))
COUNTED(calloc, __libc_calloc, (size_t count, size_t size), (count, size))
COUNTED(realloc, __libc_realloc, (void *block, size_t size), (block, size))
COUNTED(memalign, __libc_memalign, (size_t alignment, size_t size), (alignment, size))
COUNTED(aligned_alloc, __libc_memalign, (size_t alignment, size_t size), (alignment, size))
/* NOLINTEND(bugprone-reserved-identifier) */
#endif

static void check_steps_allocate_nothing(int threads, const moonlet_option *options) {
  long at_start = allocations;
  moonlet_model *model = small_net();
  moonlet_batch batch = small_batch();
  double first, loss = 0;
  assert_ok(moonlet_set_threads(threads, &error));
  assert_ok(compile_small_net(model, options));
  assert_ok(moonlet_model_step(model, &batch, &first, &error));
  assert_ok(moonlet_model_step(model, &batch, &first, &error));
  long before = allocations;
  assert_true(before > at_start);
  for (int i = 0; i < 8; i++)
    assert_ok(moonlet_model_step(model, &batch, &loss, &error));
  assert_int_equal(allocations, before);
  assert_true(loss < first);
  release_all(model, &batch);
}

#define BATCH MOONLET_NUMBER("batch", SAMPLES)

TEST(a_step_allocates_nothing) {
  check_steps_allocate_nothing(1, MOONLET_OPTIONS(BATCH));
  check_steps_allocate_nothing(2, MOONLET_OPTIONS(BATCH));
  check_steps_allocate_nothing(
      2, MOONLET_OPTIONS(BATCH, MOONLET_NUMBER("accumulate", 2), MOONLET_NUMBER("clip_norm", 1)));
  check_steps_allocate_nothing(2, MOONLET_OPTIONS(BATCH, MOONLET_TEXT("memory", "2MiB"),
                                                  MOONLET_TEXT("swap", "."),
                                                  MOONLET_TEXT("precision", "f16")));
}

TEST(a_step_through_registered_kinds_allocates_nothing) {
  assert_int_equal(register_kinds(NULL), 0);
  moonlet_model *model = stack_of("wave", NULL, 2, WIDTH);
  moonlet_batch batch = batch_of(MOONLET_SHAPE(SAMPLES, FEATURES));
  assert_ok(compile_with(model, "miss", "adam", OPTIONS(BATCH)));
  step_on(model, &batch);
  long before = allocations;
  step_on(model, &batch);
  assert_int_equal(allocations, before);
  release_all(model, &batch);
}

TEST(views_and_extensions_keep_a_tensor_alive) {
  pool p = {.granule = CACHE_LINE};
  int first = pool_request(&p, 1000, 0, ROLE_ACTIVATION), view = pool_view(&p, first, 200, 400);
  int outside = pool_placeholder(&p, 5000), inner = pool_view(&p, view, 40, 4);
  int meanwhile = pool_request(&p, 1000, 2, ROLE_ACTIVATION);
  pool_request(&p, 2048, 4, ROLE_SCRATCH);
  pool_extend(&p, inner, 3);
  pool_extend(&p, outside, 4);
  assert_ok(pool_place(&p, true, &error));
  int64_t offset = 0;
  assert_int_equal(pool_root(&p, inner, &offset), first);
  assert_int_equal(offset, 240);
  assert_int_equal(llabs(p.tensors.items[first].offset - p.tensors.items[meanwhile].offset), 1024);
  assert_int_equal(p.arena, 2048);
  assert_ok(pool_place(&p, false, &error));
  assert_int_equal(p.arena, 4096);
  free(p.tensors.items);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      in_new_folder(a_step_allocates_nothing),
      cmocka_unit_test(a_step_through_registered_kinds_allocates_nothing),
      cmocka_unit_test(views_and_extensions_keep_a_tensor_alive),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
