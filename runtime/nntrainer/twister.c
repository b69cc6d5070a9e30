#include "nntrainer/twister.h"

#include "kernels/integers.h"

#include <math.h>

twister nn_weight_stream;

/* Matsumoto and Nishimura's Mersenne Twister. */
enum { REACH = 397 };

void twister_seed(twister *t, uint32_t seed) {
  *t = (twister){{seed}, .seeded = true};
  for (uint32_t i = 1; i < TWISTER_WORDS; i++)
    t->words[i] = 1812433253U * (t->words[i - 1] ^ t->words[i - 1] >> 30) + i;
}

static inline uint32_t successor(uint32_t word, uint32_t next, uint32_t far) {
  uint32_t joined = (word & 0x80000000U) | (next & 0x7fffffffU);
  return far ^ joined >> 1 ^ (-(next & 1) & 0x9908b0dfU);
}

void twister_renew(twister *t) {
  enum { LAST = TWISTER_WORDS - 1, WRAP = TWISTER_WORDS - REACH };
  if (!t->seeded)
    twister_seed(t, 0);
  uint32_t *w = t->words;
  for (int i = 0; i < WRAP; i++)
    w[i] = successor(w[i], w[i + 1], w[i + REACH]);
  for (int i = WRAP; i < LAST; i++)
    w[i] = successor(w[i], w[i + 1], w[i - WRAP]);
  w[LAST] = successor(w[LAST], w[0], w[LAST - WRAP]);
  t->unused = TWISTER_WORDS;
}

/* From 0 to below 1, though the largest words round up to it. */
static inline float next_share(twister *t) {
  float share = (float)twister_next(t) * 0x1p-32F;
  return share < 1 ? share : 1 - 0x1p-24F;
}

typedef struct {
  float x, y, square;
} point;

static inline point next_point(twister *t) {
  float x = 2 * next_share(t) - 1;
  float y = 2 * next_share(t) - 1;
  return (point){x, y, x * x + y * y};
}

static inline bool is_in_circle(point p) {
  return (p.square > 0) & (p.square <= 1); /* a branch here could not be predicted */
}

/* Marsaglia's polar method. */
static float next_normal(twister *t, twister_spread *spread) {
  spread->has_spare = !spread->has_spare;
  if (!spread->has_spare)
    return spread->spare;
  point p = next_point(t);
  while (!is_in_circle(p))
    p = next_point(t);
  float stretch = sqrtf(-2 * logf(p.square) / p.square);
  spread->spare = p.x * stretch;
  return p.y * stretch;
}

void twister_fill(twister *t, twister_spread *spread, float *values, int64_t count) {
  float amount = spread->amount;
  for (int64_t i = 0; i < count; i++)
    values[i] =
        spread->normal ? next_normal(t, spread) * amount : next_share(t) * (2 * amount) - amount;
}

void twister_skip(twister *t, bool normal, int64_t count) {
  if (normal) {
    for (int64_t pairs = ceil_div(count, 2); pairs > 0;)
      pairs -= is_in_circle(next_point(t));
    return;
  }
  while (count > t->unused) {
    count -= t->unused;
    twister_renew(t);
  }
  t->unused -= (int)count;
}

/* Lemire's multiplication, which rejects the few words that would bias it. */
static int64_t next_below(twister *t, int64_t limit) {
  uint32_t range = (uint32_t)min64(limit, UINT32_MAX);
  for (;;) {
    uint64_t product = (uint64_t)twister_next(t) * range;
    if ((uint32_t)product >= range || (uint32_t)product >= -range % range)
      return (int64_t)(product >> 32);
  }
}

static void trade(int64_t *items, int64_t a, int64_t b) {
  if (!items)
    return;
  int64_t item = items[a];
  items[a] = items[b];
  items[b] = item;
}

/* Each item in turn trades places with one of those so far. If a word has room for two such
 * choices, they are made in pairs, after a single one if need be. */
void twister_shuffle(twister *t, int64_t *items, int64_t count) {
  bool in_pairs = count <= UINT16_MAX;
  int64_t i = 1;
  for (; i < count && (!in_pairs || (count - i) % 2); i++)
    trade(items, i, next_below(t, i + 1));
  for (; i < count; i += 2) {
    int64_t both = next_below(t, (i + 1) * (i + 2));
    trade(items, i, both / (i + 2));
    trade(items, i + 1, both % (i + 2));
  }
}
