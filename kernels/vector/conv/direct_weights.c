/* Any gradient of weights, as a product whose rows are taps and whose steps are pixels. */
#include "kernels/vector/conv/listed.h"
#include "kernels/vector/conv/panels.h"

enum {
  MOST_PIXELS = 256, /* summed in registers */
  MOST_PANELS = 256 / TILE_COLS,
  TAPS_LISTED = 4 * LISTED_ROWS,
  GATHERED_CHANNELS = 5 * LINE_FLOATS, /* odd, so that the pixels spread over the cache's sets */
  FEWEST_GATHERED = 48,
};

typedef struct {
  const convolution *conv;
  panel_layout layout;
  conv_share share;
  span channels;   /* those of each group that this thread gathers */
  float *gathered; /* the input: pixel x GATHERED_CHANNELS */
  float *packed;   /* the output's gradient: panel x pixel x TILE_COLS */
  int64_t pixel_count;
  offsets pixels[MOST_PIXELS];
} sweep;

/* Where a run of panels starts in each operand. */
typedef struct {
  const float *input, *gradient;
  float *sums;
  int64_t cols;
} operands;

static void add_in_place(const sweep *s, const lattice *taps, operands at) {
  offsets rows[TAPS_LISTED];
  listed_product product = {rows, s->pixels, .step_count = s->pixel_count, .a = at.input,
                            .accumulate = true};
  for (int64_t first = 0; first < lattice_count(taps); first += TAPS_LISTED) {
    product.row_count = min64(TAPS_LISTED, lattice_count(taps) - first);
    lattice_list(taps, first, product.row_count, rows);
    for (int64_t column = 0; column < at.cols; column += TILE_COLS) {
      product.cols = min64(TILE_COLS, at.cols - column);
      product.b = at.gradient + column;
      product.c = at.sums + column;
      listed_multiply(&product);
    }
  }
}

/* Copies `count` floats, and pads them to whole vectors. */
INLINE void copy_padded(float *to, const float *from, int64_t count) {
  for (int64_t j = 0; j < count; j += LANES)
    vec_store(to + j, vec_load_upto(from + j, count - j));
}

static void pack_gradient(const sweep *s, operands at) {
  int64_t count = s->pixel_count, whole = at.cols - at.cols % TILE_COLS;
  for (int64_t i = 0; i < count; i++) {
    const float *from = at.gradient + s->pixels[i].other;
    float *to = s->packed + i * TILE_COLS;
    for (int64_t column = 0; column < whole; column += TILE_COLS)
      copy_padded(to + column * count, from + column, TILE_COLS);
    copy_padded(to + whole * count, from + whole, at.cols - whole);
  }
}

/* Adjacent channels of one tap. */
typedef struct {
  offsets first;
  int64_t count;
} channel_block;

/* `index` counts this thread's channels through all the taps. */
static channel_block block_from(const sweep *s, const lattice *taps, int64_t index) {
  int64_t mine = s->channels.end - s->channels.begin, channel = s->channels.begin + index % mine;
  int64_t first = index / mine * s->layout.group_depth + channel;
  channel_block block = {0};
  if (first < lattice_count(taps)) {
    lattice_list(taps, first, 1, &block.first);
    block.count = even_piece(s->channels.end - channel, GATHERED_CHANNELS, LINE_FLOATS);
  }
  return block;
}

INLINE void fetch_inputs(const sweep *s, const float *input, channel_block block, span pixels) {
  for (int64_t i = pixels.begin; i < min64(pixels.end, s->pixel_count); i++)
    for (int64_t channel = 0; channel < block.count; channel += LINE_FLOATS)
      __builtin_prefetch(input + s->pixels[i].source + block.first.source + channel, 0, 2);
}

/* A strip of rows stays in the first-level cache while the panels pass. */
static void add_block(const sweep *s, operands at, channel_block block, channel_block next) {
  int64_t stride = s->conv->out_channels, fetched = 0;
  int64_t tiles = ceil_div(block.count, TILE_ROWS) * ceil_div(at.cols, TILE_COLS);
  int64_t fetched_per_tile = ceil_div(s->pixel_count, tiles);
  gemm tile = {.depth = s->pixel_count, .c_stride = stride, .accumulate = true};
  for (int64_t row = 0; row < block.count; row += TILE_ROWS)
    for (int64_t column = 0; column < at.cols; column += TILE_COLS, fetched += fetched_per_tile) {
      tile.rows = min64(TILE_ROWS, block.count - row);
      tile.cols = min64(TILE_COLS, at.cols - column);
      tile.a = (matrix){s->gathered + row, 1, GATHERED_CHANNELS};
      tile.b.data = s->packed + column * s->pixel_count;
      tile.c = at.sums + block.first.other + row * stride + column;
      fetch_inputs(s, at.input, next, (span){fetched, fetched + fetched_per_tile});
      gemm_block_packed(&tile);
    }
}

/* Pixels with many channels lie far apart, and would evict each other if read in place. */
static void add_gathered(const sweep *s, const lattice *taps, operands at) {
  pack_gradient(s, at);
  channel_block block = block_from(s, taps, 0);
  for (int64_t index = 0; block.count > 0;) {
    for (int64_t i = 0; i < s->pixel_count; i++)
      copy_padded(s->gathered + i * GATHERED_CHANNELS,
                  at.input + s->pixels[i].source + block.first.source, block.count);
    index += block.count;
    channel_block next = block_from(s, taps, index);
    add_block(s, at, block, next);
    block = next;
  }
}

static bool gathers(const panel_layout *layout) {
  return layout->group_depth >= FEWEST_GATHERED && layout->group_width > TILE_COLS;
}

static void add_pixels(const sweep *s, const lattice *taps) {
  const convolution *conv = s->conv;
  span mine = worker_share(s->share.columns, s->layout.panels, 1);
  for (int64_t panel = mine.begin; panel < mine.end;) {
    panel_run run = panels_from(&s->layout, panel, min64(MOST_PANELS, mine.end - panel));
    int64_t column = run.group * s->layout.group_width + run.column;
    operands at = {conv->source + run.group * s->layout.group_depth, conv->factor + column,
                   conv->result + column, run.cols};
    if (gathers(&s->layout))
      add_gathered(s, taps, at);
    else
      add_in_place(s, taps, at);
    panel += run.panels;
  }
}

static void add_region(void *context, const region *part) {
  sweep *s = context;
  if (lattice_count(&part->taps) == 0)
    return;
  span mine = worker_share(s->share.pixels, lattice_count(&part->pixels), 1);
  int64_t piece = even_piece(mine.end - mine.begin, MOST_PIXELS, 1);
  for (int64_t first = mine.begin; first < mine.end; first += piece) {
    s->pixel_count = min64(piece, mine.end - first);
    lattice_list(&part->pixels, first, s->pixel_count, s->pixels);
    add_pixels(s, &part->taps);
  }
}

static int64_t scratch_floats(const convolution *conv) {
  panel_layout layout = lay_out_panels(conv);
  int64_t cols = min64(MOST_PANELS, layout.group_panels) * TILE_COLS;
  return gathers(&layout) ? MOST_PIXELS * (GATHERED_CHANNELS + cols) : 0;
}

static void run(const convolution *conv, conv_share share, float *scratch) {
  sweep s = {conv, lay_out_panels(conv), share};
  s.channels = (span){0, s.layout.group_depth};
  if (gathers(&s.layout)) {
    /* Threads that share the rows of the sums would keep taking cache lines from each other. */
    if (s.layout.group_depth >= 2 * LINE_FLOATS * share.columns.count) {
      s.channels = worker_share(share.columns, s.layout.group_depth, LINE_FLOATS);
      s.share.columns = (worker){0, 1};
    }
    s.gathered = scratch;
    s.packed = scratch + MOST_PIXELS * GATHERED_CHANNELS;
  }
  region_walk walk = walk_whole_target(conv);
  walk.channels = s.layout.group_depth;
  walk.tap_step = conv_tap_floats(conv);
  walk.channel_step = (offsets){1, conv->out_channels};
  walk.visit = add_region;
  walk.context = &s;
  regions_visit(&walk);
}

const conv_method conv_direct_weights = {scratch_floats, run, .adds = true};
