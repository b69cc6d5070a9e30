/* Calls a registered kind's own functions, and checks what they give. */
#include "ops/custom.h"

#include "kernels/counter_random.h"
#include "kernels/threads.h"
#include "kernels/update.h"

#include <math.h>

moonlet_status moonlet_fail(moonlet_error *error, const char *format, ...) {
  va_list args;
  va_start(args, format);
  error_set_list(error, MOONLET_INVALID, format, args);
  va_end(args);
  return MOONLET_INVALID;
}

typedef struct {
  int64_t count;
  void (*work)(const moonlet_call *call, int64_t begin, int64_t end, int thread);
  const moonlet_call *call;
} parallel_job;

static void parallel_task(void *context, worker self) {
  const parallel_job *job = context;
  span share = worker_share(self, job->count, 1);
  if (share.begin < share.end)
    job->work(job->call, share.begin, share.end, self.index);
}

/* A program's loops are seldom vectorized, so each of their flops counts as a streamed float. */
void moonlet_parallel(int64_t count, double item_flops,
                      void (*work)(const moonlet_call *call, int64_t begin, int64_t end,
                                   int thread),
                      const moonlet_call *call) {
  if (count > 0)
    threads_run((int64_t)fmin(fmax((double)count * item_flops, 0), 0x1p62), parallel_task,
                &(parallel_job){count, work, call});
}

/* A call as the kind sees it, with room for its arrays. */
typedef struct {
  moonlet_call call;
  const op_call *source;
  const moonlet_custom_kind *kind;
  const moonlet_setup *setup;
  custom_places at;
  moonlet_array in[OP_MAX_INPUTS], out[OP_MAX_OUTPUTS];
} frame;

static const moonlet_array absent[MOONLET_CUSTOM_MAX_INPUTS];

static void fill_array(moonlet_array *array, const operand *x) {
  array->data = x->data;
  array->shape = x->shape;
  array->count = x->present ? operand_count(x) : 0;
}

static int64_t first_sample(const op_call *source) {
  const run_state *state = source->state;
  if (!state->first_sample || !source->in->shape.rank)
    return 0;
  return state->first_sample * operand_dim(source->in, 0) / state->samples;
}

static void open_frame(frame *f, const op_call *source) {
  const custom_settings *s = source->settings;
  const moonlet_custom_kind *kind = f->kind = &((const custom_ops *)source->op->variant)->kind;
  f->source = source;
  f->setup = &s->setup;
  f->at = custom_places_of(kind, s->setup.weight_count);
  for (int i = 0; i < source->input_count; i++)
    fill_array(&f->in[i], &source->in[i]);
  for (int slot = 0; slot < source->op->outputs; slot++)
    fill_array(&f->out[slot], &source->out[slot]);
  f->call = (moonlet_call){
      s->own,
      kind->context,
      s->training,
      random_at(source->state->random_key, (uint64_t)s->stream),
      first_sample(source),
      s->setup.input_count,
      s->setup.weight_count,
      .inputs = f->in,
      .weights = f->in + f->at.weights,
      .first_moments = kind->reads_moments ? f->in + f->at.first_moments : absent,
      .second_moments = kind->reads_moments ? f->in + f->at.second_moments : absent,
      .next_weights = absent,
      .output_gradients = absent,
      .input_gradients = absent,
      .weight_gradients = absent,
      .scratch = source->scratch,
  };
  if (kind->label && f->in[kind->max_inputs].data) {
    f->call.label = f->in[kind->max_inputs];
    f->call.label.shape = s->setup.label;
  }
}

/* NOT_FOUND if all are finite. The sum is the fast test, but large numbers overflow it. */
static int64_t first_not_finite(const operand *x) {
  const float *data = x->data;
  int64_t count = operand_count(x);
  if (!data || x->dtype != MOONLET_F32 || isfinite(KERNELS(update)->sum_of_squares(data, count)))
    return NOT_FOUND;
  for (int64_t i = 0; i < count; i++)
    if (!isfinite(data[i]))
      return i;
  return NOT_FOUND;
}

/* The first output that is not finite, and where; none if that came in with an input. */
static int find_fault(const op_call *source, int64_t *index) {
  int slot = 0;
  while (slot < source->op->outputs && (*index = first_not_finite(&source->out[slot])) == NOT_FOUND)
    slot++;
  if (slot == source->op->outputs)
    return NOT_FOUND;
  for (int i = 0; i < source->input_count; i++)
    if (first_not_finite(&source->in[i]) != NOT_FOUND)
      return NOT_FOUND;
  return slot;
}

static const char *statistic_name(const frame *f, int slot) {
  const moonlet_weight_request *weight = f->setup->weights;
  for (int left = slot - f->at.statistic_slots; !weight->statistic || left--;)
    weight++;
  return weight->name;
}

static moonlet_status check_results(const frame *f, bool backward, moonlet_error *error) {
  int64_t index = 0;
  int slot = find_fault(f->source, &index), inputs = f->kind->max_inputs;
  if (slot == NOT_FOUND)
    return MOONLET_OK;
  error_set(error, MOONLET_NOT_FINITE, "it gave %s in ",
            isnan(f->out[slot].data[index]) ? "NaN" : "an infinity");
  if (backward && slot >= inputs)
    error_append(error, "the gradient of '%s'", f->setup->weights[slot - inputs].name);
  else if (backward || slot < f->kind->outputs)
    error_append(error, "%s %d, for sample %lld", backward ? "the gradient of input" : "output",
                 slot + 1, (long long)sample_number(f->source, &f->source->out[slot], index));
  else if (slot < f->at.statistic_slots)
    error_append(error, "its term of the loss");
  else
    error_append(error, "the next value of '%s'", statistic_name(f, slot));
  return MOONLET_NOT_FINITE;
}

static moonlet_status run(const frame *f, bool backward, moonlet_error *error) {
  moonlet_error own;
  moonlet_status status =
      (backward ? f->kind->backward : f->kind->forward)(&f->call, custom_blank(&own));
  if (custom_outcome(status, &own, error) || check_results(f, backward, error))
    return error_within(error, "%s.%s", f->kind->name, backward ? "backward" : "forward");
  return MOONLET_OK;
}

moonlet_status custom_run_forward(const op_call *call, moonlet_error *error) {
  frame f;
  moonlet_array next[MOONLET_CUSTOM_MAX_INPUTS];
  open_frame(&f, call);
  f.call.outputs = f.out;
  f.call.saved = f.out[f.at.saved_slot].data;
  f.call.next_weights = next;
  if (f.kind->adds_loss)
    *(f.call.loss = f.out[f.at.loss_slot].data) = 0;
  for (int i = 0, slot = f.at.statistic_slots; i < f.call.weight_count; i++) {
    next[i] = f.call.training && f.setup->weights[i].statistic ? f.out[slot++] : *absent;
    if (next[i].count)
      memcpy(next[i].data, f.call.weights[i].data, (size_t)next[i].count * sizeof(float));
  }
  return run(&f, false, error);
}

moonlet_status custom_run_backward(const op_call *call, moonlet_error *error) {
  frame f;
  moonlet_array outputs[MOONLET_CUSTOM_MAX_OUTPUTS];
  open_frame(&f, call);
  f.call.outputs = outputs;
  f.call.saved = f.in[f.at.saved].data;
  f.call.output_gradients = f.in + f.at.output_gradients;
  f.call.input_gradients = f.out;
  f.call.weight_gradients = f.out + f.kind->max_inputs;
  if (f.kind->adds_loss && f.in[f.at.loss_gradient].data)
    f.call.loss_gradient = *f.in[f.at.loss_gradient].data;
  for (int i = 0; i < f.kind->outputs; i++) {
    outputs[i] = f.call.output_gradients[i];
    outputs[i].data = f.kind->backward_reads_outputs ? f.in[f.at.outputs + i].data : NULL;
  }
  for (int slot = 0; slot < call->op->outputs; slot++)
    if (f.out[slot].count)
      memset(f.out[slot].data, 0, (size_t)f.out[slot].count * sizeof(float));
  return run(&f, true, error);
}
