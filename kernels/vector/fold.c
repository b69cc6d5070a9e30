/* Long lines are halved again and again, so a sum's error grows with the log of its length. */
#include "kernels/vector/fold.h"

#include "kernels/vector/vec_rows.h"

enum { AT_ONCE = 4, LEAF_ROWS = 128, LEAF_LENGTH = 256 * LANES, NARROW = 48 };

INLINE vec neutral(fold_kind how) {
  return vec_splat(how == FOLD_MAX ? -INFINITY : how == FOLD_MIN ? INFINITY : 0);
}

INLINE vec join(fold_kind how, vec a, vec b) {
  return how == FOLD_MAX ? vec_larger(a, b) : how == FOLD_MIN ? vec_smaller(a, b) : a + b;
}

INLINE vec term(fold_kind how, const float *x, int64_t left) {
  vec v = vec_load_upto(x, left);
  return how == FOLD_SQUARES ? v * v : v;
}

static fold_kind of_results(fold_kind how) {
  return how == FOLD_SQUARES ? FOLD_SUM : how;
}

#define SPECIALISED(leaf, how, ...)                                                                \
  (how == FOLD_SUM       ? leaf(FOLD_SUM, __VA_ARGS__)                                             \
   : how == FOLD_SQUARES ? leaf(FOLD_SQUARES, __VA_ARGS__)                                         \
   : how == FOLD_MAX     ? leaf(FOLD_MAX, __VA_ARGS__)                                             \
                         : leaf(FOLD_MIN, __VA_ARGS__))

INLINE float row_leaf(fold_kind how, const float *x, int64_t length) {
  vec all = neutral(how);
  int64_t done = 0;
  if (length >= AT_ONCE * LANES) {
    vec parts[AT_ONCE] = {all, all, all, all};
    for (; done + AT_ONCE * LANES <= length; done += AT_ONCE * LANES)
      UNROLL for (int i = 0; i < AT_ONCE; i++) {
        if (i * sizeof(vec) % CACHE_LINE == 0)
          fetch_onward(x + done + i * LANES);
        parts[i] = join(how, term(how, x + done + i * LANES, LANES), parts[i]);
      }
    all = join(how, join(how, parts[0], parts[1]), join(how, parts[2], parts[3]));
  }
  FOR_VECTORS(at, left, length - done, {
    vec v = term(how, x + done + at, left);
    all = join(how, vec_select(vec_lane_numbers() < (int)left, v, neutral(how)), all);
  });
  if (how == FOLD_SUM || how == FOLD_SQUARES)
    return vec_sum(all);
  return vec_any(vec_is_nan(all)) ? NAN : how == FOLD_MAX ? vec_largest(all) : -vec_largest(-all);
}

static float fold_long_row(fold_kind how, const float *x, int64_t length) {
  if (length <= LEAF_LENGTH)
    return SPECIALISED(row_leaf, how, x, length);
  int64_t half = round_up(length / 2, LEAF_LENGTH);
  float first = fold_long_row(how, x, half), second = fold_long_row(how, x + half, length - half);
  return join(how, vec_splat(first), vec_splat(second))[0];
}

INLINE void rows_leaf(fold_kind how, const float *x, int64_t length, int64_t count, float *to) {
  for (int64_t row = 0; row < count; row++, x += length)
    to[row] = length <= LEAF_LENGTH ? row_leaf(how, x, length) : fold_long_row(how, x, length);
}

INLINE void columns_leaf(fold_kind how, const float *x, int64_t rows, int64_t stride, int64_t width,
                         float *to) {
  for (int64_t at = 0; at < width; at += LANES)
    vec_store(to + at, neutral(how));
  for (; rows >= AT_ONCE; rows -= AT_ONCE, x += AT_ONCE * stride)
    FOR_VECTORS(at, left, width, {
      const float *top = x + at, *bottom = top + 2 * stride;
      vec four = join(how, join(how, term(how, top, left), term(how, top + stride, left)),
                      join(how, term(how, bottom, left), term(how, bottom + stride, left)));
      vec_store(to + at, join(how, four, vec_load(to + at)));
    });
  for (; rows > 0; rows--, x += stride)
    for (int64_t at = 0; at < width; at += LANES)
      vec_store(to + at, join(how, term(how, x + at, width - at), vec_load(to + at)));
}

static void join_into(fold_kind how, float *to, const float *from, int64_t width) {
  for (int64_t at = 0; at < width; at += LANES)
    vec_store(to + at, join(how, vec_load(to + at), vec_load(from + at)));
}

static void fold_columns(fold_kind how, const float *x, int64_t rows, int64_t stride, int64_t width,
                         line_results *results) {
  if (rows <= LEAF_ROWS) {
    SPECIALISED(columns_leaf, how, x, rows, stride, width, results->of);
    return;
  }
  int64_t half = round_up(rows / 2, LEAF_ROWS);
  line_results second;
  fold_columns(how, x, half, stride, width, results);
  fold_columns(how, x + half * stride, rows - half, stride, width, &second);
  join_into(how, results->of, second.of, width);
}

/* Reads each `group` narrow rows as one wide row of whole vectors. */
static void fold_narrow_columns(fold_kind how, const float *x, int64_t rows, int64_t width,
                                int64_t group, line_results *results) {
  int64_t grouped = rows / group * group;
  line_results parts;
  fold_columns(how, x, rows / group, group * width, group * width, &parts);
  fold_columns(of_results(how), parts.of, group, width, width, results);
  fold_columns(how, x + grouped * width, rows - grouped, width, width, &parts);
  join_into(how, results->of, parts.of, width);
}

void fold_bundle(fold_kind how, lines along, const float *x, int64_t count, line_results *results) {
  int64_t group = count < 8 ? 32 : 16;
  if (along.inner == 1)
    SPECIALISED(rows_leaf, how, x, along.length, count, results->of);
  else if (count == along.inner && count < NARROW && along.length >= 8 * group)
    fold_narrow_columns(how, x, along.length, count, group, results);
  else
    fold_columns(how, x, along.length, along.inner, count, results);
}

typedef struct {
  fold_kind how;
  lines along;
  const float *x;
  float scale, *y, *parts;
  int workers;
} folding;

/* Folds entries `range` of each line in `left`. */
static void fold_range(const folding *f, span left, span range, float scale, float *y) {
  line_results results;
  for (bundle b; take_bundle(f->along, &left, &b);) {
    lines piece = {1, range.end - range.begin, f->along.inner};
    /* Rows are taken to be adjacent, which parts of rows are not. */
    int64_t step = piece.inner == 1 && piece.length < f->along.length ? 1 : b.count;
    for (int64_t i = 0; i < b.count; i += step) {
      const float *x = f->x + b.offset + i * f->along.length + range.begin * piece.inner;
      fold_bundle(f->how, piece, x, step, &results);
      for (int64_t at = 0; at < step; at += LANES)
        vec_store_upto(y + b.first + i + at, vec_load(results.of + at) * scale, step - at);
    }
  }
}

static void fold_task(void *context, worker self) {
  folding *f = context;
  lines along = f->along;
  if (!folds_in_parts(along, self.count)) {
    fold_range(f, share_of_lines(self, along), (span){0, along.length}, f->scale, f->y);
    return;
  }
  fold_range(f, (span){0, along.outer * along.inner}, worker_share(self, along.length, 1), 1,
             f->parts + self.index * BUNDLE_MAX_LINES);
  if (self.index == 0)
    f->workers = self.count;
}

static void fold(fold_kind how, lines along, const float *x, float scale, float *y, void *scratch) {
  folding f = {how, along, x, scale, y, scratch};
  threads_run(lines_elements(along) / 2 + along.outer * 16, fold_task, &f);
  if (f.workers) {
    folding parts = {of_results(how), {1, f.workers, BUNDLE_MAX_LINES}, scratch};
    fold_range(&parts, (span){0, along.outer * along.inner}, (span){0, f.workers}, scale, y);
  }
}

const fold_kernels PER_ISA(fold_kernels) = {fold};
