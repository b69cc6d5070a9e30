/* Attention's forward pass. The output gathers unnormalised sums block by block, and is rescaled
 * whenever a query's largest score rises. */
#include "kernels/vector/attention_tiles.h"

typedef struct {
  token_rows keys, key_panels, values, scores;
  int64_t floats;
} workspace;

typedef struct {
  const attention *a;
  float *scratch;
} job;

static workspace workspace_at(const attention *a, float *base) {
  int64_t block = key_block_size(a);
  workspace w = {0};
  w.keys = carve(base, &w.floats, block, pitch_for(a->key_width));
  w.key_panels = carve(base, &w.floats, block, a->key_width);
  w.values = carve(base, &w.floats, block, pitch_for(a->value_width));
  w.scores = carve(base, &w.floats, TILE, pitch_for(block));
  return w;
}

static size_t forward_scratch(const attention *a, int threads) {
  return (size_t)(workspace_at(a, NULL).floats * threads) * sizeof(float);
}

/* Turns scores into unnormalised weights, and gives their sum. */
static float exponentiate(const head_block *h, int64_t query, float *scores, int64_t columns,
                          float base) {
  vec sum = vec_zero();
  for (int64_t at = 0; at < columns; at += LANES) {
    vec weight = vec_exp(vec_load(scores + at) - base);
    vec_store(scores + at, weight);
    sum += weight;
  }
  if (h->a->dropout > 0) {
    uint64_t key = dropout_key(h, query);
    for (int64_t at = 0; at < columns; at += LANES)
      vec_store(scores + at, vec_load(scores + at) * dropout_factors(h, key, at));
  }
  return vec_sum(sum);
}

static void scale_row(token_rows rows, int64_t row, int64_t width, float factor) {
  scale_rows(rows_from(rows, row, 0), rows_from(rows, row, 0), 1, width, factor);
}

static void attend_tile(const head_block *h, const workspace *w, span tile) {
  const attention *a = h->a;
  int64_t rows = span_size(tile), columns = tile_columns(h, tile.begin);
  bool continues = h->first_key > 0;
  if (continues && columns == 0)
    return;
  token_rows out = query_side(h, a->out, a->value_width, tile.begin);
  query_summary *summaries = summary_of(h, tile.begin);
  score_tile(h, tile, columns, w->key_panels, w->scores);
  for (int64_t i = 0; i < rows; i++) {
    query_summary before = continues ? summaries[i] : (query_summary){-INFINITY, 0};
    float largest = row_largest(row_at(w->scores, i), round_up(columns, LANES));
    summaries[i] = before;
    if (!(largest > before.largest))
      continue;
    summaries[i].largest = largest;
    if (continues) {
      float fade = expf(before.largest - largest);
      summaries[i].sum *= fade;
      scale_row(out, i, a->value_width, fade);
    }
  }
  for (int64_t i = 0; i < rows; i++)
    summaries[i].sum += exponentiate(h, tile.begin + i, row_at(w->scores, i), columns,
                                     softmax_base(summaries[i].largest));
  gemm_block(&(gemm){rows, a->value_width, columns, as_matrix(w->scores), as_matrix(w->values),
                     out.data, out.stride, continues});
  if (h->first_key + columns == keys_in_reach(h, tile.begin))
    for (int64_t i = 0; i < rows; i++)
      scale_row(out, i, a->value_width, softmax_gain(summaries[i].sum));
}

static void attend_head(const attention *a, const workspace *w, int64_t index, worker team) {
  for (int64_t first_key = 0; first_key < a->keys; first_key += KEY_BLOCK) {
    head_block h = block_at(a, index / a->heads, index % a->heads, first_key);
    load_keys(&h, w->keys, w->key_panels);
    scale_rows(w->values, key_side(&h, a->v, a->value_width), h.key_count, a->value_width, 1);
    for (int64_t first = 0; first < a->queries; first += TILE)
      if (takes_tile(team, first))
        attend_tile(&h, w, (span){first, min64(first + TILE, a->queries)});
  }
}

/* Heads are dealt out whole, and all workers share those that are left over. */
static void forward_task(void *context, worker self) {
  const job *j = context;
  const attention *a = j->a;
  workspace w = workspace_at(a, j->scratch + self.index * workspace_at(a, NULL).floats);
  int64_t heads = a->samples * a->heads, each = heads / self.count;
  for (int64_t i = 0; i < each; i++)
    attend_head(a, &w, self.index * each + i, (worker){0, 1});
  for (int64_t index = each * self.count; index < heads; index++)
    attend_head(a, &w, index, self);
}

static void forward(const attention *a, void *scratch) {
  threads_run(attention_cost(a), forward_task, &(job){a, scratch});
}

const attention_kernels PER_ISA(attention_kernels) = {
    forward_scratch,    attention_backward_scratch, forward,
    attention_backward, attention_step_scratch,     attention_step};
