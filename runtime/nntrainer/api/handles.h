/* What NNTrainer's handles stand for, who owns them, and whose turn it is to use them. */
#ifndef NNTRAINER_API_HANDLES_H
#define NNTRAINER_API_HANDLES_H

#include "nntrainer/description.h"
#include "nntrainer_internal.h"

#include <pthread.h>

typedef enum {
  NN_MODEL,
  NN_LAYER,
  NN_OPTIMIZER,
  NN_SCHEDULER,
  NN_DATASET,
  NN_TENSORS_INFO,
  NN_TENSORS_DATA
} nn_object_type;

/* Each type's own struct starts with this. */
typedef struct nn_object {
  nn_object_type type;
  void (*clear)(struct nn_object *object); /* frees what it holds */
  void *handle;                            /* a number that is never given out again */
  struct nn_object *owner;                 /* NULL: the caller */
  int workers;                             /* calls that use it without the lock, */
  pthread_t worker;                        /* all on this thread */
} nn_object;

/* The body of a public function: evaluates `call`, which may use `&error`, under the one lock that
 * all else here needs, and returns its status as an ml_error_e. */
#define NN_RETURN(call)                                                                            \
  moonlet_error error;                                                                             \
  nn_enter();                                                                                      \
  return nn_leave(call, &error)

/* The same for a function whose `...` follows `last`; `call` may use `&rest`. */
#define NN_RETURN_VARIADIC(last, call)                                                             \
  moonlet_error error;                                                                             \
  va_list rest;                                                                                    \
  va_start(rest, last);                                                                            \
  nn_enter();                                                                                      \
  int code = nn_leave(call, &error);                                                               \
  va_end(rest);                                                                                    \
  return code

void nn_enter(void);
int nn_leave(moonlet_status status, const moonlet_error *error);

/* Gives up the lock for long work on an object, which other threads then wait for. */
void nn_work_begin(nn_object *object);
void nn_work_end(nn_object *object);

#define NN_REQUIRE(pointer)                                                                        \
  do {                                                                                             \
    if (!(pointer))                                                                                \
      return invalid(error, "'" #pointer "' is NULL");                                             \
  } while (0)

/* `made` points to a pointer to a struct of `size` bytes, which starts zeroed. */
moonlet_status nn_object_new(nn_object_type type, size_t size, void (*clear)(nn_object *),
                             void *made, moonlet_error *error);
/* Takes NULL. */
void nn_object_free(void *object);

typedef enum {
  NN_LOOK,   /* at what long work leaves alone; it never waits */
  NN_READ,   /* after other threads' work on it or its owners */
  NN_CHANGE, /* the same, and not from a generator that such work calls */
} nn_access;

/* `found` points to a pointer to the type's struct. */
moonlet_status nn_object_find(void *handle, nn_object_type type, nn_access access, void *found,
                              moonlet_error *error);
/* The same for one that has no owner. */
moonlet_status nn_object_find_loose(void *handle, nn_object_type type, void *found,
                                    moonlet_error *error);
/* Makes `object` the one that `owner` has in `place`, which points to a pointer to its struct. */
void nn_object_attach(nn_object *owner, void *place, nn_object *object);
/* A public function's whole body. */
int nn_destroy(void *handle, nn_object_type type);

/* A copy of `present` with a public function's properties set. The caller frees it, even after a
 * failure. With `user_data`, the word "user_data" may come before a pointer to put there. */
moonlet_status nn_read_arguments(const nn_properties *present, const nn_rule *const *tables,
                                 va_list *rest, void **user_data, nn_properties *changed,
                                 moonlet_error *error);
/* If `status` is MOONLET_OK, puts `changed` in place of `properties`. Frees whichever is left. */
moonlet_status nn_keep_if(moonlet_status status, nn_properties *properties, nn_properties *changed);

#endif
