/* Convolution with a group for each channel. Memory bounds it, so it goes in bands that stay in
 * cache while their regions are visited. */
#include "kernels/vector/conv/listed.h"
#include "kernels/vector/vec_epilogue.h"

enum {
  BAND_FLOATS = 64 * 1024,
  CACHED_FLOATS = 1024 * 1024, /* images this small are likely in cache from the step before */
  PIXELS_LISTED = LISTED_ROWS,
};

typedef struct {
  const convolution *conv;
  span columns;
  offsets *taps;
  bool fetches;
  lookahead ahead[2]; /* over the next band's source and target */
} band;

static void multiply_region(void *context, const region *part) {
  band *b = context;
  const convolution *conv = b->conv;
  int64_t tap_count = lattice_count(&part->taps), column = b->columns.begin;
  offsets pixels[PIXELS_LISTED];
  listed_product product = {.cols = b->columns.end - column,
                            .a = conv->source + column,
                            .b = conv->factor + column,
                            .c = conv->result + column,
                            .accumulate = conv->pass == CONV_WEIGHT_GRAD,
                            .finish = epilogue_at(conv->finish, column, column),
                            .ahead = b->fetches ? b->ahead : NULL};
  lattice_list(&part->taps, 0, tap_count, b->taps);
  for (int64_t first = 0; first < lattice_count(&part->pixels); first += PIXELS_LISTED) {
    int64_t count = min64(PIXELS_LISTED, lattice_count(&part->pixels) - first);
    lattice_list(&part->pixels, first, count, pixels);
    bool by_tap = conv->pass == CONV_WEIGHT_GRAD;
    product.rows = by_tap ? b->taps : pixels;
    product.row_count = by_tap ? tap_count : count;
    product.steps = by_tap ? pixels : b->taps;
    product.step_count = by_tap ? count : tap_count;
    listed_multiply_depthwise(&product);
  }
}

/* Rows count through the whole batch. Those of the source are found by proportion. */
static void fetch_band(band *b, span rows) {
  const convolution *conv = b->conv;
  image_size source = conv_source(conv), target = conv_target(conv);
  bool by_tap = conv->pass == CONV_WEIGHT_GRAD;
  int64_t count = rows.end - rows.begin, pixels = count * target.cols;
  int64_t tiles = by_tap ? ceil_div(pixels, PIXELS_LISTED) * ceil_div(conv_taps(conv), TILE_ROWS)
                         : ceil_div(pixels, TILE_ROWS);
  int64_t steps = max64(1, tiles * (target.channels / DEPTHWISE_COLS));
  int64_t first = rows.begin * source.rows / target.rows,
          last = rows.end * source.rows / target.rows;
  int64_t width = source.cols * source.channels;
  b->ahead[0] = lookahead_over((matrix){conv->source + first * width, width, 1}, last - first + 1,
                               width, steps);
  width = target.cols * target.channels;
  const float *image = by_tap ? conv->factor : conv->result;
  b->ahead[1] = lookahead_over((matrix){image + rows.begin * width, width, 1}, count, width, steps);
}

static int64_t scratch_floats(const convolution *conv) {
  return conv_taps(conv) * OFFSETS_FLOATS;
}

static void run(const convolution *conv, conv_share share, float *scratch) {
  image_size source = conv_source(conv), target = conv_target(conv);
  band b = {conv, worker_share(share.columns, target.channels, TILE_COLS), (offsets *)scratch};
  region_walk walk = {conv, .channels = 1, .tap_step = target.channels, .visit = multiply_region,
                      .context = &b};
  int64_t image_floats = (source.rows * source.cols + target.rows * target.cols) * target.channels;
  int64_t band_rows = max64(1, BAND_FLOATS / ceil_div(image_floats, target.rows));
  b.fetches = conv->pass == CONV_WEIGHT_GRAD || conv->batch * image_floats > CACHED_FLOATS;
  span mine = worker_share(share.pixels, conv->batch * target.rows, 1);
  while (mine.begin < mine.end) {
    int64_t image = mine.begin / target.rows, row = mine.begin % target.rows;
    int64_t most = min64(band_rows, mine.end - mine.begin);
    int64_t images = row == 0 ? max64(1, most / target.rows) : 1;
    walk.images = (span){image, image + images};
    walk.rows = (span){row, min64(target.rows, row + most)};
    mine.begin += images * (walk.rows.end - row);
    if (b.fetches)
      fetch_band(&b, (span){mine.begin, min64(mine.end, mine.begin + most)});
    regions_visit(&walk);
  }
}

const conv_method conv_depthwise = {scratch_floats, run, .adds = true};
