#include "layers/registered.h"

#include "base/json.h"
#include "layers/layer.h"
#include "layers/loss.h"
#include "ops/custom.h"

#include <pthread.h>

typedef struct {
  layer_kind kind; /* first, so that a build function can find the rest */
  loss_formula formula;
  custom_ops ops;
} registration;

/* Entries never move or change once they are counted, so only writers take the lock. */
static registration registrations[MOONLET_CUSTOM_MAX_KINDS];
static atomic_int registration_count;
static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;

const layer_kind *registered_kind(moonlet_catalogue catalogue, int index) {
  for (int i = 0, count = registration_count; i < count; i++) {
    moonlet_catalogue own = registrations[i].ops.kind.catalogue;
    if ((own == catalogue || (own == MOONLET_LOSSES && catalogue == MOONLET_FUNCTIONS)) && !index--)
      return &registrations[i].kind;
  }
  return NULL;
}

static const custom_ops *ops_of(const layer_kind *kind) {
  return &((const registration *)kind)->ops;
}

static value *emit_weight(const layer_call *call, const moonlet_weight_request *wanted) {
  moonlet_option start[2] = {0};
  if (wanted->init)
    start[0] = (moonlet_option)MOONLET_TEXT("init", wanted->init);
  else if (wanted->value != 0 || wanted->statistic)
    start[0] = (moonlet_option)MOONLET_NUMBER("value", wanted->value);
  weight_request request;
  builder *b = call->b;
  if (b->failed || !builder_check(b, weight_request_parse(wanted->name, &wanted->shape, start,
                                                          &request, b->error)))
    return NULL;
  request.role = wanted->statistic ? PARAMETER_STATISTIC : PARAMETER_WEIGHT;
  return layer_weight(call, &request);
}

static moonlet_status set_up(const layer_call *call, bool long_lengths, moonlet_setup *setup) {
  const moonlet_custom_kind *kind = &ops_of(call->kind)->kind;
  operand types[MOONLET_CUSTOM_MAX_INPUTS] = {0};
  for (int i = 0; i < kind->max_inputs; i++)
    if (call->in[i])
      types[i] = long_lengths ? *value_long_type(call->in[i]) : call->in[i]->type;
  return custom_set_up(kind, call->settings, types, setup, call->b->error);
}

static int add_weights(const layer_call *call, value **weights) {
  moonlet_setup setup;
  if (set_up(call, false, &setup) && !builder_check(call->b, set_up(call, true, &setup)))
    return 0;
  for (int i = 0; i < setup.weight_count; i++)
    weights[i] = emit_weight(call, &setup.weights[i]);
  return setup.weight_count;
}

static value *build(const layer_call *call) {
  const custom_ops *ops = ops_of(call->kind);
  value *inputs[OP_MAX_INPUTS] = {0}, *outputs[OP_MAX_OUTPUTS];
  int count = custom_first_weight(&ops->kind);
  memcpy(inputs, call->in, (size_t)call->input_count * sizeof(value *));
  if (ops->kind.catalogue == MOONLET_LAYERS)
    count += add_weights(call, inputs + count);
  emit_all(call->b, &ops->declared, call->settings, inputs, count, outputs);
  for (int i = 1; i < ops->kind.outputs; i++)
    layer_also_gives(call, outputs[i]);
  return outputs[0];
}

static value *loss_terms(const layer_call *call, value **count) {
  (void)count;
  return build(call);
}

/* If `setup` fails here, it does so again when the loss is emitted, and is heard there. */
static void shape_label(const layer_kind *kind, const void *settings, const value *output,
                        moonlet_shape *label) {
  moonlet_setup setup;
  if (!custom_set_up(&ops_of(kind)->kind, settings, &output->type, &setup, &(moonlet_error){0}))
    *label = setup.label;
}

static moonlet_status check_name(const char *name, moonlet_error *error) {
  static const char allowed[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  size_t length = strspn(name, allowed);
  if (!length || name[length] || length >= CUSTOM_NAME_SIZE || (*name >= '0' && *name <= '9'))
    return invalid(error,
                   "a name is up to %d letters, digits and underscores, and starts with no digit",
                   CUSTOM_NAME_SIZE - 1);
  const moonlet_kind *other;
  for (moonlet_catalogue catalogue = MOONLET_FUNCTIONS; catalogue <= MOONLET_LOSSES; catalogue++)
    for (int i = 0; (other = moonlet_kind_at(catalogue, i)); i++)
      if (!strcmp(other->name, name))
        return invalid(error, "the name is taken");
  /* Saved models call a traced loss so. */
  return strcmp(name, "custom") ? MOONLET_OK : invalid(error, "the name is reserved");
}

static bool has_row(const option_spec *table, const option_spec *end, const char *name) {
  for (; table != end && table->name; table++)
    if (!strcmp(table->name, name))
      return true;
  return false;
}

static moonlet_status check_row(const moonlet_custom_kind *kind, const option_spec *row,
                                moonlet_error *error) {
  bool common = has_row(moonlet_layer_common_options(), NULL, row->name) ||
                (kind->catalogue == MOONLET_LOSSES &&
                 (!strcmp(row->name, "weight") || !strcmp(row->name, "class_weights")));
  if (common || has_row(kind->options, row, row->name))
    return invalid(error, "the name is taken");
  if (row - kind->options >= JSON_MOST_OPTIONS - 1)
    return invalid(error, "a kind has at most %d options", JSON_MOST_OPTIONS - 1);
  return options_check_row(row, kind->settings_size, error);
}

static moonlet_status check_counts(const moonlet_custom_kind *kind, moonlet_error *error) {
  if (kind->min_inputs < 1 || kind->max_inputs < kind->min_inputs ||
      kind->max_inputs > MOONLET_CUSTOM_MAX_INPUTS)
    return invalid(error, "a kind takes 1 to %d inputs, not %d to %d", MOONLET_CUSTOM_MAX_INPUTS,
                   kind->min_inputs, kind->max_inputs);
  if (kind->outputs < 1 || kind->outputs > MOONLET_CUSTOM_MAX_OUTPUTS)
    return invalid(error, "a kind gives 1 to %d outputs, not %d", MOONLET_CUSTOM_MAX_OUTPUTS,
                   kind->outputs);
  if (kind->catalogue == MOONLET_LOSSES &&
      (kind->max_inputs > 1 || kind->outputs > 1 || kind->id_inputs || kind->adds_loss))
    return invalid(error, "a loss takes one float input and a label, and gives only its terms");
  return custom_check_operands(kind, 0, error);
}

static moonlet_status check_kind(const moonlet_custom_kind *kind, moonlet_error *error) {
  TRY(check_name(kind->name, error));
  if (!kind->forward)
    return invalid(error, "it has no forward function");
  if ((unsigned)kind->catalogue > MOONLET_LOSSES || (unsigned)kind->label > MOONLET_ID_LABEL ||
      (unsigned)kind->mixing > MOONLET_KEEPS_SAMPLES_APART)
    return invalid(error, "its catalogue, label or mixing is none of the choices");
  TRY(check_counts(kind, error));
  if (kind->settings_size && !kind->options)
    return invalid(error, "it has settings, but no option table to fill and save them");
  for (const option_spec *row = kind->options; row && row->name; row++)
    if (check_row(kind, row, error))
      return error_within(error, "option '%s'", row->name);
  return MOONLET_OK;
}

static moonlet_status add(const moonlet_custom_kind *kind, moonlet_error *error) {
  TRY(check_kind(kind, error));
  if (registration_count == MOONLET_CUSTOM_MAX_KINDS)
    return invalid(error, "at most %d kinds can be registered", MOONLET_CUSTOM_MAX_KINDS);
  registration *entry = &registrations[registration_count];
  bool is_loss = kind->catalogue == MOONLET_LOSSES;
  entry->formula = (loss_formula){loss_terms, shape_label,
                                  kind->mixing != MOONLET_KEEPS_SAMPLES_APART, entry->ops.name};
  entry->kind = (layer_kind){{kind->name, kind->doc ? kind->doc : "", kind->options,
                              kind->min_inputs + is_loss, kind->max_inputs + is_loss},
                             kind->settings_size,
                             .variant = &entry->formula,
                             .build = is_loss ? loss_build_mean : build,
                             .takes_ids = kind->label == MOONLET_ID_LABEL};
  custom_ops_publish(&entry->ops, kind);
  registration_count++;
  return MOONLET_OK;
}

moonlet_status moonlet_register(const moonlet_custom_kind *kind, moonlet_error *error) {
  if (!kind || !kind->name)
    return invalid(error, "register: the kind has no name");
  moonlet_custom_kind whole = *kind;
  whole.min_inputs += !whole.min_inputs;
  whole.max_inputs = whole.max_inputs ? whole.max_inputs : whole.min_inputs;
  whole.outputs += !whole.outputs;
  if (whole.catalogue == MOONLET_LOSSES && !whole.label)
    whole.label = MOONLET_FLOAT_LABEL;
  pthread_mutex_lock(&registering);
  moonlet_status status = add(&whole, error);
  pthread_mutex_unlock(&registering);
  return status ? error_within(error, "register '%s'", kind->name) : MOONLET_OK;
}
