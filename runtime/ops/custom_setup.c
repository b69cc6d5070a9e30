/* Asks a registered kind what a call needs, and checks the answer. */
#include "ops/custom.h"

#include "kernels/threads.h"

custom_places custom_places_of(const moonlet_custom_kind *kind, int weight_count) {
  int moments = kind->reads_moments ? weight_count : 0;
  custom_places at = {custom_first_weight(kind)};
  at.first_moments = at.weights + weight_count;
  at.second_moments = at.first_moments + moments;
  at.saved = at.second_moments + moments;
  at.loss_gradient = at.saved + 1;
  at.output_gradients = at.loss_gradient + kind->adds_loss;
  at.outputs = at.output_gradients + kind->outputs;
  at.end = at.outputs + (kind->backward_reads_outputs ? kind->outputs : 0);
  at.saved_slot = kind->outputs;
  at.loss_slot = at.saved_slot + 1;
  at.statistic_slots = at.loss_slot + kind->adds_loss;
  return at;
}

moonlet_status custom_check_operands(const moonlet_custom_kind *kind, int weight_count,
                                     moonlet_error *error) {
  int count = custom_places_of(kind, weight_count).end;
  if (count <= OP_MAX_INPUTS)
    return MOONLET_OK;
  return invalid(error, "backward would read %d arrays, but the most is %d", count, OP_MAX_INPUTS);
}

moonlet_status custom_outcome(moonlet_status status, const moonlet_error *own,
                              moonlet_error *error) {
  if (status == MOONLET_OK)
    return MOONLET_OK;
  return fail(error, status, "%.*s", MOONLET_ERROR_SIZE - 1,
              *own->text ? own->text : "it failed, and gave no message");
}

static moonlet_status take_inputs(const moonlet_custom_kind *kind, const operand *in,
                                  moonlet_setup *setup, moonlet_error *error) {
  for (int i = 0; i < kind->max_inputs; i++) {
    if (!in[i].present)
      continue;
    if (i > setup->input_count)
      return invalid(error, "input %d is missing", setup->input_count + 1);
    if (kind->id_inputs >> i & 1 && expect_ids(&in[i], "it", error))
      return error_within(error, "input %d", i + 1);
    setup->inputs[setup->input_count++] = in[i].shape;
  }
  return MOONLET_OK;
}

static moonlet_status check_weight_requests(const moonlet_custom_kind *kind,
                                            const moonlet_setup *setup, moonlet_error *error) {
  int most = MOONLET_CUSTOM_MAX_INPUTS - kind->max_inputs, count = setup->weight_count;
  if (count && kind->catalogue != MOONLET_LAYERS)
    return invalid(error, "only a kind in MOONLET_LAYERS can have weights");
  if (count < 0 || count > most)
    return invalid(error, "it can have up to %d weights, not %d", most, count);
  custom_places at = custom_places_of(kind, count);
  int outputs = at.statistic_slots;
  for (int i = 0; i < count; i++) {
    const moonlet_weight_request *weight = &setup->weights[i];
    if (!*weight->name || !memchr(weight->name, 0, sizeof weight->name))
      return invalid(error, "weight %d needs a name of 1 to %zu bytes", i + 1,
                     sizeof weight->name - 1);
    for (int other = 0; other < i; other++)
      if (!strcmp(weight->name, setup->weights[other].name))
        return invalid(error, "two weights are named '%s'", weight->name);
    if (shape_check(&weight->shape, error))
      return error_within(error, "weight '%s'", weight->name);
    outputs += weight->statistic;
  }
  if (outputs > OP_MAX_OUTPUTS)
    return invalid(error, "it can have up to %d statistics", OP_MAX_OUTPUTS - at.statistic_slots);
  return custom_check_operands(kind, count, error);
}

/* Stand-ins make for more elements than any tensor has, so only the sizes are checked here. */
static moonlet_status check_sizes(const moonlet_shape *shape, const char *what,
                                  moonlet_error *error) {
  if (shape->rank < 0 || shape->rank > MOONLET_MAX_RANK)
    return invalid(error, "%s cannot have %d axes", what, shape->rank);
  for (int axis = 0; axis < shape->rank; axis++)
    if (shape->dims[axis] < 0)
      return invalid(error, "%s cannot have a size of %lld", what, (long long)shape->dims[axis]);
  return MOONLET_OK;
}

static moonlet_status check_answer(const moonlet_custom_kind *kind, const moonlet_setup *setup,
                                   moonlet_error *error) {
  for (int i = 0; i < kind->outputs; i++)
    TRY(check_sizes(&setup->outputs[i], "an output", error));
  TRY(check_sizes(&setup->label, "the label", error));
  return check_weight_requests(kind, setup, error);
}

moonlet_status custom_set_up(const moonlet_custom_kind *kind, const void *settings,
                             const operand *in, moonlet_setup *setup, moonlet_error *error) {
  *setup = (moonlet_setup){settings, kind->context, threads_count(), .label = in->shape};
  TRY(take_inputs(kind, in, setup, error));
  for (int i = 0; i < kind->outputs; i++)
    setup->outputs[i] = in->shape;
  setup->label.rank -= kind->label == MOONLET_ID_LABEL && setup->label.rank > 0;
  if (!kind->setup)
    return MOONLET_OK;
  moonlet_error own;
  TRY(custom_outcome(kind->setup(setup, custom_blank(&own)), &own, error));
  return check_answer(kind, setup, error) ? error_within(error, "%s.setup", kind->name)
                                          : MOONLET_OK;
}
