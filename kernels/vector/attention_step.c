/* Attention for the few queries of a decoding step, where each key is used too little to be worth
 * packing. */
#include "kernels/vector/attention_tiles.h"

enum { VALUE_VECS = 8 };

typedef struct {
  const attention *a;
  float *scratch;
} job;

size_t attention_step_scratch(const attention *a, int threads) {
  return (size_t)(round_up(a->keys, LINE_FLOATS) * threads) * sizeof(float);
}

/* The values are fetched meanwhile, since the cache is seldom still near after a pass over the
 * weights. */
INLINE void prefetch_row(token_rows rows, int64_t row, int64_t width) {
  for (int64_t at = 0; at < width; at += LINE_FLOATS)
    __builtin_prefetch(row_at(rows, row) + at);
}

static void score_keys(const attention *a, const float *query, token_rows keys, token_rows values,
                       int64_t count, float *scores) {
  for (int64_t first = 0; first < count; first += LANES) {
    vec sums[LANES];
    const float *rows[LANES];
    UNROLL for (int i = 0; i < LANES; i++) {
      sums[i] = vec_zero();
      rows[i] = row_at(keys, min64(first + i, count - 1));
    }
    for (int64_t row = first; row < min64(first + LANES, count); row++) {
      prefetch_row(keys, min64(row + 2 * LANES, count - 1), a->key_width);
      prefetch_row(values, row, a->value_width);
    }
    FOR_VECTORS(at, left, a->key_width, {
      vec q = vec_load_upto(query + at, left);
      UNROLL for (int i = 0; i < LANES; i++) sums[i] =
          vec_fma(vec_load_upto(rows[i] + at, left), q, sums[i]);
    });
    vec_transpose(sums);
    UNROLL for (int i = 1; i < LANES; i++) sums[0] += sums[i];
    vec_store(scores + first, sums[0] * a->scale);
  }
}

static void softmax(float *scores, int64_t count) {
  float largest = row_largest(scores, count);
  vec sum = vec_zero();
  FOR_VECTORS(at, left, count, {
    vec weight = vec_keep_upto(vec_exp(vec_load(scores + at) - largest), left);
    vec_store(scores + at, weight);
    sum += weight;
  });
  token_rows row = {scores, 0};
  scale_rows(row, row, 1, count, 1 / vec_sum(sum));
}

static void weigh_values(const float *weights, token_rows values, int64_t count, int64_t width,
                         float *out) {
  int64_t column = 0;
  for (; column + VALUE_VECS * LANES <= width; column += VALUE_VECS * LANES) {
    vec sums[VALUE_VECS] = {{0}};
    for (int64_t key = 0; key < count; key++)
      UNROLL for (int i = 0; i < VALUE_VECS; i++) sums[i] = vec_fma(
          vec_splat(weights[key]), vec_load(row_at(values, key) + column + i * LANES), sums[i]);
    UNROLL for (int i = 0; i < VALUE_VECS; i++) vec_store(out + column + i * LANES, sums[i]);
  }
  if (column < width)
    gemm_block(&(gemm){1,
                       width - column,
                       count,
                       {weights, count, 1},
                       as_matrix(rows_from(values, 0, column)),
                       out + column,
                       width});
}

static void task(void *context, worker self) {
  const job *j = context;
  const attention *a = j->a;
  float *scores = j->scratch + self.index * round_up(a->keys, LINE_FLOATS);
  span share = worker_share(self, a->heads * a->queries, 1);
  for (int64_t index = share.begin; index < share.end; index++) {
    head_block h = {a, 0, index / a->queries};
    int64_t query = index % a->queries, count = a->past + query + 1;
    token_rows values = key_side(&h, a->v, a->value_width);
    score_keys(a, query_side(&h, a->q, a->key_width, query).data, key_side(&h, a->k, a->key_width),
               values, count, scores);
    softmax(scores, count);
    weigh_values(scores, values, count, a->value_width,
                 query_side(&h, a->out, a->value_width, query).data);
  }
}

void attention_step(const attention *a, void *scratch) {
  threads_run(4 * attention_cost(a), task, &(job){a, scratch});
}
