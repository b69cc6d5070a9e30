#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "moonlet/base.h"

#include <stdarg.h>

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

/* Returns at once from the enclosing function if `call` fails. */
#define TRY(call)                                                                                  \
  do {                                                                                             \
    moonlet_status tried = (call);                                                                 \
    if (tried != MOONLET_OK)                                                                       \
      return tried;                                                                                \
  } while (0)

void error_set(moonlet_error *error, moonlet_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);
void error_set_list(moonlet_error *error, moonlet_status status, const char *format, va_list args);

/* Each fills the error and gives its status. Macros, so that static analysis sees the failure. */
#define fail(error, status, ...) (error_set(error, status, __VA_ARGS__), (status))
#define invalid(error, ...) fail(error, MOONLET_INVALID, __VA_ARGS__)
#define out_of_memory(error) fail(error, MOONLET_NO_MEMORY, "out of memory")

/* For messages; the text lasts to the end of the enclosing block. */
#define BYTES_TEXT(bytes) moonlet_format_bytes(bytes, (char[MOONLET_BYTES_TEXT_SIZE]){0})

/* Puts "<where>: " before the message, and returns the error's status. */
moonlet_status error_within(moonlet_error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Takes over a failure of another thread, and returns its status. */
moonlet_status error_adopt(moonlet_error *error, const moonlet_error *failure);
void error_append(moonlet_error *error, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
