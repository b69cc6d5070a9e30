#include "train/plan.h"

#include "memory/budget.h"
#include "ops/elementwise.h"
#include "train/actions.h"
#include "train/room.h"
#include "train/splitting.h"

typedef struct {
  moonlet_model *model;
  plan *plan;
  flow flow;
  bool sizing;
  value *outputs[MOONLET_MAX_FIELDS], *labels[MOONLET_MAX_FIELDS];
  loss_parts losses[MOONLET_MAX_FIELDS];
} planner;

static value *add_input(planner *p, moonlet_dtype dtype, const moonlet_shape *shape) {
  builder *b = p->flow.b;
  value *input = emit_input(b, dtype, shape);
  if (!b->failed && !LIST_PUSH(p->flow.inputs, input))
    builder_check(b, out_of_memory(b->error));
  return input;
}

static value *add_field(planner *p, int index) {
  const field_type *type = &p->plan->key.fields[index];
  return add_input(p, type->dtype, &type->shape);
}

static void emit_forward(planner *p) {
  const graph *g = p->model->graph;
  const plan_key *key = &p->plan->key;
  builder *b = p->flow.b;
  value *inputs[MOONLET_MAX_FIELDS];
  for (int i = 0; i < key->input_count; i++) {
    moonlet_dtype declared = g->inputs.items[i]->type.dtype;
    /* Ids of another dtype are widened, since narrowing could change them. */
    bool other_ids = !moonlet_dtype_is_float(declared) && declared != key->fields[i].dtype;
    inputs[i] = emit_cast(b, add_field(p, i), other_ids ? MOONLET_I64 : declared);
  }
  for (int i = 0; i < key->label_count; i++)
    p->labels[i] = add_field(p, key->input_count + i);
  b->labels = p->labels[0];
  graph_replay(b, g, inputs, p->outputs, NULL);
}

/* Batch statistics, for one, appear only when it is lowered for training. The losses count even in
 * a plan without them, since evaluation runs in pieces of the same size. */
static bool mixes_samples(const planner *p) {
  const builder *b = p->flow.b;
  bool mixes =
      !p->model->separable || b->effects.count ||
      (p->model->loss_count && p->model->graph->adds_loss && graph_mixes_samples(p->model->graph));
  for (int i = 0; i < p->model->loss_count && !mixes; i++)
    mixes = p->model->losses[i] && loss_mixes_samples(p->model->losses[i]);
  for (int i = 0; b->training && i < b->nodes.count && !mixes; i++) {
    const node *n = b->nodes.items[i];
    call_frame frame;
    mixes = n->op->mixes_samples && n->op->mixes_samples(node_call(n, &frame));
  }
  return mixes;
}

static void add_usual_label(planner *p, field_type type) {
  plan_key *key = &p->plan->key;
  int index = key->input_count + key->label_count;
  key->fields[index] = type;
  p->labels[key->label_count++] = add_field(p, index);
}

static void add_usual_labels(planner *p, const moonlet_loss *loss, const value *output) {
  if (loss->kind && loss->kind->takes_ids && p->model->settings.soft_labels) {
    add_usual_label(p, (field_type){MOONLET_F32, output->type.shape});
    return;
  }
  if (loss->kind) {
    add_usual_label(p, (field_type){loss->kind->takes_ids ? MOONLET_I32 : MOONLET_F32,
                                    loss_usual_label_shape(loss, output)});
    return;
  }
  for (int i = loss->output_count; i < loss->custom->inputs.count; i++) {
    const operand *declared = &loss->custom->inputs.items[i]->type;
    field_type type = {declared->dtype, declared->shape};
    for (int axis = 0; axis < type.shape.rank; axis++)
      if (declared->open >> axis & 1)
        type.shape.dims[axis] = value_dim(output, axis);
    add_usual_label(p, type);
  }
}

static void add_loss_part(planner *p, loss_parts parts) {
  p->losses[p->plan->loss_count++] = parts;
  flow_add_result(&p->flow, parts.sum);
  flow_add_result(&p->flow, parts.count);
}

static void emit_losses(planner *p, bool usual_labels) {
  const moonlet_model *model = p->model;
  const plan_key *key = &p->plan->key;
  builder *b = p->flow.b;
  value *weights = key->weighted ? add_field(p, key->input_count + key->label_count) : NULL;
  for (int output = 0, label = 0; output < model->graph->outputs.count && !b->failed; output++) {
    const moonlet_loss *loss = model_loss_of_output(model, output);
    if (!loss)
      continue;
    if (usual_labels)
      add_usual_labels(p, loss, p->outputs[output]);
    add_loss_part(p, emit_loss(b, loss, p->outputs + output, p->labels + label, weights));
    label += loss_label_count(loss);
  }
  if (model->loss_count && model_adds_loss(model))
    add_loss_part(p, emit_added_terms(b, key->fields[0].shape.dims[0]));
}

static void keep_effects(planner *p) {
  builder *b = p->flow.b;
  for (int i = 0; i < b->effects.count && !b->failed; i++) {
    const effect *e = &b->effects.items[i];
    if (e->target->role == PARAMETER_STATISTIC &&
        !(b->training && model_records(p->model, e->target)))
      continue;
    if (b->shares_batch && !(e->source->node->op->flags & OP_COLLECTIVE))
      p->plan->unshared_statistic = e->target;
    plan_effect kept = {e->target, flow_add_result(&p->flow, e->source), e->keep, e->take};
    if (!LIST_PUSH(p->plan->effects, kept))
      builder_check(b, out_of_memory(b->error));
  }
}

static void seed(builder *b, value *sum, value *gradient) {
  sum->gradient = sum->gradient ? emit_add(b, sum->gradient, gradient) : gradient;
}

/* A gradient on its way out of the plan. */
typedef struct {
  value *weight;
  int index, group;
  bool updates; /* or else it is gathered */
} delivery;

typedef LIST(delivery) deliveries;

static void deliver(planner *p, deliveries *all, delivery one, value *gradient) {
  builder *b = p->flow.b;
  flow_add_result(&p->flow, emit_own_gradient(b, gradient));
  if (!b->failed && !LIST_PUSH(*all, one))
    builder_check(b, out_of_memory(b->error));
}

static value *trained_leaf(planner *p, int index) {
  if (!model_trains(p->model, index))
    return NULL;
  const graph *g = p->model->graph;
  const graph_weight *weight = &g->weights.items[index];
  builder *b = p->flow.b;
  b->scope = weight->layer == NO_LAYER ? NULL : g->layers.items[weight->layer].scope;
  value *leaf = emit_parameter(b, weight->parameter);
  b->scope = NULL;
  return b->failed ? NULL : leaf;
}

static void emit_backward(planner *p, deliveries *all) {
  builder *b = p->flow.b;
  int weights = p->model->graph->weights.count, forward_count = b->nodes.count;
  bool by_loss = p->plan->key.purpose == PLAN_GATHER_SUMS;
  b->phase = PHASE_BACKWARD;
  value *leaf;
  for (int i = 0; i < weights; i++)
    if ((leaf = trained_leaf(p, i)))
      leaf->wants_gradient = true;
  for (int group = 0; group < (by_loss ? p->plan->loss_count : 1) && !b->failed; group++) {
    if (by_loss)
      seed(b, p->losses[group].sum, emit_number(b, 1));
    for (int i = 0; !by_loss && i < p->plan->loss_count; i++) {
      value *count = p->losses[i].count, *zero = emit_number(b, 0);
      count = model_splits(p->model) ? emit_whole_count(b, i, count, p->losses[i].sum) : count;
      value *share = emit_where(b, emit_binary(b, "eq", count, zero), zero,
                                emit_unary(b, "reciprocal", count));
      seed(b, p->losses[i].sum, share);
    }
    differentiate(b, forward_count);
    for (int i = 0; i < weights; i++)
      if ((leaf = trained_leaf(p, i)) && leaf->gradient) {
        deliver(p, all, (delivery){leaf, i, group, p->plan->key.purpose == PLAN_UPDATE},
                leaf->gradient);
        leaf->gradient = NULL;
      }
  }
}

static void emit_given_gradients(planner *p, deliveries *all) {
  const graph *g = p->model->graph;
  for (int i = 0; i < g->weights.count; i++) {
    moonlet_shape shape = parameter_stored_shape(g->weights.items[i].parameter);
    value *gradient = add_input(p, MOONLET_F32, &shape), *leaf = trained_leaf(p, i);
    if (leaf)
      deliver(p, all, (delivery){leaf, i, .updates = true}, gradient);
  }
}

/* Each bucket leaves once its gradients, and those of the buckets before it, are gathered. */
static int emit_all_reduces(planner *p, const deliveries *all, node **actions) {
  const moonlet_model *model = p->model;
  value *const *gradients = p->flow.results.items + p->flow.results.count;
  builder *b = p->flow.b;
  int groups = p->plan->key.purpose == PLAN_GATHER_SUMS ? p->plan->loss_count : 1, count = 0;
  for (bucket next = bucket_from(model, groups, 0); next.floats && !b->failed;
       next = bucket_from(model, groups, next.end)) {
    value *last = NULL;
    for (int i = 0; i < all->count; i++)
      if (!all->items[i].updates &&
          summation_place(model, all->items[i].group, all->items[i].index) < next.end &&
          (!last || gradients[i]->node->position > last->node->position)) {
        last = gradients[i];
        b->scope = all->items[i].weight->node->scope;
      }
    if (last)
      actions[count++] = emit_all_reduce(b, next, last)->node;
  }
  return count;
}

/* Until now the gradients were results, so that the passes kept them. */
static void emit_actions(planner *p, const deliveries *all) {
  flow *f = &p->flow;
  builder *b = f->b;
  int most_buckets = p->plan->loss_count * p->model->graph->weights.count;
  node **actions = NEW_ARRAY(node *, all->count + most_buckets);
  if (!b->failed && !actions)
    builder_check(b, out_of_memory(b->error));
  f->results.count -= b->failed ? 0 : all->count;
  b->phase = PHASE_UPDATE;
  for (int i = 0; actions && i < all->count && !b->failed; i++) {
    const delivery *one = &all->items[i];
    value *gradient = f->results.items[f->results.count + i];
    b->scope = one->weight->node->scope;
    actions[i] = (one->updates ? emit_update(b, p->model->optimizer, one->weight, gradient)
                               : emit_accumulate(b, one->group, one->index, gradient))
                     ->node;
  }
  int sums = actions && model_splits(p->model) ? emit_all_reduces(p, all, actions + all->count) : 0;
  flow_add_actions(f, actions, all->count + sums);
  free(actions);
}

static void emit_flow(planner *p) {
  plan_key *key = &p->plan->key;
  builder *b = p->flow.b;
  bool usual_labels = key->label_count == USUAL_LABELS;
  deliveries gradients = {0};
  b->planning = true;
  b->training = key->purpose >= PLAN_UPDATE;
  b->emit_moment = b->training ? model_emit_moment : NULL;
  b->model = p->model;
  b->shares_batch = key->shares_batch;
  b->keeps_outputs = key->purpose == PLAN_EVALUATE;
  key->has_usual_labels |= usual_labels;
  key->label_count = usual_labels ? 0 : key->label_count;
  if (key->purpose == PLAN_APPLY) {
    emit_given_gradients(p, &gradients);
  } else {
    emit_forward(p);
    p->plan->mixes_samples = p->sizing && mixes_samples(p);
    if (key->purpose != PLAN_PREDICT)
      emit_losses(p, usual_labels);
    for (int i = 0; key->purpose <= PLAN_EVALUATE && i < p->model->graph->outputs.count; i++)
      flow_add_result(&p->flow, p->outputs[i]);
    keep_effects(p);
    if (b->training && !b->failed)
      emit_backward(p, &gradients);
    if (p->plan->only_for_sizing)
      emit_given_gradients(p, &gradients);
  }
  flow_fuse(&p->flow);
  emit_actions(p, &gradients);
  free(gradients.items);
}

static int64_t room_for(const planner *p) {
  const moonlet_model *model = p->model;
  footprint beside = model_footprint(model, &p->plan->key, NULL);
  if (p->sizing)
    return model->settings.memory - footprint_total(beside);
  return model->plans->room - max64(0, beside.batch - model->plans->usual_batch_bytes);
}

static moonlet_status lay_out(planner *p, moonlet_error *error) {
  const compile_settings *settings = &p->model->settings;
  plan *made = p->plan;
  made->room = settings->memory ? room_for(p) : 0;
  budget limits = {settings->memory > 0, made->room,
                   settings->reuse,      settings->precision != MOONLET_F32,
                   *settings->swap != 0, p->sizing};
  schedule s = {0};
  moonlet_status status = budget_schedule(&p->flow, &limits, &s, error);
  made->seconds = s.seconds;
  made->economizes = s.transfers.count > 0;
  for (int i = 0; i < s.tasks.count; i++)
    made->economizes |= s.tasks.items[i].lean || s.tasks.items[i].phase == PHASE_RECOMPUTE;
  if (status == MOONLET_OK)
    status = program_new(&s, &p->flow, settings->precision, &made->program, error);
  if (status == MOONLET_OK)
    made->program->maps = !settings->memory;
  schedule_clear(&s);
  return status;
}

static void note_source(parameter *p, void *any) {
  *(bool *)any |= p->source != NULL;
}

/* Which parameters can stay in files depends on the update too, and gathering leaves that out. */
static bool sizes_the_update_too(const moonlet_model *model, plan_purpose purpose) {
  bool has_files = *model->settings.swap != 0;
  model_each_parameter(model, note_source, &has_files);
  return has_files && (purpose == PLAN_GATHER_MEAN || purpose == PLAN_GATHER_SUMS);
}

moonlet_status plan_new(moonlet_model *model, const plan_key *key, bool sizing, plan **made,
                        moonlet_error *error) {
  if (!(*made = calloc(1, sizeof **made)))
    return out_of_memory(error);
  (*made)->key = *key;
  (*made)->only_for_sizing = sizing && sizes_the_update_too(model, key->purpose);
  builder b = builder_open(error);
  planner p = {model, *made, {&b}, sizing};
  emit_flow(&p);
  if (!b.failed)
    builder_check(&b, lay_out(&p, error));
  flow_clear(&p.flow);
  /* The usual labels follow from the outputs, too late for a layer that reads them. */
  bool again = b.asked_for_labels && key->label_count == USUAL_LABELS;
  moonlet_status status = builder_close(&b);
  if (status == MOONLET_OK && !again)
    return MOONLET_OK;
  plan_key filled = (*made)->key;
  plan_free(*made);
  *made = NULL;
  return status == MOONLET_OK ? plan_new(model, &filled, sizing, made, error) : status;
}

void plan_free(plan *p) {
  if (!p)
    return;
  program_free(p->program);
  free(p->effects.items);
  free(p);
}
