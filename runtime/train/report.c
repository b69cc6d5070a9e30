/* Describes a model's plan. */
#include "train/report.h"

#include "exec/narrowing.h"
#include "ops/shared_sum.h"
#include "train/actions.h"
#include "train/room.h"
#include "train/splitting.h"

#include <stdio.h>

/* Each rank sends all but its own part once for the sums, and once for the results. */
static int64_t bytes_to_sum(int64_t bytes) {
  return 2 * bytes * (ranks_count() - 1) / ranks_count();
}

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
    if (call->op == &op_all_reduce) {
      row->shape = call->out->shape;
      report->sent += row->bytes = bytes_to_sum(operand_bytes(call->out));
    } else if (call->op == &op_shared_sum) {
      report->sent += (ranks_count() - 1) * operand_bytes(call->out);
    } else if (call->op->flags & OP_COLLECTIVE && call->op->shape_only && call->out->present) {
      /* It takes a turn, so it sends a batch norm's report. */
      report->sent +=
          (ranks_count() - 1) * (2 * operand_dim(call->in, -1) + 1) * (int64_t)sizeof(float);
    }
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
  footprint beside = model_footprint(model, &p->key, NULL);
  report->weights = beside.weights;
  report->optimizer = beside.optimizer;
  report->batch = beside.batch;
  report->away = beside.away;
  report->peak = footprint_total(beside) + report->arena;
  report->budget = model->settings.memory;
  report->micro_batch = p->key.fields[0].shape.dims[0];
  report->share = model->share;
  for (int i = 0; model_federates(model) && i < model->graph->weights.count; i++) {
    const parameter *weight = model->graph->weights.items[i].parameter;
    if (model_trains(model, i) || weight->role == PARAMETER_STATISTIC)
      report->sent += bytes_to_sum(parameter_bytes(weight));
  }
}

static void count_savings(const program *p, int64_t runs, moonlet_plan *report) {
  for (const program_step *step = p->steps; step < p->steps + p->step_count; step++)
    if (step->phase == PHASE_RECOMPUTE)
      report->recomputed += runs * operand_bytes(step->call.out);
    else if (step->call.op == &op_narrow)
      report->narrowed += runs * operand_bytes(step->call.in);
  for (const plan_transfer *t = p->transfers.items; t < p->transfers.items + p->transfers.count;
       t++)
    *(t->writes ? &report->written : &report->read) += runs * t->bytes;
}

moonlet_status plan_describe(const moonlet_model *model, const plan *p, moonlet_plan **made,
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
  count_savings(p->program, ceil_div(model->share, model->piece), report);
  return MOONLET_OK;
}

void moonlet_plan_release(moonlet_plan *plan) {
  if (!plan)
    return;
  free(plan->steps);
  free(plan->buffers);
  free(plan);
}

moonlet_status moonlet_model_plan(moonlet_model *model, moonlet_plan **report,
                                  moonlet_error *error) {
  plan *usual;
  *report = NULL;
  TRY(model_usual_plan(model, &usual, error));
  TRY(plan_describe(model, usual, report, error));
  /* Gathered gradients are applied by a second plan, which may have to fetch the weights. */
  if (usual->key.purpose <= PLAN_UPDATE || !(*report)->away)
    return MOONLET_OK;
  if (model_plan_for(model, &(plan_key){PLAN_APPLY}, &usual, error) != MOONLET_OK) {
    moonlet_plan_release(*report);
    *report = NULL;
    return error->status;
  }
  count_savings(usual->program, 1, *report);
  (*report)->peak += max64(0, usual->program->pool.arena - (*report)->arena);
  (*report)->arena = max64((*report)->arena, usual->program->pool.arena);
  return MOONLET_OK;
}
