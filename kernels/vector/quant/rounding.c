/* The backward product has 8 bits on both sides, and still sums in 16. A sum takes 16 products, and
 * is at most the product of the two sides' Euclidean lengths. So scales keep each length within the
 * square root of 32767, which costs typical values about half a bit. */
#include "kernels/vector/quant/rounding.h"

#include <float.h>

/* Rounding can add 2 to a length, and 1 to the sum of two neighbours. */
static const float largest_value = 127, largest_pair = 128 - 0x1p-10F, longest = 181 - 2;

typedef struct {
  bool pairs, lengths;
} limits;

/* NaN for a run that is not finite. */
INLINE vec scale_for(const float *values, int64_t stride, limits limited) {
  vec sizes[2] = {0}, pairs = {0}, squares[4] = {0};
  _Pragma("GCC unroll 2") for (int i = 0; i < RUN; i += 4) {
    vec v[4];
    UNROLL for (int j = 0; j < 4; j++) {
      v[j] = vec_load(values + (i + j) * stride);
      squares[j] = vec_fma(v[j], v[j], squares[j]);
      sizes[j % 2] = vec_max(sizes[j % 2], vec_abs(v[j]));
    }
    if (limited.pairs)
      pairs = vec_max(pairs, vec_max(vec_abs(v[0] + v[1]), vec_abs(v[2] + v[3])));
  }
  vec most = vec_max(sizes[0], sizes[1]);
  vec first = squares[0] + squares[1], second = squares[2] + squares[3];
  vec scale = vec_max(most * (1 / largest_value), pairs * (1 / largest_pair));
  if (limited.lengths) {
    ivec squares_are_sound = (most > 1e-15F) & (most < 1e15F);
    vec length = vec_select(squares_are_sound, vec_sqrt(vec_max(first, second)), 4 * most);
    scale = vec_max(scale, length * (1 / longest));
  }
  return vec_select(vec_is_nan(first + second + scale * 0), vec_splat(NAN), scale);
}

/* Gives bytes centred on 128. */
INLINE vec round_run(const float *values, int64_t stride, limits limited, uvec words[RUN_WORDS]) {
  /* Adding this leaves the rounded byte at the bottom of the float, and nothing else but its top.
   */
  const vec rounder = vec_splat(0x1p23F + 128);
  const uint32_t top = 0x4b000000;
  vec scale = scale_for(values, stride, limited);
  vec inverse = vec_keep(scale >= FLT_MIN, 1 / scale);
  UNROLL for (int i = 0; i < RUN_WORDS; i++) {
    uvec word = words_splat(top);
    UNROLL for (int j = 0; j < 4; j++) {
      word ^= (uvec)vec_fma(vec_load(values + (4 * i + j) * stride), inverse, rounder) << 8 * j;
    }
    words[i] = word;
  }
  return scale;
}

void round_weights(const float *from, int64_t stride, weight_run *to) {
  uvec words[RUN_WORDS];
  to->scale = round_run(from, stride, (limits){.lengths = true}, words);
  UNROLL for (int i = 0; i < RUN_WORDS; i++) to->words[i] = dots_weights(words[i], 128);
}

INLINE void round_lanes(const lane_places *from, bool is_gradient, input_run *to) {
  uvec words[RUN_WORDS + 4];
  float values[RUN][LANES];
  UNROLL for (int i = 0; i < RUN; i += 4) {
    words_gather(from, i * (int)sizeof(float), words);
    UNROLL for (int j = 0; j < 4; j++) vec_store(values[i + j], (vec)words[j]);
  }
  vec scale = round_run((float *)values, LANES, (limits){true, is_gradient}, words);
  dots sum = dots_start(0, 0, 0, false);
  UNROLL for (int i = 0; i < RUN_WORDS; i++) {
    words[i] ^= EACH_BYTE(128);
    if (!is_gradient)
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
  float padded[LANES][RUN];
  for (int64_t row = 0, column = 0; column < depth; to += LANES) {
    lane_places from;
    for (int lane = 0; lane < LANES; lane++) {
      const float *run = x.data + min64(row, rows - 1) * x.row_stride + min64(column, depth);
      if (column + RUN > depth) {
        memset(padded[lane], 0, sizeof padded[lane]);
        run = memcpy(padded[lane], run, (size_t)max64(depth - column, 0) * sizeof(float));
      }
      from.start[lane] = (const uint8_t *)run;
      if (row + height < rows) {
        __builtin_prefetch(run + height * x.row_stride);
        __builtin_prefetch(run + height * x.row_stride + RUN / 2);
      }
      if (++row == height) {
        row = 0;
        column += RUN;
      }
    }
    if (is_gradient)
      round_lanes(&from, true, to);
    else
      round_lanes(&from, false, to);
  }
}
