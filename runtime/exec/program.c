#include "exec/program.h"

#include "exec/narrowing.h"

static bool bind_later(program *p, void *field, int tensor) {
  if (tensor == NO_TENSOR)
    return true;
  binding link = {field};
  link.root = pool_root(&p->pool, tensor, &link.offset);
  return LIST_PUSH(p->bindings, link);
}

/* A step's operands, layout and settings lie in one block, which starts at call.out. */
static bool copy_call(program_step *step, const op_call *call, int output_count) {
  const op *which = call->op;
  size_t operands = (size_t)output_count + (size_t)which->max_inputs;
  size_t layout_size = which->view ? sizeof(layout) : 0;
  operand *out = malloc(operands * sizeof(operand) + layout_size + which->settings_size);
  if (!out)
    return false;
  step->call = *call;
  step->call.out = memcpy(out, call->out, (size_t)output_count * sizeof(operand));
  step->call.in = memcpy(out + output_count, call->in, (size_t)which->max_inputs * sizeof(operand));
  step->call.settings =
      memcpy((char *)(out + operands) + layout_size, call->settings, which->settings_size);
  if (which->view) {
    step->source = (layout *)(out + operands);
    *step->source = view_layout(call);
  }
  return true;
}

static bool bind_epilogue(program *p, epilogue *finish, const task *t) {
  return bind_later(p, &finish->scale, t->in[FINISH_SCALE]) &&
         bind_later(p, &finish->bias, t->in[FINISH_BIAS]) &&
         bind_later(p, &finish->residual, t->in[FINISH_RESIDUAL]);
}

static int spent_input(const program *p, const task *t) {
  if (p->transfers.count || t->in[0] == NO_TENSOR)
    return NO_TENSOR;
  int root = pool_root(&p->pool, t->in[0], NULL);
  const pool_tensor *memory = &p->pool.tensors.items[root];
  bool spent = pool_in_arena(memory) && memory->first >= p->forward_steps &&
               memory->last == p->step_count &&
               memory->bytes == p->pool.tensors.items[t->in[0]].bytes;
  return spent ? root : NO_TENSOR;
}

static bool add_step(program *p, const task *t, moonlet_dtype stored) {
  bool is_node = t->kind == TASK_NODE;
  int output_count = is_node ? t->node->output_count : 1;
  call_frame frame;
  program_step *step = &p->steps[p->step_count];
  if (!copy_call(step, is_node ? planned_call(t->node, &frame) : narrowing_call(t, stored, &frame),
                 output_count))
    return false;
  step->spent = spent_input(p, t);
  p->step_count++;
  op_call *call = &step->call;
  call->state = &p->state;
  call->lean = t->lean;
  step->scope = scope_retain(t->node->scope);
  step->phase = t->phase;
  step->idle = true;
  bool good =
      bind_later(p, &call->scratch, t->scratch) && (!is_node || bind_epilogue(p, &call->finish, t));
  for (int i = 0; i < call->input_count; i++)
    good = good && bind_later(p, &call->out[output_count + i].data, t->in[i]);
  for (int slot = 0; slot < output_count; slot++) {
    good = good && bind_later(p, &call->out[slot].data, t->out[slot]);
    step->idle &= operand_count(&call->out[slot]) == 0;
  }
  return good;
}

/* The spare entry after the last step says what the end of a run waits for. */
static bool add_transfers(program *p) {
  for (int i = 0; i < p->transfers.count; i++) {
    const plan_transfer *transfer = &p->transfers.items[i];
    p->steps[transfer->start].transfers_allowed = p->steps[transfer->finish].transfers_needed =
        i + 1;
    if (!bind_later(p, &p->transfer_addresses[i], transfer->tensor))
      return false;
  }
  return true;
}

static bool add_source(program *p, const flow *f, const outside_tensor *outside) {
  const node *leaf = outside->leaf;
  program_source source = {outside->tensor, 0, leaf->parameter, leaf->tensor,
                           leaf->out->type.paged != NULL};
  if (leaf->op == &op_input)
    source.input = flow_input_index(f, leaf->out);
  if (!LIST_PUSH(p->sources, source))
    return false;
  if (source.parameter)
    parameter_retain(source.parameter);
  if (source.constant)
    moonlet_tensor_retain(source.constant);
  return true;
}

static bool fill(program *p, const schedule *s, const flow *f, moonlet_dtype stored) {
  p->steps = NEW_ARRAY(program_step, s->tasks.count);
  p->results = NEW_ARRAY(operand, s->results.count);
  p->addresses = NEW_ARRAY(char *, p->pool.tensors.count);
  p->transfer_addresses = NEW_ARRAY(void *, p->transfers.count);
  p->forward_steps = s->forward_tasks;
  p->swap_bytes = s->swap_bytes;
  bool good = p->steps && p->results && p->addresses && p->transfer_addresses && add_transfers(p);
  for (int i = 0; good && i < s->tasks.count; i++)
    good = add_step(p, &s->tasks.items[i], stored);
  for (int i = 0; good && i < s->outside.count; i++)
    good = add_source(p, f, &s->outside.items[i]);
  for (int i = 0; good && i < s->results.count; i++) {
    p->results[i] = f->results.items[i]->type;
    good = bind_later(p, &p->results[i].data, s->results.items[i]);
  }
  return good;
}

moonlet_status program_new(schedule *s, const flow *f, moonlet_dtype stored, program **made,
                           moonlet_error *error) {
  program *p = *made = calloc(1, sizeof *p);
  if (!p)
    return out_of_memory(error);
  p->pool = s->pool;
  s->pool = (pool){0};
  p->transfers.items = s->transfers.items;
  p->transfers.count = s->transfers.count;
  s->transfers.items = NULL;
  for (int i = 0; i < p->transfers.count; i++)
    if (p->transfers.items[i].parameter)
      parameter_retain(p->transfers.items[i].parameter);
  if (fill(p, s, f, stored))
    return MOONLET_OK;
  program_free(p);
  *made = NULL;
  return out_of_memory(error);
}

void program_free(program *p) {
  if (!p)
    return;
  for (int i = 0; i < p->step_count; i++) {
    free(p->steps[i].call.out);
    scope_release(p->steps[i].scope);
  }
  for (int i = 0; i < p->sources.count; i++) {
    parameter_release(p->sources.items[i].parameter);
    moonlet_tensor_release(p->sources.items[i].constant);
  }
  free(p->pool.tensors.items);
  for (int i = 0; i < p->transfers.count; i++)
    parameter_release(p->transfers.items[i].parameter);
  free(p->transfers.items);
  free(p->transfer_addresses);
  free(p->steps);
  free(p->bindings.items);
  free(p->sources.items);
  free(p->results);
  free(p->addresses);
  free(p);
}
