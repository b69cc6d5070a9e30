/* Data sets: numbered samples, each with some inputs and then some labels. */
#ifndef MOONLET_DATA_H
#define MOONLET_DATA_H

#include "moonlet/model.h"

typedef struct moonlet_dataset moonlet_dataset;

/* Shares the tensors, whose first axis numbers the samples. Sample weights are kept too. */
moonlet_status moonlet_dataset_tensors(const moonlet_batch *samples, moonlet_dataset **data,
                                       moonlet_error *error);
/* The four IDX files of MNIST or a data set like it, gzipped or not. Pixels become 0 to 1. */
moonlet_status moonlet_dataset_mnist(const char *folder, moonlet_dataset **train,
                                     moonlet_dataset **test, moonlet_error *error);
/* Empty at first. A sample is up to `context` i32 ids, and for each the id that follows it, or -100
 * where there is no loss. A batch is padded only a little beyond its longest sample. */
moonlet_status moonlet_dataset_tokens(int64_t context, moonlet_dataset **data,
                                      moonlet_error *error);
/* Adds a sample from 2 to `context` + 1 ids. `trained` says which of them are to be predicted. */
moonlet_status moonlet_dataset_add_tokens(moonlet_dataset *data, const int32_t *ids,
                                          const bool *trained, int64_t count, moonlet_error *error);

/* The loaders' option tables. docs/data.md has the rules that they follow. */
extern const moonlet_option_spec moonlet_csv_options[], moonlet_image_options[],
    moonlet_audio_options[], moonlet_raw_options[], moonlet_augment_options[];

/* Lists of names that end with NULL. Either, or the whole, may be NULL. */
typedef struct {
  const char *const *categorical, *const *ignore;
} moonlet_csv_columns;

moonlet_status moonlet_dataset_csv(const char *path, const moonlet_csv_columns *columns,
                                   const moonlet_option *options, moonlet_dataset **data,
                                   moonlet_error *error);
/* These two take a folder with a subfolder for each class or, without labels, files alone. */
moonlet_status moonlet_dataset_images(const char *path, const moonlet_option *options,
                                      moonlet_dataset **data, moonlet_error *error);
moonlet_status moonlet_dataset_audio(const char *path, const moonlet_option *options,
                                     moonlet_dataset **data, moonlet_error *error);
/* Records of float32: an input, then a label. */
moonlet_status moonlet_dataset_raw(const char *path, const moonlet_option *options,
                                   moonlet_dataset **data, moonlet_error *error);
/* Streams the rows of two NPY files. `labels` may be NULL. */
moonlet_status moonlet_dataset_npy(const char *inputs, const char *labels, moonlet_dataset **data,
                                   moonlet_error *error);

typedef struct moonlet_sample_slot moonlet_sample_slot;
/* Makes a sample and gives it to moonlet_sample_store. It runs on the thread that wants it. */
typedef moonlet_status (*moonlet_generator)(void *context, int64_t index, moonlet_sample_slot *slot,
                                            moonlet_error *error);
/* Copies the tensors, which have no batch axis. */
moonlet_status moonlet_sample_store(moonlet_sample_slot *slot, const moonlet_batch *sample,
                                    moonlet_error *error);
/* Makes the first sample at once, to learn the shapes. */
moonlet_status moonlet_dataset_generator(moonlet_generator make, void *context, int64_t count,
                                         moonlet_dataset **data, moonlet_error *error);

/* These share the samples of `data`, and leave it as it is. */
moonlet_status moonlet_dataset_slice(moonlet_dataset *data, int64_t first, int64_t count,
                                     moonlet_dataset **slice, moonlet_error *error);
moonlet_status moonlet_dataset_shuffle(moonlet_dataset *data, uint64_t seed,
                                       moonlet_dataset **shuffled, moonlet_error *error);
/* Of the first input: by the options `mean` and `deviation`, or else by the data's own. */
moonlet_status moonlet_dataset_normalize(moonlet_dataset *data, const moonlet_option *options,
                                         moonlet_dataset **normalized, moonlet_error *error);
/* `seed` serves moonlet_dataset_get; training draws from the model's. */
moonlet_status moonlet_dataset_augment(moonlet_dataset *data, const moonlet_option *options,
                                       uint64_t seed, moonlet_dataset **augmented,
                                       moonlet_error *error);

moonlet_dataset *moonlet_dataset_retain(moonlet_dataset *data);
void moonlet_dataset_release(moonlet_dataset *data);
int64_t moonlet_dataset_count(const moonlet_dataset *data);
/* The memory that it holds beside the caller's tensors. */
int64_t moonlet_dataset_bytes(const moonlet_dataset *data);
/* Of all its samples, which it reads; of a generator, only of their number. */
moonlet_status moonlet_dataset_checksum(const moonlet_dataset *data, uint64_t *checksum,
                                        moonlet_error *error);
/* Copies of one sample's fields, without a batch axis. The caller releases each. */
moonlet_status moonlet_dataset_get(const moonlet_dataset *data, int64_t index,
                                   moonlet_batch *sample, moonlet_error *error);
/* The file that a sample came from, if it had its own; else NULL. */
const char *moonlet_dataset_file(moonlet_dataset *data, int64_t index);

/* What samples mean: columns, categories, classes and normalisation. NULL says nothing. A model
 * keeps that of the first data set that trains it, and puts every later one in those terms. */
typedef struct moonlet_schema moonlet_schema;

/* Lent. */
const moonlet_schema *moonlet_dataset_schema(const moonlet_dataset *data);
const moonlet_schema *moonlet_model_schema(const moonlet_model *model);
void moonlet_model_forget_data(moonlet_model *model);
int64_t moonlet_schema_class_count(const moonlet_schema *schema);
/* NULL if there is no such class. */
const char *moonlet_schema_class_name(const moonlet_schema *schema, int64_t id);
bool moonlet_schema_normalizes(const moonlet_schema *schema);
/* The caller frees `text`. */
moonlet_status moonlet_schema_json(const moonlet_schema *schema, char **text, moonlet_error *error);
/* As moonlet_model_predict, which however takes tensors as they are, without the schema. */
moonlet_status moonlet_model_predict_data(moonlet_model *model, moonlet_dataset *data,
                                          moonlet_tensor **outputs, moonlet_error *error);

#endif
