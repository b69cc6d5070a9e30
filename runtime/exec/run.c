#include "exec/program.h"

#include "kernels/denormals.h"

/* `checked` spares the weights of one file all but the first look at it. */
static moonlet_status locate_parameter(const program *p, const program_source *source,
                                       const mapped_file **checked, char **address,
                                       moonlet_error *error) {
  parameter *weight = source->parameter;
  if (!parameter_is_in_file(weight) || !(p->maps || (source->paged && weight->away))) {
    TRY(parameter_load(weight, error));
    *address = weight->data;
    return MOONLET_OK;
  }
  const mapped_file *file = weight->source->file;
  if (!*checked || file != *checked)
    TRY(mapped_file_check(*checked = file, error));
  *address = p->maps ? (char *)file->bytes + weight->entry->begin : NULL;
  return MOONLET_OK;
}

static void link_calls(program *p) {
  for (int i = 0; i < p->bindings.count; i++) {
    const binding *link = &p->bindings.items[i];
    char *root = p->addresses[link->root], *address = root ? root + link->offset : NULL;
    memcpy(link->field, &address, sizeof address);
  }
}

moonlet_status program_bind(program *p, void *arena, void *const *inputs, moonlet_error *error) {
  const mapped_file *checked = NULL;
  for (int i = 0; i < p->pool.tensors.count; i++)
    if (pool_in_arena(&p->pool.tensors.items[i]))
      p->addresses[i] = (char *)arena + p->pool.tensors.items[i].offset;
  for (int i = 0; i < p->sources.count; i++) {
    const program_source *source = &p->sources.items[i];
    char **address = &p->addresses[source->tensor];
    if (source->parameter)
      TRY(locate_parameter(p, source, &checked, address, error));
    else
      *address = source->constant ? moonlet_tensor_data(source->constant) : inputs[source->input];
  }
  link_calls(p);
  return MOONLET_OK;
}

void program_divert(program *p, program_destination destination) {
  bool any = false;
  for (const program_step *step = p->steps; step < p->steps + p->step_count; step++) {
    char *address = step->spent == NO_TENSOR ? NULL : destination(&step->call);
    if (address) {
      p->addresses[step->spent] = address;
      any = true;
    }
  }
  if (any)
    link_calls(p);
}

moonlet_status program_bind_files(program *p, mover *m, const swap_file *swap,
                                  moonlet_error *error) {
  p->mover = m;
  return mover_begin(m, (transfer_list){p->transfers.items, p->transfer_addresses, swap}, error);
}

static moonlet_status run_step(const program_step *step, moonlet_error *error) {
  const op_call *call = &step->call;
  if (step->idle)
    return MOONLET_OK;
  if (!step->source)
    return call->op->run(call, error);
  layout packed = layout_contiguous(&call->out->shape);
  moonlet_tensor to = tensor_over(call->out->dtype, &packed, call->out->data);
  moonlet_tensor from = tensor_over(call->in->dtype, step->source, call->in->data);
  tensor_copy(&to, &from);
  return MOONLET_OK;
}

static moonlet_status await_transfers(program *p, int step, double *seconds, moonlet_error *error) {
  const program_step *next = &p->steps[step];
  if (!next->transfers_allowed && !next->transfers_needed)
    return MOONLET_OK;
  double start = moonlet_clock();
  p->failed_in = NULL;
  TRY(mover_advance(p->mover, next->transfers_allowed, next->transfers_needed, error));
  if (seconds)
    seconds[p->step_count] += moonlet_clock() - start;
  return MOONLET_OK;
}

static moonlet_status run_steps(program *p, int begin, int end, double *seconds,
                                moonlet_error *error) {
  for (int i = begin; i < end; i++) {
    TRY(await_transfers(p, i, seconds, error));
    double start = seconds ? moonlet_clock() : 0;
    p->failed_in = p->steps[i].scope;
    moonlet_status status = run_step(&p->steps[i], error);
    if (status != MOONLET_OK) {
      /* An update that fails has still changed its weight, which has to reach its file. */
      await_transfers(p, i + 1, NULL, &(moonlet_error){0});
      p->failed_in = p->steps[i].scope;
      return status;
    }
    if (seconds)
      seconds[i] = moonlet_clock() - start;
  }
  return end == p->step_count ? await_transfers(p, end, seconds, error) : MOONLET_OK;
}

moonlet_status program_run(program *p, int begin, int end, double *seconds, moonlet_error *error) {
  float_mode saved = denormals_flush();
  moonlet_status status = run_steps(p, begin, end, seconds, error);
  denormals_restore(saved);
  if (status != MOONLET_OK)
    mover_cancel(p->mover);
  return status;
}
