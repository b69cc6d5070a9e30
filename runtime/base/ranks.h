/* The processes that mpirun started together. One thread of each may use them at a time. */
#ifndef BASE_RANKS_H
#define BASE_RANKS_H

#include "base/open_mpi.h"

/* Under mpirun, the first call finds the others; a failure to do so is repeated by each call. */
moonlet_status ranks_join(moonlet_error *error);
/* 0 and 1 in a process that is alone, as is a child of a rank. */
int ranks_self(void);
int ranks_count(void);

/* The rest need more than one rank. */
const transport *ranks_transport(void);
/* Gives up after `seconds`, and says whether it is done. A long wait leaves the core to others. */
bool ranks_await(pending *collective, double seconds);
/* `all` gets each rank's `bytes`, in the order of the ranks. */
void ranks_gather(const void *own, void *all, int bytes);
/* These two spin, so the ranks should have just met. */
void ranks_sum_floats(float *values, int64_t count);
void ranks_broadcast(void *data, int64_t bytes);

#endif
