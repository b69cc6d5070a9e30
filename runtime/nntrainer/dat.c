#include "nntrainer/dat.h"

#include "data/records.h"
#include "train/model.h"

#include <inttypes.h>
#include <math.h>

enum { HELD_BYTES = 256 << 20, RECORDS_TRIED = 16, FEWEST_TO_TELL = 4, MOST_CLASSES = 1 << 20 };

moonlet_shape nn_field_shape(const nn_network *network, int index, int64_t batch) {
  int label = index - network->input_count;
  moonlet_shape shape = label < 0 ? network->inputs[index].shape : network->labels[label].shape;
  shape.dims[0] = batch;
  return shape;
}

/* How many floats at the end of each record should add up to 1; 0 if that is not known. */
static int64_t class_count(const nn_network *network) {
  if (!network->label_count)
    return 0;
  const nn_field *last = &network->labels[network->label_count - 1];
  const nn_network_layer *loss = nn_network_find(network, last->layer);
  int64_t classes = shape_width(&last->shape);
  return loss && !strcmp(loss->keyword, "cross_softmax") && classes > 1 && classes <= MOST_CLASSES
             ? classes
             : 0;
}

typedef struct {
  const input_file *file;
  int64_t floats, classes;
  float *label;
} probe;

/* The share of the first records that end in probabilities, if records had `width` floats. */
static double share_labelled(const probe *p, int64_t width, moonlet_error *error) {
  int64_t tried = min64(p->floats / width, RECORDS_TRIED), labelled = 0;
  for (int64_t record = 1; record <= tried; record++) {
    if (input_file_read(p->file, (record * width - p->classes) * (int64_t)sizeof(float), p->label,
                        p->classes * (int64_t)sizeof(float), error))
      return 0;
    double total = 0;
    for (int64_t i = 0; i < p->classes; i++)
      total += p->label[i] >= 0 ? p->label[i] : NAN;
    labelled += fabs(total - 1) < 1e-3;
  }
  return tried ? (double)labelled / (double)tried : 0;
}

/* The narrowest at which every record that is tried has a label; 0 if there is none. */
static int64_t likely_width(const probe *p, moonlet_error *error) {
  int64_t likely = 0;
  for (int64_t divisor = 1; divisor <= p->floats / divisor; divisor++)
    for (int side = 0; side < 2 && p->floats % divisor == 0; side++) {
      int64_t width = side ? p->floats / divisor : divisor;
      if (width > p->classes && width * FEWEST_TO_TELL <= p->floats &&
          (!likely || width < likely) && share_labelled(p, width, error) == 1)
        likely = width;
    }
  return likely;
}

/* A file has no header, and its size can be a multiple of the wrong width by chance. Its labels
 * then give it away. */
static moonlet_status check_width(const records *r, int64_t classes, moonlet_error *error) {
  int64_t bytes = records_size(r), width = bytes / (int64_t)sizeof(float);
  probe p = {&r->file, r->file.size / (int64_t)sizeof(float), classes, NEW_ARRAY(float, classes)};
  if (!p.label)
    return out_of_memory(error);
  bool whole = r->file.size && r->file.size % bytes == 0;
  bool doubtful = classes && (!whole || share_labelled(&p, width, error) < 0.5);
  int64_t likely = doubtful ? likely_width(&p, error) : 0;
  free(p.label);
  if (likely)
    return bad_file(error,
                    "%s: its labels show records of %" PRId64 " floats, but the model's inputs "
                    "and labels make a width of %" PRId64,
                    r->path, likely, width);
  if (!whole)
    return bad_file(error,
                    "%s: its %" PRId64 " bytes are not whole records of %" PRId64
                    " floats, the width of the model's inputs and labels",
                    r->path, r->file.size, width);
  return MOONLET_OK;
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
  TRY(check_width(r, class_count(network), error));
  return records_take_file(r, error);
}

moonlet_status nn_dat_open(const nn_network *network, const char *path, moonlet_dataset **data,
                           moonlet_error *error) {
  records *r;
  int64_t budget = network->model->settings.memory;
  moonlet_status status =
      records_new(path, budget ? min64(budget, HELD_BYTES) : HELD_BYTES, &r, error);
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
