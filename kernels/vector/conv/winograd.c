/* Winograd's F(4x4, 3x3): a quarter of the products, for 3x3 kernels at stride 1.
 *
 * Each thread expands a block of tiles at all 36 points. The weights are expanded a small block at
 * a time, again for each block of tiles, since whole they would take four times their memory. */
#include "kernels/vector/conv/method.h"
#include "kernels/vector/conv/winograd_products.h"
#include "kernels/vector/vec_epilogue.h"

enum {
  THREAD_FLOATS = 800 * 1024,
  LEAN_THREAD_FLOATS = 100 * 1024,
  MOST_TILES = 96,
  MOST_DEPTH = 64, /* no less than TILE_COLS */
};

/* Expanded values lie as point x tile x channel, or point x channel x column. */
typedef struct {
  int64_t tiles, depth;
  int64_t depth_blocks;
} blocking;

/* An extra line keeps the points from falling into the same sets of the cache. */
static int64_t point_step(int64_t floats) {
  return round_up(floats, 2 * LINE_FLOATS) + LINE_FLOATS;
}

static int64_t tile_count(const convolution *conv) {
  image_size target = conv_target(conv);
  return conv->batch * ceil_div(target.rows, OUTPUT_SIDE) * ceil_div(target.cols, OUTPUT_SIDE);
}

static int64_t blocked_floats(blocking b) {
  return POINTS * (b.depth_blocks * point_step(b.tiles * b.depth) +
                   point_step(b.depth * TILE_COLS) + point_step(b.tiles * TILE_COLS)) +
         TAPS * b.depth * TILE_COLS;
}

/* `tiles` is 0 if too few fit. */
static blocking choose_blocks(const convolution *conv) {
  int64_t channels = round_up(conv_source(conv).channels, LANES);
  int64_t depth = even_piece(channels, conv->lean ? MOST_DEPTH / 4 : MOST_DEPTH, LANES);
  blocking b = {0, depth, ceil_div(channels, depth)};
  int64_t room = (conv->lean ? LEAN_THREAD_FLOATS : THREAD_FLOATS) - blocked_floats(b);
  int64_t fitting = max64(room, 0) / (POINTS * (b.depth_blocks * depth + TILE_COLS));
  if (fitting >= TILE_ROWS)
    b.tiles = padded_rows(min64(min64(fitting, MOST_TILES), tile_count(conv)));
  return b;
}

static int64_t scratch_floats(const convolution *conv) {
  return blocked_floats(choose_blocks(conv));
}

static bool is_plain_three(const conv_axis *axis) {
  return axis->kernel == KERNEL_SIDE && axis->stride == 1 && axis->dilation == 1;
}

/* About how many pairs of an output and a tap fall inside the image. */
static double pairs_inside(const conv_axis *axis) {
  return (double)min64(KERNEL_SIDE * axis->out, KERNEL_SIDE * axis->in - 2);
}

bool conv_winograd_pays(const convolution *conv) {
  if (conv->groups > 1 || !is_plain_three(&conv->rows) || !is_plain_three(&conv->cols))
    return false;
  int64_t block = choose_blocks(conv).tiles;
  if (block == 0)
    return false;
  /* Costs of transforming one vector, in multiply-adds of vectors. */
  enum { IMAGE_COST = 300, WEIGHT_COST = 200 };
  int64_t tiles = tile_count(conv), channels = conv_source(conv).channels;
  double depth_vectors = (double)ceil_div(channels, LANES);
  double vectors = (double)ceil_div(conv_target(conv).channels, LANES);
  double products = (double)channels * vectors;
  double direct =
      products * (double)conv->batch * pairs_inside(&conv->rows) * pairs_inside(&conv->cols);
  double winograd =
      (double)tiles * IMAGE_COST * (depth_vectors + vectors) +
      products * (double)(POINTS * padded_rows(tiles) + WEIGHT_COST * ceil_div(tiles, block));
  return winograd < direct;
}

/* One thread's state. */
typedef struct {
  const convolution *conv;
  blocking blocks;
  span tiles;
  bool adds;            /* the weights' gradient holds earlier tiles' sums */
  int64_t column, cols; /* the panel of the target's channels */
  square sources;       /* the first block of channels; the others follow */
  square weights, targets;
  float *taps;
} workspace;

static square take_points(float **scratch, int64_t floats, int64_t blocks) {
  int64_t step = point_step(floats);
  square points = {*scratch, PATCH_SIDE * step, step};
  *scratch += blocks * POINTS * step;
  return points;
}

static square source_block(const workspace *w, int64_t channel) {
  return shifted(w->sources, channel / w->blocks.depth * POINTS * w->sources.col_step);
}

/* A square of pixels, and which of its rows and columns lie inside the image. */
typedef struct {
  int64_t place, row_step, col_step;
  span rows, cols;
} patch;

static patch patch_of(const workspace *w, int64_t tile, image_size image, int side, int64_t top,
                      int64_t left) {
  image_size target = conv_target(w->conv);
  int64_t across = ceil_div(target.cols, OUTPUT_SIDE), down = ceil_div(target.rows, OUTPUT_SIDE);
  int64_t row = tile / across % down * OUTPUT_SIDE - top, col = tile % across * OUTPUT_SIDE - left;
  int64_t pixel = (tile / across / down * image.rows + row) * image.cols + col;
  return (patch){pixel * image.channels,
                 image.cols * image.channels,
                 image.channels,
                 {max64(0, -row), min64(side, image.rows - row)},
                 {max64(0, -col), min64(side, image.cols - col)}};
}

static patch source_patch(const workspace *w, int64_t tile) {
  const convolution *conv = w->conv;
  int64_t top = conv->rows.pad, left = conv->cols.pad;
  if (conv->pass == CONV_INPUT_GRAD) {
    top = KERNEL_SIDE - 1 - top;
    left = KERNEL_SIDE - 1 - left;
  }
  return patch_of(w, tile, conv_source(conv), PATCH_SIDE, top, left);
}

static patch target_patch(const workspace *w, int64_t tile) {
  return patch_of(w, tile, conv_target(w->conv), OUTPUT_SIDE, 0, 0);
}

INLINE bool within(span range, int64_t position) {
  return position >= range.begin && position < range.end;
}

/* Expands `count` channels of a patch. The channels are the inner loop, so that only six runs of
 * memory are open at a time. */
INLINE void expand_patch(line (*expand)(line), int side, const float *image, const patch *p,
                         int64_t count, square to) {
  static const float padding[MOST_DEPTH];
  _Alignas(CACHE_LINE) float rows[PATCH_SIDE][PATCH_SIDE][MOST_DEPTH];
  for (int j = 0; j < side; j++) {
    const float *pixels[PATCH_SIDE] = {0};
    UNROLL for (int i = 0; i < side; i++) {
      bool inside = within(p->rows, i) && within(p->cols, j);
      pixels[i] = inside ? image + (p->place + i * p->row_step + j * p->col_step) : padding;
    }
    for (int64_t at = 0; at < count; at += LANES) {
      line column = {0};
      UNROLL for (int i = 0; i < side; i++) {
        column.at[i] = vec_load_upto(pixels[i] + at, count - at);
        if (side == PATCH_SIDE && j >= PATCH_SIDE - OUTPUT_SIDE) /* new in the next patch */
          __builtin_prefetch(pixels[i] + at + OUTPUT_SIDE * p->col_step, 0, 2);
      }
      store_line(&rows[0][j][at], PATCH_SIDE * MOST_DEPTH, PATCH_SIDE, expand(column));
    }
  }
  for (int i = 0; i < PATCH_SIDE; i++)
    for (int64_t at = 0; at < count; at += LANES)
      store_line(to.first + i * to.row_step + at, to.col_step, PATCH_SIDE,
                 expand(load_line(&rows[i][0][at], MOST_DEPTH, side)));
}

static void expand_sources(const workspace *w) {
  int64_t channels = conv_source(w->conv).channels, depth = w->blocks.depth;
  for (int64_t tile = w->tiles.begin; tile < w->tiles.end; tile++) {
    patch p = source_patch(w, tile);
    for (int64_t channel = 0; channel < channels; channel += depth)
      expand_patch(expand_inputs, PATCH_SIDE, w->conv->source + channel, &p,
                   min64(depth, channels - channel),
                   shifted(source_block(w, channel), (tile - w->tiles.begin) * depth));
  }
}

static void expand_weight_block(const workspace *w, int64_t channel, int64_t depth) {
  int64_t floats = depth * TILE_COLS;
  for (int tap = 0; tap < TAPS; tap++) {
    int read = w->conv->pass == CONV_FORWARD ? tap : TAPS - 1 - tap;
    gemm_pack(conv_tap_matrix(w->conv, read, 0, channel, w->column), depth, w->cols,
              w->taps + tap * floats);
  }
  square taps = {w->taps, KERNEL_SIDE * floats, floats}, to = w->weights;
  for (int64_t at = 0; at < floats; at += LANES) {
    line rows[PATCH_SIDE];
    transform_columns(expand_weights, shifted(taps, at), KERNEL_SIDE, rows, PATCH_SIDE);
    for (int i = 0; i < PATCH_SIDE; i++)
      store_line(to.first + i * to.row_step + at, to.col_step, PATCH_SIDE, expand_weights(rows[i]));
  }
}

static fetch fetch_weights(const workspace *w, matrix first, int64_t channel) {
  int64_t rows = min64(w->blocks.depth, conv_source(w->conv).channels - channel);
  return (fetch){first, rows, w->cols, conv_tap_floats(w->conv)};
}

/* A panel's part of the pixels from the first tile to the last, during the last block alone. */
static fetch fetch_targets(const workspace *w, const float *panel, bool last_block) {
  int64_t stride = conv_target(w->conv).channels;
  patch first = target_patch(w, w->tiles.begin), last = target_patch(w, w->tiles.end - 1);
  int64_t last_row = last.place + (last.rows.end - 1) * last.row_step;
  int64_t pixels = last_block ? (last_row - first.place) / stride + last.cols.end : 0;
  matrix from = {panel + first.place, stride, 1};
  return (fetch){from, ceil_div(pixels, TAPS), w->cols, pixels / TAPS * stride};
}

INLINE void store_patch(const convolution *conv, const epilogue *finish, square from,
                        const patch *p, int64_t column, int64_t left) {
  float *result = conv->result;
  line rows[OUTPUT_SIDE];
  transform_columns(reduce_outputs, from, PATCH_SIDE, rows, OUTPUT_SIDE);
  for (int64_t i = 0; i < p->rows.end; i++) {
    line row = reduce_outputs(rows[i]);
    UNROLL for (int j = 0; j < OUTPUT_SIDE; j++) {
      int64_t place = p->place + i * p->row_step + j * p->col_step + column;
      if (j < p->cols.end)
        vec_store_upto(result + place, vec_finish(finish, row.at[j], column, place, left), left);
    }
  }
}

static void store_targets(const workspace *w) {
  const epilogue finish = w->conv->finish;
  for (int64_t tile = w->tiles.begin; tile < w->tiles.end; tile++) {
    patch p = target_patch(w, tile);
    square from = shifted(w->targets, (tile - w->tiles.begin) * TILE_COLS);
    int64_t at = 0;
    for (; at + LANES <= w->cols; at += LANES)
      store_patch(w->conv, &finish, shifted(from, at), &p, w->column + at, LANES);
    if (at < w->cols)
      store_patch(w->conv, &finish, shifted(from, at), &p, w->column + at, w->cols - at);
  }
}

static void compute_panel(const workspace *w) {
  const convolution *conv = w->conv;
  int64_t channels = conv_source(conv).channels, most = w->blocks.depth;
  for (int64_t channel = 0; channel < channels; channel += most) {
    int64_t depth = min64(most, channels - channel), next = (channel + depth) % channels;
    int64_t next_column = next > 0 ? w->column : (w->column + w->cols) % conv_target(conv).channels;
    point_products products = {.rows = w->tiles.end - w->tiles.begin,
                               .cols = w->cols,
                               .depth = depth,
                               .a = source_block(w, channel),
                               .b = w->weights,
                               .c = w->targets,
                               .a_row_stride = most,
                               .a_col_stride = 1,
                               .accumulate = channel > 0};
    products.next[0] = fetch_weights(w, conv_tap_matrix(conv, 0, 0, next, next_column), next);
    products.next[1] = fetch_targets(w, conv->result + w->column, next == 0);
    expand_weight_block(w, channel, depth);
    multiply_points(&products);
  }
  store_targets(w);
}

static void store_weight_block(const workspace *w, float *first, int64_t depth) {
  int64_t tap_floats = conv_tap_floats(w->conv), stride = w->conv->out_channels;
  bool adds = w->adds;
  for (int64_t channel = 0; channel < depth; channel++)
    for (int64_t at = 0; at < w->cols; at += LANES) {
      line rows[KERNEL_SIDE];
      transform_columns(reduce_weights, shifted(w->weights, channel * TILE_COLS + at), PATCH_SIDE,
                        rows, KERNEL_SIDE);
      float *to = first + channel * stride + at;
      int64_t left = w->cols - at;
      for (int i = 0; i < KERNEL_SIDE; i++) {
        line row = reduce_weights(rows[i]);
        UNROLL for (int j = 0; j < KERNEL_SIDE; j++, to += tap_floats) {
          vec_store_upto(to, adds ? row.at[j] + vec_load_upto(to, left) : row.at[j], left);
        }
      }
    }
}

static void compute_panel_gradient(const workspace *w) {
  const convolution *conv = w->conv;
  for (int64_t tile = w->tiles.begin; tile < w->tiles.end; tile++) {
    patch p = target_patch(w, tile);
    expand_patch(expand_outputs, OUTPUT_SIDE, conv->factor + w->column, &p, w->cols,
                 shifted(w->targets, (tile - w->tiles.begin) * TILE_COLS));
  }
  int64_t channels = conv->in_channels, stride = conv->out_channels, most = w->blocks.depth;
  for (int64_t channel = 0; channel < channels; channel += most) {
    int64_t depth = min64(most, channels - channel);
    float *sums = conv->result + channel * stride + w->column;
    point_products products = {.rows = depth,
                               .cols = w->cols,
                               .depth = w->tiles.end - w->tiles.begin,
                               .a = source_block(w, channel),
                               .b = w->targets,
                               .c = w->weights,
                               .a_row_stride = 1,
                               .a_col_stride = most};
    products.next[0] = fetch_weights(w, (matrix){sums, stride, 1}, channel);
    products.next[1] =
        fetch_targets(w, conv->factor + w->column + w->cols, channel + depth == channels);
    multiply_points(&products);
    store_weight_block(w, sums, depth);
  }
}

static void run(const convolution *conv, conv_share share, float *scratch) {
  blocking b = choose_blocks(conv);
  workspace w = {conv, b};
  w.sources = take_points(&scratch, b.tiles * b.depth, b.depth_blocks);
  w.weights = take_points(&scratch, b.depth * TILE_COLS, 1);
  w.targets = take_points(&scratch, b.tiles * TILE_COLS, 1);
  w.taps = scratch;
  span tiles = worker_share(share.pixels, tile_count(conv), 1);
  span columns = worker_share(share.columns, conv_target(conv).channels, TILE_COLS);
  int64_t piece = even_piece(tiles.end - tiles.begin, b.tiles, TILE_ROWS);
  for (int64_t first = tiles.begin; first < tiles.end; first += piece) {
    w.tiles = (span){first, min64(tiles.end, first + piece)};
    w.adds = first > tiles.begin;
    expand_sources(&w);
    for (w.column = columns.begin; w.column < columns.end; w.column += TILE_COLS) {
      w.cols = min64(TILE_COLS, columns.end - w.column);
      if (conv->pass == CONV_WEIGHT_GRAD)
        compute_panel_gradient(&w);
      else
        compute_panel(&w);
    }
  }
}

const conv_method conv_winograd = {scratch_floats, run};
