/* Numbers to and from text, with a point for decimals whatever the host's locale. */
#ifndef BASE_NUMBERS_H
#define BASE_NUMBERS_H

#include "base/error.h"

#include <math.h>

enum { NUMBER_TEXT_SIZE = 32 };
/* A double holds every integer up to this one. */
#define EXACT_INTEGER_MAX 0x1p53

static inline bool is_exact_integer(double x) {
  return fabs(x) <= EXACT_INTEGER_MAX && x == (double)(int64_t)x;
}

/* Like strtod and snprintf. */
double number_parse(const char *text, const char **end);
int number_print(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
/* Short text that reads back as the same double. Returns `text`. */
const char *number_format(double x, char text[NUMBER_TEXT_SIZE]);
/* The text lasts to the end of the enclosing block. */
#define NUMBER_TEXT(x) number_format(x, (char[NUMBER_TEXT_SIZE]){0})

#endif
