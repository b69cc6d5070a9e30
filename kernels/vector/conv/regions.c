#include "kernels/vector/conv/regions.h"

/* Along one axis: first, first + step, ... */
typedef struct {
  int64_t first, step;
} series;

/* Target position i reads, with tap j, the source at source.first + i * source.step + j * reach. */
typedef struct {
  int64_t count, tap_count;
  series target, source, tap;
  int64_t reach;
} stretch;

/* Gives an axis's stretches one by one. */
typedef struct {
  const conv_axis *axis;
  bool backward;
  span wanted;
  int64_t phase; /* the next to begin */
  stretch rest;  /* of this phase, with its taps not yet held to the source's bounds */
} axis_walk;

static stretch forward_phase(const conv_axis *axis, span wanted) {
  return (stretch){.count = wanted.end - wanted.begin,
                   .tap_count = axis->kernel,
                   .target = {wanted.begin, 1},
                   .source = {wanted.begin * axis->stride - axis->pad, axis->stride},
                   .tap = {0, 1},
                   .reach = axis->dilation};
}

/* Inputs that lie a stride apart were read by the same taps. These are taken from last to first,
 * so that the source moves forward. */
static stretch backward_phase(const conv_axis *axis, int64_t first, int64_t end) {
  int64_t period = 1;
  while (period < axis->kernel && period * axis->dilation % axis->stride != 0)
    period++;
  int64_t tap = axis->kernel - 1;
  while (tap >= 0 && (first + axis->pad - tap * axis->dilation) % axis->stride != 0)
    tap--;
  return (stretch){.count = ceil_div(end - first, axis->stride),
                   .tap_count = ceil_div(tap + 1, period),
                   .target = {first, axis->stride},
                   .source = {(first + axis->pad - tap * axis->dilation) / axis->stride, 1},
                   .tap = {tap, -period},
                   .reach = ceil_div(period * axis->dilation, axis->stride)};
}

/* How many taps of the stretch's first position fall before `edge`. `lasting` is cut down to the
 * number of positions for which that holds. */
static int64_t taps_before(const stretch *s, int64_t edge, int64_t *lasting) {
  int64_t distance = edge - s->source.first;
  int64_t taps = distance > 0 ? min64(s->tap_count, ceil_div(distance, s->reach)) : 0;
  if (taps > 0)
    *lasting = min64(*lasting, ceil_div(distance - (taps - 1) * s->reach, s->source.step));
  return taps;
}

static bool next_stretch(axis_walk *walk, stretch *next) {
  const conv_axis *axis = walk->axis;
  stretch *rest = &walk->rest;
  if (rest->count == 0) {
    int64_t first = walk->wanted.begin + walk->phase;
    if (first >= walk->wanted.end || walk->phase == (walk->backward ? axis->stride : 1))
      return false;
    *rest = walk->backward ? backward_phase(axis, first, walk->wanted.end)
                           : forward_phase(axis, walk->wanted);
    walk->phase++;
  }
  *next = *rest;
  int64_t skipped = taps_before(rest, 0, &next->count);
  next->tap_count =
      taps_before(rest, walk->backward ? axis->out : axis->in, &next->count) - skipped;
  next->tap.first += skipped * rest->tap.step;
  next->source.first += skipped * rest->reach;
  if (next->tap_count == 0)
    next->source = (series){0, 0};
  rest->count -= next->count;
  rest->target.first += next->count * rest->target.step;
  rest->source.first += next->count * rest->source.step;
  return true;
}

/* Moves axes of one point to the front, where they cost nothing to list. */
static lattice with_long_lines(lattice points) {
  for (int i = 0; i < 2 && points.axes[2].count == 1; i++) {
    points.axes[2] = points.axes[1];
    points.axes[1] = points.axes[0];
    points.axes[0].count = 1;
  }
  return points;
}

static region make_region(const region_walk *walk, const stretch *down, const stretch *across) {
  image_size source = conv_source(walk->conv), target = conv_target(walk->conv);
  offsets pixel = {source.channels, target.channels};
  offsets row = {pixel.source * source.cols, pixel.other * target.cols};
  offsets image = {row.source * source.rows, row.other * target.rows};
  int64_t tap_row = walk->tap_step * walk->conv->cols.kernel, first = walk->images.begin;
  lattice pixels = {
      {first * image.source + down->source.first * row.source + across->source.first * pixel.source,
       first * image.other + down->target.first * row.other + across->target.first * pixel.other},
      {{walk->images.end - first, image},
       {down->count, {down->source.step * row.source, down->target.step * row.other}},
       {across->count, {across->source.step * pixel.source, across->target.step * pixel.other}}}};
  lattice taps = {
      {0, down->tap.first * tap_row + across->tap.first * walk->tap_step},
      {{down->tap_count, {down->reach * row.source, down->tap.step * tap_row}},
       {across->tap_count, {across->reach * pixel.source, across->tap.step * walk->tap_step}},
       {walk->channels, walk->channel_step}}};
  return (region){with_long_lines(pixels), with_long_lines(taps)};
}

void regions_visit(const region_walk *walk) {
  const convolution *conv = walk->conv;
  bool backward = conv->pass == CONV_INPUT_GRAD;
  stretch down, across;
  for (axis_walk rows = {&conv->rows, backward, walk->rows}; next_stretch(&rows, &down);) {
    axis_walk cols = {&conv->cols, backward, {0, conv_target(conv).cols}};
    while (next_stretch(&cols, &across)) {
      region part = make_region(walk, &down, &across);
      walk->visit(walk->context, &part);
    }
  }
}

typedef int64_t offset_pair __attribute__((vector_size(sizeof(offsets))));

static offset_pair pair_of(offsets o) {
  return (offset_pair){o.source, o.other};
}

void lattice_list(const lattice *points, int64_t first, int64_t count, offsets *list) {
  if (count == 0)
    return;
  int64_t lines = points->axes[1].count, length = points->axes[2].count;
  int64_t plane = first / length / lines, line = first / length % lines, at = first % length;
  offset_pair step = pair_of(points->axes[2].step), line_step = pair_of(points->axes[1].step);
  offset_pair plane_step = pair_of(points->axes[0].step);
  offset_pair plane_start = pair_of(points->first) + plane * plane_step;
  offset_pair line_start = plane_start + line * line_step, point = line_start + at * step;
  for (const offsets *end = list + count; list < end; at = 0, point = line_start) {
    const offsets *line_end = list + min64(length - at, end - list);
    _Pragma("GCC unroll 4") for (; list < line_end; list++, point += step)
        memcpy(list, &point, sizeof point);
    line_start += line_step;
    if (++line == lines) {
      line = 0;
      line_start = plane_start += plane_step;
    }
  }
}
