#include "nntrainer/bin.h"

#include "base/meeting.h"
#include "formats/foreign.h"
#include "nntrainer/bin_values.h"
#include "nntrainer/optimizers.h"
#include "nntrainer/weight_rows.h"
#include "train/saving.h"

#define ADAM_TAG "adam"
enum { TAG_BYTES = sizeof ADAM_TAG - 1 };

/* No run has this many epochs, whereas a float's bits nearly always make a larger number. */
enum { MOST_EPOCHS = 1 << 27 };

/* Which weights have Adam's moments in a file. Frozen ones do if it was written before they were
 * frozen, as a backbone's is. */
typedef enum { NO_STATE, STATE_OF_TRAINED, STATE_OF_ALL } state_form;

typedef struct {
  state_form state;
  nn_position position;
} bin_tail;

static moonlet_optimizer *adam_of(const nn_network *network) {
  moonlet_optimizer *optimizer = network->model->optimizer;
  return optimizer && !strcmp(optimizer->kind->name, "adam") ? optimizer : NULL;
}

static bool has_moments(const nn_network *network, const nn_weight *weight, state_form state) {
  bool all =
      state == STATE_OF_ALL && nn_weight_parameter(network, weight)->role == PARAMETER_WEIGHT;
  return state != NO_STATE && !weight->shared && (weight->has_gradient || all);
}

static int64_t moments_bytes(const nn_weight *weight) {
  return MAX_MOMENTS * moonlet_shape_count(&weight->shape) * (int64_t)sizeof(float);
}

static int64_t state_bytes(const nn_network *network, state_form state) {
  int64_t bytes = 0;
  for (int i = 0; i < network->weights.count; i++)
    if (has_moments(network, &network->weights.items[i], state))
      bytes += moments_bytes(&network->weights.items[i]);
  return bytes;
}

static moonlet_status does_not_fit(const nn_network *network, const bin_reader *reader,
                                   int64_t weight_bytes, bool tagged, moonlet_error *error) {
  long long size = reader->file.size;
  if (tagged)
    return bad_file(error,
                    "%s: Adam's state is cut off, or is another model's: it should have %lld "
                    "bytes and a trailer of 8, but %lld follow its tag",
                    reader->file.path, (long long)state_bytes(network, STATE_OF_TRAINED),
                    size - weight_bytes - TAG_BYTES);
  fail_foreign(&reader->file, "this model's weights", error);
  error_append(error, "; they take %lld bytes, and the file has %lld%s", (long long)weight_bytes,
               size, size < weight_bytes ? ": it is cut off, or another model's" : "");
  return MOONLET_BAD_FILE;
}

/* The file names nothing, so only its size and the tag's place can show that it fits. */
static moonlet_status find_tail(const nn_network *network, bin_reader *reader, bin_tail *tail,
                                moonlet_error *error) {
  for (int i = 0; i < network->weights.count; i++) {
    const nn_weight *weight = &network->weights.items[i];
    if (!weight->shared)
      TRY(bin_skip_values(reader, weight, weight->dtype, error));
  }
  int64_t weight_bytes = reader->offset, rest = reader->file.size - weight_bytes;
  char tag[TAG_BYTES + 1] = "";
  if (rest >= TAG_BYTES)
    TRY(bin_read(reader, tag, TAG_BYTES, error));
  bool tagged = !strcmp(tag, ADAM_TAG);
  for (state_form state = NO_STATE; state <= (tagged ? STATE_OF_ALL : NO_STATE); state++) {
    int64_t trailer = rest - (tagged ? TAG_BYTES : 0) - state_bytes(network, state);
    if (trailer != 0 && trailer != sizeof tail->position)
      continue;
    *tail = (bin_tail){state};
    reader->offset = reader->file.size - trailer;
    TRY(bin_read(reader, &tail->position, trailer, error));
    if (tail->position.epoch < MOST_EPOCHS)
      return MOONLET_OK;
  }
  return does_not_fit(network, reader, weight_bytes, tagged, error);
}

static moonlet_status read_moments(const nn_network *network, const nn_weight *weight,
                                   bin_reader *reader, const bin_tail *tail, bool takes,
                                   moonlet_error *error) {
  optimizer_slot *slot = NULL;
  if (!adam_of(network) || !model_trains(network->model, weight->index)) {
    reader->offset += moments_bytes(weight);
    return MOONLET_OK;
  }
  if (takes) {
    TRY(optimizer_slot_for(adam_of(network), nn_weight_parameter(network, weight), &slot, error));
    slot->updates = tail->position.iteration;
  }
  for (int m = 0; m < MAX_MOMENTS; m++)
    TRY(bin_read_values(reader, weight, MOONLET_F32, slot ? slot->moments[m] : NULL, error));
  return MOONLET_OK;
}

/* Only checks the values, unless it `takes` them. */
static moonlet_status read_all(const nn_network *network, bin_reader *reader, const bin_tail *tail,
                               bool takes, moonlet_error *error) {
  reader->offset = 0;
  for (int i = 0; i < network->weights.count; i++) {
    const nn_weight *weight = &network->weights.items[i];
    if (!weight->shared)
      TRY(bin_read_values(reader, weight, weight->dtype,
                          takes ? nn_weight_parameter(network, weight) : NULL, error));
  }
  reader->offset += TAG_BYTES;
  for (int i = 0; i < network->weights.count; i++)
    if (has_moments(network, &network->weights.items[i], tail->state))
      TRY(read_moments(network, &network->weights.items[i], reader, tail, takes, error));
  return MOONLET_OK;
}

static moonlet_status take(const nn_network *network, bin_reader *reader, const bin_tail *tail,
                           moonlet_error *error) {
  moonlet_model *model = network->model;
  model->half_updated = (tail->state == NO_STATE && nn_optimizer_forget(model->optimizer, error)) ||
                        read_all(network, reader, tail, true, error);
  if (model->half_updated) {
    error_append(error, "; some weights may have been replaced already");
    return error->status;
  }
  if (model->optimizer)
    model->optimizer->updates = tail->position.iteration;
  return MOONLET_OK;
}

static moonlet_status retype_all(const nn_network *network, bin_reader *reader,
                                 moonlet_error *error) {
  TRY(find_tail(network, reader, &(bin_tail){0}, error));
  reader->offset = 0;
  for (int i = 0; i < network->weights.count; i++) {
    const nn_weight *weight = &network->weights.items[i];
    if (weight->shared)
      continue;
    if (dtype_has_scales(weight->dtype))
      TRY(bin_retype(*reader, weight, nn_weight_parameter(network, weight), error));
    TRY(bin_skip_values(reader, weight, weight->dtype, error));
  }
  return MOONLET_OK;
}

moonlet_status nn_bin_expect(const nn_network *network, const char *path, moonlet_error *error) {
  bin_reader reader = {0};
  TRY(input_file_open(path, &reader.file, error));
  moonlet_status status = retype_all(network, &reader, error);
  input_file_close(&reader.file);
  return status;
}

moonlet_status nn_bin_read(const nn_network *network, const char *path, nn_position *position,
                           moonlet_error *error) {
  bin_reader reader = {0};
  bin_tail tail = {0};
  TRY(input_file_open(path, &reader.file, error));
  model_lend_arena(network->model);
  bool failed = find_tail(network, &reader, &tail, error) ||
                read_all(network, &reader, &tail, false, error) ||
                take(network, &reader, &tail, error);
  input_file_close(&reader.file);
  if (failed)
    return error->status;
  *position = tail.position;
  return MOONLET_OK;
}

static bool has_state(const moonlet_optimizer *adam) {
  for (int i = 0; i < adam->slots.count; i++)
    if (adam->slots.items[i]->updates)
      return true;
  return false;
}

static moonlet_status write_zeros(bin_writer *writer, int64_t size, moonlet_error *error) {
  static char zeros[1 << 14];
  for (; size > 0; size -= sizeof zeros)
    TRY(bin_write(writer, zeros, min64(size, sizeof zeros), error));
  return MOONLET_OK;
}

static moonlet_status write_moments(const nn_network *network, const nn_weight *weight,
                                    bin_writer *writer, moonlet_error *error) {
  const optimizer_slot *slot =
      optimizer_find_slot(adam_of(network), nn_weight_parameter(network, weight));
  if (!slot || !slot->updates)
    return write_zeros(writer, moments_bytes(weight), error);
  for (int m = 0; m < MAX_MOMENTS; m++)
    TRY(bin_write_values(writer, weight, MOONLET_F32, slot->moments[m], error));
  return MOONLET_OK;
}

static moonlet_status write_all(const nn_network *network, bin_writer *writer, const bin_tail *tail,
                                moonlet_error *error) {
  for (int i = 0; i < network->weights.count; i++) {
    const nn_weight *weight = &network->weights.items[i];
    if (!weight->shared)
      TRY(bin_write_values(writer, weight, weight->dtype, nn_weight_parameter(network, weight),
                           error));
  }
  if (adam_of(network))
    TRY(bin_write(writer, ADAM_TAG, TAG_BYTES, error));
  for (int i = 0; i < network->weights.count; i++)
    if (has_moments(network, &network->weights.items[i], tail->state))
      TRY(write_moments(network, &network->weights.items[i], writer, error));
  return bin_write(writer, &tail->position, sizeof tail->position, error);
}

static moonlet_status write_bin(const nn_network *network, const char *path, nn_position position,
                                bool with_state, moonlet_error *error) {
  bin_writer writer = {0};
  with_state = with_state && adam_of(network) && has_state(adam_of(network));
  bin_tail tail = {with_state ? STATE_OF_TRAINED : NO_STATE, position};
  TRY(model_may_replace(network->model, path, error));
  model_lend_arena(network->model);
  TRY(atomic_file_open(path, &writer.file, error));
  return atomic_file_close(&writer.file, write_all(network, &writer, &tail, error), error);
}

moonlet_status nn_bin_write(const nn_network *network, const char *path, nn_position position,
                            bool with_state, moonlet_error *error) {
  return SAVE_ONCE(path, error, write_bin(network, path, position, with_state, error));
}
