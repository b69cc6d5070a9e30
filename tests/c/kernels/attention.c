#include "kernels/attention.h"

#include "support.h"

enum { Q, K, V, OUT, MASK, PARTS, MOST_KEYS = 300, MOST_SAMPLES = 3 };

typedef struct {
  attention a;
  int64_t lengths[MOST_SAMPLES], counts[PARTS];
  float *d_out;
  double *expected[PARTS]; /* the output, and the gradients of the rest */
} problem;

static int64_t query_place(const attention *a, token_rows rows, int64_t width, int64_t row) {
  int64_t sample = row / a->queries / a->heads, head = row / a->queries % a->heads;
  return (sample * a->queries + row % a->queries) * rows.stride + head * width;
}

static int64_t key_place(const attention *a, token_rows rows, int64_t width, int64_t row,
                         int64_t key) {
  int64_t sample = row / a->queries / a->heads, head = row / a->queries % a->heads;
  return (sample * a->keys + key) * rows.stride + head / (a->heads / a->kv_heads) * width;
}

static int64_t mask_place(const attention *a, int64_t row, int64_t key) {
  const int64_t *strides = a->mask_strides;
  return row / a->queries / a->heads * strides[BY_SAMPLE] +
         row / a->queries % a->heads * strides[BY_HEAD] + row % a->queries * strides[BY_QUERY] +
         key * strides[BY_KEY];
}

static double dot(const float *x, const float *y, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; i++)
    sum += (double)x[i] * y[i];
  return sum;
}

static void add_scaled(double *to, double factor, const float *from, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    to[i] += factor * from[i];
}

/* `row` numbers the queries of every sample and head. */
static void solve_query(const problem *p, int64_t row) {
  const attention *a = &p->a;
  int64_t q = query_place(a, a->q, a->key_width, row);
  int64_t out = query_place(a, a->out, a->value_width, row);
  int64_t keys = a->lengths ? a->lengths[row / a->queries / a->heads] : a->keys;
  keys = a->causal ? min64(keys, row % a->queries + 1) : keys;
  double weights[MOST_KEYS], d_weights[MOST_KEYS], sum = 0, mean = 0;
  for (int64_t j = 0; j < keys; j++) {
    const float *k = a->k.data + key_place(a, a->k, a->key_width, row, j);
    const float *v = a->v.data + key_place(a, a->v, a->value_width, row, j);
    double added = a->mask ? a->mask[mask_place(a, row, j)] : 0;
    sum += weights[j] = exp(a->scale * dot(a->q.data + q, k, a->key_width) + added);
    d_weights[j] = dot(p->d_out + out, v, a->value_width);
    mean += weights[j] * d_weights[j];
  }
  for (int64_t j = 0; j < keys && sum > 0; j++) {
    int64_t k = key_place(a, a->k, a->key_width, row, j);
    int64_t v = key_place(a, a->v, a->value_width, row, j);
    double weight = weights[j] / sum, d_score = weight * (d_weights[j] - mean / sum);
    add_scaled(p->expected[OUT] + out, weight, a->v.data + v, a->value_width);
    add_scaled(p->expected[V] + v, weight, p->d_out + out, a->value_width);
    add_scaled(p->expected[Q] + q, d_score * a->scale, a->k.data + k, a->key_width);
    add_scaled(p->expected[K] + k, d_score * a->scale, a->q.data + q, a->key_width);
    p->expected[MASK][mask_place(a, row, j)] += d_score;
  }
}

static void draw_mask(problem *p) {
  attention *a = &p->a;
  int64_t sizes[] = {a->samples, a->heads, a->queries, a->keys};
  for (int axis = BY_KEY; axis >= 0; axis--)
    if (draw() % 3) {
      a->mask_strides[axis] = p->counts[MASK];
      p->counts[MASK] *= sizes[axis];
    }
  float *mask = draw_floats(p->counts[MASK]);
  for (int64_t i = 0; i < p->counts[MASK]; i++)
    mask[i] = mask[i] < -0.5F ? -INFINITY : 3 * mask[i];
  a->mask = mask;
}

static token_rows draw_rows(problem *p, int part, int64_t positions, int64_t stride) {
  p->counts[part] = p->a.samples * positions * stride;
  return (token_rows){draw_floats(p->counts[part]), stride};
}

static void draw_problem(problem *p, int64_t longest, int64_t widest) {
  *p = (problem){.a = {.samples = draw_between(1, MOST_SAMPLES),
                       .queries = draw_between(1, longest),
                       .keys = draw_between(1, longest),
                       .kv_heads = draw_between(1, 2),
                       .key_width = draw_between(1, widest),
                       .value_width = draw_between(1, widest),
                       .scale = 0.7F,
                       .causal = draw() % 2},
                 .counts[MASK] = 1};
  attention *a = &p->a;
  a->heads = a->kv_heads * draw_between(1, 2);
  a->q = draw_rows(p, Q, a->queries, a->heads * a->key_width);
  a->k = draw_rows(p, K, a->keys, a->kv_heads * a->key_width);
  a->v = draw_rows(p, V, a->keys, a->kv_heads * a->value_width);
  a->out = draw_rows(p, OUT, a->queries, a->heads * a->value_width);
  a->summaries = dirty_scratch((size_t)(a->samples * a->heads * a->queries) * sizeof *a->summaries);
  p->d_out = draw_floats(p->counts[OUT]);
  for (int i = 0; i < MOST_SAMPLES; i++)
    p->lengths[i] = draw() % 5 ? draw_between(1, a->keys) : 0;
  a->lengths = draw() % 3 ? NULL : p->lengths;
  if (draw() % 2)
    draw_mask(p);
  for (int part = 0; part < PARTS; part++)
    p->expected[part] = calloc((size_t)p->counts[part], sizeof(double));
}

static void free_problem(problem *p) {
  attention *a = &p->a;
  free(a->q.data), free(a->k.data), free(a->v.data), free(a->out.data);
  free(a->summaries), free((float *)a->mask), free(p->d_out);
  for (int part = 0; part < PARTS; part++)
    free(p->expected[part]);
}

static void run_forward(isa which, const attention *a) {
  void *scratch = dirty_scratch(attention_kernels_for(which)->forward_scratch(a, threads_count()));
  attention_kernels_for(which)->forward(a, scratch);
  free(scratch);
}

/* Gives the output and the gradients, for the caller to free. */
static void run_both(isa which, const problem *p, float *got[PARTS]) {
  attention a = p->a;
  for (int part = 0; part < PARTS; part++)
    got[part] = draw_floats(p->counts[part]);
  memset(got[MASK], 0, (size_t)p->counts[MASK] * sizeof(float));
  a.out.data = got[OUT];
  attention_gradients d = {{p->d_out, a.out.stride},
                           {got[Q], a.q.stride},
                           {got[K], a.k.stride},
                           {got[V], a.v.stride},
                           a.mask ? got[MASK] : NULL};
  run_forward(which, &a);
  void *scratch =
      dirty_scratch(attention_kernels_for(which)->backward_scratch(&a, threads_count()));
  attention_kernels_for(which)->backward(&a, &d, scratch);
  free(scratch);
}

static void matches_the_reference(void **state) {
  (void)state;
  for (int round = 0; round < 48; round++) {
    threads_set_count(1 + round % 3);
    problem p;
    draw_problem(&p, round % 4 ? 40 : MOST_KEYS, round % 4 ? 70 : 5);
    for (int64_t row = 0; row < p.a.samples * p.a.heads * p.a.queries; row++)
      solve_query(&p, row);
    FOR_EACH_ISA(which) {
      float *got[PARTS];
      run_both(which, &p, got);
      for (int part = 0; part < PARTS; part++) {
        assert_all_near(which, got[part], p.expected[part], p.counts[part], 3e-5);
        free(got[part]);
      }
    }
    free_problem(&p);
  }
}

/* The slope of sum(out * d_out) as x moves along `direction`. */
static double slope_along(isa which, const problem *p, float *x, const float *direction,
                          int64_t count) {
  const float step = 0.01F;
  float *start = copy_floats(x, count);
  double slope = 0;
  for (int side = -1; side <= 1; side += 2) {
    for (int64_t i = 0; i < count; i++)
      x[i] = start[i] + (float)side * step * direction[i];
    run_forward(which, &p->a);
    slope += side * dot(p->a.out.data, p->d_out, p->counts[OUT]) / (2 * step);
  }
  memcpy(x, start, (size_t)count * sizeof *x);
  free(start);
  return slope;
}

static void both_directions_drop_the_same_weights(void **state) {
  (void)state;
  for (int round = 0; round < 4; round++) {
    problem p;
    draw_problem(&p, round ? 20 : 200, 6);
    p.a.dropout = 0.4F;
    p.a.random_key = draw();
    float *inputs[] = {p.a.q.data, p.a.k.data, p.a.v.data}, *got[PARTS];
    FOR_EACH_ISA(which) {
      run_both(which, &p, got);
      for (int part = Q; part <= V; part++) {
        float *direction = draw_floats(p.counts[part]);
        assert_near(which, dot(got[part], direction, p.counts[part]),
                    slope_along(which, &p, inputs[part], direction, p.counts[part]), 2e-3);
        free(direction);
      }
      for (int part = 0; part < PARTS; part++)
        free(got[part]);
    }
    free_problem(&p);
  }
}

static void dropout_keeps_the_mean_however_a_batch_is_cut(void **state) {
  (void)state;
  enum { QUERIES = 100, KEYS = 200 };
  float zeros[2 * KEYS] = {0}, ones[2 * KEYS], whole[2 * QUERIES], piece[QUERIES];
  query_summary summaries[2 * QUERIES];
  for (int i = 0; i < 2 * KEYS; i++)
    ones[i] = 1;
  FOR_EACH_ISA(which) {
    attention a = {
        2,         QUERIES,         KEYS, 1, 1, 1, 1, {zeros, 1}, {zeros, 1}, {ones, 1}, {whole, 1},
        summaries, .dropout = 0.25F};
    run_forward(which, &a);
    double mean = dot(whole, ones, 2 * QUERIES) / (2 * QUERIES);
    double variance = dot(whole, whole, 2 * QUERIES) / (2 * QUERIES) - mean * mean;
    assert_near(which, mean, 1, 0.005);
    assert_near(which, variance * KEYS * 3, 1, 0.15); /* as of independent draws */
    a.samples = a.first_sample = 1;
    a.out.data = piece;
    run_forward(which, &a);
    assert_memory_equal(piece, whole + QUERIES, sizeof piece);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(matches_the_reference),
      cmocka_unit_test(both_directions_drop_the_same_weights),
      cmocka_unit_test(dropout_keeps_the_mean_however_a_batch_is_cut),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
