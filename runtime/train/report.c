/* Describes and times a model's plan. */
#include "moonlet/plan.h"

#include "train/apply.h"
#include "train/feed.h"

#include <stdio.h>

static void describe_steps(const moonlet_model *model, const program *p, moonlet_plan *report) {
  static const char *const phases[] = {"forward", "backward", "update", "recompute"};
  for (int i = 0; i < p->step_count; i++) {
    const program_step *step = &p->steps[i];
    const op_call *call = &step->call;
    const char *layer = graph_layer_name(model->graph, step->scope);
    moonlet_plan_step *row = &report->steps[report->step_count++];
    *row = (moonlet_plan_step){.op = call->op->name,
                               .phase = phases[step->phase],
                               .shape = (call->out->present ? call->out : call->in)->shape,
                               .flops = call_flops(call),
                               .bytes = call_bytes(call)};
    snprintf(row->layer, sizeof row->layer, "%s", layer ? layer : "");
  }
}

static void describe_buffers(const pool *p, moonlet_plan *report) {
  static const char *const roles[] = {"activation", "gradient", "scratch", "weight"};
  report->arena = p->arena;
  report->lower_bound = p->lower_bound;
  report->unshared = p->unshared;
  for (const pool_tensor *t = p->tensors.items; t < p->tensors.items + p->tensors.count; t++)
    if (pool_in_arena(t))
      report->buffers[report->buffer_count++] =
          (moonlet_plan_buffer){{t->first, t->last, pool_room(p, t), t->offset}, roles[t->role]};
}

static void count_bytes(const moonlet_model *model, const plan *p, moonlet_plan *report) {
  const graph *g = model->graph;
  plan_purpose purpose = p->key.purpose;
  int copies = purpose == PLAN_PREDICT
                   ? 0
                   : optimizer_moment_count(model->optimizer) +
                         (purpose == PLAN_UPDATE ? 0 : model_group_count(model));
  for (int i = 0; i < g->weights.count; i++) {
    int64_t bytes = parameter_bytes(g->weights.items[i].parameter);
    report->weights += bytes;
    report->optimizer += model_trains(model, i) ? copies * bytes : 0;
  }
  for (int i = 0; i < key_field_count(&p->key); i++)
    report->batch += moonlet_shape_count(&p->key.fields[i].shape) *
                     (int64_t)moonlet_dtype_size(p->key.fields[i].dtype);
  report->peak = report->weights + report->optimizer + report->batch + report->arena;
}

static moonlet_status describe(const moonlet_model *model, const plan *p, moonlet_plan **made,
                               moonlet_error *error) {
  moonlet_plan *report = *made = calloc(1, sizeof *report);
  if (!report || !(report->steps = NEW_ARRAY(moonlet_plan_step, p->program->step_count)) ||
      !(report->buffers = NEW_ARRAY(moonlet_plan_buffer, p->program->pool.tensors.count))) {
    moonlet_plan_release(report);
    *made = NULL;
    return out_of_memory(error);
  }
  describe_steps(model, p->program, report);
  describe_buffers(&p->program->pool, report);
  count_bytes(model, p, report);
  return MOONLET_OK;
}

void moonlet_plan_release(moonlet_plan *plan) {
  if (!plan)
    return;
  free(plan->steps);
  free(plan->buffers);
  free(plan);
}

static moonlet_status usual_plan(moonlet_model *model, plan **usual, moonlet_error *error) {
  plan_key key;
  TRY(model_usual_key(model, &key, error));
  return model_plan_for(model, &key, usual, error);
}

moonlet_status moonlet_model_plan(moonlet_model *model, moonlet_plan **report,
                                  moonlet_error *error) {
  plan *usual;
  *report = NULL;
  TRY(usual_plan(model, &usual, error));
  return describe(model, usual, report, error);
}

/* Integers are 1, which serves as an id, a class and a length alike. */
static moonlet_status make_up_batch(moonlet_model *model, moonlet_batch *batch,
                                    moonlet_error *error) {
  plan *usual;
  TRY(usual_plan(model, &usual, error));
  const plan_key *key = &usual->key;
  batch->input_count = key->input_count;
  batch->label_count = key->label_count;
  for (int i = 0; i < key_field_count(key); i++) {
    moonlet_tensor **field =
        i < key->input_count ? &batch->inputs[i] : &batch->labels[i - key->input_count];
    TRY(moonlet_tensor_new(key->fields[i].dtype, &key->fields[i].shape, field, error));
    if (moonlet_dtype_is_float(key->fields[i].dtype))
      moonlet_tensor_fill_uniform(*field, 0, 1, (uint64_t)i);
    else
      moonlet_tensor_fill(*field, 1);
  }
  return MOONLET_OK;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static moonlet_status time_steps(const moonlet_model *model, program *p, int repeats,
                                 moonlet_plan *report, moonlet_error *error) {
  size_t steps = (size_t)p->step_count;
  double *seconds = NEW_ARRAY(double, (steps + 1) * (size_t)repeats);
  if (!seconds)
    return out_of_memory(error);
  double *one_step = seconds + steps * (size_t)repeats;
  moonlet_status status = MOONLET_OK;
  for (int run = -1; run < repeats && status == MOONLET_OK; run++) /* -1 warms up */
    status = program_run(p, 0, p->step_count, seconds + steps * (size_t)max64(run, 0), error);
  for (size_t step = 0; step < steps; step++) {
    for (int run = 0; run < repeats; run++)
      one_step[run] = seconds[steps * (size_t)run + step];
    qsort(one_step, (size_t)repeats, sizeof(double), ascending);
    report->steps[step].seconds = one_step[repeats / 2];
  }
  free(seconds);
  return status == MOONLET_OK ? status : graph_blame(model->graph, p->failed_in, error);
}

static moonlet_status rehearse(moonlet_model *model, const feed *f, int repeats,
                               moonlet_plan **report, moonlet_error *error) {
  plan *p;
  if (f->key.purpose > PLAN_UPDATE) {
    TRY(model_start_accumulation(model, error));
    TRY(model_reserve_gradients(model, model->accumulation, error));
  }
  trainer t = {model->optimizer, .gathered = model->accumulation, .rehearsal = true};
  TRY(feed_bind(f, model, 0, f->samples, &p, error));
  p->program->state.trainer = &t;
  TRY(describe(model, p, report, error));
  return time_steps(model, p->program, repeats, *report, error);
}

static moonlet_status profile(moonlet_model *model, const moonlet_batch *batch, int repeats,
                              moonlet_plan **report, moonlet_error *error) {
  feed f;
  bool trains = model->optimizer && model->loss_count;
  moonlet_status status =
      feed_open(&f, model, trains ? model_step_purpose(model) : PLAN_PREDICT, batch, NULL, error);
  if (status == MOONLET_OK)
    status = rehearse(model, &f, repeats, report, error);
  feed_close(&f);
  return status;
}

moonlet_status moonlet_model_profile(moonlet_model *model, const moonlet_batch *batch, int repeats,
                                     moonlet_plan **report, moonlet_error *error) {
  enum { MOST_REPEATS = 10000 };
  moonlet_batch made_up = {0};
  *report = NULL;
  if (repeats < 1 || repeats > MOST_REPEATS)
    return invalid(error, "'repeats' must be from 1 to %d, got %d", MOST_REPEATS, repeats);
  moonlet_status status = batch ? MOONLET_OK : make_up_batch(model, &made_up, error);
  if (status == MOONLET_OK)
    status = profile(model, batch ? batch : &made_up, repeats, report, error);
  for (int i = 0; i < MOONLET_MAX_FIELDS; i++) {
    moonlet_tensor_release(made_up.inputs[i]);
    moonlet_tensor_release(made_up.labels[i]);
  }
  if (status != MOONLET_OK) {
    moonlet_plan_release(*report);
    *report = NULL;
  }
  return status;
}
