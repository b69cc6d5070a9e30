/* Any convolution, as products of pixels and taps. */
#include "kernels/vector/conv/listed.h"
#include "kernels/vector/vec_epilogue.h"

enum {
  MOST_STEPS = 576,          /* taps times channels in one sweep over the pixels */
  PACKED_FLOATS = 40 * 1024, /* of weights or gradients, which stay in the second-level cache */
  PIXELS_LISTED = 4 * LISTED_ROWS,
  GRAD_PIXELS = 160, /* summed in registers for the weights' gradient */
  GRAD_ROWS = 48,
  GRAD_PANELS = PACKED_FLOATS / GRAD_PIXELS / TILE_COLS,
};

/* The target's channels are cut into panels of up to TILE_COLS, none of which spans two groups. */
typedef struct {
  int64_t group_depth, group_width; /* a group's channels in the source and in the target */
  int64_t group_panels, panels;
} panel_layout;

/* Adjacent panels of one group. */
typedef struct {
  int64_t group, column, cols, panels;
} panel_run;

static panel_layout lay_out_panels(const convolution *conv) {
  int64_t width = conv_target(conv).channels / conv->groups, panels = ceil_div(width, TILE_COLS);
  return (panel_layout){conv_source(conv).channels / conv->groups, width, panels,
                        panels * conv->groups};
}

static panel_run panels_from(const panel_layout *layout, int64_t first, int64_t most) {
  int64_t column = first % layout->group_panels * TILE_COLS;
  int64_t cols = min64(most * TILE_COLS, layout->group_width - column);
  return (panel_run){first / layout->group_panels, column, cols, ceil_div(cols, TILE_COLS)};
}

static region_walk whole_walk(const convolution *conv) {
  return (region_walk){
      .conv = conv, .images = {0, conv->batch}, .rows = {0, conv_target(conv).rows}};
}

/* Some panels and some of the source's channels, applied to a thread's pixels. */
typedef struct {
  const convolution *conv;
  panel_layout layout;
  worker pixel_share;
  span panels, channels;
  float *packed; /* tap x panel x channel x TILE_COLS */
  offsets *steps;
} sweep;

static int64_t channels_per_sweep(const convolution *conv) {
  return even_piece(lay_out_panels(conv).group_depth, MOST_STEPS / conv_taps(conv), LINE_FLOATS);
}

static int64_t panels_per_sweep(const convolution *conv) {
  int64_t panel_floats = conv_taps(conv) * channels_per_sweep(conv) * TILE_COLS;
  return even_piece(lay_out_panels(conv).panels, PACKED_FLOATS / panel_floats, 1);
}

static void pack_weights(const sweep *s) {
  int64_t depth = s->channels.end - s->channels.begin;
  float *to = s->packed;
  for (int64_t tap = 0; tap < conv_taps(s->conv); tap++)
    for (int64_t panel = s->panels.begin; panel < s->panels.end;) {
      panel_run run = panels_from(&s->layout, panel, s->panels.end - panel);
      gemm_pack(conv_tap_matrix(s->conv, tap, run.group, s->channels.begin, run.column), depth,
                run.cols, to);
      to += run.panels * depth * TILE_COLS;
      panel += run.panels;
    }
}

static void sweep_pixels(const sweep *s, listed_product *product) {
  const convolution *conv = s->conv;
  const panel_layout *layout = &s->layout;
  product->b = s->packed;
  for (int64_t panel = s->panels.begin; panel < s->panels.end; panel++) {
    panel_run run = panels_from(layout, panel, 1);
    int64_t column = run.group * layout->group_width + run.column;
    product->cols = run.cols;
    product->a = conv->source + run.group * layout->group_depth + s->channels.begin;
    product->c = conv->result + column;
    if (s->channels.end == layout->group_depth)
      product->finish = epilogue_at(conv->finish, column, column);
    listed_multiply(product);
    product->b += (s->channels.end - s->channels.begin) * TILE_COLS;
  }
}

static void sweep_region(void *context, const region *part) {
  const sweep *s = context;
  span mine = worker_share(s->pixel_share, lattice_count(&part->pixels), 2);
  if (mine.begin == mine.end)
    return;
  offsets pixels[PIXELS_LISTED];
  listed_product product = {.rows = pixels,
                            .steps = s->steps,
                            .step_count = lattice_count(&part->taps),
                            .accumulate = s->channels.begin > 0};
  lattice_list(&part->taps, 0, product.step_count, s->steps);
  for (int64_t first = mine.begin; first < mine.end; first += PIXELS_LISTED) {
    product.row_count = min64(PIXELS_LISTED, mine.end - first);
    lattice_list(&part->pixels, first, product.row_count, pixels);
    sweep_pixels(s, &product);
  }
}

static int64_t image_scratch(const convolution *conv) {
  int64_t steps = conv_taps(conv) * channels_per_sweep(conv);
  return steps * (panels_per_sweep(conv) * TILE_COLS + OFFSETS_FLOATS);
}

static void run_images(const convolution *conv, conv_share share, float *scratch) {
  int64_t channels = channels_per_sweep(conv), panels = panels_per_sweep(conv);
  sweep s = {conv, lay_out_panels(conv), share.pixels, .packed = scratch,
             .steps = (offsets *)(scratch + conv_taps(conv) * channels * panels * TILE_COLS)};
  region_walk walk = whole_walk(conv);
  walk.channel_step = TILE_COLS;
  walk.visit = sweep_region;
  walk.context = &s;
  span mine = worker_share(share.columns, s.layout.panels, 1);
  for (int64_t panel = mine.begin; panel < mine.end; panel += panels)
    for (int64_t channel = 0; channel < s.layout.group_depth; channel += channels) {
      s.panels = (span){panel, min64(mine.end, panel + panels)};
      s.channels = (span){channel, min64(s.layout.group_depth, channel + channels)};
      walk.channels = s.channels.end - channel;
      walk.tap_step = (s.panels.end - panel) * walk.channels * TILE_COLS;
      pack_weights(&s);
      regions_visit(&walk);
    }
}

const conv_method conv_direct = {image_scratch, run_images};

/* For the weights' gradient, the taps are the rows of the product and the pixels are its steps. */
typedef struct {
  const convolution *conv;
  panel_layout layout;
  conv_share share;
  float *packed;   /* the output's gradient: panel x pixel x TILE_COLS */
  float *gathered; /* the input: pixel x GRAD_ROWS */
  int64_t pixel_count;
  offsets pixels[GRAD_PIXELS];
  offsets steps[GRAD_PIXELS]; /* the same, with places in `packed` for those in the target */
} grad_sweep;

/* Copies `cols` floats, and pads them to whole vectors. */
INLINE void copy_padded(float *to, const float *from, int64_t cols) {
  for (int64_t j = 0; j < cols; j += LANES)
    vec_store(to + j, vec_load_upto(from + j, cols - j));
}

static void pack_gradient(const grad_sweep *s, const float *gradient, int64_t cols) {
  int64_t count = s->pixel_count, whole = cols - cols % TILE_COLS;
  for (int64_t i = 0; i < count; i++) {
    const float *from = gradient + s->pixels[i].other;
    float *to = s->packed + i * TILE_COLS;
    for (int64_t column = 0; column < whole; column += TILE_COLS)
      memcpy(to + column * count, from + column, TILE_COLS * sizeof(float));
    copy_padded(to + whole * count, from + whole, cols - whole);
  }
}

static void add_in_place(const grad_sweep *s, const lattice *taps, const float *input, float *sums,
                         int64_t cols) {
  offsets rows[PIXELS_LISTED];
  listed_product product = {rows, s->steps, .step_count = s->pixel_count, .a = input,
                            .accumulate = true};
  for (int64_t first = 0; first < lattice_count(taps); first += PIXELS_LISTED) {
    product.row_count = min64(PIXELS_LISTED, lattice_count(taps) - first);
    lattice_list(taps, first, product.row_count, rows);
    for (int64_t column = 0; column < cols; column += TILE_COLS) {
      product.cols = min64(TILE_COLS, cols - column);
      product.b = s->packed + column * s->pixel_count;
      product.c = sums + column;
      listed_multiply(&product);
    }
  }
}

/* Pixels with many channels lie far apart, and would evict each other if read in place. */
static void add_gathered(const grad_sweep *s, lattice taps, const float *input, float *sums,
                         int64_t cols) {
  int64_t depth = s->layout.group_depth, stride = s->conv->out_channels;
  taps.axes[2].count = 1;
  for (int64_t index = 0; index < lattice_count(&taps); index++) {
    offsets tap;
    lattice_list(&taps, index, 1, &tap);
    for (int64_t channel = 0; channel < depth; channel += GRAD_ROWS) {
      int64_t rows = min64(GRAD_ROWS, depth - channel);
      for (int64_t i = 0; i < s->pixel_count; i++)
        copy_padded(s->gathered + i * GRAD_ROWS, input + s->pixels[i].source + tap.source + channel,
                    rows);
      gemm_block_packed(&(gemm){rows, cols, s->pixel_count, .a = {s->gathered, 1, GRAD_ROWS},
                                .b = {s->packed}, .c = sums + tap.other + channel * stride,
                                .c_stride = stride, .accumulate = true});
    }
  }
}

static void add_pixels(const grad_sweep *s, const lattice *taps) {
  const convolution *conv = s->conv;
  span mine = worker_share(s->share.columns, s->layout.panels, 1);
  for (int64_t panel = mine.begin; panel < mine.end;) {
    panel_run run = panels_from(&s->layout, panel, min64(GRAD_PANELS, mine.end - panel));
    int64_t column = run.group * s->layout.group_width + run.column;
    const float *input = conv->source + run.group * s->layout.group_depth;
    pack_gradient(s, conv->factor + column, run.cols);
    if (s->layout.group_depth >= GRAD_ROWS)
      add_gathered(s, *taps, input, conv->result + column, run.cols);
    else
      add_in_place(s, taps, input, conv->result + column, run.cols);
    panel += run.panels;
  }
}

static void add_region(void *context, const region *part) {
  grad_sweep *s = context;
  if (lattice_count(&part->taps) == 0)
    return;
  span mine = worker_share(s->share.pixels, lattice_count(&part->pixels), 1);
  int64_t piece = even_piece(mine.end - mine.begin, GRAD_PIXELS, 1);
  for (int64_t first = mine.begin; first < mine.end; first += piece) {
    s->pixel_count = min64(piece, mine.end - first);
    lattice_list(&part->pixels, first, s->pixel_count, s->pixels);
    for (int64_t i = 0; i < s->pixel_count; i++)
      s->steps[i] = (offsets){s->pixels[i].source, i * TILE_COLS};
    add_pixels(s, &part->taps);
  }
}

static int64_t weight_scratch(const convolution *conv) {
  return GRAD_PIXELS *
         (GRAD_ROWS + min64(GRAD_PANELS, lay_out_panels(conv).group_panels) * TILE_COLS);
}

static void run_weights(const convolution *conv, conv_share share, float *scratch) {
  grad_sweep s = {conv, lay_out_panels(conv), share, scratch + GRAD_PIXELS * GRAD_ROWS, scratch};
  region_walk walk = whole_walk(conv);
  walk.channels = s.layout.group_depth;
  walk.tap_step = conv_tap_floats(conv);
  walk.channel_step = conv->out_channels;
  walk.visit = add_region;
  walk.context = &s;
  regions_visit(&walk);
}

const conv_method conv_direct_weights = {weight_scratch, run_weights};
