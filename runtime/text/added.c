#include "text/added.h"

#include <utf8proc.h>

moonlet_status added_put(added_set *set, added_token token, slice pattern, moonlet_error *error) {
  /* A part of a character would cut one in two, and PCRE2 trusts its text to be whole. */
  if (!pattern.length || utf8_length(pattern) < pattern.length)
    return MOONLET_OK;
  buffer copy = {0};
  bool copied = buffer_add(&copy, pattern);
  token.pattern = buffer_slice(&copy);
  if (!copied || !LIST_PUSH(set->tokens, token)) {
    free(copy.text);
    return out_of_memory(error);
  }
  set->first_bytes[(uint8_t)pattern.text[0]] = true;
  return MOONLET_OK;
}

static int compare_slices(slice a, slice b) {
  int order = memcmp(a.text, b.text, a.length < b.length ? a.length : b.length);
  return order ? order : (a.length > b.length) - (a.length < b.length);
}

static int compare_tokens(const void *a, const void *b) {
  const added_token *first = a, *second = b;
  int order = compare_slices(first->pattern, second->pattern);
  return order ? order : second->id - first->id;
}

/* In sorted order, every pattern that a text starts with also starts the last one not above it. */
static int longest_from(const added_set *set, int last, slice text) {
  while (last >= 0 && !slice_starts(text, set->tokens.items[last].pattern))
    last = set->tokens.items[last].shorter;
  return last;
}

void added_sort(added_set *set) {
  if (set->tokens.count)
    qsort(set->tokens.items, (size_t)set->tokens.count, sizeof(added_token), compare_tokens);
  for (int i = 0; i < set->tokens.count; i++)
    set->tokens.items[i].shorter = longest_from(set, i - 1, set->tokens.items[i].pattern);
}

void added_clear(added_set *set) {
  for (int i = 0; i < set->tokens.count; i++)
    free((void *)set->tokens.items[i].pattern.text);
  free(set->tokens.items);
}

const added_token *added_at(const added_set *set, slice text) {
  if (!set->first_bytes[(uint8_t)text.text[0]])
    return NULL;
  int low = 0, high = set->tokens.count;
  while (low < high) {
    int middle = (low + high) / 2;
    if (compare_slices(set->tokens.items[middle].pattern, text) <= 0)
      low = middle + 1;
    else
      high = middle;
  }
  int found = longest_from(set, low - 1, text);
  return found < 0 ? NULL : &set->tokens.items[found];
}

static int32_t character_at(slice text, size_t at) {
  int32_t code = -1;
  if (at < text.length)
    utf8proc_iterate((const uint8_t *)text.text + at, (ptrdiff_t)(text.length - at), &code);
  return code;
}

static size_t previous_character(slice text, size_t at) {
  do
    at--;
  while (at > 0 && continues_character(text.text[at]));
  return at;
}

static bool is_space(int32_t code) {
  utf8proc_category_t kind = utf8proc_category(code);
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (kind >= UTF8PROC_CATEGORY_ZS && kind <= UTF8PROC_CATEGORY_ZP);
}

static bool is_in_word(int32_t code) {
  utf8proc_category_t kind = utf8proc_category(code);
  return (kind >= UTF8PROC_CATEGORY_LU && kind <= UTF8PROC_CATEGORY_NL) ||
         kind == UTF8PROC_CATEGORY_PC || code == 0x200C || code == 0x200D;
}

static bool stands_alone(slice text, size_t begin, size_t end) {
  return !is_in_word(character_at(text, end)) &&
         (begin == 0 || !is_in_word(character_at(text, previous_character(text, begin))));
}

static added_match with_spaces(const added_token *token, slice text, size_t from, size_t begin) {
  size_t end = begin + token->pattern.length;
  while (token->strips_left && begin > from &&
         is_space(character_at(text, previous_character(text, begin))))
    begin = previous_character(text, begin);
  while (token->strips_right && is_space(character_at(text, end)))
    end = character_end(text, end);
  return (added_match){token->id, begin < from ? from : begin, end};
}

added_match added_next(const added_set *set, slice text, size_t from, bool with_special) {
  for (size_t at = from; set->tokens.count && at < text.length; at++) {
    const added_token *token = added_at(set, slice_part(text, at, text.length));
    if (!token)
      continue;
    size_t end = at + token->pattern.length;
    if ((with_special || !token->special) && (!token->single_word || stands_alone(text, at, end)))
      return with_spaces(token, text, from, at);
    at = end - 1;
  }
  return (added_match){NO_TOKEN, text.length, text.length};
}
