#include "kernels/elementwise.h"

#include "kernels/integer_steps.h"
#include "kernels/threads.h"
#include "kernels/vector/convert.h"
#include "kernels/vector/float_steps.h"

#include <stdatomic.h>

enum { TILE_BYTES = 4096, UNBUFFERED_TILE_BYTES = 4 * TILE_BYTES };
enum { SLOTS = PROGRAM_MAX_INPUTS + PROGRAM_MAX_STEPS };

/* The spare line takes stores past the end, and keeps tiles out of each other's cache sets. */
typedef union {
  _Alignas(CACHE_LINE) float floats[(TILE_BYTES + CACHE_LINE) / sizeof(float)];
  int64_t integers[(TILE_BYTES + CACHE_LINE) / sizeof(int64_t)];
} tile_buffer;

/* The output's axes, innermost first, merged where every input treats them alike. A tile is the
 * whole of the axes below `cut`, and up to `span` entries of that axis. */
typedef struct {
  const elementwise_job *job;
  element type; /* that the steps work in */
  int rank, cut;
  int64_t dims[COPY_MAX_RANK], strides[PROGRAM_MAX_INPUTS][COPY_MAX_RANK];
  int64_t below, span, tiles_along_cut, tile_count;
  unsigned in_place; /* bits: inputs whose tiles the steps can read where they lie */
  atomic_bool undefined;
} tiling;

static void *element_at(void *data, element type, int64_t index) {
  return (char *)data + index * element_size(type);
}

/* A bit for each input that is not broadcast along this axis, counted from the end. */
static unsigned inputs_along(const elementwise_job *job, int from_end) {
  unsigned bits = 0;
  for (int i = 0; i < job->input_count; i++) {
    const dense_array *in = &job->in[i];
    bits |= (unsigned)(from_end <= in->rank && in->dims[in->rank - from_end] != 1) << i;
  }
  return bits;
}

static void merge_axes(tiling *t) {
  const elementwise_job *job = t->job;
  int64_t passed[PROGRAM_MAX_INPUTS];
  for (int i = 0; i < job->input_count; i++)
    passed[i] = t->strides[i][0] = 1;
  t->rank = 0;
  t->dims[0] = 1;
  unsigned previous = 0;
  for (int from_end = 1; from_end <= job->out.rank; from_end++) {
    int64_t size = job->out.dims[job->out.rank - from_end];
    if (size == 1)
      continue;
    unsigned along = inputs_along(job, from_end);
    if (t->rank == 0 || along != previous) {
      for (int i = 0; i < job->input_count; i++)
        t->strides[i][t->rank] = along >> i & 1 ? passed[i] : 0;
      t->dims[t->rank++] = 1;
    }
    t->dims[t->rank - 1] *= size;
    for (int i = 0; i < job->input_count; i++)
      passed[i] *= along >> i & 1 ? size : 1;
    previous = along;
  }
  t->rank += t->rank == 0;
}

static void choose_tiles(tiling *t, int64_t bytes) {
  int64_t capacity = bytes / element_size(t->type);
  t->below = 1;
  for (t->cut = 0; t->cut < t->rank - 1 && t->below * t->dims[t->cut] <= capacity; t->cut++)
    t->below *= t->dims[t->cut];
  t->span = min64(t->dims[t->cut], capacity / t->below);
  t->tile_count = t->tiles_along_cut = ceil_div(t->dims[t->cut], t->span);
  for (int axis = t->cut + 1; axis < t->rank; axis++)
    t->tile_count *= t->dims[axis];

  t->in_place = 0;
  for (int i = 0; i < t->job->input_count; i++) {
    bool adjacent = t->job->in[i].type == t->type;
    for (int axis = 0; axis < t->cut + (t->span > 1); axis++)
      adjacent &= t->strides[i][axis] != 0;
    t->in_place |= (unsigned)adjacent << i;
  }
}

static bool needs_buffers(const tiling *t) {
  const elementwise_job *job = t->job;
  return job->step_count > 1 || job->out.type != t->type ||
         t->in_place + 1 != 1U << job->input_count;
}

/* These may store up to a vector past the row's end. */
INLINE void fill_floats(float *to, float x, int64_t count) {
  for (int64_t i = 0; i < count; i += LANES)
    vec_store(to + i, vec_splat(x));
}

INLINE void gather_row(void *to, element to_type, const void *from, element type, bool repeats,
                       int64_t count) {
  if (to_type != ELEMENT_F32 || type != ELEMENT_F32) {
    convert_elements(to, to_type, from, type, repeats ? 1 : count);
    if (repeats && to_type == ELEMENT_F32)
      fill_floats(to, *(float *)to, count);
    else if (repeats)
      for (int64_t *integers = to, i = 1; i < count; i++)
        integers[i] = integers[0];
  } else if (repeats) {
    fill_floats(to, *(const float *)from, count);
  } else {
    for (int64_t i = 0; i < count; i += LANES)
      vec_store((float *)to + i, vec_load_upto((const float *)from + i, count - i));
  }
}

/* Writes out `count` entries of `axis` of an input, from `offset`. Returns where it stopped. */
static void *gather(const tiling *t, int input, int axis, int64_t offset, int64_t count, void *to) {
  const dense_array *in = &t->job->in[input];
  const int64_t *strides = t->strides[input];
  if (axis > 1) {
    for (int64_t i = 0; i < count; i++)
      to = gather(t, input, axis - 1, offset + i * strides[axis], t->dims[axis - 1], to);
    return to;
  }
  int64_t rows = axis ? count : 1, width = axis ? t->dims[0] : count;
  for (int64_t row = 0; row < rows; row++, to = element_at(to, t->type, width)) {
    void *from = element_at(in->data, in->type, offset + (axis ? row * strides[1] : 0));
    gather_row(to, t->type, from, in->type, strides[0] == 0, width);
  }
  return to;
}

/* One thread's tiles. A gathered input stays valid while its offset does, so scalars and vectors
 * over the last axis are written out once. */
typedef struct {
  const void *slots[SLOTS];
  struct {
    int64_t offset, entries;
  } gathered[PROGRAM_MAX_INPUTS];
  tile_buffer buffers[SLOTS];
} workspace;

static void load_inputs(const tiling *t, const int64_t *position, int64_t entries, workspace *w) {
  for (int i = 0; i < t->job->input_count; i++) {
    int64_t offset = 0;
    for (int axis = t->cut; axis < t->rank; axis++)
      offset += position[axis] * t->strides[i][axis];
    if (t->in_place >> i & 1) {
      w->slots[i] = element_at(t->job->in[i].data, t->type, offset);
    } else if (entries > w->gathered[i].entries || offset != w->gathered[i].offset) {
      gather(t, i, t->cut, offset, entries, &w->buffers[i]);
      w->slots[i] = &w->buffers[i];
      w->gathered[i].offset = offset;
      w->gathered[i].entries = entries;
    }
  }
}

static void run_steps(tiling *t, int64_t first, int64_t count, workspace *w) {
  const elementwise_job *job = t->job;
  void *out = element_at(job->out.data, job->out.type, first), *result = out;
  for (int i = 0; i < job->step_count; i++) {
    const program_step *step = &job->steps[i];
    const void *arguments[STEP_MAX_ARGUMENTS];
    for (int j = 0; j < STEP_MAX_ARGUMENTS; j++)
      arguments[j] = w->slots[step->arguments[j]];
    bool gives_output = i == job->step_count - 1 && job->out.type == t->type;
    result = gives_output ? out : &w->buffers[PROGRAM_MAX_INPUTS + i];
    if (step->does == PRIMITIVE_cast && !gives_output)
      result = (void *)arguments[0];
    else if (!job->on_integers)
      float_step(step, result, arguments, count);
    else if (!integer_step(step, result, arguments, count))
      t->undefined = true;
    w->slots[PROGRAM_MAX_INPUTS + i] = result;
  }
  if (job->out.type != t->type)
    convert_elements(out, job->out.type, result, t->type, count);
}

static void run_tiles(void *context, worker self) {
  tiling *t = context;
  span tiles = worker_share(self, t->tile_count, 1);
  int64_t position[COPY_MAX_RANK], outer = tiles.begin / t->tiles_along_cut;
  position[t->cut] = tiles.begin % t->tiles_along_cut * t->span;
  int64_t first = (outer * t->dims[t->cut] + position[t->cut]) * t->below;
  for (int axis = t->cut + 1; axis < t->rank; outer /= t->dims[axis++])
    position[axis] = outer % t->dims[axis];

  workspace w;
  memset(w.gathered, 0, sizeof w.gathered);
  for (int64_t tile = tiles.begin; tile < tiles.end; tile++) {
    int64_t entries = min64(t->span, t->dims[t->cut] - position[t->cut]);
    load_inputs(t, position, entries, &w);
    run_steps(t, first, entries * t->below, &w);
    first += entries * t->below;
    position[t->cut] += entries;
    for (int axis = t->cut; axis < t->rank - 1 && position[axis] == t->dims[axis]; axis++) {
      position[axis] = 0;
      position[axis + 1]++;
    }
  }
}

static int64_t cost_of_element(const elementwise_job *job) {
  int64_t cost = 0;
  for (int i = 0; i < job->step_count; i++)
    cost += job->on_integers || job->steps[i].does > LAST_FORMULA ? 6 : 1;
  return cost;
}

static bool run(const elementwise_job *job) {
  tiling t;
  t.job = job;
  t.type = job->on_integers ? ELEMENT_I64 : ELEMENT_F32;
  atomic_init(&t.undefined, false);
  merge_axes(&t);
  choose_tiles(&t, UNBUFFERED_TILE_BYTES);
  if (needs_buffers(&t))
    choose_tiles(&t, TILE_BYTES);
  threads_run(t.tile_count * t.span * t.below * cost_of_element(job), run_tiles, &t);
  return !t.undefined;
}

const elementwise_kernels PER_ISA(elementwise_kernels) = {run};
