/* Values, and the functions and layers that are applied to them. */
#ifndef MOONLET_LAYER_H
#define MOONLET_LAYER_H

#include "moonlet/tensor.h"

/* A tensor at hand, or a symbol for one in a graph. A call on tensors alone is computed at once;
 * with a symbol among its inputs it adds to the graph, and copies the tensors into it. */
typedef struct moonlet_value moonlet_value;

enum { MOONLET_MAX_VALUES = 256 };

/* A call's results. The caller releases each. */
typedef struct {
  int count;
  moonlet_value *items[MOONLET_MAX_VALUES];
} moonlet_values;

/* A model's input. `sample` leaves out the batch, and may have MOONLET_OPEN axes. */
moonlet_status moonlet_input(moonlet_dtype dtype, const moonlet_shape *sample,
                             moonlet_value **value, moonlet_error *error);
/* Shares the tensor. */
moonlet_status moonlet_value_of(moonlet_tensor *tensor, moonlet_value **value,
                                moonlet_error *error);
moonlet_value *moonlet_value_retain(moonlet_value *value);
void moonlet_value_release(moonlet_value *value);
/* Lent; NULL for a symbol. */
moonlet_tensor *moonlet_value_tensor(const moonlet_value *value);
moonlet_dtype moonlet_value_dtype(const moonlet_value *value);
/* With MOONLET_OPEN for the batch and other open axes. */
moonlet_shape moonlet_value_shape(const moonlet_value *value);

/* In a list of sizes given as an option, stands for the next extra input: an open axis's size,
 * from the function "size", or arithmetic on such sizes. */
enum { MOONLET_SIZE_FROM_INPUT = -2 };

typedef enum {
  MOONLET_FUNCTIONS, /* no weights; each can be made a layer too */
  MOONLET_LAYERS,
  MOONLET_LOSSES,
} moonlet_catalogue;

typedef struct {
  const char *name, *doc;
  const moonlet_option_spec *options; /* may be NULL */
  int min_inputs, max_inputs;
} moonlet_kind;

/* NULL past the last. */
const moonlet_kind *moonlet_kind_at(moonlet_catalogue catalogue, int index);
moonlet_status moonlet_kind_find(moonlet_catalogue catalogue, const char *name,
                                 const moonlet_kind **kind, moonlet_error *error);
/* The options that every layer takes beside its own. */
const moonlet_option_spec *moonlet_layer_common_options(void);

/* An optional input that is left out before a given one is NULL. */
moonlet_status moonlet_apply(const moonlet_kind *function, moonlet_value *const *inputs, int count,
                             const moonlet_option *options, moonlet_values *outputs,
                             moonlet_error *error);

typedef struct moonlet_layer moonlet_layer;

/* `seed` decides its initial weights. */
moonlet_status moonlet_layer_new(const char *kind, const moonlet_option *options, uint64_t seed,
                                 moonlet_layer **layer, moonlet_error *error);
void moonlet_layer_release(moonlet_layer *layer);
const char *moonlet_layer_kind(const moonlet_layer *layer);
/* NULL if it was given none; each model then numbers it, as in "linear_1". */
const char *moonlet_layer_name(const moonlet_layer *layer);
/* The first call makes the weights and later ones share them. A layer with weights always gives
 * symbols, even from tensors. */
moonlet_status moonlet_layer_call(moonlet_layer *layer, moonlet_value *const *inputs, int count,
                                  moonlet_values *outputs, moonlet_error *error);

/* Gives a layer that has no weights yet those of `source`. Its calls use the ones whose names they
 * ask for, so two layers can share weights and differ in their other options. */
moonlet_status moonlet_layer_share(moonlet_layer *layer, const moonlet_layer *source,
                                   moonlet_error *error);

/* Builds a custom layer's outputs from symbols, with the calls in this header. */
typedef moonlet_status (*moonlet_forward)(void *context, moonlet_layer *layer,
                                          moonlet_value *const *inputs, int count,
                                          moonlet_values *outputs, moonlet_error *error);

/* A layer whose graph the caller builds. `options` are the common ones alone. */
moonlet_status moonlet_layer_new_custom(const char *kind, const moonlet_option *options,
                                        uint64_t seed, moonlet_layer **layer, moonlet_error *error);
/* Calls a custom layer. Layers made on this thread while `forward` runs become its parts, as in
 * "block.fc1.weight"; a later call finds them again by name, or else by order. */
moonlet_status moonlet_layer_call_custom(moonlet_layer *layer, moonlet_forward forward,
                                         void *context, moonlet_value *const *inputs, int count,
                                         moonlet_values *outputs, moonlet_error *error);
/* The symbol for a layer's weight. With a shape, a custom layer makes it if need be; options are
 * `init`, `value` (a constant to fill it with) and `trainable`. */
moonlet_status moonlet_layer_weight(moonlet_layer *layer, const char *name,
                                    const moonlet_shape *shape, const moonlet_option *options,
                                    moonlet_value **weight, moonlet_error *error);
/* Inside a custom layer's `forward`: adds the mean of `term`, a symbol of any shape, to the loss of
 * every model that uses the outputs of this call. */
moonlet_status moonlet_layer_add_loss(moonlet_layer *layer, moonlet_value *term,
                                      moonlet_error *error);

typedef struct moonlet_loss moonlet_loss;

/* Every loss takes the option `weight`, its factor in the total. `class_weights` may be NULL. */
moonlet_status moonlet_loss_new(const char *kind, const moonlet_option *options,
                                const moonlet_tensor *class_weights, moonlet_loss **loss,
                                moonlet_error *error);
/* A loss of one's own: the mean of `result`, which is computed from `inputs`. These come from
 * moonlet_input: `output_count` that stand for a model's outputs, then its labels. */
moonlet_status moonlet_loss_new_custom(moonlet_value *const *inputs, int count, int output_count,
                                       moonlet_value *result, const moonlet_option *options,
                                       moonlet_loss **loss, moonlet_error *error);
void moonlet_loss_release(moonlet_loss *loss);

#endif
