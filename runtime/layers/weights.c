/* A layer's weights: made on the first call, and found again on later ones. */
#include "layers/layer.h"

#include "kernels/counter_random.h"
#include "layers/values.h"
#include "ops/arrange.h"

#include <math.h>

enum {
  DEFAULT,
  ZEROS,
  ONES,
  NORMAL,
  LECUN_UNIFORM,
  LECUN_NORMAL,
  XAVIER_UNIFORM,
  XAVIER_NORMAL,
  HE_UNIFORM,
  HE_NORMAL
};

const char *const initializer_names[] = {"default",
                                         "zeros",
                                         "ones",
                                         "normal",
                                         "lecun_uniform",
                                         "lecun_normal",
                                         "xavier_uniform",
                                         "xavier_normal",
                                         "he_uniform",
                                         "he_normal",
                                         NULL};

/* As PyTorch counts it: the first axis holds outputs, the second inputs, the rest a filter. */
static int64_t fan(const moonlet_shape *shape, int skipped_axis) {
  int64_t count = moonlet_shape_count(shape);
  return max64(1, shape->rank < 2 ? count : count / max64(1, shape->dims[skipped_axis]));
}

static initializer named_initializer(int choice, const moonlet_shape *shape) {
  const double small_deviation = 0.02;
  if (choice == ZEROS || choice == ONES)
    return (initializer){FILL_CONSTANT, choice == ONES};
  if (choice == NORMAL)
    return (initializer){FILL_NORMAL, small_deviation};
  double in = (double)fan(shape, 0), out = (double)fan(shape, 1);
  double variance = choice >= HE_UNIFORM       ? 2 / in
                    : choice >= XAVIER_UNIFORM ? 2 / (in + out)
                                               : 1 / in;
  if (choice == LECUN_UNIFORM || choice == XAVIER_UNIFORM || choice == HE_UNIFORM)
    return (initializer){FILL_UNIFORM, sqrt(3 * variance)};
  return (initializer){FILL_NORMAL, sqrt(variance)};
}

static parameter *find_weight(const moonlet_layer *layer, const char *name) {
  for (int i = 0; i < layer->weights.count; i++)
    if (strcmp(layer->weights.items[i]->name, name) == 0)
      return layer->weights.items[i];
  return NULL;
}

static moonlet_status make_weight(moonlet_layer *layer, const weight_request *request,
                                  parameter **made, moonlet_error *error) {
  const common_settings *common = &layer->common;
  TRY(parameter_new(request->name, request->role, &request->shape, request->order, request->init,
                    made, error));
  parameter *p = *made;
  int choice = request->use == USE_MATRIX ? common->init
               : request->use == USE_BIAS ? common->bias_init
                                          : DEFAULT;
  if (choice != DEFAULT && request->role == PARAMETER_WEIGHT)
    p->init = named_initializer(choice, &p->shape);
  p->init.zero_row = request->init.zero_row;
  p->init.seed = random_at(layer->seed, (uint64_t)layer->weights.count);
  p->frozen = request->frozen || !common->trainable;
  p->lr_scale = common->lr_scale;
  p->weight_decay = common->weight_decay;
  if (LIST_PUSH(layer->weights, p))
    return MOONLET_OK;
  parameter_release(p);
  return out_of_memory(error);
}

static value *emit_as_users_see_it(builder *b, parameter *p) {
  value *stored = emit_parameter(b, p);
  int axes[MOONLET_MAX_RANK];
  bool natural = true;
  for (int axis = 0; axis < p->shape.rank; axis++) {
    axes[p->order[axis]] = axis;
    natural &= p->order[axis] == axis;
  }
  return natural || b->failed ? stored : emit_permute(b, stored, axes);
}

value *layer_weight(const layer_call *call, const weight_request *request) {
  builder *b = call->b;
  if (!call->layer)
    return builder_fail(b, "only a layer can have weights");
  parameter *p = find_weight(call->layer, request->name);
  if (p && !moonlet_shape_equal(&p->shape, &request->shape))
    return builder_fail(b, "its weight '%s' is %s from an earlier call, but this input needs %s",
                        p->name, SHAPE_TEXT(&p->shape), SHAPE_TEXT(&request->shape));
  if (b->failed || (!p && !builder_check(b, make_weight(call->layer, request, &p, b->error))))
    return builder_fail(b, "no weight");
  return emit_as_users_see_it(b, p);
}

typedef struct {
  int init;
  double value;
  bool trainable;
} weight_settings;

static const option_spec weight_options[] = {
    {OPTION(CHOICE, weight_settings, init), .fallback = "default", .choices = initializer_names},
    {OPTION(NUMBER, weight_settings, value), .fallback = "nan"},
    {OPTION(BOOL, weight_settings, trainable), .fallback = "true"},
    {0},
};

moonlet_status weight_request_parse(const char *name, const moonlet_shape *shape,
                                    const moonlet_option *options, weight_request *request,
                                    moonlet_error *error) {
  weight_settings chosen;
  TRY(shape_check(shape, error));
  TRY(options_parse(weight_options, options, &chosen, error));
  *request = (weight_request){
      .name = name, .shape = *shape, .use = USE_OTHER, .frozen = !chosen.trainable};
  if (!isnan(chosen.value))
    request->init.amount = chosen.value;
  else if (chosen.init != DEFAULT)
    request->init = named_initializer(chosen.init, shape);
  else if (shape->rank < 2)
    request->use = USE_BIAS;
  else {
    request->init = uniform_by_fan(fan(shape, 0));
    request->use = USE_MATRIX;
  }
  return MOONLET_OK;
}

static value *emit_existing(builder *b, const moonlet_layer *layer, const char *name) {
  parameter *p = find_weight(layer, name);
  if (p)
    return emit_as_users_see_it(b, p);
  value *none =
      builder_fail(b, "no weight '%s'; %s", name,
                   layer->weights.count ? "it has" : "weights are made by the first call");
  for (int i = 0; i < layer->weights.count; i++)
    error_append(b->error, "%s '%s'", i ? "," : "", layer->weights.items[i]->name);
  return none;
}

moonlet_status moonlet_layer_weight(moonlet_layer *layer, const char *name,
                                    const moonlet_shape *shape, const moonlet_option *options,
                                    moonlet_value **weight, moonlet_error *error) {
  builder b = builder_open(error);
  b.scope = layer->scope;
  weight_request request = {.name = name};
  value *made = NULL;
  if (!shape || layer->kind)
    made = emit_existing(&b, layer, name);
  else if (builder_check(&b, weight_request_parse(name, shape, options, &request, error)))
    made = layer_weight(&(layer_call){.b = &b, .layer = layer}, &request);
  moonlet_status status = value_hand_over(&b, made, weight);
  /* Inside its own `forward`, the call names the layer. */
  return status && scope_being_traced() != layer->scope ? layer_blame(layer, error) : status;
}
