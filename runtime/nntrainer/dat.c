#include "nntrainer/dat.h"

#include "data/records.h"
#include "nntrainer/dat_width.h"
#include "train/model.h"

/* A budget leaves data only the process's allowance, which three files may have to share. */
enum { HELD_BYTES = 256 << 20, HELD_UNDER_BUDGET = 1 << 20 };

moonlet_shape nn_field_shape(const nn_network *network, int index, int64_t batch) {
  int label = index - network->input_count;
  moonlet_shape shape = label < 0 ? network->inputs[index].shape : network->labels[label].shape;
  shape.dims[0] = batch;
  return shape;
}

static moonlet_status open_records(records *r, const nn_network *network, moonlet_error *error) {
  for (int i = 0; i < network->input_count + network->label_count; i++) {
    moonlet_shape one = nn_field_shape(network, i, 1);
    layout whole = layout_contiguous(&one);
    records_add_field(r, MOONLET_F32, layout_row(&whole, 0).shape);
  }
  r->base.input_count = network->input_count;
  r->base.label_count = network->label_count;
  TRY(input_file_open(r->path, &r->file, error));
  TRY(nn_dat_check_width(network, &r->file, records_size(r), error));
  return records_take_file(r, error);
}

moonlet_status nn_dat_open(const nn_network *network, const char *path, moonlet_dataset **data,
                           moonlet_error *error) {
  records *r;
  moonlet_status status = records_new(
      path, network->model->settings.memory ? HELD_UNDER_BUDGET : HELD_BYTES, &r, error);
  if (status == MOONLET_OK)
    status = open_records(r, network, error);
  return dataset_hand_over((moonlet_dataset *)r, status, data);
}

moonlet_status nn_dat_check(const nn_source *sources, int count, moonlet_error *error) {
  for (int i = 0; i < count; i++) {
    const char *path = nn_text(&sources[i].properties, "path");
    input_file file;
    if (!path)
      continue;
    TRY(input_file_open(path, &file, error));
    input_file_close(&file);
  }
  return MOONLET_OK;
}
