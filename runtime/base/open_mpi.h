/* The few collectives that ranks need, from Open MPI, which is loaded only under mpirun.
 * A failure of the transport ends the job, with Open MPI's message. */
#ifndef BASE_OPEN_MPI_H
#define BASE_OPEN_MPI_H

#include "base/error.h"

/* A collective that is under way, or NULL. */
typedef void *pending;

typedef enum { SUM_FLOATS, SUM_DOUBLES, SUM_INTEGERS } sum_type; /* the last are int64_t */

enum { SCATTERS_AT_ONCE = 4 };

/* Every rank makes the same calls in the same order, though scatters and spreads each have their
 * own. */
typedef struct {
  int rank, count;
  bool hosted; /* the program had started MPI itself */
  /* `all` gets each rank's `bytes`, in the order of the ranks. */
  pending (*begin_gather)(const void *own, void *all, int bytes);
  /* `values` has a part of `each` floats for each rank, and `parts` gets this one's from
   * each of the others. */
  pending (*begin_scatter)(const float *values, float *parts, int each);
  /* Gives every rank each one's own part of `values`. */
  pending (*begin_spread)(float *values, int each);
  /* Moves all of them along, and makes this one NULL if it is done. */
  void (*test)(pending *collective);
  /* These spin until they are done, so the ranks should have just met. */
  void (*sum)(void *values, int count, sum_type type);
  void (*broadcast)(void *data, int bytes, int from);
} transport;

/* `farewell` is called as MPI ends: when the host ends it, or at an exit with status 0. */
moonlet_status open_mpi_start(void (*farewell)(void), transport *made, moonlet_error *error);

#endif
