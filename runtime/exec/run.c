#include "exec/program.h"

#include "kernels/denormals.h"

moonlet_status program_bind(program *p, void *arena, void *const *inputs, moonlet_error *error) {
  for (int i = 0; i < p->pool.tensors.count; i++)
    if (pool_in_arena(&p->pool.tensors.items[i]))
      p->addresses[i] = (char *)arena + p->pool.tensors.items[i].offset;
  for (int i = 0; i < p->sources.count; i++) {
    const program_source *source = &p->sources.items[i];
    if (source->parameter)
      TRY(parameter_load(source->parameter, error));
    p->addresses[source->tensor] = source->parameter  ? source->parameter->data
                                   : source->constant ? moonlet_tensor_data(source->constant)
                                                      : inputs[source->input];
  }
  for (int i = 0; i < p->bindings.count; i++) {
    const binding *link = &p->bindings.items[i];
    char *root = p->addresses[link->root], *address = root ? root + link->offset : NULL;
    memcpy(link->field, &address, sizeof address);
  }
  return MOONLET_OK;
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

moonlet_status program_run(program *p, int begin, int end, double *seconds, moonlet_error *error) {
  float_mode saved = denormals_flush();
  moonlet_status status = MOONLET_OK;
  for (int i = begin; i < end && status == MOONLET_OK; i++) {
    double start = seconds ? moonlet_clock() : 0;
    status = run_step(&p->steps[i], error);
    p->failed_in = p->steps[i].scope;
    if (seconds)
      seconds[i] = moonlet_clock() - start;
  }
  denormals_restore(saved);
  return status;
}
