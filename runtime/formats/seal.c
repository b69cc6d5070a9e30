#include "formats/seal.h"

#include "base/list.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

uint64_t seal_share(const tensor_entry *entry, uint64_t checksum) {
  return XXH3_64bits_withSeed(&checksum, sizeof checksum, (uint64_t)entry->begin);
}

static void seal_print(uint64_t seal, char digits[SEAL_DIGITS + 1]) {
  snprintf(digits, SEAL_DIGITS + 1, "%016" PRIx64, seal);
}

typedef struct {
  atomic_file *file;
  const tensor_entry *entry;
  const stream_lane *lane;
} destination;

static moonlet_status write_elements(void *context, int64_t first, void *from, int64_t count,
                                     moonlet_error *error) {
  const destination *to = context;
  int64_t size = entry_element_size(to->entry);
  lane_hash(to->lane, from, count * size);
  return atomic_file_write(to->file, to->entry->begin + first * size, from, count * size, error);
}

moonlet_status seal_write_tensor(atomic_file *file, const tensor_stream *stream,
                                 const tensor_entry *entry, const moonlet_tensor *from,
                                 uint64_t *checksum, moonlet_error *error) {
  destination to = {file, entry, stream->lanes};
  XXH3_64bits_reset(to.lane->hash);
  moonlet_status status =
      stream_transfer(stream, (transfer){from, entry->dtype, false, write_elements, &to}, error);
  *checksum = XXH3_64bits_digest(to.lane->hash);
  return status;
}

moonlet_status seal_write(atomic_file *file, int64_t offset, uint64_t seal, moonlet_error *error) {
  char digits[SEAL_DIGITS + 1];
  seal_print(seal, digits);
  return atomic_file_write(file, offset, digits, SEAL_DIGITS, error);
}

moonlet_status seal_find(weights_source *source, const char *header, size_t length,
                         moonlet_error *error) {
  enum { FEWEST_IN_ANOTHER_HEADER = 8 };
  int differences = 0;
  for (size_t i = 0; i < SEAL_OFFSET; i++)
    differences += length < SEAL_END || header[i] != SEAL_START[i];
  size_t skipped = differences ? 0 : SEAL_END;
  source->header_checksum = XXH3_64bits(header + skipped, length - skipped);
  if (differences >= FEWEST_IN_ANOTHER_HEADER)
    return MOONLET_OK;
  if (differences || strspn(header + SEAL_OFFSET, "0123456789abcdef") != SEAL_DIGITS)
    return bad_file(error, "its header is damaged");
  memcpy(source->seal, header + SEAL_OFFSET, SEAL_DIGITS);
  return MOONLET_OK;
}

moonlet_status seal_check(const weights_source *source, const uint64_t *checksums,
                          moonlet_error *error) {
  uint64_t seal = source->header_checksum;
  for (int i = 0; i < source->count; i++)
    seal += seal_share(&source->entries[i], checksums[i]);
  char digits[SEAL_DIGITS + 1];
  seal_print(seal, digits);
  if (!source->seal[0] || !strcmp(digits, source->seal))
    return MOONLET_OK;
  return bad_file(error, "%s: it is damaged: its checksum does not match%s", source->file->path,
                  source->fields ? "; if you edited it in place, accept that with ml.write(path, "
                                   "ml.read(path, { map = true }))"
                                 : "");
}

moonlet_status seal_verify(weights_source *source, moonlet_error *error) {
  if (!source->seal[0])
    return MOONLET_OK;
  uint64_t *checksums = NEW_ARRAY(uint64_t, source->count);
  if (!checksums)
    return out_of_memory(error);
  moonlet_status status = weights_source_scan(source, NULL, checksums, error);
  if (status == MOONLET_OK)
    status = seal_check(source, checksums, error);
  free(checksums);
  return status;
}

bool seal_is_stated(const char *path, const char *digits) {
  input_file file;
  moonlet_error ignored;
  char start[SEAL_END];
  bool stated = !input_file_open(path, &file, &ignored) &&
                !input_file_read(&file, sizeof(int64_t), start, SEAL_END, &ignored) &&
                !memcmp(start, SEAL_START, SEAL_OFFSET) &&
                !memcmp(start + SEAL_OFFSET, digits, SEAL_DIGITS);
  input_file_close(&file);
  return stated;
}
