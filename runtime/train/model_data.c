/* What a model knows of its training data, and predictions for whole data sets. */
#include "data/prefetch.h"
#include "data/schema.h"
#include "data/view.h"
#include "kernels/integers.h"
#include "train/model.h"

const moonlet_schema *moonlet_model_schema(const moonlet_model *model) {
  return model->schema;
}

void moonlet_model_forget_data(moonlet_model *model) {
  schema_release(model->schema);
  model->schema = NULL;
}

typedef struct {
  moonlet_model *model;
  moonlet_dataset *data;
  int64_t *ids;
  moonlet_batch batch;
  prefetcher *ahead;
} prediction;

static moonlet_status predict_batch(prediction *p, int64_t first, moonlet_tensor **outputs,
                                    moonlet_error *error) {
  moonlet_tensor *chunks[MOONLET_MAX_FIELDS];
  int64_t count = p->batch.inputs[0]->layout.shape.dims[0];
  moonlet_status status =
      moonlet_model_predict(p->model, p->batch.inputs, p->batch.input_count, chunks, error);
  for (int i = 0; i < p->model->graph->outputs.count; i++) {
    if (status == MOONLET_OK)
      status = model_store_chunk(chunks[i], first, count, p->data->count, &outputs[i], error);
    moonlet_tensor_release(chunks[i]);
  }
  return status;
}

static moonlet_status predict_all(prediction *p, moonlet_tensor **outputs, moonlet_error *error) {
  int64_t count = p->data->count, size = min64(model_chunk_size(p->model, count), count);
  if (!count || p->data->source->length)
    return invalid(error, "the data set has %s", count ? "mixed lengths" : "no samples");
  if (!(p->ids = NEW_ARRAY(int64_t, count)))
    return out_of_memory(error);
  for (int64_t i = 0; i < count; i++)
    p->ids[i] = i;
  TRY(dataset_batch_new(p->data, size, &p->batch, error));
  for (int64_t first = 0; first < count; first += size) {
    TRY(prefetch_gather(&p->ahead, p->data, p->ids + first, count - first, size, &p->batch, error));
    TRY(predict_batch(p, first, outputs, error));
  }
  return MOONLET_OK;
}

moonlet_status moonlet_model_predict_data(moonlet_model *model, moonlet_dataset *data,
                                          moonlet_tensor **outputs, moonlet_error *error) {
  prediction p = {model};
  moonlet_tensor *made[MOONLET_MAX_FIELDS] = {0};
  moonlet_status status = dataset_conform(data, model->schema, USE_PREDICT, &p.data, error);
  if (status == MOONLET_OK)
    status = predict_all(&p, made, error);
  prefetch_stop(&p.ahead);
  batch_clear(&p.batch);
  free(p.ids);
  moonlet_dataset_release(p.data);
  for (int i = 0; i < model->graph->outputs.count; i++) {
    outputs[i] = status == MOONLET_OK ? made[i] : NULL;
    if (status != MOONLET_OK)
      moonlet_tensor_release(made[i]);
  }
  return status;
}
