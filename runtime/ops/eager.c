#include "ops/eager.h"

#include "kernels/denormals.h"
#include "kernels/threads.h"

#include <stdlib.h>

/* `*packed` is `tensor` itself, retained, if that is contiguous. */
static moonlet_status pack(moonlet_tensor *tensor, moonlet_tensor **packed, moonlet_error *error) {
  if (!moonlet_tensor_is_contiguous(tensor))
    return moonlet_tensor_clone(tensor, tensor->dtype, packed, error);
  *packed = moonlet_tensor_retain(tensor);
  return MOONLET_OK;
}

static moonlet_status compute_view(const op_call *call, moonlet_tensor *source,
                                   moonlet_tensor **result, moonlet_error *error) {
  layout where = source->layout;
  if (call->op->view(call, &where))
    return tensor_view(source, &where, result, error);
  moonlet_tensor *packed;
  TRY(pack(source, &packed, error));
  where = layout_contiguous(&packed->layout.shape);
  where.offset = packed->layout.offset;
  call->op->view(call, &where);
  moonlet_status status = tensor_view(packed, &where, result, error);
  moonlet_tensor_release(packed);
  return status;
}

static moonlet_status run_with_scratch(op_call *call, moonlet_error *error) {
  size_t bytes = call->op->scratch ? call->op->scratch(call, threads_count(), false) : 0;
  if (bytes &&
      !(call->scratch = aligned_alloc(CACHE_LINE, (size_t)round_up((int64_t)bytes, CACHE_LINE))))
    return out_of_memory(error);
  float_mode saved = denormals_flush();
  moonlet_status status = call->op->run(call, error);
  denormals_restore(saved);
  free(call->scratch);
  return status;
}

static moonlet_status compute(const node *n, call_frame *frame, moonlet_tensor **inputs,
                              moonlet_tensor **results, moonlet_error *error) {
  for (int i = 0; i < n->input_count; i++)
    if (n->in[i] && !(n->op->shape_only >> i & 1)) {
      TRY(pack(n->in[i]->node->tensor, &inputs[i], error));
      frame->in[i].data = moonlet_tensor_data(inputs[i]);
    }
  bool empty = true;
  for (int slot = 0; slot < n->output_count; slot++) {
    operand *out = &frame->out[slot];
    TRY(moonlet_tensor_new(out->dtype, &out->shape, &results[slot], error));
    out->data = moonlet_tensor_data(results[slot]);
    empty &= operand_count(out) == 0;
  }
  return empty ? MOONLET_OK : run_with_scratch(&frame->call, error);
}

moonlet_status eager_compute(const node *n, moonlet_tensor *results[OP_MAX_OUTPUTS],
                             moonlet_error *error) {
  call_frame frame;
  const op_call *call = node_call(n, &frame);
  for (int i = 0; i < n->input_count; i++)
    if (n->in[i])
      TRY(moonlet_tensor_check(n->in[i]->node->tensor, error));
  if (n->op->view && n->in[0])
    return compute_view(call, n->in[0]->node->tensor, results, error);
  moonlet_tensor *inputs[OP_MAX_INPUTS] = {0};
  moonlet_status status = compute(n, &frame, inputs, results, error);
  for (int i = 0; i < n->input_count; i++)
    moonlet_tensor_release(inputs[i]);
  return status;
}
