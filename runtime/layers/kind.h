/* A kind of function, layer or loss: an option table and a build function. */
#ifndef LAYERS_KIND_H
#define LAYERS_KIND_H

#include "ops/builder.h"

typedef struct layer_kind layer_kind;

typedef struct {
  builder *b;
  const layer_kind *kind;
  const void *settings;
  value *const *in; /* at least max_inputs of them; NULL where left out */
  int input_count;
  moonlet_values *out;  /* for a kind with several outputs: see layer_also_gives */
  moonlet_layer *layer; /* NULL for a function or a loss */
} layer_call;

struct layer_kind {
  moonlet_kind about;
  size_t settings_size;
  const void *variant; /* for kinds that share a build function */
  /* Optional: refuses options that do not go together, before any input is seen. */
  moonlet_status (*check)(const void *settings, moonlet_error *error);
  /* Gives the first output. Errors get the layer's name put before them. */
  value *(*build)(const layer_call *call);
  /* For a loss: its usual label is one id for each row of the output, and not the output's shape.
   */
  bool takes_ids;
  unsigned takes_quantized; /* bits: inputs that may be; any others arrive as fp32 */
};

/* Runs a kind's build function, with the inputs padded. `out` gets values that `b` holds. */
void kind_build(builder *b, const layer_kind *kind, const void *settings, moonlet_layer *layer,
                value *const *inputs, int count, moonlet_values *out);
/* Parses options into new settings for a kind; `extra` takes those that are not its own, and may
 * be NULL. The caller frees `settings`. */
moonlet_status kind_settings(const layer_kind *kind, const moonlet_option *options,
                             const option_target *extra, void **settings, moonlet_error *error);

/* Adds a second, third, ... output. */
void layer_also_gives(const layer_call *call, value *output);

/* The common options `init` and `bias_init` replace the initializers of these uses. */
typedef enum { USE_MATRIX, USE_BIAS, USE_OTHER } weight_use;

typedef struct {
  const char *name; /* PyTorch's */
  moonlet_shape shape;
  const int *order; /* of the axes in memory, if not the natural one: see parameter.h */
  initializer init; /* its seed is filled in */
  weight_use use;
  parameter_role role;
  bool frozen;
} weight_request;

/* The layer's weight of that name, made on the first call, in the shape that users see. */
value *layer_weight(const layer_call *call, const weight_request *request);

/* PyTorch's default for linear, convolution and recurrent weights. */
initializer uniform_by_fan(int64_t fan_in);

/* Fails unless x has that many axes; `layout` describes them: "N x C x H x W". */
bool layer_expect_rank(const layer_call *call, const value *x, int rank, const char *layout);
/* The size of an axis that weights depend on. Fails if it is open or missing, and then gives 1. */
int64_t layer_fixed_dim(const layer_call *call, const value *x, int axis);

/* The option `activation`: {ACTIVATION_OPTION(settings)}, over an `int activation`. */
extern const char *const activation_names[]; /* "none" first */
#define ACTIVATION_OPTION(settings)                                                                \
  OPTION(CHOICE, settings, activation), .fallback = "none", .choices = activation_names,           \
                                        .doc = "Applied to the output."
value *emit_activation(builder *b, value *x, int activation);

#endif
