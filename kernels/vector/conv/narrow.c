/* Images of fewer channels than a vector holds, from sources with more. The vectors run along the
 * source's channels, and each sum is added across its lanes at the end. */
#include "kernels/vector/conv/regions.h"
#include "kernels/vector/vec_epilogue.h"

enum {
  SUM_ROWS = 4,
  SUM_COLS = 3,
  PIXELS_LISTED = 16 * SUM_ROWS,
  MOST_WEIGHTS = 48 * 1024,
};

typedef struct {
  const convolution *conv;
  worker pixel_share;
  int64_t width;
  float *packed; /* tap x vector of channels x column x LANES */
  offsets *steps;
  int64_t step_count;
  float results[PIXELS_LISTED][LANES];
} sweep;

/* A last vector that would reach past the channels starts early, and its repeated lanes get zeros
 * for weights. */
static int64_t vector_start(int64_t channel, int64_t depth) {
  return min64(channel, depth - LANES);
}

static void pack_weights(const sweep *s) {
  int64_t depth = conv_source(s->conv).channels;
  float *to = s->packed;
  for (int64_t tap = 0; tap < conv_taps(s->conv); tap++) {
    matrix weights = conv_tap_matrix(s->conv, tap, 0, 0, 0);
    for (int64_t channel = 0; channel < depth; channel += LANES)
      for (int64_t column = 0; column < s->width; column++)
        for (int64_t k = vector_start(channel, depth), end = k + LANES; k < end; k++)
          *to++ =
              k < channel ? 0 : weights.data[k * weights.row_stride + column * weights.col_stride];
  }
}

#define FOR_SUMS(i, j)                                                                             \
  UNROLL for (int j = 0; j < cols; j++) UNROLL for (int i = 0; i < SUM_ROWS; i++)

/* Fills lanes `column` and up of each pixel's results. `cols` is a constant where it is inlined. */
INLINE void sum_columns(const sweep *s, const float *const pixels[], int64_t column, int cols,
                        float results[][LANES]) {
  vec sums[SUM_ROWS][SUM_COLS] = {0};
  const float *weights = s->packed + column * LANES;
  for (const offsets *step = s->steps, *end = step + s->step_count; step < end; step++) {
    vec across[SUM_COLS] = {0};
    UNROLL for (int j = 0; j < cols; j++) across[j] = vec_load(weights + step->other + j * LANES);
    UNROLL for (int i = 0; i < SUM_ROWS; i++) {
      vec down = vec_load(pixels[i] + step->source);
      UNROLL for (int j = 0; j < cols; j++) sums[i][j] = vec_fma(down, across[j], sums[i][j]);
    }
  }
  FOR_SUMS(i, j) results[i][column + j] = vec_sum(sums[i][j]);
}

static void sum_pixels(const sweep *s, const offsets *rows, int64_t count, float results[][LANES]) {
  const float *pixels[SUM_ROWS];
  UNROLL for (int i = 0; i < SUM_ROWS; i++) pixels[i] =
      s->conv->source + rows[min64(i, count - 1)].source;
  int64_t column = 0;
  for (; column + SUM_COLS <= s->width && s->width - column != 4; column += SUM_COLS)
    sum_columns(s, pixels, column, SUM_COLS, results);
  for (; column + 2 <= s->width; column += 2)
    sum_columns(s, pixels, column, 2, results);
  if (column < s->width)
    sum_columns(s, pixels, column, 1, results);
}

static void list_steps(sweep *s, const lattice *taps) {
  int64_t depth = conv_source(s->conv).channels, vectors = ceil_div(depth, LANES);
  s->step_count = lattice_count(taps);
  lattice_list(taps, 0, s->step_count, s->steps);
  for (int64_t last = vectors - 1; last < s->step_count; last += vectors)
    s->steps[last].source -= vectors * LANES - depth;
}

static void sweep_region(void *context, const region *part) {
  sweep *s = context;
  const epilogue finish = s->conv->finish;
  span mine = worker_share(s->pixel_share, lattice_count(&part->pixels), SUM_ROWS);
  offsets pixels[PIXELS_LISTED];
  list_steps(s, &part->taps);
  for (int64_t first = mine.begin; first < mine.end; first += PIXELS_LISTED) {
    int64_t count = min64(PIXELS_LISTED, mine.end - first);
    lattice_list(&part->pixels, first, count, pixels);
    for (int64_t i = 0; i < count; i += SUM_ROWS)
      sum_pixels(s, pixels + i, count - i, s->results + i);
    for (int64_t i = 0; i < count; i++) {
      vec finished = vec_finish(&finish, vec_load(s->results[i]), 0, pixels[i].other, s->width);
      vec_store_first(s->conv->result + pixels[i].other, finished, (int)s->width);
    }
  }
}

static int64_t most_steps(const convolution *conv) {
  return conv_taps(conv) * ceil_div(conv_source(conv).channels, LANES);
}

bool conv_narrow_pays(const convolution *conv) {
  int64_t depth = conv_source(conv).channels, width = conv_target(conv).channels;
  return conv->pass != CONV_WEIGHT_GRAD && conv->groups == 1 && depth >= LANES && width < LANES &&
         round_up(depth, LANES) * width < depth * LANES &&
         most_steps(conv) * width * LANES <= MOST_WEIGHTS;
}

static int64_t scratch_floats(const convolution *conv) {
  return most_steps(conv) * (conv_target(conv).channels * LANES + OFFSETS_FLOATS);
}

static void run(const convolution *conv, conv_share share, float *scratch) {
  int64_t width = conv_target(conv).channels;
  sweep s = {conv, share.pixels, width, scratch,
             (offsets *)(scratch + most_steps(conv) * width * LANES)};
  region_walk walk = walk_whole_target(conv);
  walk.channels = ceil_div(conv_source(conv).channels, LANES);
  walk.channel_step = (offsets){LANES, width * LANES};
  walk.tap_step = walk.channels * width * LANES;
  walk.visit = sweep_region;
  walk.context = &s;
  pack_weights(&s);
  regions_visit(&walk);
}

const conv_method conv_narrow = {scratch_floats, run};
