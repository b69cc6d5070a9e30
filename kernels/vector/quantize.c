/* A run is the 16 or 32 values that share a scale. Scales are fitted with one run in each lane. */
#include "kernels/quantize.h"

#include "kernels/vector/vec_narrow.h"

enum { BATCH = 2 * QUANT_SUPERBLOCK, MOST_RUNS = BATCH / 16 };

/* A value is scale * (level - zero) + offset, with a level from 0 to `top`. */
typedef struct {
  int length, top, zero;
  bool has_offset, searches;
} grid;

static const grid grids[QUANT_FORMAT_COUNT] = {
    [QUANT_Q4_0] = {32, 15, 8},
    [QUANT_Q4_1] = {32, 15, 0, true},
    [QUANT_Q5_0] = {32, 31, 16},
    [QUANT_Q5_1] = {32, 31, 0, true},
    [QUANT_Q8_0] = {32, 254, 127},
    [QUANT_Q4_K] = {32, 15, 0, true, true},
    [QUANT_Q5_K] = {32, 31, 0, true, true},
    [QUANT_Q6_K] = {16, 63, 32, false, true},
};

typedef struct {
  const float *values;
  float scales[MOST_RUNS], offsets[MOST_RUNS];
  f16_bits scale_bits[MOST_RUNS], offset_bits[MOST_RUNS];
  uint8_t levels[BATCH];
} batch;

typedef struct {
  vec scale, offset;
} line;

/* For sizes below 2^22. */
INLINE vec nearest(vec v) {
  return v + 0x1.8p23F - 0x1.8p23F;
}

INLINE vec inverse(vec v) {
  return vec_keep(vec_abs(v) > 0x1p-126F, 1 / v);
}

/* Counted from the grid's zero. */
INLINE vec step_of(vec x, vec inverse_scale, const grid *g) {
  return nearest(vec_clamp(x * inverse_scale, vec_splat((float)-g->zero),
                           vec_splat((float)(g->top - g->zero))));
}

/* Rounds to the steps of `trial`, and gives the line that fits those steps best. `gain` is by how
 * much its squared error is less than that of zeros. */
static line refit(const vec *x, const grid *g, line trial, vec *gain) {
  vec inverse_scale = inverse(trial.scale), n = vec_splat((float)g->length);
  vec sum_x = vec_zero(), sum_q = sum_x, sum_qq = sum_x, sum_qx = sum_x;
  for (int i = 0; i < g->length; i++) {
    vec q = step_of(x[i] - trial.offset, inverse_scale, g);
    sum_x += x[i];
    sum_q += q;
    sum_qq = vec_fma(q, q, sum_qq);
    sum_qx = vec_fma(q, x[i], sum_qx);
  }
  line fit = {sum_qx * inverse(sum_qq), vec_zero()};
  if (g->has_offset) {
    vec slope = (n * sum_qx - sum_q * sum_x) * inverse(n * sum_qq - sum_q * sum_q);
    vec offset = (sum_x - slope * sum_q) / n;
    ivec storable = offset < 0; /* superblocks only subtract */
    fit = (line){vec_select(storable, slope, fit.scale), vec_keep(storable, offset)};
  }
  *gain = vec_fma(fit.scale, sum_qx, fit.offset * sum_x);
  return fit;
}

/* Tries grids that are up to a step finer or coarser than the one that spans the run. */
static line search(const vec *x, const grid *g, line spanning) {
  enum { TRIALS_EACH_WAY = 6 };
  float steps = (float)(g->has_offset ? g->top : g->zero);
  line best = spanning;
  vec best_gain = vec_zero(), gain;
  for (int i = -TRIALS_EACH_WAY; i <= TRIALS_EACH_WAY + 1; i++) {
    line trial = {spanning.scale * (steps / (steps + (float)i / TRIALS_EACH_WAY)), spanning.offset};
    line fit = refit(x, g, i > TRIALS_EACH_WAY ? best : trial, &gain);
    ivec better = gain > best_gain;
    best = (line){vec_select(better, fit.scale, best.scale),
                  vec_select(better, fit.offset, best.offset)};
    best_gain = vec_select(better, gain, best_gain);
  }
  return best;
}

INLINE line spanning_line(const vec *x, const grid *g) {
  vec low = x[0], high = x[0];
  UNROLL for (int i = 1; i < g->length; i++) {
    low = vec_min(low, x[i]);
    high = vec_max(high, x[i]);
  }
  /* The extreme goes to the lowest level, since there are more below the zero than above it. */
  if (!g->has_offset)
    return (line){vec_select(high > -low, high, low) / (float)-g->zero, vec_zero()};
  if (g->searches)
    low = vec_min(low, vec_zero());
  return (line){(high - low) / (float)g->top, low};
}

INLINE void fit_runs(batch *b, const grid *g) {
  for (int run = 0; run < BATCH / g->length; run += LANES) {
    vec x[QUANT_BLOCK];
    UNROLL for (int i = 0; i < g->length; i += LANES) {
      UNROLL for (int64_t lane = 0; lane < LANES; lane++) x[i + lane] =
          vec_load(b->values + (run + lane) * g->length + i);
      vec_transpose(x + i);
    }
    line fit = spanning_line(x, g);
    if (g->searches)
      fit = search(x, g, fit);
    vec_store_f16(b->scale_bits + run, fit.scale);
    vec_store_f16(b->offset_bits + run, fit.offset);
    vec_store(b->scales + run, g->searches ? fit.scale : vec_load_f16(b->scale_bits + run));
    vec_store(b->offsets + run, g->searches ? fit.offset : vec_load_f16(b->offset_bits + run));
  }
}

INLINE const uint8_t *choose_levels(batch *b, const grid *g, int first_run, int runs) {
  for (int run = first_run; run < first_run + runs; run++) {
    vec inverse_scale = inverse(vec_splat(b->scales[run]));
    vec offset = g->has_offset ? vec_splat(b->offsets[run]) : vec_zero();
    UNROLL for (int i = 0; i < g->length; i += LANES) {
      int at = run * g->length + i;
      vec step = step_of(vec_load(b->values + at) - offset, inverse_scale, g);
      vec_store_u8(b->levels + at, __builtin_convertvector(step, ivec) + g->zero);
    }
  }
  return b->levels + (ptrdiff_t)first_run * g->length;
}

/* Makes each number a multiple, from `least` to `most`, of a unit that it gives as f16. */
static f16_bits share_unit(float *numbers, int count, int least, int most, int8_t *factors) {
  float extreme = 0;
  for (int i = 0; i < count; i++)
    extreme = fabsf(numbers[i]) > fabsf(extreme) ? numbers[i] : extreme;
  f16_bits bits[LANES];
  vec_store_f16(bits, vec_splat(extreme / (float)(least ? least : most)));
  vec unit = vec_load_f16(bits);
  for (int i = 0; i < count; i += LANES) {
    vec factor = step_of(vec_load_upto(numbers + i, count - i), inverse(unit),
                         &(grid){.top = most - least, .zero = -least});
    vec_store_upto(numbers + i, factor * unit, count - i);
    for (int lane = 0; lane < LANES && i + lane < count; lane++)
      factors[i + lane] = (int8_t)factor[lane];
  }
  return bits[0];
}

/* Of `count` levels and the `count` after them. */
INLINE void pack_nibbles(const uint8_t *restrict levels, int count, uint8_t *restrict to) {
  for (int i = 0; i < count; i++)
    to[i] = (uint8_t)((levels[i] & 15) | levels[i + count] << 4);
}

static void pack_fifth_bits(const uint8_t *levels, uint8_t to[4]) {
  const uint64_t lowest_bits = 0x0101010101010101, into_top_byte = 0x0102040810204080;
  for (size_t i = 0; i < 4; i++) {
    uint64_t eight;
    memcpy(&eight, levels + 8 * i, sizeof eight);
    to[i] = (uint8_t)((eight >> 4 & lowest_bits) * into_top_byte >> 56);
  }
}

/* These differ only in which of their fields they have. */
INLINE void put_block(batch *b, const grid *g, int run, uint8_t *restrict to) {
  const uint8_t *restrict levels = b->levels + (ptrdiff_t)run * QUANT_BLOCK;
  to = mempcpy(to, &b->scale_bits[run], sizeof(f16_bits));
  if (g->has_offset)
    to = mempcpy(to, &b->offset_bits[run], sizeof(f16_bits));
  if (g == &grids[QUANT_Q8_0]) {
    for (int i = 0; i < QUANT_BLOCK; i++)
      to[i] = (uint8_t)(levels[i] - grids[QUANT_Q8_0].zero);
    return;
  }
  if (g->top > 15) {
    pack_fifth_bits(levels, to);
    to += 4;
  }
  pack_nibbles(levels, QUANT_BLOCK / 2, to);
}

/* The two formats start alike. `high` is NULL in the one that has no fifth bits. */
static void put_superblock(batch *b, int run, q4_k_block *start, uint8_t *restrict high,
                           uint8_t *restrict low) {
  enum { RUNS = 8, LARGEST_FACTOR = 63, SIGN = 0x8000 };
  int8_t s[RUNS], m[RUNS];
  start->scale = share_unit(b->scales + run, RUNS, 0, LARGEST_FACTOR, s);
  start->minimum_scale = share_unit(b->offsets + run, RUNS, 0, LARGEST_FACTOR, m) ^ SIGN;
  const uint8_t *restrict levels =
      choose_levels(b, &grids[high ? QUANT_Q5_K : QUANT_Q4_K], run, RUNS);
  for (size_t j = 0; j < RUNS / 2; j++) {
    start->factors[j] = (uint8_t)(s[j] | s[j + 4] >> 4 << 6);
    start->factors[j + 4] = (uint8_t)(m[j] | m[j + 4] >> 4 << 6);
    start->factors[j + 8] = (uint8_t)((s[j + 4] & 15) | m[j + 4] << 4);
    pack_nibbles(levels + 64 * j, 32, low + 32 * j);
  }
  for (int i = 0; high && i < QUANT_BLOCK; i++) {
    high[i] = 0;
    UNROLL for (int j = 0; j < RUNS; j++) high[i] |= (uint8_t)(levels[32 * j + i] >> 4 << j);
  }
}

static void put_q6_k(batch *b, int run, q6_k_block *restrict to) {
  to->scale = share_unit(b->scales + run, COUNT_OF(to->factors), INT8_MIN, INT8_MAX, to->factors);
  const uint8_t *restrict levels = choose_levels(b, &grids[QUANT_Q6_K], run, COUNT_OF(to->factors));
  for (size_t half = 0; half < 2; half++, levels += QUANT_SUPERBLOCK / 2) {
    pack_nibbles(levels, 64, to->low + 64 * half);
    for (size_t i = 0; i < 32; i++)
      to->high[32 * half + i] = (uint8_t)(levels[i] >> 4 | levels[i + 32] >> 4 << 2 |
                                          levels[i + 64] >> 4 << 4 | levels[i + 96] >> 4 << 6);
  }
}

INLINE void put(quant_format format, batch *b, int run, void *to) {
  if (format == QUANT_Q6_K)
    put_q6_k(b, run, to);
  else if (format == QUANT_Q5_K)
    put_superblock(b, run, to, ((q5_k_block *)to)->high, ((q5_k_block *)to)->low);
  else if (format == QUANT_Q4_K)
    put_superblock(b, run, to, NULL, ((q4_k_block *)to)->low);
  else
    put_block(b, &grids[format], run, to);
}

INLINE void encode_as(quant_format format, batch *b, int64_t count, uint8_t *to) {
  quant_block_size block = quant_block_of(format);
  fit_runs(b, &grids[format]);
  /* All at once: reading bytes back just after they are stored would stall. */
  if (block.values == QUANT_BLOCK)
    choose_levels(b, &grids[format], 0, BATCH / QUANT_BLOCK);
  for (int at = 0; at < count; at += block.values, to += block.bytes)
    put(format, b, at / grids[format].length, to);
}

/* A copy for each format has its loops unrolled. */
static void encode(quant_format format, batch *b, int64_t count, uint8_t *to) {
  UNROLL for (quant_format each = QUANT_Q4_0; each <= QUANT_Q6_K; each++) {
    if (each == format)
      encode_as(each, b, count, to);
  }
}

static void blocks(quant_format format, const float *from, int64_t count, void *to) {
  batch b = {0};
  float padded[BATCH];
  for (int64_t done = 0; done < count; done += BATCH) {
    int64_t taken = min64(BATCH, count - done);
    b.values = from + done;
    if (taken < BATCH)
      b.values = memcpy(memset(padded, 0, sizeof padded), b.values, (size_t)taken * sizeof(float));
    encode(format, &b, taken, (uint8_t *)to + quant_bytes(format, done));
  }
}

static void integers(const float *from, int64_t count, float scale, int largest, int8_t *to) {
  const grid g = {.top = 2 * largest + 1, .zero = largest + 1};
  vec inverse_scale = inverse(vec_splat(scale));
  for (int64_t i = 0; i < count; i += LANES) {
    vec step = step_of(vec_load_upto(from + i, count - i), inverse_scale, &g);
    uint8_t bytes[LANES];
    vec_store_u8(bytes, __builtin_convertvector(vec_keep(~vec_is_nan(step), step), ivec) & 0xff);
    if (count - i >= LANES)
      memcpy(to + i, bytes, LANES);
    else
      memcpy(to + i, bytes, (size_t)(count - i));
  }
}

static float largest_magnitude(const float *from, int64_t count) {
  vec largest = vec_zero();
  ivec unordered = {0};
  for (int64_t i = 0; i < count; i += LANES) {
    vec v = vec_load_upto(from + i, count - i);
    unordered |= vec_is_nan(v);
    largest = vec_max(vec_abs(v), largest);
  }
  return vec_any(unordered) ? INFINITY : vec_largest(largest);
}

const quantize_kernels PER_ISA(quantize_kernels) = {blocks, integers, largest_magnitude};
