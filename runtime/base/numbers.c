#include "base/numbers.h"

#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static locale_t c_locale;

static void make_c_locale(void) {
  c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

/* For this thread alone. Gives the locale to go back to. */
static locale_t use_c_locale(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_c_locale);
  return uselocale(c_locale);
}

double number_parse(const char *text, const char **end) {
  locale_t hosts = use_c_locale();
  double x = strtod(text, (char **)end);
  uselocale(hosts);
  return x;
}

int number_print(char *text, size_t size, const char *format, ...) {
  locale_t hosts = use_c_locale();
  va_list args;
  va_start(args, format);
  int length = vsnprintf(text, size, format, args);
  va_end(args);
  uselocale(hosts);
  return length;
}

const char *number_format(double x, char text[NUMBER_TEXT_SIZE]) {
  if (isnan(x))
    return strcpy(text, "nan");
  for (int digits = is_exact_integer(x) ? 17 : 15; digits <= 17; digits++) {
    number_print(text, NUMBER_TEXT_SIZE, "%.*g", digits, x);
    if (number_parse(text, NULL) == x)
      break;
  }
  return text;
}

static const char unit_letters[] = "KMGT";

/* 0 if it is no unit. A bare letter is binary, as in `ulimit` and `docker run -m`. */
static double unit_size(const char *unit) {
  char upper[4] = "";
  if (strlen(unit) >= sizeof upper)
    return 0;
  for (int i = 0; unit[i]; i++)
    upper[i] = unit[i] >= 'a' && unit[i] <= 'z' ? unit[i] - 'a' + 'A' : unit[i];
  if (!upper[0] || !strcmp(upper, "B"))
    return 1;
  const char *letter = strchr(unit_letters, upper[0]);
  bool decimal = !strcmp(upper + 1, "B"), binary = !upper[1] || !strcmp(upper + 1, "IB");
  if (!letter || !(decimal || binary))
    return 0;
  return pow(decimal ? 1000 : 1024, (double)(letter - unit_letters + 1));
}

moonlet_status moonlet_parse_bytes(const char *text, int64_t *bytes, moonlet_error *error) {
  const char *digits = text + strspn(text, " "), *end = digits;
  double amount = strpbrk(digits, "xX") ? NAN : number_parse(digits, &end);
  double unit = unit_size(end + strspn(end, " "));
  if (end == digits || unit == 0 || !(amount >= 0))
    return invalid(error, "'%s' is not a size such as \"64MiB\" or \"1.5GB\"", text);
  if (amount * unit > EXACT_INTEGER_MAX)
    return invalid(error, "the size '%s' is too large", text);
  *bytes = llround(amount * unit);
  return MOONLET_OK;
}

const char *moonlet_format_bytes(int64_t bytes, char text[MOONLET_BYTES_TEXT_SIZE]) {
  double amount = (double)bytes;
  int unit = -1;
  for (; fabs(amount) >= 1023.95 && unit_letters[unit + 1]; unit++)
    amount /= 1024;
  if (unit < 0)
    number_print(text, MOONLET_BYTES_TEXT_SIZE, "%d B", (int)bytes);
  else
    number_print(text, MOONLET_BYTES_TEXT_SIZE, "%.1f %ciB", amount, unit_letters[unit]);
  return text;
}
