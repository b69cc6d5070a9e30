/* The placement problem as its solvers see it. Time is cut into sections, one for each largest set
 * of buffers that are live together. */
#ifndef MEMORY_PLACE_PROBLEM_H
#define MEMORY_PLACE_PROBLEM_H

#include "base/error.h"
#include "moonlet/plan.h"

typedef struct {
  int first, last; /* sections, inclusive */
  int64_t size;    /* never 0 */
  size_t source;   /* among the caller's buffers */
} block;

typedef struct {
  int count, sections;
  block *blocks;    /* ordered by first section */
  int64_t *loads;   /* the bytes live in each section */
  int64_t bound;    /* the largest load */
  int64_t *offsets; /* of the best placement so far */
  int64_t arena;    /* its size */
} place_problem;

/* The problem must be freed even after a failure. */
moonlet_status place_problem_new(const moonlet_buffer *buffers, size_t count,
                                 place_problem *problem, moonlet_error *error);
void place_problem_free(place_problem *problem);
/* Keeps the offsets if they make a smaller arena. */
void place_problem_offer(place_problem *problem, const int64_t *offsets);

/* A search stops once it is past both. A unit of work is a nanosecond or two. */
typedef struct {
  int64_t work;
  double deadline;
  int64_t enough; /* an arena that ends it sooner, or 0 */
} place_effort;

/* Each offers the placements that it finds, and gives false if memory ran out. */
bool place_greedily(place_problem *problem);
bool place_by_search(place_problem *problem, place_effort effort);

#endif
