/* Attention's backward pass. For each block of queries and block of keys it makes the weights and
 * the scores' gradients again by tiles of queries, then spends them by tiles of keys. */
#include "kernels/vector/attention_tiles.h"

enum { QUERY_BLOCK = 64 };

typedef struct {
  token_rows keys, key_panels, value_panels, queries, d_out;
  token_rows weights, d_scores; /* a team uses its first worker's */
  int64_t floats;
} workspace;

typedef struct {
  const attention *a;
  const attention_gradients *d;
  float *scratch;
} job;

/* One worker's part in a job. */
typedef struct {
  const attention_gradients *d;
  workspace w;
  worker team;
} share;

static workspace workspace_at(const attention *a, float *base) {
  int64_t keys = key_block_size(a), queries = min64(a->queries, QUERY_BLOCK);
  workspace w = {0};
  w.keys = carve(base, &w.floats, keys, pitch_for(a->key_width));
  w.key_panels = carve(base, &w.floats, keys, a->key_width);
  w.value_panels = carve(base, &w.floats, keys, a->value_width);
  w.queries = carve(base, &w.floats, queries, pitch_for(a->key_width));
  w.d_out = carve(base, &w.floats, queries, pitch_for(a->value_width));
  w.weights = carve(base, &w.floats, queries, pitch_for(keys));
  w.d_scores = carve(base, &w.floats, queries, pitch_for(keys));
  return w;
}

size_t attention_backward_scratch(const attention *a, int threads) {
  return (size_t)(workspace_at(a, NULL).floats * threads) * sizeof(float);
}

static float dot(const float *x, const float *y, int64_t count) {
  vec sum = vec_zero();
  FOR_VECTORS(at, left, count,
              sum = vec_fma(vec_load_upto(x + at, left), vec_load_upto(y + at, left), sum));
  return vec_sum(sum);
}

/* Turns a query's scores into its weights, and the weights' gradients into the scores'.
 * `expected` is the mean of the former under the weights. */
static void through_softmax(const head_block *h, int64_t query, float *scores, float *gradients,
                            int64_t columns, float expected) {
  query_summary summary = *summary_of(h, query);
  float base = softmax_base(summary.largest), gain = softmax_gain(summary.sum);
  bool drops = h->a->dropout > 0;
  uint64_t key = drops ? dropout_key(h, query) : 0;
  for (int64_t at = 0; at < columns; at += LANES) {
    vec weight = vec_exp(vec_load(scores + at) - base) * gain;
    vec kept = drops ? weight * dropout_factors(h, key, at) : weight;
    vec_store(scores + at, kept);
    vec_store(gradients + at, kept * vec_load(gradients + at) - weight * expected);
  }
}

/* `place` is the tile's first row in its block. */
static void query_tile(const share *s, const head_block *h, span tile, int64_t place) {
  const attention *a = h->a;
  int64_t rows = span_size(tile), columns = tile_columns(h, tile.begin);
  token_rows weights = rows_from(s->w.weights, place, 0), d_out = rows_from(s->w.d_out, place, 0);
  token_rows d_scores = rows_from(s->w.d_scores, place, 0);
  token_rows out = query_side(h, a->out, a->value_width, tile.begin);
  token_rows d_q = query_side(h, s->d->q, a->key_width, tile.begin);
  float expected[TILE];
  for (int64_t i = 0; i < rows; i++)
    expected[i] = dot(row_at(out, i), row_at(d_out, i), a->value_width);
  score_tile(h, tile, columns, s->w.key_panels, weights);
  multiply_by_panels(d_scores, d_out, rows, a->value_width, s->w.value_panels, columns);
  for (int64_t i = 0; i < rows; i++)
    through_softmax(h, tile.begin + i, row_at(weights, i), row_at(d_scores, i), columns,
                    expected[i]);
  gemm_block(&(gemm){rows, a->key_width, columns, as_matrix(d_scores), as_matrix(s->w.keys),
                     d_q.data, d_q.stride, h->first_key > 0});
}

/* `tile` counts keys within their block. */
static void key_tile(const share *s, const head_block *h, span queries, span tile) {
  const attention *a = h->a;
  int64_t first = a->causal ? max64(queries.begin, h->first_key + tile.begin) : queries.begin;
  int64_t place = first - queries.begin, depth = queries.end - first, rows = span_size(tile);
  if (depth <= 0)
    return;
  token_rows d_scores = rows_from(s->w.d_scores, place, tile.begin);
  token_rows d_k = rows_from(key_side(h, s->d->k, a->key_width), tile.begin, 0);
  token_rows d_v = rows_from(key_side(h, s->d->v, a->value_width), tile.begin, 0);
  gemm_block(&(gemm){rows, a->value_width, depth,
                     as_transposed(rows_from(s->w.weights, place, tile.begin)),
                     as_matrix(rows_from(s->w.d_out, place, 0)), d_v.data, d_v.stride, true});
  gemm_block(&(gemm){rows, a->key_width, depth, as_transposed(d_scores),
                     as_matrix(rows_from(s->w.queries, place, 0)), d_k.data, d_k.stride, true});
  /* A mask that is the same for every key changes no weight. */
  if (s->d->mask && a->mask_strides[BY_KEY])
    for (int64_t i = 0; i < depth; i++)
      add_runs(s->d->mask + mask_offset(h, first + i) + tile.begin, row_at(d_scores, i), rows, 1,
               0);
}

static void query_block(const share *s, const head_block *h, span queries) {
  const attention *a = h->a;
  scale_rows(s->w.queries, query_side(h, a->q, a->key_width, queries.begin), span_size(queries),
             a->key_width, a->scale);
  scale_rows(s->w.d_out, query_side(h, s->d->out, a->value_width, queries.begin),
             span_size(queries), a->value_width, 1);
  threads_barrier(s->team);
  for (int64_t first = queries.begin; first < queries.end; first += TILE)
    if (takes_tile(s->team, first))
      query_tile(s, h, (span){first, min64(first + TILE, queries.end)}, first - queries.begin);
  threads_barrier(s->team);
  for (int64_t first = 0; first < h->key_count; first += TILE)
    if (takes_tile(s->team, first))
      key_tile(s, h, queries, (span){first, min64(first + TILE, h->key_count)});
}

static void clear_key_side(const head_block *h, token_rows all, int64_t width) {
  token_rows block = key_side(h, all, width);
  for (int64_t row = 0; row < min64(KEY_BLOCK, h->a->keys - h->first_key); row++)
    memset(row_at(block, row), 0, (size_t)width * sizeof(float));
}

/* One key and value head of one sample, with all the heads that it serves. */
static void head_group(const share *s, const attention *a, int64_t index) {
  int64_t served = a->heads / a->kv_heads, first_head = index % a->kv_heads * served;
  for (int64_t first_key = 0; first_key < a->keys; first_key += KEY_BLOCK) {
    head_block h = block_at(a, index / a->kv_heads, first_head, first_key);
    if (s->team.index == 0) {
      clear_key_side(&h, s->d->k, a->key_width);
      clear_key_side(&h, s->d->v, a->value_width);
    }
    if (first_key > 0 && h.key_count == 0)
      continue;
    load_keys(&h, s->w.keys, s->w.key_panels);
    gemm_pack(as_transposed(key_side(&h, a->v, a->value_width)), a->value_width, h.key_count,
              s->w.value_panels.data);
    for (; h.head < first_head + served; h.head++)
      for (int64_t first = a->causal ? first_key : 0; first < a->queries; first += QUERY_BLOCK)
        query_block(s, &h, (span){first, min64(first + QUERY_BLOCK, a->queries)});
  }
}

/* Groups are dealt out whole, and all workers share those that are left over. They share every one
 * if the mask has a gradient, since groups may add to the same part of it. */
static void backward_task(void *context, worker self) {
  const job *j = context;
  const attention *a = j->a;
  workspace first = workspace_at(a, j->scratch);
  share s = {j->d, workspace_at(a, j->scratch + self.index * first.floats), {0, 1}};
  int64_t groups = a->samples * a->kv_heads, each = j->d->mask ? 0 : groups / self.count;
  for (int64_t i = 0; i < each; i++)
    head_group(&s, a, self.index * each + i);
  s.team = self;
  s.w.weights = first.weights;
  s.w.d_scores = first.d_scores;
  for (int64_t index = each * self.count; index < groups; index++)
    head_group(&s, a, index);
}

void attention_backward(const attention *a, const attention_gradients *d, void *scratch) {
  threads_run(attention_cost(a), backward_task, &(job){a, d, scratch});
}
