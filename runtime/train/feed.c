#include "train/feed.h"

#include "kernels/counter_random.h"

#include <math.h>

static moonlet_status check_input(const moonlet_model *model, int index, const moonlet_tensor *x,
                                  moonlet_error *error) {
  const operand *declared = &model->graph->inputs.items[index]->type;
  const moonlet_shape *shape = &x->layout.shape;
  int64_t longest = model->settings.max_length;
  bool fits = shape->rank == declared->shape.rank;
  for (int axis = 1; fits && axis < shape->rank; axis++) {
    int64_t size = shape->dims[axis];
    bool open = declared->open >> axis & 1;
    fits = open ? size > 0 : size == declared->shape.dims[axis];
    if (open && longest && size > longest)
      return invalid(error, "axis %d of input %d has size %lld, but max_length is %lld", axis + 1,
                     index + 1, (long long)size, (long long)longest);
  }
  if (!fits)
    return invalid(error, "input %d must be %s, with the batch first; got %s", index + 1,
                   OPERAND_TEXT(declared), SHAPE_TEXT(shape));
  if (!moonlet_dtype_is_float(declared->dtype) &&
      (moonlet_dtype_is_float(x->dtype) || moonlet_dtype_is_quantized(x->dtype)))
    return invalid(error, "input %d takes ids, which need an integer dtype such as \"i32\"; got %s",
                   index + 1, moonlet_dtype_names[x->dtype]);
  return MOONLET_OK;
}

static moonlet_status add_field(feed *f, const moonlet_model *model, int field,
                                moonlet_tensor *tensor, const char *what, moonlet_error *error) {
  const moonlet_shape *shape = &tensor->layout.shape;
  if (shape->rank == 0 || shape->dims[0] != f->samples)
    return invalid(error, "the batch has %lld samples, but %s are %s", (long long)f->samples, what,
                   SHAPE_TEXT(shape));
  moonlet_dtype dtype = moonlet_dtype_is_quantized(tensor->dtype) ? MOONLET_F32 : tensor->dtype;
  f->key.fields[field] = (field_type){dtype, *shape};
  TRY(moonlet_tensor_check(tensor, error));
  bool packed = moonlet_tensor_is_contiguous(tensor);
  if (dtype != tensor->dtype || (!packed && f->key.purpose != PLAN_PREDICT))
    return moonlet_tensor_clone(tensor, dtype, &f->tensors[field], error);
  f->tensors[field] = moonlet_tensor_retain(tensor);
  if (packed)
    return MOONLET_OK;
  moonlet_shape chunk = *shape;
  chunk.dims[0] = min64(max64(model_chunk_size(model, f->samples), model->piece), f->samples);
  return moonlet_tensor_new(dtype, &chunk, &f->chunks[field], error);
}

static moonlet_status check_count(int wanted, int given, const char *what, moonlet_error *error) {
  if (given == wanted)
    return MOONLET_OK;
  return invalid(error, "the model takes %d %s%s, got %d", wanted, what, wanted == 1 ? "" : "s",
                 given);
}

moonlet_status feed_open(feed *f, moonlet_model *model, plan_purpose purpose,
                         const moonlet_batch *batch, const int64_t *sample_ids,
                         moonlet_error *error) {
  bool labelled = purpose != PLAN_PREDICT;
  memset(f->tensors, 0, sizeof f->tensors);
  memset(f->chunks, 0, sizeof f->chunks);
  f->sample_ids = sample_ids;
  f->key.purpose = purpose;
  f->key.has_usual_labels = f->key.shares_batch = f->has_met = false;
  f->offset = 0;
  f->key.input_count = batch->input_count;
  f->key.label_count = labelled ? batch->label_count : 0;
  f->key.weighted = labelled && model->loss_count && batch->weights;
  TRY(model_refresh(model, error));
  TRY(check_count(model->graph->inputs.count, batch->input_count, "input", error));
  if (labelled && model->loss_count)
    TRY(check_count(model_label_count(model), batch->label_count, "label", error));
  for (int i = 0; i < batch->input_count; i++)
    TRY(check_input(model, i, batch->inputs[i], error));
  f->samples = f->whole = batch->inputs[0]->layout.shape.dims[0];
  if (f->samples == 0)
    return invalid(error, "the batch has no samples");

  int field = 0;
  for (int i = 0; i < batch->input_count; i++)
    TRY(add_field(f, model, field++, batch->inputs[i], "other inputs", error));
  for (int i = 0; i < f->key.label_count; i++)
    TRY(add_field(f, model, field++, batch->labels[i], "the labels", error));
  return f->key.weighted ? add_field(f, model, field, batch->weights, "the weights", error)
                         : MOONLET_OK;
}

void feed_close(feed *f) {
  for (int i = 0; i < MAX_PLAN_FIELDS && f->tensors[i]; i++) {
    moonlet_tensor_release(f->tensors[i]);
    moonlet_tensor_release(f->chunks[i]);
  }
}

static void *packed_samples(const feed *f, int field, int64_t first, int64_t count) {
  const moonlet_tensor *whole = f->tensors[field];
  char *start = moonlet_tensor_data(whole);
  if (!f->chunks[field])
    return start + first * ((int64_t)moonlet_tensor_bytes(whole) / f->samples);
  layout part = whole->layout;
  part.shape.dims[0] = count;
  part.offset = first * part.strides[0];
  layout packed = layout_contiguous(&part.shape);
  moonlet_tensor from = tensor_over(whole->dtype, &part, start);
  moonlet_tensor to = tensor_over(whole->dtype, &packed, moonlet_tensor_data(f->chunks[field]));
  tensor_copy(&to, &from);
  return moonlet_tensor_data(&to);
}

moonlet_status feed_bind(const feed *f, moonlet_model *model, int64_t first, int64_t count,
                         plan **bound, moonlet_error *error) {
  plan_key key = f->key;
  void *data[MAX_PLAN_FIELDS];
  for (int i = 0; i < key_field_count(&key); i++) {
    key.fields[i].shape.dims[0] = count;
    data[i] = packed_samples(f, i, first, count);
  }
  TRY(model_plan_for(model, &key, bound, error));
  /* Not the stream that shuffling draws from. */
  uint64_t random_key = random_at(~model->seed, (uint64_t)model->steps);
  (*bound)->program->state = (run_state){random_key, f->offset + first, count, f->sample_ids};
  return model_bind(model, *bound, data, error);
}

moonlet_status plan_run_steps(plan *p, const moonlet_model *model, int begin, int end,
                              moonlet_error *error) {
  moonlet_status status = program_run(p->program, begin, end, NULL, error);
  return status == MOONLET_OK ? status : graph_blame(model->graph, p->program->failed_in, error);
}

void batch_result_total(batch_result *result) {
  result->loss = 0;
  for (int i = 0; i < result->loss_count; i++)
    result->loss +=
        result->counts[i] != 0 ? result->sums[i] / result->counts[i] : result->sums[i] * 0;
}

void plan_add_losses(const plan *p, batch_result *result) {
  result->loss_count = p->loss_count;
  for (int i = 0; i < p->loss_count; i++) {
    const operand *sum = &p->program->results[2 * i], *count = sum + 1;
    result->sums[i] += element_number(sum->dtype, sum->data, 0);
    result->counts[i] += element_number(count->dtype, count->data, 0);
  }
  batch_result_total(result);
}

moonlet_status plan_run_forward(plan *p, const moonlet_model *model, batch_result *result,
                                moonlet_error *error) {
  TRY(plan_run_steps(p, model, 0, p->program->forward_steps, error));
  plan_add_losses(p, result);
  return MOONLET_OK;
}

void plan_begin_backward(plan *p, trainer *t) {
  p->program->state.trainer = t;
  if (t->gathered)
    program_divert(p->program, empty_sum_for);
}

moonlet_status plan_run_backward(plan *p, const moonlet_model *model, trainer *t,
                                 moonlet_error *error) {
  plan_begin_backward(p, t);
  return plan_run_steps(p, model, p->program->forward_steps, p->program->step_count, error);
}

moonlet_status plan_check_finite(const plan *p, const batch_result *result, moonlet_error *error) {
  if (!isfinite(result->loss))
    return fail(error, MOONLET_NOT_FINITE,
                "the loss is %s, so nothing was updated; look for NaN or huge values in the data, "
                "or lower the learning rate",
                isnan(result->loss) ? "NaN" : "infinite");
  for (int i = 0; i < p->effects.count; i++) {
    const operand *source = &p->program->results[p->effects.items[i].result];
    if (!isfinite(KERNELS(update)->sum_of_squares(source->data, operand_count(source))))
      return fail(error, MOONLET_NOT_FINITE, "'%s' would not be finite, so nothing was updated",
                  p->effects.items[i].target->name);
  }
  return MOONLET_OK;
}

moonlet_status plan_expect_change(const plan *p, moonlet_error *error) {
  if (p->effects.count || p->program->step_count > p->program->forward_steps)
    return MOONLET_OK;
  if (!p->loss_count)
    return invalid(error, "the model has no loss: give one to compile");
  return invalid(error, "no weight would change: all that the loss depends on are frozen or "
                        "left out of 'train'");
}

void plan_commit(const plan *p) {
  for (int i = 0; i < p->effects.count; i++) {
    const plan_effect *e = &p->effects.items[i];
    const operand *source = &p->program->results[e->result];
    KERNELS(update)->blend(e->target->data, e->keep, source->data, e->take, operand_count(source));
  }
}
