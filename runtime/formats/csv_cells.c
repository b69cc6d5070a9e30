#include "formats/csv.h"
#include "kernels/integers.h"

#include <math.h>
#include <string.h>

typedef struct {
  uint64_t digits;
  int64_t exponent;
} decimal;

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

/* Up to eight digits without a branch, since their number is hard to predict. Gives how many. */
static inline int read_eight(const char *at, uint64_t *digits) {
  static const uint32_t scales[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
  const uint64_t each = 0x0101010101010101U;
  uint64_t word;
  memcpy(&word, at, sizeof word);
  word ^= '0' * each;
  uint64_t others = ((word + (0x80 - 10) * each) | word) & 0x80 * each;
  int count = others ? __builtin_ctzll(others) / 8 : 8;
  word = word << (32 - 4 * count) << (32 - 4 * count);
  word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ffU;
  word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffffU;
  *digits = *digits * scales[count] + (uint32_t)(word * 10000 + (word >> 32));
  return count;
}

/* Digits beyond what a float could show only count towards the size. */
static inline const char *read_digits(const char *at, decimal *d, int fraction) {
  const char *start = at;
  for (int count = 8; count == 8 && d->digits < 10000000000U; at += count)
    count = read_eight(at, &d->digits);
  for (; is_digit(*at) && d->digits < 100000000000000000U; at++)
    d->digits = d->digits * 10 + (uint64_t)(*at - '0');
  d->exponent -= fraction * (at - start);
  for (; is_digit(*at); at++)
    d->exponent += !fraction;
  return at;
}

/* The length of a separator of thousands at `at`, or 0. */
static int group_mark(const char *at, char mark) {
  if (*at == (mark == '.' ? ',' : '.') || *at == ' ' || *at == '\'')
    return 1;
  return !strncmp(at, "\xc2\xa0", 2) ? 2 : !strncmp(at, "\xe2\x80\xaf", 3) ? 3 : 0;
}

static inline const char *read_groups(const char *at, decimal *d, char mark) {
  for (int length; at && (length = group_mark(at, mark));) {
    const char *end = read_digits(at + length, d, 0);
    at = end - at == length + 3 ? end : NULL;
  }
  return at;
}

static const char *read_exponent(const char *at, decimal *d) {
  int sign = *at == '-' ? -1 : 1, exponent = 0;
  at += *at == '-' || *at == '+';
  if (!is_digit(*at))
    return NULL;
  for (; is_digit(*at); at++)
    exponent = (int)min64(exponent * 10 + (*at - '0'), 9999);
  d->exponent += (int64_t)sign * exponent;
  return at;
}

static inline double value_of(decimal d) {
  static const double powers[] = {1,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                  1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  double digits = (double)(int64_t)d.digits;
  if (d.exponent <= 0 && -d.exponent < COUNT_OF(powers))
    return digits / powers[-d.exponent];
  return d.digits ? digits * pow(10, (double)d.exponent) : 0;
}

bool csv_number(const char *text, char mark, double *value) {
  bool negative = *text == '-';
  text += negative | (*text == '+');
  if (*text == '\xe2' && !negative && !strncmp(text, "\xe2\x88\x92", 3))
    negative = true, text += 3;
  decimal d = {0};
  const char *at = read_digits(text, &d, 0);
  if (at == text && !(*at == mark && is_digit(at[1])))
    return false;
  if (*at && *at != mark && at - text <= 3 && *text != '0')
    at = read_groups(at, &d, mark);
  if (at && *at == mark)
    at = read_digits(at + 1, &d, 1);
  if (at && (*at == 'e' || *at == 'E'))
    at = read_exponent(at + 1, &d);
  *value = (1 - 2 * negative) * value_of(d);
  return at && !*at;
}

bool csv_is_missing(const char *text) {
  static const char *const words[] = {"NA",  "N/A", "n/a",  "#N/A", "NaN",
                                      "nan", "?",   "null", "NULL"};
  for (int i = 0; i < COUNT_OF(words); i++)
    if (*text == *words[i] && !strcmp(text, words[i]))
      return true;
  return !*text;
}
