/* What one of NNTrainer's layers is built with: Moonlet's functions and layers, on B:C:H:W values.
 *
 * The first failure sticks. After it every call gives NULL, which the others take, so code that
 * builds needs no checks in between. The call holds each value until it is closed. */
#ifndef NNTRAINER_LAYERS_CALL_H
#define NNTRAINER_LAYERS_CALL_H

#include "kernels/integers.h"
#include "moonlet/layer.h"
#include "nntrainer/description.h"

enum { BATCH, CHANNELS, HEIGHT, WIDTH };

typedef struct nn_call nn_call;
/* Gives the first output. */
typedef moonlet_value *nn_builder(nn_call *call);

typedef struct {
  nn_kind kind;
  int min_inputs, max_inputs;
  /* One of the two. `build` calls nn_main once; `compose` runs inside a custom layer. */
  nn_builder *build, *compose;
  const char *variant; /* for layers that share a builder */
  bool takes_label;    /* so it must be a last layer, and it gives a loss */
} nn_layer_type;

typedef enum {
  NN_MATRIX,    /* or filter: regularized, and decays by weight_decay */
  NN_SCALE,     /* decays by weight_decay */
  NN_BIAS,      /* decays by bias_decay */
  NN_STATISTIC, /* or anything else without a gradient */
} nn_use;

typedef struct {
  char name[NN_NAME_SIZE];       /* NNTrainer's */
  char model_name[NN_NAME_SIZE]; /* within Moonlet's layer */
  nn_use use;
  const char *initializer; /* NULL: the layer's weight_initializer or bias_initializer */
  moonlet_shape shape;     /* NNTrainer's; without one, the last axes are the model's */
  bool swapped, gru_gates; /* see nn_weight */
  bool activation_dtype;   /* in files */
  bool never_integers;     /* since it is there to be trained */
} nn_weight_note;

struct nn_call {
  moonlet_status status;
  moonlet_error *error;
  bool blamed; /* the message already names the layer */
  moonlet_random random;
  LIST(moonlet_value *) held;
  LIST(nn_weight_note) weights; /* of every layer so far */
  moonlet_values results;       /* of the last function or layer */

  /* The layer that is being built. */
  const char *name;
  const nn_layer_type *type;
  const nn_properties *properties;
  moonlet_values in, out; /* `in` has NULL past its count */
  int wanted_outputs;     /* how many its readers reach */
  moonlet_layer *lender;  /* whose weights it shares, or NULL */
  moonlet_layer *layer;   /* the result of nn_main or nn_compose; the caller releases it */
  moonlet_loss *loss;     /* likewise */
};

void nn_call_close(nn_call *call);
/* These two give NULL. */
moonlet_value *nn_refuse(nn_call *call, const char *format, ...) PRINTF_LIKE(2, 3);
moonlet_value *nn_unsupported(nn_call *call, const char *format, ...) PRINTF_LIKE(2, 3);
/* Notes the status of something that was given call->error; true if all is well. */
bool nn_check(nn_call *call, moonlet_status status);
/* Takes over the reference. */
moonlet_value *nn_hold(nn_call *call, moonlet_value *value);

#define NN_VALUES(...)                                                                             \
  (moonlet_value *[]){__VA_ARGS__}, COUNT_OF(((moonlet_value *[]){__VA_ARGS__}))

moonlet_value *nn_apply_all(nn_call *call, const char *function, const moonlet_option *options,
                            moonlet_value *const *inputs, int count);
#define nn_apply(call, function, options, ...)                                                     \
  nn_apply_all(call, function, options, NN_VALUES(__VA_ARGS__))
/* A layer without weights or a name. */
moonlet_value *nn_part_layer(nn_call *call, const char *kind, const moonlet_option *options,
                             moonlet_value *x);
/* The layer that carries this one's name and weights. */
moonlet_value *nn_main_all(nn_call *call, const char *kind, const moonlet_option *options,
                           moonlet_value *const *inputs, int count);
#define nn_main(call, kind, options, ...) nn_main_all(call, kind, options, NN_VALUES(__VA_ARGS__))
/* In its place, a custom layer that `compose` builds. */
moonlet_value *nn_compose(nn_call *call, nn_builder *compose);
/* Adds a second, third, ... output. */
void nn_also_gives(nn_call *call, moonlet_value *output);

/* Notes the layer's next weight, in file order. */
void nn_note_weight(nn_call *call, nn_weight_note note);
/* For `compose`: notes it and makes it. */
moonlet_value *nn_own_weight(nn_call *call, nn_weight_note note, moonlet_shape model_shape);

/* 1 after a failure. */
int64_t nn_dim(const moonlet_value *x, int axis);
/* As "C:H:W". The text lasts to the end of the enclosing block. */
const char *nn_sample_text(const moonlet_value *x, char text[MOONLET_SHAPE_TEXT_SIZE]);
#define NN_SAMPLE_TEXT(x) nn_sample_text(x, (char[MOONLET_SHAPE_TEXT_SIZE]){0})
/* Whether x has these sizes, where 0 is any. `what` names it and `form` the sizes. */
bool nn_expect(nn_call *call, const moonlet_value *x, const char *what, const char *form,
               nn_shape sizes);

moonlet_value *nn_filled(nn_call *call, moonlet_shape shape, double number);
moonlet_value *nn_scalar(nn_call *call, double number);
/* The first axis takes what the given sizes leave. */
moonlet_value *nn_reshape_all(nn_call *call, moonlet_value *x, moonlet_shape sample);
#define nn_reshape(call, x, ...) nn_reshape_all(call, x, MOONLET_SHAPE(__VA_ARGS__))
/* Axes and entries count from 0 here. The batch stays first, and `axes` lists the other three. */
moonlet_value *nn_permute(nn_call *call, moonlet_value *x, const int64_t axes[3]);
moonlet_value *nn_slice(nn_call *call, moonlet_value *x, int axis, int64_t first, int64_t count);
moonlet_value *nn_dropout(nn_call *call, moonlet_value *x, double rate);
/* By one of NNTrainer's names. */
moonlet_value *nn_activate(nn_call *call, const char *activation, moonlet_value *x);

/* Moonlet's options count axes from 1. */
#define NN_AXIS(axis) MOONLET_NUMBER("axis", (double)(axis) + 1)

#endif
