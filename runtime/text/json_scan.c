#include "text/json_scan.h"

#include <utf8proc.h>

char scan_peek(json_scan *s) {
  while (*s->at == ' ' || *s->at == '\n' || *s->at == '\r' || *s->at == '\t')
    s->at++;
  return (char)(s->broken ? '\0' : *s->at);
}

void scan_expect(json_scan *s, char wanted) {
  if (scan_peek(s) == wanted)
    s->at++;
  else
    s->broken = true;
}

bool scan_more(json_scan *s, char close) {
  char next = scan_peek(s);
  s->at += next == close || next == ',';
  s->broken |= !next;
  return next && next != close;
}

static int32_t take_hex(json_scan *s) {
  char digits[5] = {0};
  if (strspn(s->at, "0123456789abcdefABCDEF") < 4) {
    s->broken = true;
    return 0;
  }
  memcpy(digits, s->at, 4);
  s->at += 4;
  return (int32_t)strtol(digits, NULL, 16);
}

/* From just after the backslash. */
static int32_t take_escape(json_scan *s) {
  static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  if (*s->at != 'u') {
    const char *letter = *s->at ? strchr(letters, *s->at++) : NULL;
    s->broken |= !letter;
    return letter ? meanings[letter - letters] : 0;
  }
  s->at++;
  int32_t code = take_hex(s);
  if ((code & 0xFC00) == 0xD800 && s->at[0] == '\\' && s->at[1] == 'u') {
    s->at += 2;
    code = 0x10000 + ((code & 0x3FF) << 10 | (take_hex(s) & 0x3FF));
  }
  return code;
}

slice scan_string(json_scan *s) {
  scan_expect(s, '"');
  char *begin = s->at, *end = begin;
  while (!s->broken && *s->at && *s->at != '"') {
    char next = *s->at++;
    if (next == '\\')
      end += utf8proc_encode_char(take_escape(s), (uint8_t *)end);
    else
      *end++ = next;
  }
  scan_expect(s, '"');
  return (slice){begin, (size_t)(end - begin)};
}

int64_t scan_integer(json_scan *s) {
  const char *begin = s->at;
  int64_t integer = strtoll(begin, &s->at, 10);
  s->broken |= s->at == begin;
  return integer;
}

static void skip_string(json_scan *s) {
  scan_expect(s, '"');
  while (*s->at && *s->at != '"')
    s->at += s->at[0] == '\\' && s->at[1] ? 2 : 1;
  scan_expect(s, '"');
}

void scan_skip(json_scan *s) {
  for (int64_t depth = 0;;) {
    char next = scan_peek(s);
    bool closes = next == '}' || next == ']';
    s->broken |= !next;
    if (!next || (depth == 0 && (closes || next == ',')))
      return;
    depth += (next == '{' || next == '[') - closes;
    if (next == '"')
      skip_string(s);
    else
      s->at++;
  }
}

bool scan_find(json_scan *s, const char *key) {
  scan_expect(s, '{');
  while (scan_more(s, '}') && scan_peek(s)) {
    const char *begin = s->at + 1;
    skip_string(s);
    bool found = !s->broken && slice_is((slice){begin, (size_t)(s->at - 1 - begin)}, key);
    scan_expect(s, ':');
    if (found)
      return !s->broken;
    scan_skip(s);
  }
  return false;
}
