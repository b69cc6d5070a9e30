/* A program's own functions, layers and losses, computed by its own C code.
 * docs/extending.md is the guide. */
#ifndef MOONLET_CUSTOM_H
#define MOONLET_CUSTOM_H

#include "moonlet/layer.h"

enum {
  MOONLET_CUSTOM_MAX_INPUTS = 8, /* of one call, its weights included */
  MOONLET_CUSTOM_MAX_OUTPUTS = 4,
  MOONLET_CUSTOM_MAX_KINDS = 256,
};

/* Unless `init` or `value` says otherwise, a matrix starts as a linear layer's does, and a vector
 * as zeros. */
typedef struct {
  char name[64];
  moonlet_shape shape;
  double value;     /* a constant to start from */
  const char *init; /* or one of the choices of a layer's option `init` */
  bool statistic;   /* it has no gradient: `forward` gives its next value in training */
} moonlet_weight_request;

/* What a call needs, for inputs of certain shapes. While a model is built, the batch and other
 * open axes hold large stand-in sizes; each plan asks again with the real ones. */
typedef struct {
  /* Given: */
  const void *settings;
  void *context;
  int threads; /* the most that moonlet_parallel will use */
  int input_count;
  moonlet_shape inputs[MOONLET_CUSTOM_MAX_INPUTS];

  /* To set: */
  moonlet_shape outputs[MOONLET_CUSTOM_MAX_OUTPUTS]; /* each starts as inputs[0] */
  moonlet_shape label; /* starts as inputs[0], which for ids loses its last axis */
  int weight_count;
  moonlet_weight_request weights[MOONLET_CUSTOM_MAX_INPUTS];
  size_t scratch_bytes; /* for the length of one call of `forward` or `backward` */
  size_t saved_bytes;   /* written by `forward` for `backward` to read */
  double flops;         /* of `forward`, roughly: it helps to choose what a budget recomputes */
} moonlet_setup;

/* Contiguous, with the last axis running fastest. `data` is NULL for one that is not there. */
typedef struct {
  union {
    float *data;
    const int64_t *ids; /* for an input or label that is declared to hold ids */
  };
  moonlet_shape shape;
  int64_t count;
} moonlet_array;

/* One run of `forward` or `backward`. Its memory is lent until that returns. */
typedef struct {
  const void *settings;
  void *context;
  bool training;
  /* For a moonlet_random. It differs in each step and for each use of the kind in a model, and is
   * the same in `backward` and when `forward` is run again. */
  uint64_t seed;
  int64_t first_sample; /* where inputs[0] starts along its first axis in the whole batch */
  int input_count, weight_count;

  /* Only to read: */
  const moonlet_array *inputs, *weights;
  moonlet_array label;
  /* With `reads_moments`, in training: SGD's momentum, or Adam's two averages, of each weight. */
  const moonlet_array *first_moments, *second_moments;

  /* `forward` writes these: */
  const moonlet_array *outputs;
  void *saved;
  float *loss;                       /* with `adds_loss`: a mean over the samples; starts as 0 */
  const moonlet_array *next_weights; /* of statistics in training; each starts as its weight */

  /* `backward` reads these: */
  const moonlet_array *output_gradients;
  float loss_gradient; /* of the model's loss with respect to *loss */
  /* It adds to these, which start as zeros. One that nothing needs is not there. */
  const moonlet_array *input_gradients, *weight_gradients;

  void *scratch; /* aligned to 64 bytes */
} moonlet_call;

typedef enum { MOONLET_NO_LABEL, MOONLET_FLOAT_LABEL, MOONLET_ID_LABEL } moonlet_label_type;

/* Whether a sample's results depend on other samples, so that a batch cannot be run in pieces. */
typedef enum {
  MOONLET_MIXES_SAMPLES,
  MOONLET_MIXES_SAMPLES_IN_TRAINING,
  MOONLET_KEEPS_SAMPLES_APART,
} moonlet_mixing;

/* Only `name` and `forward` are required. */
typedef struct {
  const char *name, *doc;
  /* Only a layer can have weights. A loss takes one input and a label, and gives the terms that
   * the loss is the mean of. */
  moonlet_catalogue catalogue;
  const moonlet_option_spec *options;
  size_t settings_size; /* of the struct that the options fill */
  void *context;

  int min_inputs, max_inputs, outputs; /* 0 means 1, and for max_inputs, min_inputs */
  unsigned id_inputs;                  /* a bit for each input that holds ids and not floats */
  /* A layer gets the model's first label, in the runs that have labels. */
  moonlet_label_type label;
  moonlet_mixing mixing;
  bool adds_loss, reads_moments;
  /* What waits in memory for `backward`: the inputs and not the outputs, unless these are set. */
  bool backward_skips_inputs, backward_reads_outputs;

  /* These depend on nothing but what they are given, since a budget may run `forward` twice. */
  moonlet_status (*setup)(moonlet_setup *setup, moonlet_error *error);
  moonlet_status (*forward)(const moonlet_call *call, moonlet_error *error);
  moonlet_status (*backward)(const moonlet_call *call, moonlet_error *error);
} moonlet_custom_kind;

/* Adds a kind to its catalogue, for every thread and for the life of the process. The record is
 * copied, but not what it points to. Fails if the name is taken. */
moonlet_status moonlet_register(const moonlet_custom_kind *kind, moonlet_error *error);

/* Fills the error as printf would, and gives MOONLET_INVALID. */
#ifdef __GNUC__
__attribute__((format(printf, 2, 3)))
#endif
moonlet_status
moonlet_fail(moonlet_error *error, const char *format, ...);

/* Runs `work` on shares of the items 0 to count - 1, on Moonlet's threads, and waits for them.
 * `thread` is below moonlet_setup.threads. `item_flops` is an estimate: a job that is too small to
 * repay waking threads runs on the caller. */
void moonlet_parallel(int64_t count, double item_flops,
                      void (*work)(const moonlet_call *call, int64_t begin, int64_t end,
                                   int thread),
                      const moonlet_call *call);

#endif
