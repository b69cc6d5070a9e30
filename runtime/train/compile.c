/* How a model is trained: its losses, optimizer and settings. */
#include "train/accumulation.h"
#include "train/room.h"
#include "train/splitting.h"

static const char *const precisions[] = {
    [MOONLET_F32] = "f32", [MOONLET_F16] = "f16", [MOONLET_BF16] = "bf16", NULL};

static const option_spec compile_options[] = {
    {OPTION(INT, compile_settings, batch), .fallback = "32", .min = 1, .max = 1 << 30,
     .doc = "The most samples in a step."},
    {OPTION(INT, compile_settings, max_length), .fallback = "0", .min = 0, .max = 1 << 30,
     .doc = "The largest size of an open axis; 0 sets no limit."},
    {OPTION(INT, compile_settings, accumulate), .fallback = "1", .min = 1, .max = 1 << 30,
     .doc = "Steps whose gradients make one update, exactly as if they were one batch."},
    {OPTION(INT, compile_settings, average_every), .fallback = "0", .min = 0, .max = 1 << 30,
     .doc = "Under mpirun, each rank trains on data of its own, and the weights are averaged after "
            "this many steps; with 0, the ranks share each batch."},
    {OPTION(NUMBER, compile_settings, clip_norm), .fallback = "0", .min = 0, .max = -1,
     .doc = "Scales the gradients down to this global norm; 0 does not clip."},
    {OPTION(BYTES, compile_settings, memory),
     .doc = "The most that weights, optimizer state, activations, scratch and the batch may take; "
            "0 sets no limit."},
    {OPTION(BOOL, compile_settings, soft_labels), .fallback = "false",
     .doc = "Plans for labels that are probabilities, shaped like the output, in place of ids."},
    {OPTION(PATH, compile_settings, swap), .doc = "A folder for what `memory` has no room for."},
    {OPTION(CHOICE, compile_settings, precision), .fallback = "f32", .choices = precisions,
     .doc = "Of the activations that are kept for the backward pass."},
    {OPTION(BOOL, compile_settings, reuse), .fallback = "true",
     .doc = "False gives each tensor memory of its own, for checking the planner."},
    {0},
};

const moonlet_option_spec *moonlet_compile_options(void) {
  return compile_options;
}

moonlet_optimizer *moonlet_model_optimizer(const moonlet_model *model) {
  return model->optimizer;
}

int64_t moonlet_model_batch(const moonlet_model *model) {
  return model->settings.batch;
}

int64_t model_pending_steps(const moonlet_model *model) {
  return model->accumulation ? model->accumulation->steps : 0;
}

const moonlet_loss *model_loss_of_output(const moonlet_model *model, int output) {
  if (model->loss_count != 1)
    return model->loss_count ? model->losses[output] : NULL;
  const moonlet_loss *loss = model->losses[0];
  return output > 0 && loss && loss->custom && loss->output_count > 1 ? NULL : loss;
}

static int labels_before(const moonlet_model *model, int end) {
  int count = 0;
  for (int output = 0; output < end; output++) {
    const moonlet_loss *loss = model_loss_of_output(model, output);
    count += loss ? loss_label_count(loss) : 0;
  }
  return count;
}

int model_label_count(const moonlet_model *model) {
  return labels_before(model, model->graph->outputs.count);
}

int model_label_of_output(const moonlet_model *model, int output) {
  const moonlet_loss *loss = model_loss_of_output(model, output);
  if (!model->loss_count)
    return output;
  if (!loss || loss_label_count(loss) != 1 || (loss->custom && loss->output_count > 1))
    return NOT_FOUND;
  return labels_before(model, output);
}

bool model_clips_gradients(const moonlet_model *model) {
  bool clips = model->settings.clip_norm > 0;
  for (int i = 0; i < model->graph->weights.count && !clips; i++)
    clips = model->graph->weights.items[i].parameter->clip_norm > 0 && model_trains(model, i);
  return clips;
}

plan_purpose model_step_purpose(const moonlet_model *model) {
  /* Ranks have to gather alike, though the budget may cut only some of their shares in pieces. */
  if (model_splits(model))
    return model_loss_part_count(model) == 1 || model->settings.accumulate > 1 ||
                   model->settings.memory
               ? PLAN_GATHER_SUMS
               : PLAN_GATHER_MEAN;
  if (model->loss_count && (model->settings.accumulate > 1 || model->piece < model->share))
    return PLAN_GATHER_SUMS;
  return model->loss_count && model_clips_gradients(model) ? PLAN_GATHER_MEAN : PLAN_UPDATE;
}

bool model_adds_loss(const moonlet_model *model) {
  bool adds = model->graph->adds_loss;
  for (int i = 0; i < model->loss_count; i++)
    adds |= model->losses[i] && model->losses[i]->custom && model->losses[i]->custom->adds_loss;
  return adds;
}

int model_loss_part_count(const moonlet_model *model) {
  int parts = model->loss_count && model_adds_loss(model);
  for (int output = 0; output < model->graph->outputs.count; output++)
    parts += model_loss_of_output(model, output) != NULL;
  return parts;
}

int model_group_count(const moonlet_model *model) {
  return model_step_purpose(model) == PLAN_GATHER_SUMS ? model_loss_part_count(model) : 1;
}

value *model_emit_moment(builder *b, parameter *weight, int index) {
  const moonlet_model *model = b->model;
  int at = pointer_map_get(&model->graph->weight_positions, weight);
  optimizer_slot *slot;
  if (b->failed || !model->optimizer || index >= optimizer_moment_count(model->optimizer) ||
      weight->role != PARAMETER_WEIGHT || at == NOT_FOUND || !model_trains(model, at) ||
      !builder_check(b, optimizer_slot_for(model->optimizer, weight, &slot, b->error)))
    return NULL;
  return emit_parameter(b, slot->moments[index]);
}

static bool has_open_length(const moonlet_model *model) {
  for (int i = 0; i < model->graph->inputs.count; i++)
    if (model->graph->inputs.items[i]->type.open > 1)
      return true;
  return false;
}

moonlet_status model_usual_key(const moonlet_model *model, plan_key *key, moonlet_error *error) {
  const graph *g = model->graph;
  if (has_open_length(model) && !model->settings.max_length)
    return invalid(error, "the model has an open axis: give max_length to compile");
  bool trains = model->optimizer && model->loss_count;
  *key = (plan_key){trains ? model_step_purpose(model) : PLAN_PREDICT, g->inputs.count,
                    trains ? USUAL_LABELS : 0};
  key->shares_batch = trains && model->share < model->settings.batch;
  for (int i = 0; i < g->inputs.count; i++) {
    const operand *type = &g->inputs.items[i]->type;
    key->fields[i] = (field_type){type->dtype, type->shape};
    for (int axis = 0; axis < type->shape.rank; axis++)
      if (type->open >> axis & 1)
        key->fields[i].shape.dims[axis] = axis ? model->settings.max_length : model->piece;
  }
  return MOONLET_OK;
}

void model_release_compilation(moonlet_model *model) {
  plan_cache_free(model->plans);
  accumulation_free(model->accumulation);
  for (int i = 0; i < model->loss_count; i++)
    moonlet_loss_release(model->losses[i]);
  moonlet_optimizer_release(model->optimizer);
  free(model->train);
}

static moonlet_status take_losses(moonlet_model *model, moonlet_loss *const *losses, int count,
                                  moonlet_error *error) {
  int outputs = model->graph->outputs.count, given = 0;
  if (count != 0 && count != 1 && count != outputs)
    return invalid(error, "the model has %d output%s, but there are %d losses", outputs,
                   outputs == 1 ? "" : "s", count);
  for (int i = 0; i < count; i++) {
    const moonlet_loss *loss = losses[i];
    given += loss != NULL;
    if (loss && loss->custom && loss->output_count != 1 &&
        (count > 1 || loss->output_count != outputs))
      return invalid(error, "loss %d reads %d outputs", i + 1, loss->output_count);
  }
  for (; given && model->loss_count < count; model->loss_count++) {
    moonlet_loss *loss = losses[model->loss_count];
    model->losses[model->loss_count] = loss ? loss_retain(loss) : NULL;
  }
  if (!given && model->optimizer && model_adds_loss(model)) /* the added terms are all its loss */
    model->losses[model->loss_count++] = NULL;
  if (model_loss_part_count(model) > MOONLET_MAX_FIELDS)
    return invalid(error, "a model whose layers add to the loss takes at most %d losses",
                   MOONLET_MAX_FIELDS - 1);
  if (model_label_count(model) > MOONLET_MAX_FIELDS)
    return invalid(error, "a model takes at most %d labels", MOONLET_MAX_FIELDS);
  return MOONLET_OK;
}

static moonlet_status fill_in(moonlet_model *draft, const moonlet_compilation *compilation,
                              moonlet_error *error) {
  size_t weights = (size_t)draft->graph->weights.count;
  if (compilation->optimizer)
    draft->optimizer = moonlet_optimizer_retain(compilation->optimizer);
  TRY(take_losses(draft, compilation->losses, compilation->loss_count, error));
  if (compilation->train) {
    if (!(draft->train = NEW_ARRAY(bool, weights)))
      return out_of_memory(error);
    memcpy(draft->train, compilation->train, weights * sizeof(bool));
  }
  TRY(model_refresh(draft, error));
  if (has_open_length(draft) && !draft->settings.max_length)
    return MOONLET_OK;
  plan *usual;
  return model_usual_plan(draft, &usual, error);
}

/* Works on a draft, so that a failure leaves the model as it was. */
moonlet_status model_recompile(moonlet_model *model, const moonlet_compilation *compilation,
                               const compile_settings *settings, moonlet_error *error) {
  size_t drafted = offsetof(moonlet_model, references);
  moonlet_model draft = {0};
  memcpy(&draft, model, drafted);
  draft.least_memory = 0;
  draft.compiled = true;
  draft.settings = *settings;
  draft.loss_count = 0;
  draft.optimizer = NULL;
  draft.train = NULL;
  draft.accumulation = NULL;
  draft.plans = NULL;
  moonlet_status status = fill_in(&draft, compilation, error);
  model_release_compilation(status == MOONLET_OK ? model : &draft);
  if (status == MOONLET_OK)
    memcpy(model, &draft, drafted);
  model->least_memory = draft.least_memory;
  return status;
}

int64_t moonlet_model_least_memory(const moonlet_model *model) {
  return model->least_memory;
}

/* It stays in its file until it is next used, unless the new settings send it away again. */
static void call_back(parameter *p, void *context) {
  (void)context;
  p->away = false;
}

moonlet_status moonlet_model_compile(moonlet_model *model, const moonlet_compilation *compilation,
                                     moonlet_error *error) {
  compile_settings settings = {0};
  if (options_parse(compile_options, compilation->options, &settings, error))
    return error_within(error, "compile");
  model_make_room(model);
  model_each_parameter(model, call_back, NULL);
  return model_recompile(model, compilation, &settings, error) ? error_within(error, "compile")
                                                               : MOONLET_OK;
}

moonlet_status moonlet_model_set_losses(moonlet_model *model, moonlet_loss *const *losses,
                                        int count, moonlet_error *error) {
  accumulation *pending = model->accumulation;
  model->accumulation = NULL;
  moonlet_status status =
      model_recompile(model, &(moonlet_compilation){losses, count, model->optimizer, model->train},
                      &model->settings, error);
  if (pending && pending->group_count == model_group_count(model))
    model->accumulation = pending;
  else
    accumulation_free(pending);
  return status;
}
