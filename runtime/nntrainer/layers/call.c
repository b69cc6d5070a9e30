#include "nntrainer/layers/call.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_OPTIONS = 16 };

void nn_call_close(nn_call *call) {
  while (call->held.count)
    moonlet_value_release(call->held.items[--call->held.count]);
  free(call->held.items);
  free(call->weights.items);
}

static void fail_once(nn_call *call, moonlet_status status, const char *format, va_list args) {
  if (call->status == MOONLET_OK)
    error_set_list(call->error, call->status = status, format, args);
}

moonlet_value *nn_refuse(nn_call *call, const char *format, ...) {
  va_list args;
  va_start(args, format);
  fail_once(call, MOONLET_INVALID, format, args);
  va_end(args);
  return NULL;
}

moonlet_value *nn_unsupported(nn_call *call, const char *format, ...) {
  va_list args;
  va_start(args, format);
  fail_once(call, MOONLET_UNSUPPORTED, format, args);
  va_end(args);
  return NULL;
}

bool nn_check(nn_call *call, moonlet_status status) {
  call->status = call->status ? call->status : status;
  return call->status == MOONLET_OK;
}

moonlet_value *nn_hold(nn_call *call, moonlet_value *value) {
  if (LIST_PUSH(call->held, value))
    return value;
  moonlet_value_release(value);
  nn_check(call, out_of_memory(call->error));
  return NULL;
}

static moonlet_value *take_results(nn_call *call, moonlet_status status) {
  if (!nn_check(call, status))
    call->results.count = 0;
  for (int i = 0; i < call->results.count; i++)
    nn_hold(call, call->results.items[i]);
  return call->status ? NULL : call->results.items[0];
}

moonlet_value *nn_apply_all(nn_call *call, const char *function, const moonlet_option *options,
                            moonlet_value *const *inputs, int count) {
  const moonlet_kind *kind;
  if (call->status ||
      !nn_check(call, moonlet_kind_find(MOONLET_FUNCTIONS, function, &kind, call->error)))
    return NULL;
  return take_results(call,
                      moonlet_apply(kind, inputs, count, options, &call->results, call->error));
}

moonlet_value *nn_part_layer(nn_call *call, const char *kind, const moonlet_option *options,
                             moonlet_value *x) {
  moonlet_layer *layer;
  if (call->status || !nn_check(call, moonlet_layer_new(kind, options, 0, &layer, call->error)))
    return NULL;
  x = take_results(call, moonlet_layer_call(layer, &x, 1, &call->results, call->error));
  moonlet_layer_release(layer);
  return x;
}

/* A custom one if `kind` is NULL. */
static bool make_layer(nn_call *call, const char *kind, const moonlet_option *options) {
  char name[NN_NAME_SIZE]; /* only implied layers, which have no weights, can have longer ones */
  snprintf(name, sizeof name, "%s", call->name);
  moonlet_option all[MOST_OPTIONS] = {MOONLET_TEXT("name", name)};
  for (int i = 0; options && options[i].name; i++)
    all[i + 1] = options[i];
  uint64_t seed = moonlet_random_next(&call->random);
  const char *keyword = call->type->kind.keyword;
  if (call->status)
    return false;
  moonlet_status status =
      kind ? moonlet_layer_new(kind, all, seed, &call->layer, call->error)
           : moonlet_layer_new_custom(keyword, all, seed, &call->layer, call->error);
  call->blamed = status != MOONLET_OK;
  if (status == MOONLET_OK && call->lender)
    status = moonlet_layer_share(call->layer, call->lender, call->error);
  return nn_check(call, status);
}

moonlet_value *nn_main_all(nn_call *call, const char *kind, const moonlet_option *options,
                           moonlet_value *const *inputs, int count) {
  if (!make_layer(call, kind, options))
    return NULL;
  moonlet_status status =
      moonlet_layer_call(call->layer, inputs, count, &call->results, call->error);
  call->blamed = status != MOONLET_OK;
  return take_results(call, status);
}

typedef struct {
  nn_call *call;
  nn_builder *compose;
} composition;

/* The call holds the values, so none pass through the layer's lists. */
static moonlet_status forward(void *context, moonlet_layer *layer, moonlet_value *const *inputs,
                              int count, moonlet_values *outputs, moonlet_error *error) {
  (void)layer, (void)inputs, (void)count, (void)outputs, (void)error;
  const composition *c = context;
  c->call->out.items[0] = c->compose(c->call);
  return c->call->status;
}

moonlet_value *nn_compose(nn_call *call, nn_builder *compose) {
  moonlet_values none;
  if (!make_layer(call, NULL, NULL))
    return NULL;
  call->blamed =
      !nn_check(call, moonlet_layer_call_custom(call->layer, forward, &(composition){call, compose},
                                                NULL, 0, &none, call->error));
  return call->status ? NULL : call->out.items[0];
}

void nn_also_gives(nn_call *call, moonlet_value *output) {
  if (call->out.count == MOONLET_MAX_VALUES)
    nn_refuse(call, "a layer gives at most %d outputs", MOONLET_MAX_VALUES);
  else
    call->out.items[call->out.count++] = output;
}

void nn_note_weight(nn_call *call, nn_weight_note note) {
  if (!call->status && !LIST_PUSH(call->weights, note))
    nn_check(call, out_of_memory(call->error));
}

moonlet_value *nn_own_weight(nn_call *call, nn_weight_note note, moonlet_shape model_shape) {
  moonlet_value *weight;
  nn_note_weight(call, note);
  if (call->status ||
      !nn_check(call, moonlet_layer_weight(call->layer, note.model_name, &model_shape, NULL,
                                           &weight, call->error)))
    return NULL;
  return nn_hold(call, weight);
}

int64_t nn_dim(const moonlet_value *x, int axis) {
  return x ? moonlet_value_shape(x).dims[axis] : 1;
}

const char *nn_sample_text(const moonlet_value *x, char text[MOONLET_SHAPE_TEXT_SIZE]) {
  snprintf(text, MOONLET_SHAPE_TEXT_SIZE, "%" PRId64 ":%" PRId64 ":%" PRId64, nn_dim(x, CHANNELS),
           nn_dim(x, HEIGHT), nn_dim(x, WIDTH));
  return text;
}

bool nn_expect(nn_call *call, const moonlet_value *x, const char *what, const char *form,
               nn_shape sizes) {
  const int64_t wanted[] = {0, sizes.channels, sizes.height, sizes.width};
  for (int axis = CHANNELS; axis <= WIDTH; axis++)
    if (wanted[axis] && wanted[axis] != nn_dim(x, axis))
      nn_refuse(call, "%s must be %s, but it is %s", what, form, NN_SAMPLE_TEXT(x));
  return call->status == MOONLET_OK;
}

moonlet_value *nn_filled(nn_call *call, moonlet_shape shape, double number) {
  moonlet_tensor *tensor;
  moonlet_value *value;
  if (call->status ||
      !nn_check(call, moonlet_tensor_new(MOONLET_F32, &shape, &tensor, call->error)))
    return NULL;
  moonlet_tensor_fill(tensor, number);
  nn_check(call, moonlet_value_of(tensor, &value, call->error));
  moonlet_tensor_release(tensor);
  return call->status ? NULL : nn_hold(call, value);
}

moonlet_value *nn_scalar(nn_call *call, double number) {
  return nn_filled(call, (moonlet_shape){0}, number);
}

moonlet_value *nn_reshape_all(nn_call *call, moonlet_value *x, moonlet_shape sample) {
  double sizes[MOONLET_MAX_RANK] = {-1};
  for (int axis = 0; axis < sample.rank; axis++)
    sizes[axis + 1] = (double)sample.dims[axis];
  moonlet_option shape = {"shape", MOONLET_GIVEN_LIST, .list = sizes,
                          .count = (size_t)sample.rank + 1};
  return nn_apply(call, "reshape", MOONLET_OPTIONS(shape), x);
}

moonlet_value *nn_permute(nn_call *call, moonlet_value *x, const int64_t axes[3]) {
  return nn_apply(call, "permute",
                  MOONLET_OPTIONS(MOONLET_LIST("axes", 1, axes[0] + 1, axes[1] + 1, axes[2] + 1)),
                  x);
}

moonlet_value *nn_slice(nn_call *call, moonlet_value *x, int axis, int64_t first, int64_t count) {
  return nn_apply(call, "slice",
                  MOONLET_OPTIONS(NN_AXIS(axis), MOONLET_NUMBER("first", first + 1),
                                  MOONLET_NUMBER("last", first + count)),
                  x);
}

moonlet_value *nn_dropout(nn_call *call, moonlet_value *x, double rate) {
  return rate > 0 ? nn_part_layer(call, "dropout", MOONLET_OPTIONS(MOONLET_NUMBER("rate", rate)), x)
                  : x;
}

moonlet_value *nn_activate(nn_call *call, const char *activation, moonlet_value *x) {
  return strcmp(activation, "none") == 0 ? x : nn_apply(call, activation, NULL, x);
}
