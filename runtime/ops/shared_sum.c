#include "ops/shared_sum.h"

#include "base/ranks.h"
#include "kernels/update.h"

enum { OWN, TURN };

static moonlet_status infer_sum(const op_call *call, moonlet_error *error) {
  call->out->shape = call->in[OWN].shape;
  return expect_f32(&call->in[OWN], ANY_RANK, "a sum over ranks", error);
}

static size_t sum_scratch(const op_call *call, int threads, bool lean) {
  (void)threads, (void)lean;
  return (size_t)(ranks_count() * operand_bytes(call->out));
}

static moonlet_status run_sum(const op_call *call, moonlet_error *error) {
  (void)error;
  float *sum = call->out->data;
  const float *all = call->scratch;
  int64_t count = operand_count(call->out), bytes = operand_bytes(call->out);
  memset(sum, 0, (size_t)bytes);
  ranks_gather(call->state->stands_in ? sum : call->in[OWN].data, call->scratch, (int)bytes);
  for (int rank = 0; rank < ranks_count(); rank++)
    KERNELS(update)->blend(sum, 1, all + rank * count, 1, count);
  return MOONLET_OK;
}

const op op_shared_sum = {
    .name = "shared_sum",
    .min_inputs = 1,
    .max_inputs = TURN + 1,
    .outputs = TURN + 1,
    .flags = OP_COLLECTIVE,
    .shape_only = 1 << TURN,
    .infer = infer_sum,
    .scratch = sum_scratch,
    .run = run_sum,
};

value *emit_shared_sum(builder *b, value *own) {
  if (!b->shares_batch)
    return own;
  value *sum = EMIT(b, &op_shared_sum, NULL, own, b->turn);
  b->turn = sibling(sum, TURN);
  return sum;
}
