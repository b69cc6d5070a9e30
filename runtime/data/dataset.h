/* What a source of samples implements. */
#ifndef DATA_DATASET_H
#define DATA_DATASET_H

#include "moonlet/data.h"
#include "tensor/tensor.h"

/* The inputs, then the labels, then perhaps the sample weights. */
enum { DATASET_MAX_FIELDS = 2 * MOONLET_MAX_FIELDS + 1 };

typedef struct {
  moonlet_dtype dtype;
  moonlet_shape shape; /* of one sample */
} sample_field;

typedef struct {
  /* Writes those samples' values of field i, one after another, to fields[i]. The ids are valid.
   * If the data streams, two threads may be in it at once. */
  moonlet_status (*gather)(const moonlet_dataset *data, const int64_t *ids, int64_t count,
                           void *const *fields, moonlet_error *error);
  /* Frees the data set itself too. */
  void (*destroy)(moonlet_dataset *data);
  /* NULL unless samples differ in length. Each field then has one axis, whose size in `fields` is
   * the most, and `gather` pads its rows to dataset_padded_length. */
  int64_t (*length)(const moonlet_dataset *data, int64_t id);
} dataset_source;

/* A source's own struct starts with this. */
struct moonlet_dataset {
  references references;
  const dataset_source *source;
  int64_t count, bytes;
  int input_count, label_count, field_count;
  sample_field fields[DATASET_MAX_FIELDS];
  moonlet_schema *schema; /* may be NULL */
  bool streams;           /* gathering waits for a disk */
  bool generated;         /* a sample may differ each time */
};

/* Gives `made`, which may be NULL, to the caller if `status` is MOONLET_OK, else releases it. */
moonlet_status dataset_hand_over(moonlet_dataset *made, moonlet_status status,
                                 moonlet_dataset **data);

/* Room for `size` samples. It must be cleared even after a failure. */
moonlet_status dataset_batch_new(const moonlet_dataset *data, int64_t size, moonlet_batch *batch,
                                 moonlet_error *error);
/* Fills a batch made for at least `count` samples, whose first axis becomes `count`. */
moonlet_status dataset_gather(const moonlet_dataset *data, const int64_t *ids, int64_t count,
                              moonlet_batch *batch, moonlet_error *error);
/* As moonlet_dataset_checksum, of every `stride`th sample. */
moonlet_status dataset_checksum_every(const moonlet_dataset *data, int64_t stride,
                                      uint64_t *checksum, moonlet_error *error);
/* Of a batch of samples that differ in length. */
int64_t dataset_padded_length(const moonlet_dataset *data, const int64_t *ids, int64_t count);
/* Releases its tensors, and empties it. */
void batch_clear(moonlet_batch *batch);
/* In the order of a data set's fields. */
moonlet_tensor **batch_field(moonlet_batch *batch, int field);

moonlet_status batch_check_counts(const moonlet_batch *samples, moonlet_error *error);

/* To 0 to 1. */
void pixels_scale(float *restrict to, const uint8_t *restrict from, int64_t count);

/* Shuffled rows lie where the hardware cannot guess, so each is asked for this many ahead. */
enum { ROWS_AHEAD = 2 };
void prefetch_row(const char *row, int64_t bytes);
/* Takes u8 images and ids, and gives f32 pixels from 0 to 1 and i64 ids. */
moonlet_status dataset_of_images(moonlet_tensor *images, moonlet_tensor *labels,
                                 moonlet_dataset **data, moonlet_error *error);

#endif
