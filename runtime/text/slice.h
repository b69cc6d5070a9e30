/* Borrowed bytes, and growing ones. */
#ifndef TEXT_SLICE_H
#define TEXT_SLICE_H

#include "base/list.h"

#include <stdint.h>

typedef struct {
  const char *text;
  size_t length;
} slice;

/* For "%.*s" in a message. */
#define SLICE_SHOWN(s) (int)((s).length < 80 ? (s).length : 80), (s).text

static inline slice slice_of(const char *text) {
  return (slice){text, strlen(text)};
}

static inline slice slice_part(slice s, size_t begin, size_t end) {
  return (slice){s.text + begin, end - begin};
}

static inline bool slice_starts(slice s, slice start) {
  return s.length >= start.length && (!start.length || !memcmp(s.text, start.text, start.length));
}

static inline bool slice_equal(slice a, slice b) {
  return a.length == b.length && slice_starts(a, b);
}

static inline bool slice_is(slice s, const char *text) {
  return slice_equal(s, slice_of(text));
}

static inline bool continues_character(char byte) {
  return ((uint8_t)byte & 0xC0) == 0x80;
}

/* Where the UTF-8 character at `at` ends. */
static inline size_t character_end(slice s, size_t at) {
  do
    at++;
  while (at < s.length && continues_character(s.text[at]));
  return at;
}

/* Of its longest start that is valid UTF-8. */
size_t utf8_length(slice text);

/* Zeroed, it is empty; freed with free(text). */
typedef struct {
  char *text;
  size_t length, capacity;
} buffer;

/* Each is false if memory ran out. */
static inline bool buffer_reserve(buffer *b, size_t more) {
  if (b->text && more <= b->capacity - b->length)
    return true;
  size_t capacity = b->length + b->length / 2 + more + 64;
  char *grown = realloc(b->text, capacity);
  if (grown)
    b->text = grown, b->capacity = capacity;
  return grown != NULL;
}

static inline bool buffer_add(buffer *b, slice s) {
  if (!buffer_reserve(b, s.length))
    return false;
  if (s.length)
    memcpy(b->text + b->length, s.text, s.length);
  b->length += s.length;
  return true;
}

static inline slice buffer_slice(const buffer *b) {
  return (slice){b->text ? b->text : "", b->length};
}

#endif
