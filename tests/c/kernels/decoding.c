/* Attention after past steps, and the softmax that takes its classes in tiles. */
#include "support.h"

#include "kernels/attention.h"
#include "kernels/streamed_softmax.h"

static double attended(const attention *a, int64_t query, int64_t head, int64_t feature) {
  int64_t shared = head / (a->heads / a->kv_heads);
  double total = 0, sum = 0;
  for (int64_t key = 0; key <= a->past + query; key++) {
    double score = 0;
    for (int64_t i = 0; i < a->key_width; i++)
      score += (double)a->q.data[query * a->q.stride + head * a->key_width + i] *
               a->k.data[key * a->k.stride + shared * a->key_width + i];
    total += exp(score * a->scale);
    sum += exp(score * a->scale) * a->v.data[key * a->v.stride + shared * a->value_width + feature];
  }
  return sum / total;
}

static token_rows draw_rows(int64_t rows, int64_t width) {
  return (token_rows){draw_floats(rows * width), width};
}

static void check_attention(isa which, attention *a, bool as_step) {
  const attention_kernels *kernels = attention_kernels_for(which);
  void *scratch = dirty_scratch(
      (as_step ? kernels->step_scratch : kernels->forward_scratch)(a, threads_count()));
  a->out.data = dirty_scratch((size_t)(a->queries * a->out.stride) * sizeof(float));
  a->summaries = dirty_scratch((size_t)(a->heads * a->queries) * sizeof(query_summary));
  (as_step ? kernels->step : kernels->forward)(a, scratch);
  for (int64_t at = a->queries * a->out.stride - 1; at >= 0; at -= 7) {
    int64_t column = at % a->out.stride;
    assert_near(which, a->out.data[at],
                attended(a, at / a->out.stride, column / a->value_width, column % a->value_width),
                1e-5);
  }
  free(scratch), free(a->out.data), free(a->summaries);
}

static void queries_see_the_past_and_not_the_future(void **state) {
  (void)state;
  for (int trial = 0; trial < 24; trial++) {
    bool as_step = trial % 2;
    attention a = {1,
                   draw_between(1, as_step ? 4 : 37),
                   .kv_heads = draw_between(1, 2),
                   .key_width = draw_between(1, 20),
                   .value_width = draw_between(1, as_step ? 140 : 20),
                   .scale = 0.5F,
                   .causal = true,
                   .past = trial < 4 ? 0 : draw_between(1, 270)};
    a.heads = a.kv_heads * draw_between(1, 3);
    a.keys = a.past + a.queries;
    a.q = draw_rows(a.queries, a.heads * a.key_width);
    a.k = draw_rows(a.keys, a.kv_heads * a.key_width);
    a.v = draw_rows(a.keys, a.kv_heads * a.value_width);
    a.out.stride = a.heads * a.value_width;
    threads_set_count((int)draw_between(1, 3));
    FOR_EACH_ISA(which) check_attention(which, &a, as_step);
    free(a.q.data), free(a.k.data), free(a.v.data);
  }
}

/* What is gathered is each class's weight times its id, so a missed rescaling shows. */
static void check_tiles(isa which, const float *logits, int64_t classes, int64_t tile,
                        int64_t label) {
  streamed_row row = {label, .largest = -INFINITY};
  float gathered = 0;
  for (int64_t first = 0; first < classes; first += tile) {
    int64_t count = min64(tile, classes - first);
    float *part = copy_floats(logits + first, count);
    streamed_softmax_kernels_for(which)->absorb(
        &(softmax_tile){1, first, count, part, &row, &gathered, 1});
    for (int64_t i = 0; i < count; i++)
      gathered += part[i] * (float)(first + i);
    free(part);
  }
  double sum = 0, expected = 0;
  for (int64_t id = 0; id < classes; id++)
    if (id != label) {
      assert_true(logits[id] <= row.largest);
      sum += exp((double)logits[id] - row.largest);
      expected += exp((double)logits[id] - row.largest) * (double)id;
    }
  assert_true(row.label_logit == logits[label] && sum >= 1);
  assert_near(which, row.sum, sum, 1e-5);
  assert_near(which, gathered, expected, 1e-5);
}

static void tiles_add_up_to_the_whole_softmax(void **state) {
  (void)state;
  for (int trial = 0; trial < 40; trial++) {
    int64_t classes = draw_between(2, 120), tile = draw_between(1, 40),
            label = draw_between(0, classes - 1);
    float *logits = draw_floats(classes);
    for (int64_t id = 0; id < classes; id++)
      logits[id] = logits[id] * 8 + 200;
    FOR_EACH_ISA(which) check_tiles(which, logits, classes, tile, label);
    free(logits);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(queries_see_the_past_and_not_the_future),
      cmocka_unit_test(tiles_add_up_to_the_whole_softmax),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
