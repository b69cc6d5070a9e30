/* Letter case in ASCII. The C library's follows the host's locale, where I may not pair with i. */
#ifndef BASE_LETTERS_H
#define BASE_LETTERS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline char lower_case(char c) {
  return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

/* Whether the texts agree but for letter case, up to their end or for `most` bytes. */
static inline bool same_start(const char *a, const char *b, size_t most) {
  for (size_t i = 0; i < most && (a[i] || b[i]); i++)
    if (lower_case(a[i]) != lower_case(b[i]))
      return false;
  return true;
}

static inline bool same_letters(const char *a, const char *b) {
  return same_start(a, b, SIZE_MAX);
}

#endif
