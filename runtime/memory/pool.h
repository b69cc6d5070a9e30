/* The tensor pool: what each tensor of a plan needs and when, and then where it lies. */
#ifndef MEMORY_POOL_H
#define MEMORY_POOL_H

#include "base/error.h"
#include "base/list.h"

enum { NO_TENSOR = -1 };

typedef enum {
  ROLE_ACTIVATION,
  ROLE_GRADIENT,
  ROLE_SCRATCH,
  ROLE_WEIGHT,
  ROLE_PLACEHOLDER
} tensor_role;

typedef struct {
  int source;     /* for a view; else NO_TENSOR */
  int64_t offset; /* in its source, or once placed in the arena */
  int64_t bytes;
  int first, last; /* steps, inclusive */
  tensor_role role;
  bool pinned; /* a transfer reads it after its last step, so no op may overwrite it */
} pool_tensor;

typedef struct {
  LIST(pool_tensor) tensors;
  bool failed;     /* memory ran out; the calls below then do nothing */
  int64_t granule; /* sizes, and so offsets, are multiples of it */
  int64_t arena, lower_bound, unshared;
} pool;

/* A tensor of the arena that is first needed at `step`. */
int pool_request(pool *p, int64_t bytes, int step, tensor_role role);
/* A part of another tensor; using it keeps that one alive. */
int pool_view(pool *p, int source, int64_t offset, int64_t bytes);
/* A tensor whose memory is given at each run. */
int pool_placeholder(pool *p, int64_t bytes);
/* Notes that `step` needs it too. */
void pool_extend(pool *p, int tensor, int step);
/* Turns a requested tensor into a view of one whose life ends where its own begins. */
void pool_take_over(pool *p, int tensor, int dying);

/* The tensor whose memory this one lies in. Adds the distance in bytes to `offset`, if not NULL. */
int pool_root(const pool *p, int tensor, int64_t *offset);

static inline bool pool_in_arena(const pool_tensor *t) {
  return t->source == NO_TENSOR && t->role != ROLE_PLACEHOLDER;
}

/* The room that a tensor of the arena takes. */
int64_t pool_room(const pool *p, const pool_tensor *t);
/* For each of `steps` steps, the bytes of the arena in use. The caller frees it; NULL if memory ran
 * out. */
int64_t *pool_live_bytes(const pool *p, int steps);
/* Gives offsets. Without `reuse`, no two tensors share memory. */
moonlet_status pool_place(pool *p, bool reuse, moonlet_error *error);
/* After that, with `reuse`: if only gaps keep the arena out of `room`, tries hard to close them. */
moonlet_status pool_squeeze(pool *p, int64_t room, moonlet_error *error);

#endif
