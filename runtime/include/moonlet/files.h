/* Tensors, weights and whole models on disk. A write replaces its target whole or not at all. */
#ifndef MOONLET_FILES_H
#define MOONLET_FILES_H

#include "moonlet/model.h"

typedef struct moonlet_named_tensors {
  int count;
  char **names;
  moonlet_tensor **tensors;
  /* Of a GGUF file, else NULL. Each is a u8 vector: a value's type and bytes, as in the file. */
  struct moonlet_named_tensors *metadata;
} moonlet_named_tensors;

/* From safetensors, NPZ or NPY, which are copied, or GGUF, which is mapped. */
moonlet_status moonlet_read(const char *path, moonlet_named_tensors *tensors, moonlet_error *error);
/* Maps safetensors too. Writing to such a tensor leaves the file as it is, and no checksum is
 * verified. See moonlet_tensor_check. */
moonlet_status moonlet_map(const char *path, moonlet_named_tensors *tensors, moonlet_error *error);
/* Whether it is an NPY file, whose one tensor is read under an empty name. */
bool moonlet_is_npy(const char *path);
/* Releases the names and tensors, and empties it. */
void moonlet_named_tensors_clear(moonlet_named_tensors *tensors);
moonlet_status moonlet_write(const char *path, const char *const *names,
                             moonlet_tensor *const *tensors, int count, moonlet_error *error);
/* The same, with UTF-8 text under the metadata key "moonlet.note". */
moonlet_status moonlet_write_noted(const char *path, const char *const *names,
                                   moonlet_tensor *const *tensors, int count, const char *note,
                                   moonlet_error *error);

typedef struct {
  const char *name;
  moonlet_dtype dtype;
  moonlet_shape shape;
} moonlet_tensor_header;

/* Tensors that need only exist one at a time. */
typedef struct {
  int count;
  const moonlet_tensor_header *headers;
  /* Lends one, of any dtype, until the next call. */
  moonlet_status (*lend)(void *context, int index, const moonlet_tensor **tensor,
                         moonlet_error *error);
  void *context;
} moonlet_tensor_supply;

/* Converts each tensor to its header's dtype. `metadata` may be NULL. */
moonlet_status moonlet_write_gguf(const char *path, const moonlet_tensor_supply *supply,
                                  const moonlet_named_tensors *metadata, moonlet_error *error);

/* Fails if the text has more values, or deeper nesting, than JSON that Moonlet reads may have. */
moonlet_status moonlet_json_check_limits(const char *text, moonlet_error *error);

/* Makes it and its missing parents. */
moonlet_status moonlet_make_folder(const char *path, moonlet_error *error);
moonlet_status moonlet_write_bytes(const char *path, const void *bytes, size_t size,
                                   moonlet_error *error);
/* Fails if that file of a model's folder is a link that leads out of it, or is not a regular file.
 * In a Hugging Face cache, links may lead to its blobs. A missing file passes. */
moonlet_status moonlet_check_within(const char *folder, const char *name, moonlet_error *error);

moonlet_status moonlet_model_save_weights(moonlet_model *model, const char *path,
                                          moonlet_error *error);
/* Matches by name and shape. With the option `strict` false, names that only one side has are
 * passed over. Quantized tensors keep their dtype; with `keep_dtype`, all matrices do. */
moonlet_status moonlet_model_load_weights(moonlet_model *model, const char *path,
                                          const moonlet_option *options, moonlet_error *error);
/* The same, with the name in the file of each of the model's weights. */
moonlet_status moonlet_model_load_weights_as(moonlet_model *model, const char *path,
                                             const char *const *names,
                                             const moonlet_option *options, moonlet_error *error);

/* One of MNIST's files, gzipped or not, as u8. */
moonlet_status moonlet_read_idx(const char *path, moonlet_tensor **tensor, moonlet_error *error);

moonlet_status moonlet_model_save(moonlet_model *model, const char *folder, moonlet_error *error);
moonlet_status moonlet_model_load(const char *folder, const moonlet_option *options,
                                  moonlet_model **model, moonlet_error *error);

#endif
