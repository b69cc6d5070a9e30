#include "layers/layer.h"

#include "layers/values.h"
#include "ops/added_loss.h"

#include <math.h>
#include <stdio.h>

enum { MAX_TRACE_DEPTH = 64 };

/* One running call of a custom layer's `forward`. */
typedef struct trace {
  moonlet_layer *layer;
  LIST(moonlet_layer *) made;
  value *added; /* carries the terms that it has added to the loss */
  struct trace *outer;
  int depth;
} trace;

static _Thread_local trace *tracing;

static const option_spec common_options[] = {
    {OPTION(TEXT, common_settings, name), .doc = "Goes before the names of its weights."},
    {OPTION(BOOL, common_settings, trainable), .fallback = "true",
     .doc = "False starts its weights frozen."},
    {OPTION(NUMBER, common_settings, lr_scale), .fallback = "1", .min = 0, .max = 1e9,
     .doc = "Multiplies the learning rate for its weights."},
    {OPTION(NUMBER, common_settings, weight_decay), .fallback = "nan", .min = 0, .max = 1e9,
     .doc = "Replaces the optimizer's for its weights."},
    {OPTION(CHOICE, common_settings, init), .fallback = "default", .choices = initializer_names,
     .doc = "How its matrices and filters start; the default is PyTorch's."},
    {OPTION(CHOICE, common_settings, bias_init), .fallback = "default",
     .choices = initializer_names, .doc = "How its biases start."},
    {0},
};

const moonlet_option_spec *moonlet_layer_common_options(void) {
  return common_options;
}

scope *scope_being_traced(void) {
  return tracing ? tracing->layer->scope : NULL;
}

moonlet_status layer_blame(const moonlet_layer *layer, moonlet_error *error) {
  const scope *s = layer->scope;
  return s->name ? error_within(error, "%s '%s'", s->kind, s->name)
                 : error_within(error, "%s", s->kind);
}

static void inherit(common_settings *part, const common_settings *whole) {
  part->trainable &= whole->trainable;
  part->lr_scale *= whole->lr_scale;
  part->weight_decay = isnan(part->weight_decay) ? whole->weight_decay : part->weight_decay;
  part->init = part->init ? part->init : whole->init;
  part->bias_init = part->bias_init ? part->bias_init : whole->bias_init;
}

static moonlet_layer *find_named(moonlet_layer *const *layers, int count, const char *name) {
  for (int i = 0; i < count; i++)
    if (strcmp(layers[i]->common.name, name) == 0)
      return layers[i];
  return NULL;
}

/* Makes `*layer` a part of the layer being traced, or swaps it for the part of an earlier trace. */
static moonlet_status become_part(const char *kind, moonlet_layer **layer, moonlet_error *error) {
  moonlet_layer *whole = tracing->layer, *part = *layer;
  char *name = part->common.name;
  if (*name && find_named(tracing->made.items, tracing->made.count, name))
    return invalid(error, "there is already a part named '%s'", name);
  for (int number = 1; !*name || find_named(tracing->made.items, tracing->made.count, name);
       number++)
    snprintf(name, OPTION_TEXT_SIZE, "%.100s_%d", kind, number);

  moonlet_layer *earlier = find_named(whole->parts.items, whole->parts.count, name);
  if (earlier) {
    if (strcmp(earlier->scope->kind, kind) != 0)
      return invalid(error, "the part '%s' was a %s before", name, earlier->scope->kind);
    moonlet_layer_release(part);
    *layer = part = earlier;
  } else {
    inherit(&part->common, &whole->common);
    TRY(scope_new(kind, name, whole->scope, &part->scope, error));
    if (!LIST_PUSH(whole->parts, part))
      return out_of_memory(error);
  }
  reference_add(&part->references);
  return LIST_PUSH(tracing->made, part) ? MOONLET_OK : out_of_memory(error);
}

static moonlet_status set_up(const char *kind, const moonlet_option *options, moonlet_layer **made,
                             moonlet_error *error) {
  moonlet_layer *layer = *made;
  if (layer->kind)
    TRY(kind_settings(layer->kind, options, &(option_target){common_options, &layer->common},
                      &layer->settings, error));
  else
    TRY(options_parse(common_options, options, &layer->common, error));
  if (tracing)
    return become_part(kind, made, error);
  return scope_new(kind, *layer->common.name ? layer->common.name : NULL, NULL, &layer->scope,
                   error);
}

static moonlet_status layer_new(const char *kind_name, const layer_kind *kind,
                                const moonlet_option *options, uint64_t seed, moonlet_layer **layer,
                                moonlet_error *error) {
  if (!(*layer = malloc(sizeof **layer)))
    return out_of_memory(error);
  **layer = (moonlet_layer){.references = 1, .kind = kind, .seed = seed};
  if (set_up(kind_name, options, layer, error) == MOONLET_OK)
    return MOONLET_OK;
  moonlet_layer_release(*layer);
  *layer = NULL;
  const moonlet_option *name = options_find(options, "name");
  return name && name->given == MOONLET_GIVEN_TEXT
             ? error_within(error, "%s '%s'", kind_name, name->text)
             : error_within(error, "%s", kind_name);
}

moonlet_status moonlet_layer_new(const char *kind, const moonlet_option *options, uint64_t seed,
                                 moonlet_layer **layer, moonlet_error *error) {
  const moonlet_kind *found;
  *layer = NULL;
  TRY(moonlet_kind_find(MOONLET_LAYERS, kind, &found, error));
  return layer_new(kind, (const layer_kind *)found, options, seed, layer, error);
}

moonlet_status moonlet_layer_new_custom(const char *kind, const moonlet_option *options,
                                        uint64_t seed, moonlet_layer **layer,
                                        moonlet_error *error) {
  return layer_new(kind, NULL, options, seed, layer, error);
}

void moonlet_layer_release(moonlet_layer *layer) {
  if (!layer || !reference_drop(&layer->references))
    return;
  for (int i = 0; i < layer->weights.count; i++)
    parameter_release(layer->weights.items[i]);
  for (int i = 0; i < layer->parts.count; i++)
    moonlet_layer_release(layer->parts.items[i]);
  free(layer->weights.items);
  free(layer->parts.items);
  scope_release(layer->scope);
  free(layer->settings);
  free(layer);
}

const char *moonlet_layer_kind(const moonlet_layer *layer) {
  return layer->scope->kind;
}

const char *moonlet_layer_name(const moonlet_layer *layer) {
  return layer->scope->name;
}

moonlet_status moonlet_layer_share(moonlet_layer *layer, const moonlet_layer *source,
                                   moonlet_error *error) {
  if (layer->weights.count)
    return invalid(error, "the layer has weights of its own already");
  for (int i = 0; i < source->weights.count; i++) {
    if (!LIST_PUSH(layer->weights, source->weights.items[i]))
      return out_of_memory(error);
    parameter_retain(source->weights.items[i]);
  }
  return MOONLET_OK;
}

/* A call that fails must not leave weights shaped for its bad input. */
static moonlet_status undo_call(moonlet_layer *layer, int weights, int parts,
                                moonlet_error *error) {
  while (layer->weights.count > weights)
    parameter_release(layer->weights.items[--layer->weights.count]);
  while (layer->parts.count > parts)
    moonlet_layer_release(layer->parts.items[--layer->parts.count]);
  return layer_blame(layer, error);
}

moonlet_status moonlet_layer_call(moonlet_layer *layer, moonlet_value *const *inputs, int count,
                                  moonlet_values *outputs, moonlet_error *error) {
  int weights = layer->weights.count;
  builder b = builder_open(error);
  b.scope = layer->scope;
  if (layer->kind)
    values_build(&b, layer->kind, layer->settings, layer, inputs, count, outputs);
  else
    builder_fail(&b, "a custom layer is called with its forward function");
  return values_hand_over(&b, outputs) ? undo_call(layer, weights, layer->parts.count, error)
                                       : MOONLET_OK;
}

moonlet_status moonlet_layer_add_loss(moonlet_layer *layer, moonlet_value *term,
                                      moonlet_error *error) {
  if (!tracing || tracing->layer != layer)
    return invalid(error, "a layer adds to the loss only inside its own forward function");
  if (!term || made_by(term, &op_constant))
    return invalid(error, "a term of the loss must be computed from symbols or weights");
  builder b = builder_open(error);
  b.scope = layer->scope;
  value *added = emit_added_loss(&b, term);
  TRY(value_hand_over(&b, tracing->added ? emit_carrying(&b, added, tracing->added) : added,
                      &added));
  moonlet_value_release(tracing->added);
  tracing->added = added;
  return MOONLET_OK;
}

/* Every output carries the terms, since a model may use any one of them alone. */
static moonlet_status attach_terms(const trace *call, moonlet_values *outputs,
                                   moonlet_error *error) {
  builder b = builder_open(error);
  b.scope = call->layer->scope;
  for (int i = 0; i < outputs->count; i++) {
    value *plain = outputs->items[i];
    outputs->items[i] = emit_carrying(&b, values_snapshot(&b, plain), call->added);
    moonlet_value_release(plain);
  }
  return values_hand_over(&b, outputs);
}

moonlet_status moonlet_layer_call_custom(moonlet_layer *layer, moonlet_forward forward,
                                         void *context, moonlet_value *const *inputs, int count,
                                         moonlet_values *outputs, moonlet_error *error) {
  trace call = {.layer = layer, .outer = tracing, .depth = tracing ? tracing->depth + 1 : 1};
  int weights = layer->weights.count, parts = layer->parts.count;
  outputs->count = 0;
  if (call.depth > MAX_TRACE_DEPTH)
    return invalid(error, "layers are nested more than %d deep", MAX_TRACE_DEPTH);
  reference_add(&layer->references);
  tracing = &call;
  moonlet_status status = forward(context, layer, inputs, count, outputs, error);
  tracing = call.outer;
  free(call.made.items);
  if (status == MOONLET_OK && call.added)
    status = attach_terms(&call, outputs, error);
  moonlet_value_release(call.added);
  if (status != MOONLET_OK)
    undo_call(layer, weights, parts, error);
  moonlet_layer_release(layer);
  return status;
}
