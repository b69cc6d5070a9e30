#include "formats/zip.h"

#include "formats/deflate.h"
#include "kernels/integers.h"

#include <stdlib.h>
#include <string.h>

#define IN_ZIP64 0xffffffffL

/* Little-endian. No true size comes near the bound, which keeps sums from overflowing. */
static int64_t number_at(const char *bytes, int length) {
  uint64_t number = 0;
  memcpy(&number, bytes, (size_t)length);
  return number >> 56 ? (int64_t)1 << 56 : (int64_t)number;
}

static moonlet_status damaged(const input_file *file, moonlet_error *error) {
  return bad_file(error, "%s: the file is cut off or damaged", file->path);
}

void zip_member_of_file(zip_member *member, const input_file *file) {
  *member = (zip_member){"", file->size, file, .end = file->size};
}

static moonlet_status inflate_into(zip_member *m, void *to, int64_t size, moonlet_error *error) {
  z_stream *z = &m->inflater;
  z->next_out = to;
  for (z->avail_out = (uInt)size; z->avail_out;) {
    if (!z->avail_in) {
      z->next_in = m->packed;
      z->avail_in = (uInt)min64(sizeof m->packed, m->end - m->offset);
      TRY(input_file_read(m->file, m->offset, m->packed, z->avail_in, error));
      m->offset += z->avail_in;
    }
    int outcome = inflate(z, Z_NO_FLUSH);
    if (outcome != Z_OK && (outcome != Z_STREAM_END || z->avail_out))
      return outcome == Z_MEM_ERROR ? out_of_memory(error) : damaged(m->file, error);
  }
  return MOONLET_OK;
}

moonlet_status zip_read(zip_member *m, void *to, int64_t size, moonlet_error *error) {
  enum { PIECE = 1 << 18 };
  if (size > m->size)
    return damaged(m->file, error);
  for (int64_t done = 0, piece; (piece = min64(PIECE, size - done)); done += piece) {
    Bytef *at = (Bytef *)to + done;
    TRY(m->deflated ? inflate_into(m, at, piece, error)
                    : input_file_read(m->file, m->offset, at, piece, error));
    m->offset += m->deflated ? 0 : piece;
    m->sum = m->checked ? crc32(m->sum, at, (uInt)piece) : 0;
  }
  m->size -= size;
  return MOONLET_OK;
}

/* The last record of the file says where the directory is, or follows one that leads to that. */
static moonlet_status find_directory(const input_file *file, int64_t *offset, int64_t *size,
                                     moonlet_error *error) {
  enum { END = 22, LOCATOR = 20, LONGEST_COMMENT = 0xffff };
  int64_t length = min64(file->size, LOCATOR + END + LONGEST_COMMENT), at = length - END;
  char *tail, record[56];
  TRY(input_file_text(file, file->size - length, length, &tail, error));
  while (at >= 0 && memcmp(tail + at, "PK\5\6", 4) != 0)
    at--;
  moonlet_status status = at < 0 ? damaged(file, error) : MOONLET_OK;
  if (at >= LOCATOR && !memcmp(tail + at - LOCATOR, "PK\6\7", 4)) {
    status = input_file_read(file, number_at(tail + at - LOCATOR + 8, 8), record, 56, error);
    *size = number_at(record + 40, 8), *offset = number_at(record + 48, 8);
  } else if (at >= 0) {
    *size = number_at(tail + at + 12, 4), *offset = number_at(tail + at + 16, 4);
  }
  free(tail);
  TRY(status);
  return *offset + *size > file->size ? damaged(file, error) : MOONLET_OK;
}

enum { SIZE, PACKED_SIZE, START, PLACE_COUNT };

static void widen(int64_t *place, const char *extra, const char *end) {
  while (end - extra >= 4 && number_at(extra, 2) != 1)
    extra += min64(4 + number_at(extra + 2, 2), end - extra);
  for (int i = 0, at = 4; i < PLACE_COUNT && end - extra >= at + 8; i++)
    if (place[i] == IN_ZIP64) {
      place[i] = number_at(extra + at, 8);
      at += 8;
    }
}

enum { ENTRY = 46 };

/* Members that overlapped could unpack to any size, so each is taken off the `unclaimed` bytes. */
static moonlet_status locate(zip_member *m, const char *entry, int64_t *unclaimed,
                             moonlet_error *error) {
  enum { LOCAL_HEADER = 30 };
  int64_t place[] = {number_at(entry + 24, 4), number_at(entry + 20, 4), number_at(entry + 42, 4)};
  const char *extra = entry + ENTRY + number_at(entry + 28, 2);
  widen(place, extra, extra + number_at(entry + 30, 2));
  int64_t method = number_at(entry + 10, 2);
  if ((method && method != Z_DEFLATED) || entry[8] & 1)
    return bad_file(error, "%s: '%s' is encrypted, or packed in an unusual way", m->file->path,
                    m->name);
  char header[LOCAL_HEADER];
  TRY(input_file_read(m->file, place[START], header, LOCAL_HEADER, error));
  m->deflated = method;
  m->size = place[SIZE];
  m->offset = place[START] + LOCAL_HEADER + number_at(header + 26, 2) + number_at(header + 28, 2);
  m->end = m->offset + place[PACKED_SIZE];
  if (m->end > m->file->size || m->size > place[PACKED_SIZE] * (method ? MOST_INFLATION : 1))
    return damaged(m->file, error);
  if ((*unclaimed -= m->end - place[START]) < 0)
    return bad_file(error, "%s: the file is damaged: its members overlap", m->file->path);
  return inflateInit2(&m->inflater, -MAX_WBITS) == Z_OK ? MOONLET_OK : out_of_memory(error);
}

static moonlet_status visit_entry(const input_file *file, const char *entry, int64_t *unclaimed,
                                  zip_visitor visit, void *context, moonlet_error *error) {
  char *name = strndup(entry + ENTRY, (size_t)number_at(entry + 28, 2));
  zip_member m = {.name = name, .file = file, .checked = true};
  moonlet_status status = name ? locate(&m, entry, unclaimed, error) : out_of_memory(error);
  if (status == MOONLET_OK)
    status = visit(context, &m, error);
  if (status == MOONLET_OK && !m.size && (int64_t)m.sum != number_at(entry + 16, 4))
    status = bad_file(error, "%s: '%s' is damaged: its checksum is wrong", file->path, name);
  inflateEnd(&m.inflater);
  free(name);
  return status;
}

moonlet_status zip_visit(const input_file *file, zip_visitor visit, void *context,
                         moonlet_error *error) {
  int64_t offset = 0, size = 0, unclaimed = file->size;
  char *directory;
  TRY(find_directory(file, &offset, &size, error));
  TRY(input_file_text(file, offset, size, &directory, error));
  moonlet_status status = MOONLET_OK;
  for (int64_t at = 0; at < size && status == MOONLET_OK;) {
    const char *entry = directory + at;
    at += ENTRY;
    if (at <= size)
      at += number_at(entry + 28, 2) + number_at(entry + 30, 2) + number_at(entry + 32, 2);
    status = at > size || memcmp(entry, "PK\1\2", 4) != 0
                 ? damaged(file, error)
                 : visit_entry(file, entry, &unclaimed, visit, context, error);
  }
  free(directory);
  return status;
}
