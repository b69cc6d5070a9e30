/* What lasts from step to step: weights, statistics and optimizer state. All are fp32, but for
 * frozen weights, which may have any float or quantized dtype. */
#ifndef OPS_PARAMETER_H
#define OPS_PARAMETER_H

#include "base/swap_file.h"
#include "formats/weights_source.h"

typedef enum { FILL_CONSTANT, FILL_UNIFORM, FILL_NORMAL } fill_kind;
extern const char *const fill_kind_names[];

/* The constant `amount`, uniform within ±amount, or normal with that deviation. */
typedef struct {
  fill_kind kind;
  double amount;
  uint64_t seed;
  int64_t zero_row; /* of a matrix, counted from 1: it is cleared afterwards */
} initializer;

typedef enum {
  PARAMETER_WEIGHT,    /* learned from gradients */
  PARAMETER_STATISTIC, /* written by training steps alone */
  PARAMETER_STATE,     /* carried from each batch to the next, in any mode; not saved or listed */
  PARAMETER_MOMENT,    /* an optimizer's */
} parameter_role;

typedef struct parameter {
  references references;
  char *name; /* within its layer */
  parameter_role role;
  moonlet_shape shape;         /* as users see it */
  int order[MOONLET_MAX_RANK]; /* axis i in memory is axis order[i] of `shape` */
  moonlet_dtype dtype;
  int64_t group; /* of int4 and int8 */
  initializer init;
  bool frozen;
  double lr_scale;
  double weight_decay; /* NaN: the optimizer's */
  double l2;           /* its share that joins its gradient, whatever the optimizer */
  double clip_norm;    /* for the joint norm of the weights that have one; 0: none */
  int64_t copies;      /* of `shape`: 1, but for a state, which has one for each sample */

  /* Its values are in the first of these that it has; with none, they are still `init`. */
  void *data;
  swap_file *swap;
  int64_t swap_offset;
  weights_source *source;
  const tensor_entry *entry;

  uint64_t edits; /* counts the changes to its values, but for those of steps */
  bool away;      /* it stays in its file, and plans bring it into their arena for each use */
  bool lost;      /* a write to the swap file failed */

  uint64_t origin; /* tells apart the files that it may have been loaded from; 0 if it was not */
} parameter;

/* `order` may be NULL for the natural one. */
moonlet_status parameter_new(const char *name, parameter_role role, const moonlet_shape *shape,
                             const int *order, initializer init, parameter **made,
                             moonlet_error *error);
moonlet_status parameter_clone(parameter *source, parameter **clone, moonlet_error *error);
parameter *parameter_retain(parameter *p);
void parameter_release(parameter *p);

moonlet_shape parameter_stored_shape(const parameter *p);
/* Its layout in memory, under the shape that users see. */
layout parameter_layout(const parameter *p);
int64_t parameter_bytes(const parameter *p);

typedef enum { PARAMETER_READ, PARAMETER_MODIFY, PARAMETER_OVERWRITE } parameter_access;

/* Lends its values as a stack view in the users' shape, until parameter_close. Open one at a time:
 * under a budget, only that one need be in memory. */
moonlet_status parameter_open(parameter *p, parameter_access access, moonlet_tensor *view,
                              moonlet_error *error);
moonlet_status parameter_close(parameter *p, parameter_access access, moonlet_error *error);
/* Brings its values into `data`, to stay. */
moonlet_status parameter_load(parameter *p, moonlet_error *error);
/* Gives a state room for that many samples, keeping those that it has. */
moonlet_status parameter_grow(parameter *p, int64_t copies, moonlet_error *error);
/* Back to its initial values. */
void parameter_reset(parameter *p);

/* Whether it can have another dtype than fp32. */
bool parameter_may_narrow(const parameter *p);
/* Drops its values, so others must follow. Any dtype but fp32 freezes it. */
void parameter_retype(parameter *p, moonlet_dtype dtype, int64_t group);
/* Stores values, which have been checked, in that dtype. */
moonlet_status parameter_assign(parameter *p, moonlet_dtype dtype, int64_t group,
                                const moonlet_tensor *values, moonlet_error *error);
/* Whether the entry's bytes are laid out as its own would be, in the entry's dtype. */
bool parameter_could_map(const parameter *p, const tensor_entry *entry);
/* Whether it is frozen, and its source has its bytes just as they would be in memory. */
bool parameter_is_in_file(const parameter *p);
/* Gives back the memory that using it in its file has taken. */
void parameter_drop_pages(const parameter *p);

/* Its values are now those of `entry`, which is read on first use. */
void parameter_defer(parameter *p, weights_source *source, const tensor_entry *entry);
/* Statistics and states are written outside of plans, and the smallest would gain nothing. */
static inline bool parameter_may_leave(const parameter *p) {
  return (p->role == PARAMETER_WEIGHT || p->role == PARAMETER_MOMENT) &&
         parameter_bytes(p) >= SWAP_BLOCK;
}
/* Makes it `away`: at the end of `swap` or, if that is NULL, in the source that it has. */
moonlet_status parameter_send_away(parameter *p, swap_file *swap, moonlet_error *error);
/* Copy its values to or from a block that is aligned and sized for a swap file. */
moonlet_status parameter_fetch(const parameter *p, void *to, moonlet_error *error);
moonlet_status parameter_store(parameter *p, const void *from, moonlet_error *error);

#endif
