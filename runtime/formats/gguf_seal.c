/* The checksum of a GGUF file that we write is its last metadata value, which also states its own
 * offset and the size of the tensors' data. Other programs copy the metadata while they change the
 * file; they move the value or change that size, and their file is then unsealed, not damaged. */
#include "formats/gguf_parts.h"
#include "kernels/integers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

void gguf_seal_blank(int64_t offset, int64_t data_size, char text[GGUF_SEAL_SIZE]) {
  snprintf(text, GGUF_SEAL_SIZE, "%0*d at %" PRId64 " for %" PRId64, SEAL_DIGITS, 0, offset,
           data_size);
}

uint64_t gguf_header_checksum(const void *header, int64_t size, int64_t seal_offset) {
  int64_t rest = seal_offset + SEAL_DIGITS;
  return XXH3_64bits_withSeed((const char *)header + rest, (size_t)(size - rest),
                              XXH3_64bits(header, (size_t)seal_offset));
}

static bool counts(const gguf_reader *r, gguf_string seal, int64_t data_start, int64_t alignment) {
  int64_t end = data_start;
  for (int i = 0; i < r->count; i++)
    end = max64(end, round_up(r->entries[i].end, alignment));
  char blank[GGUF_SEAL_SIZE];
  gguf_seal_blank((const uint8_t *)seal.text - r->file->bytes, end - data_start, blank);
  /* If the file does not end with its tensors, their size may be what is damaged. */
  bool whole = round_up(r->file->input.size, alignment) == end;
  size_t length = whole ? strlen(blank) : (size_t)(strrchr(blank, ' ') - blank);
  return (whole ? seal.length == length : seal.length > length) &&
         !memcmp(seal.text + SEAL_DIGITS, blank + SEAL_DIGITS, length - SEAL_DIGITS);
}

void gguf_seal_find(gguf_reader *r, int64_t header_size, int64_t alignment) {
  gguf_string seal;
  if (!r->field_count || !gguf_as_string(&r->fields[r->field_count - 1].value, &seal) ||
      !counts(r, seal, round_up(header_size, alignment), alignment))
    return;
  int64_t offset = (const uint8_t *)seal.text - r->file->bytes;
  for (int i = 0; i < SEAL_DIGITS; i++) /* a 0 among them would mean that it has none */
    r->seal[i] = (char)(seal.text[i] ? seal.text[i] : '?');
  r->header_checksum = gguf_header_checksum(r->file->bytes, header_size, offset);
  r->field_count--;
}
