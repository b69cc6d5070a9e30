#include "exec/narrowing.h"

#include "kernels/narrow.h"

static moonlet_status run_narrow(const op_call *call, moonlet_error *error) {
  (void)error;
  KERNELS(narrow)->narrow(call->out->data, call->in->data, operand_count(call->in),
                          (element)call->out->dtype);
  return MOONLET_OK;
}

static moonlet_status run_widen(const op_call *call, moonlet_error *error) {
  (void)error;
  KERNELS(narrow)->widen(call->out->data, call->in->data, operand_count(call->out),
                         (element)call->in->dtype);
  return MOONLET_OK;
}

const op op_narrow = {.name = "narrow", .min_inputs = 1, .max_inputs = 1, .run = run_narrow};
static const op op_widen = {.name = "widen", .min_inputs = 1, .max_inputs = 1, .run = run_widen};

const op_call *narrowing_call(const task *t, moonlet_dtype stored, call_frame *frame) {
  bool narrows = t->kind == TASK_NARROW;
  frame->in[0] = frame->out[0] = t->node->out[t->slot].type;
  (narrows ? frame->out : frame->in)->dtype = stored;
  frame->call = (op_call){narrows ? &op_narrow : &op_widen, frame, 1, frame->in, frame->out};
  return &frame->call;
}
