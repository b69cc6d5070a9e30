/* Added tokens, which are cut out of a text before the rest is split into words. */
#ifndef TEXT_ADDED_H
#define TEXT_ADDED_H

#include "text/vocabulary.h"

typedef struct {
  int32_t id;
  bool special, normalized;
  bool single_word, strips_left, strips_right;
  slice pattern;
  int shorter; /* the longest other token of its set that its pattern starts with, or -1 */
} added_token;

/* Owns its patterns. Zeroed, it is empty. */
typedef struct {
  LIST(added_token) tokens;
  bool first_bytes[256];
} added_set;

moonlet_status added_put(added_set *set, added_token token, slice pattern, moonlet_error *error);
/* Comes after the last added_put. */
void added_sort(added_set *set);
void added_clear(added_set *set);

/* The longest one that the text starts with, or NULL. */
const added_token *added_at(const added_set *set, slice text);

typedef struct {
  int32_t id;        /* NO_TOKEN at the end of the text */
  size_t begin, end; /* with the spaces that it strips */
} added_match;

added_match added_next(const added_set *set, slice text, size_t from, bool with_special);

#endif
