/* NNTrainer's random numbers: mt19937, shaped as GNU's C++ library shapes them. The standard leaves
 * distributions and shuffling to each library. */
#ifndef NNTRAINER_TWISTER_H
#define NNTRAINER_TWISTER_H

#include <stdbool.h>
#include <stdint.h>

enum { TWISTER_WORDS = 624 };

/* {0} is one with the seed 0. */
typedef struct {
  uint32_t words[TWISTER_WORDS];
  int unused; /* at the end of `words` */
  bool seeded;
} twister;

/* As in NNTrainer, each model's initial weights follow those of the one compiled before it. The
 * C API's lock guards it. */
extern twister nn_weight_stream;

void twister_seed(twister *t, uint32_t seed);
/* Makes the next round of words. */
void twister_renew(twister *t);

static inline uint32_t twister_next(twister *t) {
  if (!t->unused)
    twister_renew(t);
  uint32_t x = t->words[TWISTER_WORDS - t->unused--];
  x ^= x >> 11;
  x ^= x << 7 & 0x9d2c5680U;
  x ^= x << 15 & 0xefc60000U;
  return x ^ x >> 18;
}

/* Uniform within ±amount, or normal with that deviation. One serves one tensor, since normal
 * numbers come in pairs and a last spare one is dropped. */
typedef struct {
  bool normal;
  float amount;
  bool has_spare;
  float spare;
} twister_spread;

void twister_fill(twister *t, twister_spread *spread, float *values, int64_t count);
/* Moves on as filling a whole tensor would, in a fraction of the time. */
void twister_skip(twister *t, bool normal, int64_t count);
/* With `items` NULL, it only moves on. */
void twister_shuffle(twister *t, int64_t *items, int64_t count);

#endif
