/* GGUF files of versions 2 and 3. Every error starts with the path. */
#ifndef FORMATS_GGUF_H
#define FORMATS_GGUF_H

#include "base/mapped_file.h"
#include "formats/entry.h"

enum {
  GGUF_MOST_TENSORS = 1 << 20,
  GGUF_MOST_FIELDS = 1 << 16,
  GGUF_MOST_NESTING = 8, /* of arrays in arrays */
  GGUF_MOST_AXES = 4,
  GGUF_LONGEST_NAME = 63, /* of a tensor that is written; ggml refuses longer ones */
  GGUF_LARGEST_ALIGNMENT = 1 << 24,
};

/* Numbered as in a file. */
typedef enum {
  GGUF_U8,
  GGUF_I8,
  GGUF_U16,
  GGUF_I16,
  GGUF_U32,
  GGUF_I32,
  GGUF_F32,
  GGUF_BOOL,
  GGUF_STRING,
  GGUF_ARRAY,
  GGUF_U64,
  GGUF_I64,
  GGUF_F64,
  GGUF_TYPE_COUNT
} gguf_type;

/* With no 0 after it. */
typedef struct {
  const char *text;
  size_t length;
} gguf_string;

/* A metadata value as it lies in a file. */
typedef struct {
  gguf_type type;
  const uint8_t *begin, *end;
} gguf_value;

typedef struct {
  gguf_string key;
  gguf_value value;
} gguf_field;

/* The items of an array that are still to be walked. */
typedef struct {
  gguf_type type;
  int64_t count;
  const uint8_t *begin, *end;
} gguf_array;

/* Each is false if the value is NULL or of another kind. A bool counts as an integer, and an
 * integer as a number. */
bool gguf_as_integer(const gguf_value *value, int64_t *integer);
bool gguf_as_number(const gguf_value *value, double *number);
bool gguf_as_string(const gguf_value *value, gguf_string *string);
bool gguf_as_array(const gguf_value *value, gguf_array *array);
/* Takes the first item off the array. False if there is none. */
bool gguf_next(gguf_array *array, gguf_value *item);
bool gguf_string_is(gguf_string string, const char *text);

/* Keys and values point into the mapped file. */
typedef struct {
  mapped_file *file;
  int field_count, count;
  gguf_field *fields;    /* in the file's order */
  tensor_entry *entries; /* by name, with their axes in our order, which is the reverse of ggml's */
  uint64_t header_checksum;
  char seal[SEAL_DIGITS + 1]; /* empty unless we wrote it; it is not among the fields */
} gguf_reader;

bool gguf_recognizes(const mapped_file *file);
/* Checks the whole header against the file's size. It must be closed even after a failure. */
moonlet_status gguf_open(const char *path, gguf_reader *reader, moonlet_error *error);
/* The same, of a file that it recognizes. */
moonlet_status gguf_parse(mapped_file *file, gguf_reader *reader, moonlet_error *error);
void gguf_close(gguf_reader *reader);
/* NULL if there is none. */
const gguf_value *gguf_find(const gguf_reader *reader, const char *key);

#endif
