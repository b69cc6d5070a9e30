/* For programs under mpirun, whose ranks have to decide alike. */
#ifndef MOONLET_RANKS_H
#define MOONLET_RANKS_H

#include "moonlet/base.h"

/* From 0, and how many there are; 0 and 1 in a process that is alone. Under mpirun, the first call
 * of these or of anything that uses the ranks starts MPI, unless the program has. */
int moonlet_rank(void);
int moonlet_rank_count(void);

/* Every rank makes each of these two calls at the same point. */
/* Replaces `value`, such as a seed, by rank 0's. */
moonlet_status moonlet_ranks_first(uint64_t *value, moonlet_error *error);
/* Sets `flag`, such as a wish to stop, if any rank has it set. */
moonlet_status moonlet_ranks_any(bool *flag, moonlet_error *error);
/* Before an exit with a failure, and by that rank alone if need be: whether rank 0 ends with the
 * same message, which then need not be shown again. Rank 0 shows its own before this call. */
bool moonlet_ranks_failing(const char *message);

#endif
