/* Text to ids. Each function hands smaller stretches to the one above it. */
#include "text/bpe.h"
#include "text/tokenizer.h"

enum { LONGEST_WHOLE_WORD = 1024 };

typedef struct {
  const moonlet_tokenizer *t;
  moonlet_special special;
  moonlet_error *error;
  LIST(int32_t) ids;
  bpe_work bpe;
  pcre2_match_data *match;
  buffer normalized[2], unescaped, prefixed;
} encoder;

static bool add_unknown(encoder *e, bool after_unknown) {
  return e->t->fallback == NO_TOKEN || (after_unknown && e->t->fuses_unknown) ||
         LIST_PUSH(e->ids, e->t->fallback);
}

static bool add_bytes(encoder *e, slice word) {
  bool fits = true, after_unknown = false;
  for (size_t i = 0; i < word.length && fits; i++) {
    int32_t id = e->t->byte_ids[(uint8_t)word.text[i]];
    fits = id == NO_TOKEN ? add_unknown(e, after_unknown) : LIST_PUSH(e->ids, id);
    after_unknown = id == NO_TOKEN;
  }
  return fits;
}

static bool has_byte_tokens(const moonlet_tokenizer *t, slice character) {
  for (size_t i = 0; i < character.length; i++)
    if (t->byte_ids[(uint8_t)character.text[i]] == NO_TOKEN)
      return false;
  return true;
}

static bool add_characters(encoder *e, slice word) {
  bool fits = true, after_unknown = false;
  for (size_t at = 0; at < word.length && fits;) {
    slice character = slice_part(word, at, character_end(word, at));
    int32_t id = vocabulary_find(&e->t->vocabulary, character);
    bool unknown = id == NO_TOKEN && !has_byte_tokens(e->t, character);
    if (unknown)
      fits = add_unknown(e, after_unknown);
    else
      fits = id == NO_TOKEN ? add_bytes(e, character) : LIST_PUSH(e->ids, id);
    after_unknown = unknown;
    at += character.length;
  }
  return fits;
}

static int32_t find_whole(const moonlet_tokenizer *t, slice word) {
  char spelling[2 * LONGEST_WHOLE_WORD];
  if (!t->whole_words || word.length > LONGEST_WHOLE_WORD)
    return NO_TOKEN;
  if (t->info.byte_level)
    word = (slice){spelling, spell_bytes(word, spelling)};
  int32_t id = vocabulary_find(&t->vocabulary, word);
  return moonlet_tokenizer_token(t, id).kind == MOONLET_TOKEN_NORMAL ? id : NO_TOKEN;
}

static moonlet_status encode_word(encoder *e, slice word) {
  int32_t whole = find_whole(e->t, word);
  if (whole != NO_TOKEN)
    return LIST_PUSH(e->ids, whole) ? MOONLET_OK : out_of_memory(e->error);
  int first = e->ids.count;
  if (!(e->t->info.byte_level ? add_bytes(e, word) : add_characters(e, word)))
    return out_of_memory(e->error);
  int count = e->ids.count - first;
  if (count && !bpe_merge(&e->t->vocabulary, &e->bpe, e->ids.items + first, &count))
    return out_of_memory(e->error);
  e->ids.count = first + count;
  return MOONLET_OK;
}

static moonlet_status split_at_signs(encoder *e, slice text) {
  slice sign = slice_of(SPACE_SIGN);
  size_t begin = 0;
  bool after_sign = true;
  for (size_t at = 0; at < text.length; at = character_end(text, at)) {
    bool is_sign = slice_starts(slice_part(text, at, text.length), sign);
    if (is_sign && (e->t->splits_at_signs || (e->t->signs_lead && !after_sign))) {
      TRY(encode_word(e, slice_part(text, begin, at)));
      begin = at;
    }
    after_sign = is_sign;
  }
  return encode_word(e, slice_part(text, begin, text.length));
}

static moonlet_status split(encoder *e, slice text, int level) {
  if (!text.length)
    return MOONLET_OK;
  if (level == e->t->split_count)
    return e->t->info.byte_level ? encode_word(e, text) : split_at_signs(e, text);
  const size_t *found = pcre2_get_ovector_pointer(e->match);
  size_t at = 0;
  while (at < text.length) {
    int result = pcre2_match(e->t->splits[level].code, (PCRE2_SPTR)text.text, text.length, at,
                             PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, e->match, NULL);
    if (result == PCRE2_ERROR_NOMATCH)
      break;
    size_t begin = found[0], end = found[1];
    if (result < 0 || begin < at || end <= begin)
      return invalid(e->error, "the pre-tokenizer's pattern takes too many steps on this text");
    TRY(split(e, slice_part(text, at, begin), level + 1));
    TRY(split(e, slice_part(text, begin, end), level + 1));
    at = end;
  }
  return split(e, slice_part(text, at, text.length), level + 1);
}

static moonlet_status unescape(encoder *e, slice *text) {
  if (e->special != MOONLET_SPECIAL_UNLESS_ESCAPED ||
      !memchr(text->text, ESCAPE_MARK, text->length))
    return MOONLET_OK;
  buffer *out = &e->unescaped;
  out->length = 0;
  if (!buffer_reserve(out, text->length))
    return out_of_memory(e->error);
  for (size_t i = 0; i < text->length; i++)
    if (text->text[i] != ESCAPE_MARK)
      out->text[out->length++] = text->text[i];
  *text = buffer_slice(out);
  return MOONLET_OK;
}

static moonlet_status pre_tokenize(encoder *e, slice text, bool first) {
  const moonlet_tokenizer *t = e->t;
  TRY(unescape(e, &text));
  bool bytes = t->info.byte_level;
  slice space = slice_of(bytes ? " " : SPACE_SIGN);
  bool prefixed = (t->prefix == PREFIX_ALWAYS || (t->prefix == PREFIX_FIRST && first)) &&
                  !slice_starts(text, space) && !slice_starts(text, slice_of(" "));
  if (bytes && !prefixed)
    return split(e, text, 0);
  buffer *out = &e->prefixed;
  out->length = 0;
  if ((prefixed && !buffer_add(out, space)) ||
      !(bytes ? buffer_add(out, text) : add_with_signs(out, text)))
    return out_of_memory(e->error);
  return split(e, buffer_slice(out), 0);
}

/* Runs once on the text as given, and again on each normalized stretch. */
static moonlet_status cut_out_added(encoder *e, slice text, bool normalized, bool first) {
  for (size_t at = 0; at < text.length;) {
    added_match match =
        added_next(&e->t->added[normalized], text, at, e->special != MOONLET_SPECIAL_AS_TEXT);
    slice before = slice_part(text, at, match.begin);
    if (before.length && normalized) {
      TRY(pre_tokenize(e, before, first && at == 0));
    } else if (before.length) {
      TRY(tokenizer_normalize(e->t, &before, e->normalized, e->error));
      TRY(cut_out_added(e, before, true, at == 0));
    }
    if (match.id != NO_TOKEN && !LIST_PUSH(e->ids, match.id))
      return out_of_memory(e->error);
    at = match.end;
  }
  return MOONLET_OK;
}

static moonlet_status check_utf8(slice text, bool escaped, moonlet_error *error) {
  for (size_t at = 0;; at++) {
    at += utf8_length(slice_part(text, at, text.length));
    if (at == text.length)
      return MOONLET_OK;
    if (!escaped || text.text[at] != ESCAPE_MARK)
      return invalid(error, "the text is not valid UTF-8, at byte %zu", at + 1);
  }
}

moonlet_status moonlet_tokenizer_encode(const moonlet_tokenizer *tokenizer, const char *text,
                                        size_t length, moonlet_special special, int32_t **ids,
                                        size_t *count, moonlet_error *error) {
  *ids = NULL, *count = 0;
  slice all = {text, length};
  TRY(check_utf8(all, special == MOONLET_SPECIAL_UNLESS_ESCAPED, error));
  encoder e = {tokenizer, special, error, .match = pcre2_match_data_create(1, NULL)};
  moonlet_status status = e.match ? cut_out_added(&e, all, false, true) : out_of_memory(error);
  if (status == MOONLET_OK)
    *ids = e.ids.items, *count = (size_t)e.ids.count;
  else
    free(e.ids.items);
  bpe_clear(&e.bpe);
  pcre2_match_data_free(e.match);
  free(e.normalized[0].text);
  free(e.normalized[1].text);
  free(e.unescaped.text);
  free(e.prefixed.text);
  return status;
}

size_t moonlet_tokenizer_escape(const moonlet_tokenizer *tokenizer, const char *text, size_t length,
                                char *escaped) {
  slice all = {text, length};
  size_t used = 0;
  for (size_t at = 0; at < length;) {
    bool special = added_at(&tokenizer->special, slice_part(all, at, length)) != NULL;
    for (size_t end = character_end(all, at); at < end; at++)
      escaped[used++] = text[at];
    if (special)
      escaped[used++] = ESCAPE_MARK;
  }
  return used;
}
