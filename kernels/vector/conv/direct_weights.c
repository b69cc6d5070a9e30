/* Any gradient of weights, as a product whose rows are taps and whose steps are pixels. */
#include "kernels/vector/conv/listed.h"
#include "kernels/vector/conv/panels.h"

enum {
  MOST_PIXELS = 256, /* summed in registers */
  MOST_PANELS = 256 / TILE_COLS,
  TAPS_LISTED = 4 * LISTED_ROWS,
  GATHERED_CHANNELS = 48,
};

typedef struct {
  const convolution *conv;
  panel_layout layout;
  conv_share share;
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

static void add_tap(const sweep *s, offsets tap, operands at) {
  int64_t depth = s->layout.group_depth, stride = s->conv->out_channels;
  for (int64_t channel = 0; channel < depth; channel += GATHERED_CHANNELS) {
    int64_t rows = min64(GATHERED_CHANNELS, depth - channel);
    const float *input = at.input + tap.source + channel;
    for (int64_t i = 0; i < s->pixel_count; i++)
      copy_padded(s->gathered + i * GATHERED_CHANNELS, input + s->pixels[i].source, rows);
    /* A strip at a time, which stays in the first-level cache while the panels pass. */
    for (int64_t row = 0; row < rows; row += TILE_ROWS)
      gemm_block_packed(&(gemm){min64(TILE_ROWS, rows - row), at.cols, s->pixel_count,
                                .a = {s->gathered + row, 1, GATHERED_CHANNELS}, .b = {s->packed},
                                .c = at.sums + tap.other + (channel + row) * stride,
                                .c_stride = stride, .accumulate = true});
  }
}

/* Pixels with many channels lie far apart, and would evict each other if read in place. */
static void add_gathered(const sweep *s, const lattice *taps, operands at) {
  pack_gradient(s, at);
  for (int64_t index = 0; index < lattice_count(taps); index += s->layout.group_depth) {
    offsets tap;
    lattice_list(taps, index, 1, &tap);
    add_tap(s, tap, at);
  }
}

static bool gathers(const panel_layout *layout) {
  return layout->group_depth >= GATHERED_CHANNELS && layout->group_width > TILE_COLS;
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
  if (gathers(&s.layout)) {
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
