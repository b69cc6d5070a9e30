/* Runs in inference mode. */
#include "train/feed.h"

static moonlet_status infer(const feed *f, moonlet_model *model, int64_t first, int64_t count,
                            batch_result *result, moonlet_error *error) {
  plan *p;
  TRY(feed_bind(f, model, first, count, &p, error));
  TRY(plan_run_forward(p, model, result, error));
  TRY(model_heed_cancel(model, error));
  plan_commit(p);
  for (int i = 0; f->key.purpose != PLAN_LOSS && i < model->graph->outputs.count; i++) {
    const operand *output = plan_output(p, i);
    layout where = layout_contiguous(&output->shape);
    result->outputs[i] = tensor_over(output->dtype, &where, output->data);
  }
  return MOONLET_OK;
}

moonlet_status model_evaluate_batch(moonlet_model *model, const moonlet_batch *batch,
                                    bool gives_outputs, const int64_t *sample_ids,
                                    batch_result *result, moonlet_error *error) {
  feed f;
  memset(result, 0, offsetof(batch_result, outputs));
  plan_purpose purpose = !model->loss_count ? PLAN_PREDICT
                         : gives_outputs    ? PLAN_EVALUATE
                                            : PLAN_LOSS;
  moonlet_status status = feed_open(&f, model, purpose, batch, sample_ids, error);
  if (status == MOONLET_OK)
    status = infer(&f, model, 0, f.samples, result, error);
  feed_close(&f);
  return status;
}

bool model_halve_evaluation(const moonlet_model *model, moonlet_status status, int64_t *samples) {
  if (status != MOONLET_NO_MEMORY || !model->settings.memory || !model->separable || *samples < 2)
    return false;
  *samples = ceil_div(*samples, 2);
  return true;
}

/* Without a compiled batch, as many samples as keep the largest value within the cache. */
int64_t model_chunk_size(const moonlet_model *model, int64_t samples) {
  enum { CHUNK_BYTES = 4 << 20, MOST_SAMPLES = 256, FEWEST_SAMPLES = 16 };
  if (!model->separable)
    return samples;
  if (model->compiled)
    return model->piece;
  return max64(min64(CHUNK_BYTES / max64(model->largest_sample_bytes, 1), MOST_SAMPLES),
               FEWEST_SAMPLES);
}

moonlet_status model_store_chunk(const moonlet_tensor *chunk, int64_t first, int64_t count,
                                 int64_t samples, moonlet_tensor **whole, moonlet_error *error) {
  layout where = chunk->layout;
  if (!*whole) {
    moonlet_shape shape = where.shape;
    if (count < samples)
      shape.dims[0] = shape.dims[0] / count * samples;
    TRY(moonlet_tensor_new(chunk->dtype, &shape, whole, error));
  }
  where.offset = moonlet_shape_count(&where.shape) / count * first;
  moonlet_tensor part = tensor_over(chunk->dtype, &where, moonlet_tensor_data(*whole));
  tensor_copy(&part, chunk);
  return MOONLET_OK;
}

static moonlet_status predict(const feed *f, moonlet_model *model, moonlet_tensor **outputs,
                              moonlet_error *error) {
  int64_t chunk = model_chunk_size(model, f->samples);
  batch_result result;
  for (int64_t first = 0; first < f->samples; first += chunk) {
    int64_t count = min64(chunk, f->samples - first);
    TRY(infer(f, model, first, count, &result, error));
    for (int i = 0; i < model->graph->outputs.count; i++)
      TRY(model_store_chunk(&result.outputs[i], first, count, f->samples, &outputs[i], error));
  }
  return MOONLET_OK;
}

moonlet_status moonlet_model_predict(moonlet_model *model, moonlet_tensor *const *inputs, int count,
                                     moonlet_tensor **outputs, moonlet_error *error) {
  moonlet_batch batch = {.input_count = count};
  feed f;
  for (int i = 0; i < count && i < MOONLET_MAX_FIELDS; i++)
    batch.inputs[i] = inputs[i];
  for (int i = 0; i < model->graph->outputs.count; i++)
    outputs[i] = NULL;
  moonlet_status status = feed_open(&f, model, PLAN_PREDICT, &batch, NULL, error);
  if (status == MOONLET_OK)
    status = predict(&f, model, outputs, error);
  feed_close(&f);
  for (int i = 0; status != MOONLET_OK && i < model->graph->outputs.count; i++) {
    moonlet_tensor_release(outputs[i]);
    outputs[i] = NULL;
  }
  return status;
}
