#include "nntrainer/dat_width.h"

#include "tensor/tensor.h"

#include <inttypes.h>
#include <math.h>

enum { RECORDS_TRIED = 16, FEWEST_TO_TELL = 4, MOST_CLASSES = 1 << 20 };
static const double SLACK = 1e-3;

typedef struct {
  const input_file *file;
  int64_t floats;
  int64_t classes; /* the floats at the end of a record that are probabilities; may be 0 */
  bool exclusive;  /* they add up to 1 */
  float *label;
  moonlet_status status;
  moonlet_error *error;
} probe;

static void find_classes(probe *p, const nn_network *network) {
  if (!network->label_count)
    return;
  const nn_field *last = &network->labels[network->label_count - 1];
  const char *loss = nn_network_find(network, last->layer)->keyword;
  int64_t classes = shape_width(&last->shape);
  p->exclusive = !strcmp(loss, "cross_softmax");
  if ((p->exclusive || !strcmp(loss, "cross_sigmoid")) && classes <= MOST_CLASSES)
    p->classes = classes;
}

/* Of the first records' labels. */
typedef struct {
  int64_t tried, in_range, adding_up;
} tally;

static tally try_width(probe *p, int64_t width) {
  const int64_t size = sizeof(float);
  tally t = {0};
  while (p->classes && t.tried < min64(p->floats / width, RECORDS_TRIED) && !p->status) {
    p->status = input_file_read(p->file, (++t.tried * width - p->classes) * size, p->label,
                                p->classes * size, p->error);
    double total = 0;
    for (int64_t i = 0; i < p->classes; i++)
      total += p->label[i] >= -SLACK && p->label[i] <= 1 + SLACK ? p->label[i] : NAN;
    t.in_range += !isnan(total);
    t.adding_up += fabs(total - 1) < SLACK;
  }
  return t;
}

/* The narrowest at which every label that is tried adds up; 0 if there is none. */
static int64_t likely_width(probe *p) {
  int64_t likely = 0;
  for (int64_t divisor = 1; divisor <= p->floats / divisor; divisor++)
    for (int side = 0; side < 2 && p->floats % divisor == 0; side++) {
      int64_t width = side ? p->floats / divisor : divisor;
      if (width <= p->classes || (likely && width >= likely))
        continue;
      tally t = try_width(p, width);
      likely = t.tried >= FEWEST_TO_TELL && t.adding_up == t.tried ? width : likely;
    }
  return likely;
}

static moonlet_status judge(probe *p, int64_t bytes) {
  const input_file *file = p->file;
  int64_t width = bytes / (int64_t)sizeof(float);
  bool whole = file->size && file->size % bytes == 0;
  tally t = try_width(p, width);
  int64_t likely = p->exclusive && (!whole || 2 * t.adding_up < t.tried) ? likely_width(p) : 0;
  TRY(p->status);
  if (likely)
    return bad_file(p->error,
                    "%s: its labels show records of %" PRId64 " floats, but the model's inputs "
                    "and labels make a width of %" PRId64,
                    file->path, likely, width);
  if (!whole)
    return bad_file(p->error,
                    "%s: its %" PRId64 " bytes are not whole records of %" PRId64
                    " floats, the width of the model's inputs and labels",
                    file->path, file->size, width);
  if (t.in_range < t.tried)
    return bad_file(p->error,
                    "%s: a cross-entropy needs labels from 0 to 1, and %" PRId64
                    " of the first %" PRId64
                    " records have others; is the model's width of %" PRId64 " floats wrong?",
                    file->path, t.tried - t.in_range, t.tried, width);
  return MOONLET_OK;
}

moonlet_status nn_dat_check_width(const nn_network *network, const input_file *file, int64_t bytes,
                                  moonlet_error *error) {
  probe p = {file, file->size / (int64_t)sizeof(float), .error = error};
  find_classes(&p, network);
  if (!(p.label = NEW_ARRAY(float, p.classes)))
    return out_of_memory(error);
  moonlet_status status = judge(&p, bytes);
  free(p.label);
  if (status == MOONLET_BAD_FILE && !network->label_count)
    error_append(error, "; the model has no loss, so it takes no labels");
  return status;
}
