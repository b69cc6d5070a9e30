#include "formats/csv.h"

#include "base/list.h"
#include "base/numbers.h"
#include "formats/foreign.h"
#include "kernels/integers.h"

#include <csv.h>
#include <errno.h>
#include <iconv.h>
#include <inttypes.h>

#ifdef MOONLET_FUZZ
enum { PIECE = 64 }; /* so that short inputs are cut too */
#else
enum { PIECE = 128 * 1024 };
#endif
enum { LONGEST_ROW = 64 << 20, MOST_CELLS = 1 << 20 };
enum { BEFORE_A_ROW = 0, INSIDE_A_CELL = 2 }; /* libcsv's states */

typedef struct {
  const csv_reading *reading;
  struct csv_parser parser;
  iconv_t converter; /* NULL for UTF-8 */
  char *text;        /* the row's cells, each ended by a 0 */
  size_t used, room;
  LIST(const char *) cells; /* offsets into `text` until the row ends */
  int64_t line, inner_lines;
  bool filled, after_return, stop;
  moonlet_status status;
  moonlet_error *error;
  char in[PIECE + CSV_SLACK], out[4 * PIECE + CSV_SLACK];
  char *plain_cells[PIECE + 2];
} csv_state;

static bool is_blank(char c) {
  return (unsigned char)c <= ' ';
}

static bool reserve(csv_state *s, size_t length) {
  if (s->used + length + CSV_SLACK < s->room)
    return true;
  char *grown = realloc(s->text, s->room = 2 * (s->used + length + CSV_SLACK));
  s->text = grown ? grown : s->text;
  return grown;
}

static moonlet_status fail_large_row(const csv_state *s) {
  return bad_file(s->error, "%s: line %" PRId64 ": a row may have at most %d cells and take %s",
                  s->reading->file->path, s->line, MOST_CELLS, BYTES_TEXT(LONGEST_ROW));
}

static void take_cell(void *start, size_t length, void *context) {
  csv_state *s = context;
  const char *text = start;
  if (s->stop || s->status != MOONLET_OK)
    return;
  while (length && is_blank(*text))
    s->inner_lines += *text++ == '\n', length--;
  while (length && is_blank(text[length - 1]))
    s->inner_lines += text[--length] == '\n';
  if (s->cells.count == MOST_CELLS || s->used + length > LONGEST_ROW) {
    s->status = fail_large_row(s);
    return;
  }
  if (!reserve(s, length) || !LIST_PUSH(s->cells, (const char *)s->used)) { // NOLINT(*-int-to-ptr)
    s->status = out_of_memory(s->error);
    return;
  }
  char *to = s->text + s->used;
  int64_t breaks = 0;
  for (size_t i = 0; i < length; i++)
    breaks += (to[i] = text[i]) == '\n';
  to[length] = 0;
  s->inner_lines += breaks;
  s->used += length + 1;
  s->filled |= length > 0;
}

static void visit(csv_state *s, const char *const *cells, int count, size_t size) {
  csv_row row = {cells, count, s->line, size};
  s->status = s->reading->visit(s->reading->context, &row, &s->stop, s->error);
}

static void take_row(int ending, void *context) {
  csv_state *s = context;
  if (s->filled && !s->stop && s->status == MOONLET_OK) {
    for (int i = 0; i < s->cells.count; i++)
      s->cells.items[i] = s->text + (size_t)s->cells.items[i];
    visit(s, s->cells.items, s->cells.count, s->used);
  }
  s->line += s->inner_lines + !(ending == '\n' && s->after_return && !s->cells.count);
  s->after_return = ending == '\r';
  s->inner_lines = s->cells.count = 0;
  s->used = 0;
  s->filled = false;
}

static moonlet_status fail_quote(const csv_state *s) {
  return bad_file(s->error, "%s: line %" PRId64 ": a quote is never closed", s->reading->file->path,
                  s->line);
}

static bool is_in_quotes(const char *start, const char *end) {
  return end - start >= 2 && *start == '"' && end[-1] == '"';
}

/* Whether every quote is one of a pair around a whole cell. */
static bool quotes_are_plain(char *const *cells, int count) {
  int64_t unpaired = 0;
  for (const char *at = cells[0]; at < cells[count] - 1; at++)
    unpaired += *at == '"';
  for (int i = 0; i < count; i++)
    unpaired -= 2 * is_in_quotes(cells[i], cells[i + 1] - 1);
  return !unpaired;
}

/* Most lines need only be cut at their separators, which in place takes a third of libcsv's time.
 * False, with nothing changed, for any other. */
static bool take_plain_line(csv_state *s, char *line, size_t size) {
  size -= size && line[size - 1] == '\r';
  if (size > PIECE || memchr(line, '\r', size))
    return false;
  char **cells = s->plain_cells, separator = s->reading->separator;
  int count = 1;
  cells[0] = line;
  for (char *at = line; at < line + size; at++) {
    cells[count] = at + 1;
    count += *at == separator;
  }
  cells[count] = line + size + 1;
  bool quoted = memchr(line, '"', size), filled = false;
  if (quoted && !quotes_are_plain(cells, count))
    return false;
  for (int i = 0; i < count; i++) {
    char *start = cells[i], *end = cells[i + 1] - 1;
    *end = 0;
    if (quoted && is_in_quotes(start, end))
      start++, end--;
    while (start < end && is_blank(*start))
      start++;
    while (start < end && is_blank(end[-1]))
      end--;
    *end = 0;
    cells[i] = start;
    filled |= start < end;
  }
  if (filled)
    visit(s, (const char *const *)cells, count, (size_t)(line + size - cells[0]));
  s->line++;
  return true;
}

static moonlet_status parse(csv_state *s, char *text, size_t size) {
  for (char *end = text + size, *next; text < end && !s->stop; text = next) {
    char *newline = memchr(text, '\n', (size_t)(end - text));
    next = newline ? newline + 1 : end;
    size_t length = (size_t)(next - text);
    bool whole = newline && s->parser.pstate == BEFORE_A_ROW && !s->after_return;
    if (!(whole && take_plain_line(s, text, length - 1)) &&
        csv_parse(&s->parser, text, length, take_cell, take_row, s) != length)
      return out_of_memory(s->error);
    TRY(s->status);
  }
  if (s->parser.entry_pos <= LONGEST_ROW)
    return MOONLET_OK;
  return s->parser.quoted ? fail_quote(s) : fail_large_row(s);
}

/* Leaves a character that is cut in two for the next piece. */
static moonlet_status convert_and_parse(csv_state *s, size_t *size) {
  char *from = s->in, *to = s->out;
  size_t left = *size, room = sizeof s->out - CSV_SLACK;
  bool bad = iconv(s->converter, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ;
  TRY(parse(s, s->out, (size_t)(to - s->out)));
  if (!s->stop && (bad || left == *size))
    return bad_file(s->error, "%s: line %" PRId64 ": the text is not in the expected encoding",
                    s->reading->file->path, s->line);
  *size -= left;
  return MOONLET_OK;
}

/* Gives the offset of the text. */
static moonlet_status choose_encoding(csv_state *s, int64_t *offset) {
  const input_file *file = s->reading->file;
  const char *encoding = s->reading->encoding;
  char start[64] = "";
  size_t size = (size_t)min64(file->size, sizeof start);
  TRY(input_file_read(file, 0, start, (int64_t)size, s->error));
  *offset = memcmp(start, "\xef\xbb\xbf", 3) ? 0 : 3;
  if (!memcmp(start, "\xff\xfe", 2) || !memcmp(start, "\xfe\xff", 2))
    encoding = "UTF-16";
  if (!memcmp(start, "PK\3\4", 4) || !memcmp(start, "\xd0\xcf\x11\xe0", 4))
    return bad_file(s->error, "%s: it is a workbook or an archive; save the sheet as CSV",
                    file->path);
  if (!*encoding && size > 1 && !start[0] != !start[1])
    encoding = start[0] ? "UTF-16LE" : "UTF-16BE";
  if (!*encoding && (!size || memchr(start, 0, min64((int64_t)size, 16))))
    return fail_foreign(file, "CSV text", s->error);
  if (*offset || !*encoding)
    return MOONLET_OK;
  iconv_t converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)converter == -1)
    return invalid(s->error, "no encoding '%s'; `iconv --list` names them", encoding);
  s->converter = converter;
  return MOONLET_OK;
}

static moonlet_status read_pieces(csv_state *s) {
  const input_file *file = s->reading->file;
  int64_t offset;
  TRY(choose_encoding(s, &offset));
  while (offset < file->size && !s->stop) {
    size_t size = (size_t)min64(PIECE, file->size - offset);
    TRY(input_file_read(file, offset, s->in, (int64_t)size, s->error));
    TRY(s->converter ? convert_and_parse(s, &size) : parse(s, s->in, size));
    offset += (int64_t)size;
  }
  if (!s->stop && s->parser.quoted && s->parser.pstate == INSIDE_A_CELL)
    return fail_quote(s);
  csv_fini(&s->parser, take_cell, take_row, s);
  return s->status;
}

moonlet_status csv_read(const csv_reading *reading, moonlet_error *error) {
  csv_state *s = malloc(sizeof *s);
  if (!s)
    return out_of_memory(error);
  memset(s, 0, offsetof(csv_state, in)); /* pages of the buffers that go unused cost nothing */
  s->reading = reading;
  s->error = error;
  s->line = 1;
  csv_init(&s->parser, CSV_REPALL_NL);
  csv_set_delim(&s->parser, (unsigned char)reading->separator);
  csv_set_blk_size(&s->parser, PIECE);
  moonlet_status status = read_pieces(s);
  if (s->converter)
    iconv_close(s->converter);
  csv_free(&s->parser);
  free(s->cells.items);
  free(s->text);
  free(s);
  return status;
}
