/* Any convolution or input gradient, as a product whose rows are pixels and whose steps are taps.
 */
#include "kernels/vector/conv/listed.h"
#include "kernels/vector/conv/panels.h"
#include "kernels/vector/vec_epilogue.h"

enum {
  MOST_STEPS = 1152,         /* taps times channels in one sweep over the pixels */
  PACKED_FLOATS = 72 * 1024, /* of weights, which stay in the second-level cache */
  PIXELS_LISTED = 4 * LISTED_ROWS,
};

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
  /* Every panel reads these pixels' inputs, so they should stay in cache. */
  int64_t piece = product.step_count > MOST_STEPS / 8 ? LISTED_ROWS : PIXELS_LISTED;
  for (int64_t first = mine.begin; first < mine.end; first += piece) {
    product.row_count = min64(piece, mine.end - first);
    lattice_list(&part->pixels, first, product.row_count, pixels);
    sweep_pixels(s, &product);
  }
}

static int64_t scratch_floats(const convolution *conv) {
  int64_t steps = conv_taps(conv) * channels_per_sweep(conv);
  return steps * (panels_per_sweep(conv) * TILE_COLS + OFFSETS_FLOATS);
}

static void run(const convolution *conv, conv_share share, float *scratch) {
  int64_t channels = channels_per_sweep(conv), panels = panels_per_sweep(conv);
  sweep s = {conv, lay_out_panels(conv), share.pixels, .packed = scratch,
             .steps = (offsets *)(scratch + conv_taps(conv) * channels * panels * TILE_COLS)};
  region_walk walk = walk_whole_target(conv);
  walk.channel_step = (offsets){1, TILE_COLS};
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

const conv_method conv_direct = {scratch_floats, run};
