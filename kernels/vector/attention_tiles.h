/* What both directions of attention share. Keys are copied a block at a time, and meet the queries
 * a tile at a time. */
#ifndef KERNELS_VECTOR_ATTENTION_TILES_H
#define KERNELS_VECTOR_ATTENTION_TILES_H

#include "kernels/attention.h"
#include "kernels/counter_random.h"
#include "kernels/threads.h"
#include "kernels/vector/gemm_block.h"
#include "kernels/vector/vec_random.h"
#include "kernels/vector/vec_rows.h"

enum { KEY_BLOCK = 128, TILE = 16 };

#define attention_backward_scratch PER_ISA(attention_backward_scratch)
size_t attention_backward_scratch(const attention *a, int threads);
#define attention_backward PER_ISA(attention_backward)
void attention_backward(const attention *a, const attention_gradients *d, void *scratch);
#define attention_step_scratch PER_ISA(attention_step_scratch)
size_t attention_step_scratch(const attention *a, int threads);
#define attention_step PER_ISA(attention_step)
void attention_step(const attention *a, void *scratch);

/* One head of one sample, at one block of its keys. */
typedef struct {
  const attention *a;
  int64_t sample, head;
  int64_t first_key, key_count; /* without those past the sample's length */
} head_block;

static inline int64_t span_size(span s) {
  return s.end - s.begin;
}

/* An odd number of cache lines, so that a column's rows fall into different cache sets. */
static inline int64_t pitch_for(int64_t width) {
  return (ceil_div(width, LINE_FLOATS) | 1) * LINE_FLOATS;
}

static inline int64_t key_block_size(const attention *a) {
  return round_up(min64(a->keys, KEY_BLOCK), TILE_COLS);
}

/* Takes rows from a worker's scratch. Without a base, it only counts them. */
static inline token_rows carve(float *base, int64_t *used, int64_t rows, int64_t stride) {
  token_rows taken = {base ? base + *used : NULL, stride};
  *used += round_up(rows * stride, LINE_FLOATS);
  return taken;
}

static inline float *row_at(token_rows rows, int64_t row) {
  return rows.data + row * rows.stride;
}

static inline token_rows rows_from(token_rows rows, int64_t row, int64_t column) {
  return (token_rows){row_at(rows, row) + column, rows.stride};
}

static inline matrix as_matrix(token_rows rows) {
  return (matrix){rows.data, rows.stride, 1};
}

static inline matrix as_transposed(token_rows rows) {
  return (matrix){rows.data, 1, rows.stride};
}

/* This head's part of q, the output or their gradients, from query `first`. */
static inline token_rows query_side(const head_block *h, token_rows all, int64_t width,
                                    int64_t first) {
  return rows_from(all, h->sample * h->a->queries + first, h->head * width);
}

/* This block's part of k, v or their gradients. */
static inline token_rows key_side(const head_block *h, token_rows all, int64_t width) {
  int64_t kv_head = h->head / (h->a->heads / h->a->kv_heads);
  return rows_from(all, h->sample * h->a->keys + h->first_key, kv_head * width);
}

static inline query_summary *summary_of(const head_block *h, int64_t query) {
  return h->a->summaries + (h->sample * h->a->heads + h->head) * h->a->queries + query;
}

/* How many of the sample's keys the tile of queries from `first` looks at. */
static inline int64_t keys_in_reach(const head_block *h, int64_t first) {
  int64_t keys = h->a->lengths ? h->a->lengths[h->sample] : h->a->keys;
  return h->a->causal ? min64(keys, h->a->past + first + TILE) : keys;
}

/* The same within the block. */
static inline int64_t tile_columns(const head_block *h, int64_t first) {
  return max64(0, min64(keys_in_reach(h, first) - h->first_key, KEY_BLOCK));
}

static inline head_block block_at(const attention *a, int64_t sample, int64_t head, int64_t first) {
  head_block h = {a, sample, head, first, 0};
  h.key_count = tile_columns(&h, round_up(a->queries, TILE) - TILE);
  return h;
}

/* Workers of a team take the tiles in turn, which evens out the causal triangle. */
static inline bool takes_tile(worker team, int64_t first) {
  return first / TILE % team.count == team.index;
}

static inline void scale_rows(token_rows to, token_rows from, int64_t rows, int64_t width,
                              float factor) {
  for (int64_t row = 0; row < rows; row++) {
    float *target = row_at(to, row);
    const float *source = row_at(from, row);
    FOR_VECTORS(at, left, width,
                vec_store_upto(target + at, vec_load_upto(source + at, left) * factor, left));
  }
}

/* Copies the block's keys times the scale, as rows and as the panels of their transpose. */
static inline void load_keys(const head_block *h, token_rows keys, token_rows panels) {
  const attention *a = h->a;
  scale_rows(keys, key_side(h, a->k, a->key_width), h->key_count, a->key_width, a->scale);
  gemm_pack(as_transposed(keys), a->key_width, h->key_count, panels.data);
}

static inline int64_t mask_offset(const head_block *h, int64_t query) {
  const int64_t *strides = h->a->mask_strides;
  return h->sample * strides[BY_SAMPLE] + h->head * strides[BY_HEAD] + query * strides[BY_QUERY] +
         h->first_key * strides[BY_KEY];
}

/* Leaves whole vectors, with -inf for each key that the query may not see. */
static inline void mask_scores(const head_block *h, int64_t query, float *scores, int64_t columns) {
  const attention *a = h->a;
  if (a->mask) {
    const float *mask = a->mask + mask_offset(h, query);
    FOR_VECTORS(at, left, columns, {
      vec added = a->mask_strides[BY_KEY] ? vec_load_upto(mask + at, left) : vec_splat(*mask);
      vec_store(scores + at, vec_load(scores + at) + added);
    });
  }
  int64_t seen = a->causal ? max64(0, min64(columns, a->past + query + 1 - h->first_key)) : columns;
  for (int64_t at = seen & -LANES; at < columns; at += LANES)
    vec_store(scores + at, vec_select(vec_lane_numbers() < (int)(seen - at), vec_load(scores + at),
                                      vec_splat(-INFINITY)));
}

/* Rows of q, or of the output's gradient, times the packed transpose of k or v. */
static inline void multiply_by_panels(token_rows to, token_rows from, int64_t rows, int64_t width,
                                      token_rows panels, int64_t columns) {
  gemm_block_packed(
      &(gemm){rows, columns, width, as_matrix(from), as_matrix(panels), to.data, to.stride});
}

static inline void score_tile(const head_block *h, span tile, int64_t columns, token_rows panels,
                              token_rows scores) {
  const attention *a = h->a;
  multiply_by_panels(scores, query_side(h, a->q, a->key_width, tile.begin), span_size(tile),
                     a->key_width, panels, columns);
  for (int64_t query = tile.begin; query < tile.end; query++)
    mask_scores(h, query, row_at(scores, query - tile.begin), columns);
}

/* What to take from scores before exp: -inf would make NaN of a row that sees nothing. */
static inline float softmax_base(float largest) {
  return largest == -INFINITY ? 0 : largest;
}

static inline float softmax_gain(float sum) {
  return sum == 0 ? 0 : 1 / sum;
}

static inline uint64_t dropout_key(const head_block *h, int64_t query) {
  const attention *a = h->a;
  int64_t row = ((a->first_sample + h->sample) * a->heads + h->head) * a->queries + query;
  return random_at(a->random_key, (uint64_t)row);
}

/* 0 for each weight that is dropped, and 1 / (1 - rate) for the rest. */
INLINE vec dropout_factors(const head_block *h, uint64_t key, int64_t column) {
  uvec keys = (uvec)vec_lane_numbers() + (uint32_t)(h->first_key + column);
  ivec drawn = (ivec)(scramble(keys, key) >> 8);
  float rate = h->a->dropout;
  return vec_keep(drawn >= (int32_t)(rate * 0x1p24F), vec_splat(1 / (1 - rate)));
}

static inline int64_t attention_cost(const attention *a) {
  double scores = (double)(a->samples * a->heads * a->queries) * (double)a->keys;
  return (int64_t)fmin(scores * (double)(a->key_width + a->value_width + 32) / 4, 1e15);
}

#endif
