/* The safetensors file that holds a model's parameters and constants, and its index in JSON. */
#ifndef GRAPH_ARCHIVE_H
#define GRAPH_ARCHIVE_H

#include "base/json.h"
#include "base/list.h"
#include "formats/safetensors.h"

#include "ops/parameter.h"

/* Starts the name of each tensor that is not one of the model's weights. */
#define ARCHIVE_PRIVATE "moonlet/"

typedef struct {
  parameter *parameter; /* or else: */
  const moonlet_tensor *tensor;
  uint64_t checksum;
} archive_item;

/* What is to be written. Zeroed, it is empty. It borrows the parameters and tensors. */
typedef struct {
  LIST(archive_item) items;
  LIST(tensor_entry) entries;
} archive_list;

/* Gives the name, which the list owns. */
const char *archive_add(json_work *j, archive_list *list, archive_item item, const char *format,
                        ...) PRINTF_LIKE(4, 5);
void archive_list_clear(archive_list *list);
/* After success, the caller finishes the writer. */
moonlet_status archive_write(archive_list *list, const char *path, safetensors_writer *writer,
                             moonlet_error *error);
/* Once it has been written. */
void archive_put_index(json_work *j, cJSON *index, const archive_list *list);

moonlet_status parameter_read(parameter *p, weights_source *source, const tensor_entry *entry,
                              moonlet_error *error);
/* Sets its `origin` from the entry's first values, so that a large one need not be read. */
moonlet_status parameter_set_origin(parameter *p, const weights_source *source,
                                    const tensor_entry *entry, moonlet_error *error);

typedef struct {
  weights_source *source;
  bool budgeted; /* large weights are left in the file until they are needed */
  bool in_place; /* they go into a model that has run, so none is left there */
} archive;

/* Verifies every checksum. It must be closed even after a failure. */
void archive_open(json_work *j, archive *a, const char *path, uint64_t header_checksum,
                  const cJSON *index, bool budgeted);
void archive_close(archive *a);
void archive_get_parameter(json_work *j, archive *a, const char *name, parameter *p);
void archive_fill_tensor(json_work *j, archive *a, const char *name, const moonlet_tensor *into);
/* NULL after a failure. */
moonlet_tensor *archive_get_tensor(json_work *j, archive *a, const char *name);

#endif
