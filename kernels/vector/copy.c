/* A copy is cut into tiles of its last two axes, once axes are sorted and merged. */
#include "kernels/threads.h"
#include "kernels/vector/convert.h"

#include <stdlib.h>

enum {
  TILE_ELEMENTS = 4096,
  TRANSPOSE_SIDE = 64,
  STAGED = 256,
  SHORT_ROW = 8,
  SHORTEST_PIECE = 8,
  MEMCPY_BYTES = 512,
  SMALL_PLANE = 256
};

typedef struct {
  int64_t size, to, from; /* strides are in bytes */
} axis;

typedef struct {
  char *to;
  const char *from;
  element to_type, from_type;
  axis rows, cols;
  const int64_t *offsets; /* in place of one stride, where two axes were merged */
} tile;

typedef struct {
  tile whole;
  void (*move)(const tile *part);
  int64_t tile_rows, tile_cols, tiles;
  int rank;
  axis grid[COPY_MAX_RANK]; /* the outer axes, then tiles down and across */
  int64_t offsets[SMALL_PLANE];
} copy_job;

INLINE void step_through(char *to, const char *from, axis along, size_t size) {
  for (int64_t i = 0; i < along.size; i++)
    memcpy(to + i * along.to, from + i * along.from, size);
}

static void move_strided(char *to, const char *from, axis along, int64_t size) {
  if (size == 4)
    step_through(to, from, along, 4);
  else if (size == 8)
    step_through(to, from, along, 8);
  else if (size == 2)
    step_through(to, from, along, 2);
  else
    step_through(to, from, along, 1);
}

static void move_elements(const tile *t) {
  for (int64_t r = 0; r < t->rows.size; r++)
    move_strided(t->to + r * t->rows.to, t->from + r * t->rows.from, t->cols,
                 element_size(t->to_type));
}

/* A last piece that would overhang is moved back, and repeats a few bytes. */
INLINE void copy_in_pieces(const tile t, int64_t piece) {
  int64_t last = t.cols.size * t.cols.to - piece;
  for (int64_t r = 0; r < t.rows.size; r++) {
    char *to = t.to + r * t.rows.to;
    const char *from = t.from + r * t.rows.from;
    for (int64_t at = 0; at < last; at += piece)
      memcpy(to + at, from + at, (size_t)piece);
    memcpy(to + last, from + last, (size_t)piece);
  }
}

/* For rows too short to repay a call of memcpy. */
static void copy_rows(const tile *t) {
  if (t->cols.size * t->cols.to >= 2 * SHORTEST_PIECE)
    copy_in_pieces(*t, 2 * SHORTEST_PIECE);
  else
    copy_in_pieces(*t, SHORTEST_PIECE);
}

static void convert_rows(const tile *t) {
  for (int64_t r = 0; r < t->rows.size; r++)
    convert_elements(t->to + r * t->rows.to, t->to_type, t->from + r * t->rows.from, t->from_type,
                     t->cols.size);
}

static void convert_staged(const tile *t) {
  _Alignas(int64_t) char given[STAGED * sizeof(int64_t)], made[sizeof given];
  int64_t to_size = element_size(t->to_type), from_size = element_size(t->from_type);
  for (int64_t r = 0; r < t->rows.size; r++)
    for (int64_t c = 0; c < t->cols.size; c += STAGED) {
      int64_t count = min64(STAGED, t->cols.size - c);
      char *to = t->to + r * t->rows.to + c * t->cols.to;
      move_strided(given, t->from + r * t->rows.from + c * t->cols.from,
                   (axis){count, from_size, t->cols.from}, from_size);
      bool adjacent = t->cols.to == to_size;
      convert_elements(adjacent ? to : made, t->to_type, given, t->from_type, count);
      if (!adjacent)
        move_strided(to, made, (axis){count, t->cols.to, to_size}, to_size);
    }
}

/* The rest move 4-byte elements of any type. */
INLINE vec load_words(const char *from) {
  vec v;
  memcpy(&v, from, sizeof v);
  return v;
}

INLINE void store_words(char *to, vec v) {
  memcpy(to, &v, sizeof v);
}

static void fill_rows(const tile *t) {
  int64_t last = t->cols.size - LANES;
  if (last < 0) {
    move_elements(t);
    return;
  }
  for (int64_t r = 0; r < t->rows.size; r++) {
    int32_t word;
    memcpy(&word, t->from + r * t->rows.from, sizeof word);
    vec words = (vec)(word + (ivec){0});
    char *to = t->to + r * t->rows.to;
    for (int64_t c = 0; c < last; c += LANES)
      store_words(to + c * 4, words);
    store_words(to + last * 4, words);
  }
}

static void shuffle_rows(const tile *part) {
  const tile t = *part; /* stores cannot alias a copy */
  for (int64_t r = 0; r < t.rows.size; r++) {
    char *to = t.to + r * t.rows.to;
    const char *from = t.from + r * t.rows.from;
    _Pragma("GCC unroll 4") for (int64_t c = 0; c < t.cols.size; c++) {
      memcpy(to + c * 4, from + t.offsets[c], 4);
    }
  }
}

typedef enum { NONE_LISTED, ROWS_LISTED, COLS_LISTED } listing;

/* Reads `loads` whole vectors and writes `stores` whole vectors, in order. */
INLINE void transpose_block(const tile *t, listing listed, int64_t r, int64_t c, int64_t loads,
                            int64_t stores) {
  const char *from = t->from + r * 4;
  char *to = t->to + c * 4;
  vec block[LANES];
  UNROLL for (int i = 0; i < LANES; i++) {
    int64_t offset = listed == COLS_LISTED ? t->offsets[c + i] : (c + i) * t->cols.from;
    block[i] = i < loads ? load_words(from + offset) : vec_zero();
  }
  vec_transpose(block);
  UNROLL for (int i = 0; i < LANES; i++) {
    if (i < stores)
      store_words(to + (listed == ROWS_LISTED ? t->offsets[r + i] : (r + i) * t->rows.to),
                  block[i]);
  }
}

static tile skip(tile t, int64_t rows, int64_t cols) {
  t.to += rows * t.rows.to + cols * t.cols.to;
  t.from += rows * t.rows.from + cols * t.cols.from;
  t.rows.size -= rows;
  t.cols.size -= cols;
  return t;
}

/* With a side shorter than a vector, whole vectors still serve away from the tile's end: a store
 * spills into rows that are written next, and a load reads into columns that follow. */
static void transpose_thin(tile t) {
  int64_t r = 0, c = 0;
  if (t.cols.size < LANES && t.rows.to == t.cols.size * 4)
    for (; (t.rows.size - r - LANES + 1) * t.cols.size >= LANES; r += LANES)
      transpose_block(&t, NONE_LISTED, r, 0, t.cols.size, LANES);
  else if (t.rows.size < LANES && t.cols.from > 0)
    for (; (t.cols.size - c - LANES) * t.cols.from >= (LANES - t.rows.size) * 4; c += LANES)
      transpose_block(&t, NONE_LISTED, 0, c, LANES, t.rows.size);
  t = skip(t, r, c);
  move_elements(&t);
}

/* Lines that are far apart may share a cache set, so each is used up before the next. */
INLINE void transpose_blocks(const tile t, listing listed) {
  int64_t last_row = t.rows.size - LANES, last_col = t.cols.size - LANES;
  int64_t band = listed == COLS_LISTED                                            ? t.rows.size
                 : listed == NONE_LISTED && llabs(t.cols.from) > llabs(t.rows.to) ? CACHE_LINE / 4
                                                                                  : LANES;
  for (int64_t top = 0; top < t.rows.size; top += band)
    for (int64_t c = 0; c < t.cols.size; c += LANES)
      for (int64_t r = top; r < min64(top + band, t.rows.size); r += LANES)
        transpose_block(&t, listed, min64(r, last_row), min64(c, last_col), LANES, LANES);
}

static void transpose(const tile *t) {
  if (t->rows.size < LANES || t->cols.size < LANES)
    transpose_thin(*t);
  else
    transpose_blocks(*t, NONE_LISTED);
}

static void transpose_listed_rows(const tile *t) {
  transpose_blocks(*t, ROWS_LISTED);
}

static void transpose_listed_cols(const tile *t) {
  transpose_blocks(*t, COLS_LISTED);
}

static void copy_tiles(void *context, worker self) {
  const copy_job *job = context;
  span mine = worker_share(self, job->tiles, 1);
  int64_t at[COPY_MAX_RANK], rest = mine.begin;
  tile t = job->whole;
  for (int a = job->rank - 1; a >= 0; a--) {
    at[a] = rest ? rest % job->grid[a].size : 0;
    rest = rest ? rest / job->grid[a].size : 0;
    t.to += at[a] * job->grid[a].to;
    t.from += at[a] * job->grid[a].from;
  }
  for (int64_t left = mine.end - mine.begin; left > 0;) {
    t.rows.size = min64(job->tile_rows, job->whole.rows.size - at[job->rank - 2] * job->tile_rows);
    t.cols.size = min64(job->tile_cols, job->whole.cols.size - at[job->rank - 1] * job->tile_cols);
    job->move(&t);
    if (--left == 0)
      break;
    int a = job->rank - 1;
    for (; at[a] + 1 == job->grid[a].size; at[a--] = 0) {
      t.to -= at[a] * job->grid[a].to;
      t.from -= at[a] * job->grid[a].from;
    }
    at[a]++;
    t.to += job->grid[a].to;
    t.from += job->grid[a].from;
  }
}

/* Into the target's order, without axes of size 1 but at least two in all. */
static int sort_and_merge(int rank, const int64_t *dims, strided to, strided from, axis *axes) {
  int count = 0, merged = 0;
  for (int a = 0; a < rank; a++) {
    if (dims[a] == 1)
      continue;
    axis next = {dims[a], to.strides[a] * element_size(to.type),
                 from.strides[a] * element_size(from.type)};
    int at = count++;
    for (; at > 0 && llabs(axes[at - 1].to) < llabs(next.to); at--)
      axes[at] = axes[at - 1];
    axes[at] = next;
  }
  for (int a = 0; a < count; a++) {
    axis inner = axes[a];
    if (merged && axes[merged - 1].to == inner.size * inner.to &&
        axes[merged - 1].from == inner.size * inner.from)
      inner.size *= axes[--merged].size;
    axes[merged++] = inner;
  }
  if (merged == 0)
    axes[merged++] = (axis){1, element_size(to.type), element_size(from.type)};
  if (merged == 1) {
    axes[merged++] = axes[0];
    axes[0] = (axis){1, 0, 0};
  }
  return merged;
}

static void swap_axes(axis *a, axis *b) {
  axis held = *a;
  *a = *b;
  *b = held;
}

static void list_offsets(copy_job *job, int64_t outer_size, int64_t outer_stride, int64_t size,
                         int64_t stride) {
  for (int64_t i = 0; i < outer_size; i++)
    for (int64_t j = 0; j < size; j++)
      job->offsets[i * size + j] = i * outer_stride + j * stride;
  job->whole.offsets = job->offsets;
}

/* Many small planes, as in a channel shuffle, become rows that are moved through a table. */
static bool merge_small_planes(copy_job *job) {
  axis *rows = &job->grid[job->rank - 2], *cols = rows + 1;
  if (job->rank < 3 || rows->size * cols->size > SMALL_PLANE || rows->to != cols->size * 4 ||
      (cols->size >= LANES && (rows->size >= LANES || cols->from == 4 || cols->from == 0)))
    return false;
  list_offsets(job, rows->size, rows->from, cols->size, cols->from);
  *rows = (axis){rows->size * cols->size, 4, 0};
  job->rank--;
  job->move = shuffle_rows;
  return true;
}

/* A short side of a transposition, such as a filter's taps, takes in as much as fits of an axis
 * that follows it in the source (for rows) or the target. Its blocks are then full. */
static bool lengthen_side(copy_job *job, axis *side, bool is_rows, int64_t other_size) {
  axis *next = job->grid, *end = &job->grid[job->rank - 2];
  while (next < end && (is_rows ? next->from : next->to) != side->size * 4)
    next++;
  if (next == end || side->size >= TRANSPOSE_SIDE || other_size < LANES ||
      other_size > TILE_ELEMENTS)
    return false;
  int64_t taken = SMALL_PLANE / side->size;
  while (taken > 1 && next->size % taken)
    taken--;
  if (taken < 2 || taken * side->size < LANES)
    return false;
  list_offsets(job, taken, is_rows ? next->to : next->from, side->size,
               is_rows ? side->to : side->from);
  side->size *= taken;
  *next = (axis){next->size / taken, next->to * taken, next->from * taken};
  return true;
}

/* Picks how tiles are moved, and the two axes that they span. */
static void choose_move(copy_job *job, element to_type, element from_type) {
  axis *rows = &job->grid[job->rank - 2], *cols = rows + 1;
  int64_t size = element_size(to_type), from_size = element_size(from_type);
  bool words = to_type == from_type && size == 4 && cols->to == 4;
  if (words && merge_small_planes(job))
    return;
  if (cols->from != from_size && cols->from != 0)
    for (axis *outer = job->grid; outer < rows; outer++)
      if (outer->from == from_size)
        swap_axes(outer, rows);
  if (words && cols->from != 4 && cols->from != 0 && rows->from == 4) {
    job->move = lengthen_side(job, rows, true, cols->size)    ? transpose_listed_rows
                : lengthen_side(job, cols, false, rows->size) ? transpose_listed_cols
                                                              : transpose;
  } else if (words && cols->size >= LANES && cols->from == 0) {
    job->move = fill_rows;
  } else if (to_type == from_type && cols->to == size && cols->from == size &&
             cols->size * size >= SHORTEST_PIECE && cols->size * size < MEMCPY_BYTES) {
    job->move = copy_rows;
  } else {
    if (cols->size < SHORT_ROW && rows->size > cols->size)
      swap_axes(rows, cols);
    bool adjacent = cols->to == size && cols->from == from_size;
    job->move = adjacent ? convert_rows : to_type == from_type ? move_elements : convert_staged;
  }
}

static void cut_into_tiles(copy_job *job) {
  axis *rows = &job->grid[job->rank - 2], *cols = rows + 1;
  bool crosses = rows->size > 1 &&
                 (llabs(rows->from) < llabs(cols->from) || llabs(rows->to) < llabs(cols->to)) &&
                 rows->from != 0;
  int64_t widest = crosses ? TILE_ELEMENTS / min64(rows->size, TRANSPOSE_SIDE) : 4 * TILE_ELEMENTS;
  job->tile_cols = min64(cols->size, round_up(widest, 2 * LANES));
  job->tile_rows = ceil_div(TILE_ELEMENTS, job->tile_cols);
  if (crosses)
    job->tile_rows = round_up(job->tile_rows, 2 * LANES);
  if (job->move == transpose_listed_rows || job->move == transpose_listed_cols) {
    job->tile_rows = rows->size;
    job->tile_cols = cols->size;
  }
  job->whole.rows = *rows;
  job->whole.cols = *cols;
  *rows = (axis){ceil_div(rows->size, job->tile_rows), rows->to * job->tile_rows,
                 rows->from * job->tile_rows};
  *cols = (axis){ceil_div(cols->size, job->tile_cols), cols->to * job->tile_cols,
                 cols->from * job->tile_cols};
  job->tiles = 1;
  for (int a = 0; a < job->rank; a++)
    job->tiles *= job->grid[a].size;
}

static void copy(int rank, const int64_t *dims, strided to, strided from) {
  int64_t count = 1;
  for (int a = 0; a < rank; a++) {
    if (dims[a] == 0)
      return;
    count *= dims[a];
  }
  copy_job job;
  job.whole = (tile){to.data, from.data, to.type, from.type};
  job.rank = sort_and_merge(rank, dims, to, from, job.grid);
  choose_move(&job, to.type, from.type);
  cut_into_tiles(&job);
  bool streams = job.move == convert_rows || job.move == fill_rows || job.move == copy_rows;
  threads_run(streams ? count : 3 * count, copy_tiles, &job);
}

static void add_rows(float *to, int64_t to_stride, const float *from, int64_t rows, int64_t cols) {
  for (int64_t r = 0; r < rows; r++, to += to_stride, from += cols) {
    int64_t c = 0;
    for (; c + LANES <= cols; c += LANES)
      vec_store(to + c, vec_load(to + c) + vec_load(from + c));
    for (; c < cols; c++)
      to[c] += from[c];
  }
}

const copy_kernels PER_ISA(copy_kernels) = {
    .convert = convert_elements, .copy = copy, .add_rows = add_rows};
