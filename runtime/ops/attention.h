/* Attention over N x T x F values that hold their heads side by side. */
#ifndef OPS_ATTENTION_H
#define OPS_ATTENTION_H

#include "ops/builder.h"

typedef struct {
  int64_t heads, kv_heads; /* the latter 0 for as many as `heads` */
  bool causal;
  double scale; /* NaN for the usual one */
  double dropout;
} attention_settings;

/* Rows for the tables of ops and layers, whose settings start with an attention_settings. */
/* clang-format off */
#define ATTENTION_HEAD_OPTIONS \
  {OPTION(INT, attention_settings, heads), .fallback = "1", .min = 1, .max = 1 << 20, \
   .doc = "How many heads the queries have."}, \
  {OPTION(INT, attention_settings, kv_heads), .max = 1 << 20, \
   .doc = "How many the keys and values have, if fewer: each then serves a group of heads."}, \
  {OPTION(NUMBER, attention_settings, scale), .fallback = "nan", \
   .doc = "The scores' factor; by default, 1 over the root of a head's width."}
#define ATTENTION_OPTIONS \
  ATTENTION_HEAD_OPTIONS, \
  {OPTION(BOOL, attention_settings, causal), .doc = "Query i sees only keys 1 to i."}, \
  {OPTION(NUMBER, attention_settings, dropout), .max = 1, \
   .doc = "The share of the attention weights that training drops."}
/* clang-format on */

extern const option_spec attention_options[];

/* Both take these, the mask optionally. op_attention_weights gives N x heads x Tq x Tk, before any
 * dropout. */
enum { QUERY, KEY, VALUE, MASK };
extern const op op_attention, op_attention_weights;

static inline int64_t kv_heads_of(const attention_settings *settings) {
  return settings->kv_heads ? settings->kv_heads : settings->heads;
}

moonlet_status check_attention_settings(const void *settings, moonlet_error *error);

/* A mask that is a vector of integers gives each sample's number of keys. */
static inline bool holds_lengths(const operand *mask) {
  return mask->shape.rank == 1 && !moonlet_dtype_is_float(mask->dtype);
}

/* The kernels' op, for concrete shapes, a settled scale, and a mask of f32 or of lengths. */
value *emit_tiled_attention(builder *b, const attention_settings *settings, value *const *in);

#endif
