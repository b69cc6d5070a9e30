/* The shape rule, dtype rule and kernel call of every elementwise op. */
#include "base/numbers.h"
#include "ops/elementwise_parts.h"

static moonlet_dtype wider(moonlet_dtype a, moonlet_dtype b) {
  if (a == b)
    return a;
  if (moonlet_dtype_is_float(a) != moonlet_dtype_is_float(b))
    return moonlet_dtype_is_float(a) ? a : b;
  if (moonlet_dtype_is_float(a))
    return MOONLET_F32;
  return moonlet_dtype_size(a) > moonlet_dtype_size(b) ? a : b;
}

/* As in PyTorch, a scalar widens a tensor's dtype only from integer to float. */
static moonlet_dtype promoted(const operand *in, int count) {
  moonlet_dtype of_tensors = MOONLET_U8, of_scalars = MOONLET_U8;
  bool any_tensor = false;
  for (int i = 0; i < count; i++) {
    moonlet_dtype *so_far = in[i].shape.rank ? &of_tensors : &of_scalars;
    *so_far = wider(*so_far, in[i].dtype);
    any_tensor |= in[i].shape.rank > 0;
  }
  bool floats_scalar_only =
      moonlet_dtype_is_float(of_scalars) && !moonlet_dtype_is_float(of_tensors);
  return any_tensor && !floats_scalar_only ? of_tensors : of_scalars;
}

static bool has_whole_bounds(const clamp_settings *bounds) {
  return bounds->low == floor(bounds->low) && bounds->high == floor(bounds->high);
}

static moonlet_dtype result_dtype(const op_call *call) {
  typing result = ((const primitive_traits *)call->op->variant)->result;
  if (result == TYPE_TRUTH)
    return MOONLET_U8;
  if (result == TYPE_REQUESTED)
    return (moonlet_dtype)((const cast_settings *)call->settings)->dtype;
  int first = result == TYPE_CHOSEN;
  moonlet_dtype dtype = promoted(call->in + first, call->input_count - first);
  bool needs_float =
      result == TYPE_FLOAT || (result == TYPE_BOUNDED && !has_whole_bounds(call->settings));
  return needs_float && !moonlet_dtype_is_float(dtype) ? MOONLET_F32 : dtype;
}

static moonlet_status broadcast(operand *so_far, const operand *x, moonlet_error *error) {
  const operand *longer = x->shape.rank > so_far->shape.rank ? x : so_far;
  const operand *shorter = longer == x ? so_far : x;
  moonlet_shape shape = longer->shape;
  int lead = shape.rank - shorter->shape.rank;
  for (int axis = 0; axis < shorter->shape.rank; axis++) {
    int64_t size = shorter->shape.dims[axis], *merged = &shape.dims[lead + axis];
    if (*merged == 1)
      *merged = size;
    else if (size != 1 && size != *merged)
      return invalid(error, "shapes %s and %s do not broadcast together", OPERAND_TEXT(so_far),
                     OPERAND_TEXT(x));
  }
  so_far->open = longer->open | shorter->open << lead;
  so_far->shape = shape;
  return MOONLET_OK;
}

static dense_array array_of(const operand *x) {
  return (dense_array){x->data, (element)x->dtype, x->shape.rank, x->shape.dims};
}

void elementwise_job_of(const op_call *call, program_step *room, elementwise_job *job) {
  job->input_count = call->input_count;
  job->out = array_of(call->out);
  job->on_integers = call->op != &op_fused && !moonlet_dtype_is_float(call->out->dtype);
  for (int i = 0; i < call->input_count; i++) {
    job->in[i] = array_of(&call->in[i]);
    job->on_integers &= !moonlet_dtype_is_float(call->in[i].dtype);
  }
  if (call->op == &op_fused) {
    const fused_program *program = call->settings;
    job->steps = program->steps;
    job->step_count = program->step_count;
    return;
  }
  const primitive_traits *traits = call->op->variant;
  *room = (program_step){traits->does};
  for (int i = 0; i < call->input_count; i++)
    room->arguments[i] = (uint8_t)i;
  if (call->op->settings_size && traits->result != TYPE_REQUESTED)
    memcpy(room->constants, call->settings, call->op->settings_size);
  job->steps = room;
  job->step_count = 1;
}

static bool is_held_exactly(const operand *x, double number) {
  return moonlet_dtype_is_float(x->dtype) || fabs(number) < EXACT_INTEGER_MAX;
}

/* Arithmetic on sizes has to be done before anything runs, since shapes depend on it. */
static void work_out_if_known(const op_call *call) {
  for (int i = 0; i < call->input_count; i++)
    if (!call->in[i].known || !is_held_exactly(&call->in[i], call->in[i].number))
      return;
  program_step step;
  elementwise_job job;
  elementwise_job_of(call, &step, &job);
  union {
    float real;
    int64_t whole;
  } numbers[PROGRAM_MAX_INPUTS + 1];
  for (int i = 0; i < call->input_count; i++) {
    bool real = moonlet_dtype_is_float(call->in[i].dtype);
    if (real)
      numbers[i].real = (float)call->in[i].number;
    else
      numbers[i].whole = (int64_t)call->in[i].number;
    job.in[i] = (dense_array){&numbers[i], real ? ELEMENT_F32 : ELEMENT_I64};
  }
  job.out.data = &numbers[PROGRAM_MAX_INPUTS];
  bool defined = KERNELS(elementwise)->run(&job);
  call->out->number = element_number(call->out->dtype, job.out.data, 0);
  call->out->known = defined && is_held_exactly(call->out, call->out->number);
}

moonlet_status elementwise_infer(const op_call *call, moonlet_error *error) {
  if (call->op == &op_where)
    TRY(expect_ids(&call->in[0], "the condition", error));
  operand *out = call->out;
  out->shape = call->in[0].shape;
  out->open = call->in[0].open;
  for (int i = 1; i < call->input_count; i++)
    TRY(broadcast(out, &call->in[i], error));
  out->dtype = result_dtype(call);
  if (moonlet_dtype_is_quantized(out->dtype))
    return invalid(error, "a symbol cannot be %s; model:quantize converts weights",
                   moonlet_dtype_names[out->dtype]);
  work_out_if_known(call);
  return MOONLET_OK;
}

moonlet_status elementwise_run(const op_call *call, moonlet_error *error) {
  program_step step;
  elementwise_job job;
  elementwise_job_of(call, &step, &job);
  if (KERNELS(elementwise)->run(&job))
    return MOONLET_OK;
  return invalid(error, "%s; convert with :to(\"f32\")",
                 call->op == &op_pow ? "integers have no negative powers"
                                     : "an integer is divided by zero");
}
