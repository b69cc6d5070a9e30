#include "formats/idx.h"

#include "formats/deflate.h"
#include "formats/foreign.h"
#include "moonlet/files.h"

#include <zlib.h>

enum { UNSIGNED_BYTES = 0x08, STREAM_BUFFER = 128 * 1024 };

typedef struct {
  input_file file;
  gzFile stream;
} idx_reader;

static moonlet_status cut_off(const idx_reader *reader, moonlet_error *error) {
  return bad_file(error, "%s: the file is cut off", reader->file.path);
}

static moonlet_status check_stream(const idx_reader *reader, moonlet_error *error) {
  int code;
  gzerror(reader->stream, &code);
  if (code == Z_OK)
    return MOONLET_OK;
  if (code == Z_ERRNO)
    return fail_file(error, reader->file.path, "read");
  if (code == Z_MEM_ERROR)
    return out_of_memory(error);
  if (code == Z_BUF_ERROR)
    return cut_off(reader, error);
  return bad_file(error, "%s: the compressed data is damaged", reader->file.path);
}

static moonlet_status read_exactly(const idx_reader *reader, void *to, size_t size,
                                   moonlet_error *error) {
  if (gzfread(to, 1, size, reader->stream) == size)
    return MOONLET_OK;
  TRY(check_stream(reader, error));
  return cut_off(reader, error);
}

static moonlet_status read_shape(const idx_reader *reader, moonlet_shape *shape,
                                 moonlet_error *error) {
  const char *path = reader->file.path;
  uint8_t word[4];
  TRY(read_exactly(reader, word, sizeof word, error));
  if ((word[0] || word[1]) && !gzdirect(reader->stream))
    return bad_file(error, "%s: what it unpacks to is not an IDX file", path);
  if (word[0] || word[1])
    return fail_foreign(&reader->file, "an IDX file", error);
  if (word[2] != UNSIGNED_BYTES)
    return bad_file(error, "%s: its elements have type 0x%02X, not unsigned bytes (0x08)", path,
                    word[2]);
  if (!shape->rank)
    shape->rank = word[3] < MOONLET_MAX_RANK ? word[3] : MOONLET_MAX_RANK;
  if (word[3] != shape->rank)
    return bad_file(error, "%s: its number of axes is %d, not %d", path, word[3], shape->rank);
  for (int i = 0; i < shape->rank; i++) {
    TRY(read_exactly(reader, word, sizeof word, error));
    shape->dims[i] = (int64_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
  }
  int64_t most = reader->file.size * (gzdirect(reader->stream) ? 1 : MOST_INFLATION);
  if (shape_check(shape, error) != MOONLET_OK || moonlet_shape_count(shape) > most)
    return bad_file(error, "%s: the file is cut off or damaged: it is too short to hold %s bytes",
                    path, SHAPE_TEXT(shape));
  return MOONLET_OK;
}

static moonlet_status read_tensor(const idx_reader *reader, int rank, moonlet_tensor **tensor,
                                  moonlet_error *error) {
  moonlet_shape shape = {rank};
  gzbuffer(reader->stream, STREAM_BUFFER);
  TRY(read_shape(reader, &shape, error));
  TRY(moonlet_tensor_new(MOONLET_U8, &shape, tensor, error));
  TRY(read_exactly(reader, (*tensor)->base, moonlet_tensor_bytes(*tensor), error));
  /* Reading on to the end is also what checks gzip's CRC. */
  if (gzgetc(reader->stream) >= 0)
    return bad_file(error, "%s: it holds more than the %s bytes that its header states",
                    reader->file.path, SHAPE_TEXT(&shape));
  return check_stream(reader, error);
}

moonlet_status idx_read(const char *path, int rank, moonlet_tensor **tensor, moonlet_error *error) {
  *tensor = NULL;
  idx_reader reader;
  TRY(input_file_open(path, &reader.file, error));
  reader.stream = gzdopen(reader.file.descriptor, "rb");
  if (!reader.stream) {
    input_file_close(&reader.file);
    return out_of_memory(error);
  }
  moonlet_status status = read_tensor(&reader, rank, tensor, error);
  gzclose(reader.stream); /* and the file with it */
  if (status != MOONLET_OK) {
    moonlet_tensor_release(*tensor);
    *tensor = NULL;
  }
  return status;
}

moonlet_status moonlet_read_idx(const char *path, moonlet_tensor **tensor, moonlet_error *error) {
  return idx_read(path, 0, tensor, error);
}
