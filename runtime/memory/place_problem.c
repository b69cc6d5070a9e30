#include "memory/place_problem.h"

#include "base/list.h"
#include "kernels/integers.h"

#include <inttypes.h>

enum { MOST_BUFFERS = 1 << 28 };
/* Leaves room to add two offsets. */
#define LARGEST_TOTAL (INT64_MAX / 4)

typedef struct {
  int64_t step;
  size_t source;
} event;

static int by_step(const void *left, const void *right) {
  const event *a = left, *b = right;
  if (a->step != b->step)
    return a->step < b->step ? -1 : 1;
  return a->source < b->source ? -1 : 1;
}

static moonlet_status check_buffers(const moonlet_buffer *buffers, size_t count,
                                    moonlet_error *error) {
  if (count > MOST_BUFFERS)
    return invalid(error, "at most %d buffers can be placed, got %zu", MOST_BUFFERS, count);
  int64_t total = 0;
  for (size_t i = 0; i < count; i++) {
    const moonlet_buffer *b = &buffers[i];
    if (b->last < b->first)
      return invalid(error, "buffer %zu: its last step %" PRId64 " is before its first, %" PRId64,
                     i + 1, b->last, b->first);
    if (b->size < 0)
      return invalid(error, "buffer %zu: its size %" PRId64 " is negative", i + 1, b->size);
    if (b->size > LARGEST_TOTAL - total)
      return invalid(error, "buffer %zu: the sizes add up to more than 2^61 bytes", i + 1);
    total += b->size;
  }
  return MOONLET_OK;
}

/* A section closes at the first end that follows a start. `ends` name blocks, not buffers. */
static void cut_into_sections(place_problem *p, const event *starts, const event *ends) {
  int started = 0;
  int64_t load = 0;
  for (int ended = 0; ended < p->count; ended++) {
    int before = started;
    for (; started < p->count && starts[started].step <= ends[ended].step; started++) {
      p->blocks[started].first = p->sections;
      load += p->blocks[started].size;
    }
    if (started > before) {
      p->loads[p->sections++] = load;
      p->bound = max64(p->bound, load);
    }
    block *done = &p->blocks[ends[ended].source];
    done->last = p->sections - 1;
    load -= done->size;
  }
}

moonlet_status place_problem_new(const moonlet_buffer *buffers, size_t count,
                                 place_problem *problem, moonlet_error *error) {
  place_problem *p = problem;
  *p = (place_problem){.arena = INT64_MAX};
  TRY(check_buffers(buffers, count, error));
  p->blocks = NEW_ARRAY(block, count);
  p->loads = NEW_ARRAY(int64_t, count);
  p->offsets = NEW_ARRAY(int64_t, count);
  event *starts = NEW_ARRAY(event, 2 * count);
  if (!p->blocks || !p->loads || !p->offsets || !starts) {
    free(starts);
    return out_of_memory(error);
  }
  event *ends = starts + count;
  for (size_t i = 0; i < count; i++)
    if (buffers[i].size)
      starts[p->count++] = (event){buffers[i].first, i};
  qsort(starts, (size_t)p->count, sizeof *starts, by_step);
  for (int i = 0; i < p->count; i++) {
    size_t source = starts[i].source;
    p->blocks[i] = (block){.size = buffers[source].size, .source = source};
    ends[i] = (event){buffers[source].last, (size_t)i};
  }
  qsort(ends, (size_t)p->count, sizeof *ends, by_step);
  cut_into_sections(p, starts, ends);
  free(starts);
  return MOONLET_OK;
}

void place_problem_free(place_problem *problem) {
  free(problem->blocks);
  free(problem->loads);
  free(problem->offsets);
}

void place_problem_offer(place_problem *problem, const int64_t *offsets) {
  int64_t arena = 0;
  for (int i = 0; i < problem->count; i++)
    arena = max64(arena, offsets[i] + problem->blocks[i].size);
  if (arena < problem->arena) {
    problem->arena = arena;
    memcpy(problem->offsets, offsets, (size_t)problem->count * sizeof *offsets);
  }
}
