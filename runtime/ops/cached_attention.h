/* Causal attention for one sequence that arrives in parts, as in generating text. */
#ifndef OPS_CACHED_ATTENTION_H
#define OPS_CACHED_ATTENTION_H

#include "ops/attention.h"

/* After a query, a key and a value (1 x T x F), it takes the number of steps before these, and two
 * states of capacity x F. It writes the key and the value into those, and passes no gradient. */
enum { PAST = VALUE + 1, KEY_CACHE, VALUE_CACHE, CACHED_INPUTS };
extern const op op_cached_attention;

#endif
