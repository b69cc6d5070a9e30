/* A checkpoint that another release wrote, made by editing a run's identity. */
#include "train/identity.h"
#include "small_net.h"

static char *now;

static int record(void **state) {
  (void)state;
  moonlet_model *model = small_net();
  moonlet_batch batch = small_batch();
  moonlet_dataset *data;
  moonlet_run *run;
  assert_ok(compile_small_net(model, NULL));
  assert_ok(moonlet_dataset_tensors(&batch, &data, &error));
  assert_ok(moonlet_run_new(model, data, MOONLET_TRAIN, NULL, &run, &error));
  now = identity_of(&(json_work){&error}, run);
  moonlet_run_release(run);
  moonlet_dataset_release(data);
  release_all(model, &batch);
  return !now;
}

/* Deletes `saved`. */
static moonlet_status check(cJSON *saved) {
  char *text = cJSON_PrintUnformatted(saved);
  moonlet_status status = identity_check(text, saved, now, &error);
  cJSON_free(text);
  cJSON_Delete(saved);
  return status;
}

static cJSON *with_other(const char *const *keys) {
  cJSON *saved = cJSON_Parse(now);
  for (; *keys; keys++)
    assert_true(cJSON_ReplaceItemInObject(saved, *keys, cJSON_CreateString("other")));
  return saved;
}
#define WITH_OTHER(...) with_other((const char *[]){__VA_ARGS__, NULL})

TEST(another_release_may_build_the_same_weights_of_other_ops) {
  assert_ok(check(WITH_OTHER("release")));
  assert_ok(check(WITH_OTHER("release", "graph", "loss", "constants")));
  assert_refused(check(WITH_OTHER("graph")), "the layers or their sizes differ");
  assert_refused(check(WITH_OTHER("release", "graph", "outline")), "the layers");
  assert_refused(check(WITH_OTHER("release", "constants")), "a constant");
  assert_refused(check(WITH_OTHER("release", "graph", "data")), "other data");
}

static cJSON *options_of(const cJSON *saved) {
  return cJSON_GetObjectItem(cJSON_GetObjectItem(saved, "optimizer"), "options");
}

TEST(an_option_that_was_not_saved_has_its_default) {
  cJSON *saved = cJSON_Parse(now);
  cJSON_Delete(cJSON_DetachItemFromObject(options_of(saved), "beta2"));
  assert_ok(check(cJSON_Duplicate(saved, true)));
  cJSON_AddNumberToObject(options_of(saved), "beta2", 0.5);
  assert_refused(check(saved), "beta2 = 0.5, but this one has 0.999");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(another_release_may_build_the_same_weights_of_other_ops),
      cmocka_unit_test(an_option_that_was_not_saved_has_its_default)};
  int failures = cmocka_run_group_tests(tests, record, NULL);
  cJSON_free(now);
  return failures;
}
