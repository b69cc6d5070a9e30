/* What a model's step costs in memory and time. */
#ifndef MOONLET_PLAN_H
#define MOONLET_PLAN_H

#include "moonlet/model.h"

enum { MOONLET_NAME_SIZE = 128 };

/* A block of memory that is needed from step `first` to step `last`, inclusive. */
typedef struct {
  int64_t first, last, size;
  int64_t offset; /* the result */
} moonlet_buffer;

/* Gives each buffer an offset so that none live at once overlap, searching for up to `seconds`
 * for a smaller arena. With 0 seconds it takes milliseconds and always gives the same result. */
moonlet_status moonlet_place(moonlet_buffer *buffers, size_t count, double seconds, int64_t *arena,
                             moonlet_error *error);

typedef struct {
  const char *op;
  char layer[MOONLET_NAME_SIZE];
  const char *phase; /* "forward", "backward", "update" or "recompute" */
  moonlet_shape shape;
  double flops;
  int64_t bytes;  /* read and written */
  double seconds; /* the median; 0 unless profiled */
} moonlet_plan_step;

typedef struct {
  moonlet_buffer place;
  const char *role; /* "activation", "gradient", "scratch" or "weight" */
} moonlet_plan_buffer;

/* Sizes are in bytes. */
typedef struct {
  int64_t peak; /* weights + optimizer + batch + arena */
  int64_t weights, optimizer, batch, arena;
  int64_t lower_bound; /* the most bytes of the arena that are live at once */
  int64_t unshared;    /* what the arena would take without reuse */
  int64_t budget;      /* 0 without one */
  int64_t micro_batch; /* the samples that its steps are run on at once */
  int64_t share;       /* the most samples of a batch that one rank takes */
  int64_t sent;        /* by each rank, for one sum of gradients or average of weights */
  int64_t away;        /* weights and optimizer state that stay in files */
  /* For a whole batch: */
  int64_t recomputed, narrowed; /* activations that are made twice, or that wait in 16 bits */
  int64_t written, read;        /* to and from files */
  double waiting_seconds;       /* for those files, in one run of the steps; 0 unless profiled */
  int step_count, buffer_count;
  moonlet_plan_step *steps;
  moonlet_plan_buffer *buffers;
} moonlet_plan;

/* The training step at the compiled batch size, or inference if there is no optimizer. */
moonlet_status moonlet_model_plan(moonlet_model *model, moonlet_plan **plan, moonlet_error *error);
/* Times each step of that plan over `repeats` runs, on `batch` or, if NULL, on made-up data.
 * The model is left as it was. */
moonlet_status moonlet_model_profile(moonlet_model *model, const moonlet_batch *batch, int repeats,
                                     moonlet_plan **plan, moonlet_error *error);
void moonlet_plan_release(moonlet_plan *plan);

#endif
