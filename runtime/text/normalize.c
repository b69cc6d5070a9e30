#include "text/tokenizer.h"

#include <utf8proc.h>

bool add_with_signs(buffer *out, slice text) {
  for (size_t at = 0;;) {
    const char *space = memchr(text.text + at, ' ', text.length - at);
    size_t end = space ? (size_t)(space - text.text) : text.length;
    if (!buffer_add(out, slice_part(text, at, end)) ||
        (space && !buffer_add(out, slice_of(SPACE_SIGN))))
      return false;
    if (!space)
      return true;
    at = end + 1;
  }
}

static bool is_beyond_ascii(char byte) {
  return (uint8_t)byte >= 0x80 && byte != ESCAPE_MARK;
}

/* utf8proc puts a run of marks in order in quadratic time. Some modifier letters become marks. */
static moonlet_status check_marks(slice text, moonlet_error *error) {
  enum { MOST_MARKS = 1024 };
  for (size_t at = 0, run = 0; text.length > MOST_MARKS && at < text.length;
       at = character_end(text, at)) {
    int32_t code;
    utf8proc_iterate((const uint8_t *)text.text + at, (ptrdiff_t)(text.length - at), &code);
    const utf8proc_property_t *about = utf8proc_get_property(code);
    bool is_mark = about->combining_class || about->category == UTF8PROC_CATEGORY_MN ||
                   about->category == UTF8PROC_CATEGORY_LM;
    run = is_mark ? run + 1 : 0;
    if (run > MOST_MARKS)
      return invalid(error, "the text has more than %d combining marks in a row", MOST_MARKS);
  }
  return MOONLET_OK;
}

static moonlet_status add_in_form(buffer *out, slice text, normalizer form, moonlet_error *error) {
  TRY(check_marks(text, error));
  bool composes = form == NORMALIZE_NFC || form == NORMALIZE_NFKC;
  bool compatible = form == NORMALIZE_NFKC || form == NORMALIZE_NFKD;
  utf8proc_option_t options = UTF8PROC_STABLE | (composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                              (compatible ? UTF8PROC_COMPAT : 0);
  uint8_t *result = NULL;
  ptrdiff_t length =
      utf8proc_map((const uint8_t *)text.text, (ptrdiff_t)text.length, &result, options);
  if (length < 0)
    return invalid(error, "the text cannot be normalized: %s", utf8proc_errmsg(length));
  bool fits = buffer_add(out, (slice){(const char *)result, (size_t)length});
  free(result);
  return fits ? MOONLET_OK : out_of_memory(error);
}

/* ASCII is the same in every form and joins nothing before it, so only the runs of other
 * characters are converted, each with the letter that it may sit on. */
static moonlet_status add_normalized(buffer *out, slice text, normalizer form,
                                     moonlet_error *error) {
  for (size_t at = 0; at < text.length;) {
    size_t begin = at;
    while (begin < text.length && !is_beyond_ascii(text.text[begin]))
      begin++;
    size_t end = begin;
    while (end < text.length && is_beyond_ascii(text.text[end]))
      end++;
    begin -= begin > at && end > begin && text.text[begin - 1] != ESCAPE_MARK;
    if (!buffer_add(out, slice_part(text, at, begin)))
      return out_of_memory(error);
    if (end > begin)
      TRY(add_in_form(out, slice_part(text, begin, end), form, error));
    at = end;
  }
  return MOONLET_OK;
}

moonlet_status tokenizer_normalize(const moonlet_tokenizer *t, slice *text, buffer room[2],
                                   moonlet_error *error) {
  for (int i = 0; i < t->normalizer_count && text->length; i++) {
    buffer *out = &room[i % 2];
    bool fits = true;
    out->length = 0;
    if (t->normalizers[i] == NORMALIZE_PREPEND_SIGN)
      fits = buffer_add(out, slice_of(SPACE_SIGN)) && buffer_add(out, *text);
    else if (t->normalizers[i] == NORMALIZE_SPACES_TO_SIGNS)
      fits = add_with_signs(out, *text);
    else
      TRY(add_normalized(out, *text, t->normalizers[i], error));
    if (!fits)
      return out_of_memory(error);
    *text = buffer_slice(out);
  }
  return MOONLET_OK;
}
