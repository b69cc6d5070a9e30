/* The backward product has 8 bits on both sides, and still sums in 16. A sum takes 16 products, and
 * is at most the product of the two sides' Euclidean lengths. So scales keep each length within the
 * square root of 32767, which costs typical values about half a bit. */
#include "kernels/vector/quant/rounding.h"

#include "kernels/gemm_parts.h"

#include <float.h>

/* Rounding can add 2 to a length, and 1 to the sum of two neighbours. */
static const float largest_value = 127, largest_pair = 128 - 0x1p-10F, longest = 181 - 2;

typedef struct {
  vec value, pair; /* the largest magnitudes */
  vec squares[2];  /* of each of the two sums' values */
} run_sizes;

INLINE run_sizes measure_run(const float *values, int64_t stride, bool with_pairs) {
  vec sizes[2] = {0}, pairs = {0}, squares[4] = {0};
  _Pragma("GCC unroll 2") for (int i = 0; i < RUN; i += 4) {
    vec v[4];
    UNROLL for (int j = 0; j < 4; j++) {
      v[j] = vec_load(values + (i + j) * stride);
      squares[j] = vec_fma(v[j], v[j], squares[j]);
      sizes[j % 2] = vec_max(sizes[j % 2], vec_abs(v[j]));
    }
    if (with_pairs)
      pairs = vec_max(pairs, vec_max(vec_abs(v[0] + v[1]), vec_abs(v[2] + v[3])));
  }
  return (run_sizes){
      vec_max(sizes[0], sizes[1]), pairs, {squares[0] + squares[1], squares[2] + squares[3]}};
}

/* NaN for a run that is not finite. */
INLINE vec scale_for(const run_sizes *s, bool limits_lengths) {
  vec scale = vec_max(s->value * (1 / largest_value), s->pair * (1 / largest_pair));
  if (limits_lengths) {
    ivec squares_are_sound = (s->value > 1e-15F) & (s->value < 1e15F);
    vec length = vec_select(squares_are_sound, vec_sqrt(vec_max(s->squares[0], s->squares[1])),
                            4 * s->value);
    scale = vec_max(scale, length * (1 / longest));
  }
  return vec_select(vec_is_nan(s->squares[0] + s->squares[1] + scale * 0), vec_splat(NAN), scale);
}

/* Gives bytes centred on 128, with the bits of `flips` inverted. */
INLINE void round_run(const float *values, int64_t stride, vec inverse, uint32_t flips,
                      uvec words[RUN_WORDS]) {
  /* Adding this leaves the rounded byte at the bottom of a float, and only `top` above it. */
  const vec rounder = vec_splat(0x1p23F + 128);
  const uint32_t top = 0x4b000000;
  _Pragma("GCC unroll 2") for (int i = 0; i < RUN_WORDS; i++) {
    uvec word = words_splat(top ^ flips);
    UNROLL for (int j = 0; j < 4; j++) {
      word ^= (uvec)vec_fma(vec_load(values + (4 * i + j) * stride), inverse, rounder) << 8 * j;
    }
    words[i] = word;
  }
}

INLINE vec inverse_of(vec scale) {
  return vec_keep(scale >= FLT_MIN, 1 / scale);
}

/* Here and below, several scales are found before any is used, which hides their divisions. */
void round_weights(const float *from, int count, weight_run *const to[]) {
  run_sizes sizes[BAND_COLS / LANES];
  vec inverses[BAND_COLS / LANES];
  for (int i = 0; i < count; i++)
    sizes[i] = measure_run(from + i * LANES, BAND_COLS, false);
  for (int i = 0; i < count; i++) {
    to[i]->scale = scale_for(&sizes[i], true);
    inverses[i] = inverse_of(to[i]->scale);
  }
  uint32_t flips = dots_weights(words_splat(0), 128)[0];
  for (int i = 0; i < count; i++)
    round_run(from + i * LANES, BAND_COLS, inverses[i], flips, to[i]->words);
}

/* A run of inputs in each lane. */
typedef struct {
  float values[RUN * LANES];
  run_sizes sizes;
  vec scale, inverse;
} lane_inputs;

/* `row` and `column` start the next run. */
typedef struct {
  matrix x;
  int64_t rows, depth, height;
  int64_t row, column;
} input_walk;

INLINE void gather_inputs(input_walk *walk, lane_inputs *to) {
  float padded[LANES][RUN];
  lane_places from;
  for (int lane = 0; lane < LANES; lane++) {
    int64_t left = max64(walk->depth - walk->column, 0);
    const float *run =
        matrix_at(walk->x, min64(walk->row, walk->rows - 1), walk->depth - left).data;
    if (walk->row + walk->height < walk->rows) {
      __builtin_prefetch(run + walk->height * walk->x.row_stride);
      __builtin_prefetch(run + walk->height * walk->x.row_stride + RUN / 2);
    }
    if (left > 0 && left < RUN)
      run = memcpy(memset(padded[lane], 0, sizeof padded[lane]), run, (size_t)left * sizeof(float));
    from.start[lane] = left > 0 ? (const uint8_t *)run : from.start[0];
    if (++walk->row == walk->height) {
      walk->row = 0;
      walk->column += RUN;
    }
  }
  UNROLL for (int i = 0; i < RUN; i += 4) {
    uvec words[4];
    words_gather(&from, i * (int)sizeof(float), words);
    UNROLL for (int j = 0; j < 4; j++) vec_store(to->values + (i + j) * LANES, (vec)words[j]);
  }
}

INLINE void store_inputs(const float *values, vec scale, vec inverse, bool is_gradient,
                         input_run *to) {
  uvec words[RUN_WORDS + 4];
  round_run(values, LANES, inverse, EACH_BYTE(128), words);
  dots sum = dots_start(0, 0, 0, false);
  UNROLL for (int i = 0; i < RUN_WORDS; i++) {
    sum = dots_add(sum, words_splat(EACH_BYTE(1)), words[i], false);
  }
  words[RUN_WORDS] = (uvec)scale;
  words[RUN_WORDS + 1] = (uvec)(scale * words_as_integers(dots_total(sum, false)));
  words[RUN_WORDS + 2] = dots_correction(words, RUN_WORDS, is_gradient ? 128 : INPUT_CENTRE);
  words[RUN_WORDS + 3] = dots_correction(words, RUN_WORDS / 2, INPUT_CENTRE);
  UNROLL for (int i = 0; i < COUNT_OF(words); i += 4) {
    words_scatter((uint8_t *)to + i * sizeof(uint32_t), sizeof *to, words + i);
  }
}

void round_inputs(matrix x, int64_t rows, int64_t depth, int height, bool is_gradient,
                  input_run *to) {
  lane_inputs batch[4];
  input_walk walk = {x, rows, depth, height};
  while (walk.column < depth) {
    int count = 0;
    for (; count < COUNT_OF(batch) && walk.column < depth; count++)
      gather_inputs(&walk, &batch[count]);
    for (int i = 0; i < count; i++)
      batch[i].sizes = measure_run(batch[i].values, LANES, true);
    for (int i = 0; i < count; i++) {
      batch[i].scale = scale_for(&batch[i].sizes, is_gradient);
      batch[i].inverse = inverse_of(batch[i].scale);
    }
    for (int i = 0; i < count; i++, to += LANES)
      store_inputs(batch[i].values, batch[i].scale, batch[i].inverse, is_gradient, to);
  }
}

void round_columns(const float *from, int count, bool limits_pairs, input_run *to) {
  vec scales[MOST_COLUMN_MATRICES], inverses[MOST_COLUMN_MATRICES];
  for (int i = 0; i < count; i++) {
    const float *values = from + i * RUN * LANES;
    run_sizes sizes =
        limits_pairs ? measure_run(values, LANES, true) : measure_run(values, LANES, false);
    scales[i] = scale_for(&sizes, false);
    inverses[i] = inverse_of(scales[i]);
  }
  for (int i = 0; i < count; i++)
    store_inputs(from + i * RUN * LANES, scales[i], inverses[i], false, to + i * LANES);
}
