#include "ops/conv_pass.h"

moonlet_shape conv_result_shape(const convolution *conv, int rank) {
  const conv_axis *rows = &conv->rows, *cols = &conv->cols;
  int64_t in = conv->in_channels, out = conv->out_channels;
  if (conv->pass == CONV_WEIGHT_GRAD)
    return rank == 3 ? MOONLET_SHAPE(cols->kernel, in / conv->groups, out)
                     : MOONLET_SHAPE(rows->kernel, cols->kernel, in / conv->groups, out);
  if (conv->pass == CONV_INPUT_GRAD)
    return rank == 3 ? MOONLET_SHAPE(conv->batch, cols->in, in)
                     : MOONLET_SHAPE(conv->batch, rows->in, cols->in, in);
  return rank == 3 ? MOONLET_SHAPE(conv->batch, cols->out, out)
                   : MOONLET_SHAPE(conv->batch, rows->out, cols->out, out);
}

static convolution convolution_of(const op_call *call, bool lean) {
  convolution conv = *(const convolution *)call->settings;
  conv.batch = operand_dim(&call->in[0], 0);
  conv.lean = lean;
  return conv;
}

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  (void)error;
  convolution conv = convolution_of(call, false);
  call->out[0].shape = conv_result_shape(&conv, call->in[0].shape.rank);
  return MOONLET_OK;
}

static size_t scratch(const op_call *call, int threads, bool lean) {
  convolution conv = convolution_of(call, lean);
  return KERNELS(conv)->scratch(&conv, threads);
}

static moonlet_status run(const op_call *call, moonlet_error *error) {
  (void)error;
  convolution conv = convolution_of(call, call->lean);
  conv.source = call->in[0].data;
  conv.factor = call->in[1].data;
  conv.result = call->out[0].data;
  conv.finish = call->finish;
  KERNELS(conv)->run(&conv, call->scratch);
  return MOONLET_OK;
}

/* The two passes that give images are each other's adjoints. */
static void grad(builder *b, const node *n, value *const *dy, value **dx) {
  const convolution *conv = n->settings;
  bool forward = conv->pass == CONV_FORWARD;
  value *x = n->in[0];
  dx[0] = emit_conv_pass(b, forward ? CONV_INPUT_GRAD : CONV_FORWARD, conv, dy[0], n->in[1]);
  dx[1] = emit_conv_pass(b, CONV_WEIGHT_GRAD, conv, forward ? x : dy[0], forward ? dy[0] : x);
}

static double flops(const op_call *call) {
  convolution conv = convolution_of(call, false);
  return conv_flops(&conv);
}

#define EVERY_PASS                                                                                 \
  .settings_size = sizeof(convolution), .min_inputs = 2, .max_inputs = 2, .infer = infer,          \
  .scratch = scratch, .run = run, .flops = flops

static const op passes[] = {
    [CONV_FORWARD] = {"conv_forward", EVERY_PASS, .flags = OP_EPILOGUE, .grad = grad},
    [CONV_INPUT_GRAD] = {"conv_input_grad", EVERY_PASS, .flags = OP_EPILOGUE, .grad = grad},
    [CONV_WEIGHT_GRAD] = {"conv_weight_grad", EVERY_PASS},
};

value *emit_conv_pass(builder *b, conv_pass pass, const convolution *sizes, value *source,
                      value *factor) {
  convolution settings = *sizes;
  settings.pass = pass;
  return EMIT(b, &passes[pass], &settings, source, factor);
}
