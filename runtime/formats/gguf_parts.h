/* What reading and writing GGUF share. */
#ifndef FORMATS_GGUF_PARTS_H
#define FORMATS_GGUF_PARTS_H

#include "formats/gguf.h"

#define GGUF_MAGIC "GGUF"

/* What is left to read of some bytes. Once `problem` is set, it gives only zeros. */
typedef struct {
  const uint8_t *at, *end;
  const char *problem;
} gguf_cursor;

uint64_t gguf_take_unsigned(gguf_cursor *c, size_t size);
gguf_string gguf_take_string(gguf_cursor *c);
gguf_value gguf_take_value(gguf_cursor *c, uint64_t type);

const gguf_value *gguf_find_among(const gguf_field *fields, int count, const char *key);
/* Of the tensors' data, as the metadata declares it. */
moonlet_status gguf_alignment(const gguf_field *fields, int count, int64_t *alignment,
                              moonlet_error *error);

#define GGUF_SEAL_KEY "moonlet.checksum"
enum { GGUF_SEAL_SIZE = 80 };

/* The value of that key, for its text to lie at `offset`, with zeros for its digits. */
void gguf_seal_blank(int64_t offset, int64_t data_size, char text[GGUF_SEAL_SIZE]);
/* Of all but those digits. */
uint64_t gguf_header_checksum(const void *header, int64_t size, int64_t seal_offset);
/* Sets the reader's `seal` and `header_checksum`, if its file has them. */
void gguf_seal_find(gguf_reader *r, int64_t header_size, int64_t alignment);

moonlet_status gguf_dtype_of(uint64_t ggml_type, moonlet_dtype *dtype, moonlet_error *error);
moonlet_status gguf_type_of(moonlet_dtype dtype, uint32_t *ggml_type, moonlet_error *error);

#endif
