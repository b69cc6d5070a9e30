/* Layer and RMS normalisation over the last axis. */
#include "kernels/row_norm.h"

#include "ops/normalize.h"

enum { DY = NORM_BIAS + 1 };

typedef struct {
  norm_settings norm;
  bool centred;
} grad_settings;

static const option_spec options[] = {{EPS_OPTION("1e-5")}, {0}};

static row_norm describe(const op_call *call, bool centred) {
  const norm_settings *settings = call->settings;
  const operand *x = &call->in[NORM_X];
  int64_t width = operand_dim(x, -1);
  return (row_norm){.rows = operand_count(x) / width,
                    .width = width,
                    .centred = centred,
                    .eps = (float)settings->eps,
                    .x = x->data,
                    .weight = floats_of(&call->in[NORM_WEIGHT]),
                    .bias = floats_of(&call->in[NORM_BIAS])};
}

static moonlet_status run(const op_call *call, moonlet_error *error) {
  (void)error;
  row_norm norm = describe(call, call->op == &op_layer_norm);
  KERNELS(row_norm)->forward(&norm, call->out[0].data);
  return MOONLET_OK;
}

static size_t grad_scratch(const op_call *call, int threads, bool lean) {
  (void)lean;
  return KERNELS(row_norm)->backward_scratch(operand_dim(&call->in[NORM_X], -1), threads);
}

static moonlet_status run_grad(const op_call *call, moonlet_error *error) {
  (void)error;
  const grad_settings *settings = call->settings;
  row_norm norm = describe(call, settings->centred);
  row_norm_gradients d = {call->in[DY].data, call->finish, floats_of(&call->out[NORM_X]),
                          floats_of(&call->out[NORM_WEIGHT]), floats_of(&call->out[NORM_BIAS])};
  KERNELS(row_norm)->backward(&norm, &d, call->scratch);
  return MOONLET_OK;
}

static const op op_row_norm_grad = {
    .name = "row_norm_grad",
    .settings_size = sizeof(grad_settings),
    .min_inputs = 1,
    .max_inputs = DY + 1,
    .outputs = 3,
    .flags = OP_EPILOGUE,
    .optional_outputs = 1 << NORM_X | 1 << NORM_WEIGHT | 1 << NORM_BIAS,
    .overwrites = 1 << DY,
    .infer = infer_norm_grad,
    .scratch = grad_scratch,
    .run = run_grad,
};

static void grad(builder *b, const node *n, value *const *dy, value **dx) {
  grad_settings settings = {*(const norm_settings *)n->settings, n->op == &op_layer_norm};
  pass_norm_gradients(
      b, n, EMIT(b, &op_row_norm_grad, &settings, n->in[NORM_X], n->in[NORM_WEIGHT], NULL, dy[0]),
      dx);
}

#define ROW_NORM_OP(op_name)                                                                       \
  {                                                                                                \
    .name = op_name, .options = options, .settings_size = sizeof(norm_settings), .min_inputs = 1,  \
    .max_inputs = 3, .flags = OP_CHEAP, .overwrites = 1 << NORM_X, .infer = infer_norm,            \
    .run = run, .grad = grad                                                                       \
  }

const op op_layer_norm = ROW_NORM_OP("layer_norm"), op_rms_norm = ROW_NORM_OP("rms_norm");
