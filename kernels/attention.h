/* Scaled dot-product attention in tiles, so that the queries x keys matrix never exists. */
#ifndef KERNELS_ATTENTION_H
#define KERNELS_ATTENTION_H

#include "kernels/isa.h"

#include <stdint.h>

/* samples x positions rows, `stride` floats apart, each with its heads side by side. */
typedef struct {
  float *data;
  int64_t stride;
} token_rows;

/* A query's weights are exp(score - largest) / sum. The sum is 0 if it may see no key. */
typedef struct {
  float largest, sum;
} query_summary;

enum { BY_SAMPLE, BY_HEAD, BY_QUERY, BY_KEY, SCORE_AXES };

typedef struct {
  int64_t samples, queries, keys;
  int64_t heads, kv_heads; /* each key and value head serves heads / kv_heads adjacent heads */
  int64_t key_width, value_width;
  token_rows q, k, v, out;
  query_summary *summaries; /* samples x heads x queries */
  float scale;
  bool causal;                      /* query i sees keys 0 to past + i */
  int64_t past;                     /* 0 where there are gradients */
  const int64_t *lengths;           /* how many keys each sample has, or NULL */
  const float *mask;                /* added to the scores, or NULL */
  int64_t mask_strides[SCORE_AXES]; /* 0 where it is broadcast; by key, 0 or 1 */
  float dropout;
  uint64_t random_key;
  int64_t first_sample; /* so that the draws do not depend on how a batch is cut */
} attention;

typedef struct {
  token_rows out, q, k, v;
  float *mask; /* added to, in the mask's layout; may be NULL */
} attention_gradients;

typedef struct {
  /* These read sizes alone. */
  size_t (*forward_scratch)(const attention *a, int threads);
  size_t (*backward_scratch)(const attention *a, int threads);
  /* Fills `out` and `summaries`. There is at least one key. */
  void (*forward)(const attention *a, void *scratch);
  /* Reads them, and d->out. */
  void (*backward)(const attention *a, const attention_gradients *d, void *scratch);
  /* `forward` for a few causal queries of one sample, with no mask, dropout or summaries. */
  size_t (*step_scratch)(const attention *a, int threads);
  void (*step)(const attention *a, void *scratch);
} attention_kernels;

KERNEL_FAMILY(attention)

#endif
