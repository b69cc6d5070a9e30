#include "base/error.h"

#include <stdio.h>
#include <string.h>

static _Thread_local char last_text[MOONLET_ERROR_SIZE];

const char *moonlet_last_error(void) {
  return last_text;
}

static void remember(const moonlet_error *error) {
  memcpy(last_text, error->text, strlen(error->text) + 1);
}

void error_set_list(moonlet_error *error, moonlet_status status, const char *format, va_list args) {
  error->status = status;
  vsnprintf(error->text, sizeof error->text, format, args);
  remember(error);
}

void error_set(moonlet_error *error, moonlet_status status, const char *format, ...) {
  va_list args;
  va_start(args, format);
  error_set_list(error, status, format, args);
  va_end(args);
}

void error_append(moonlet_error *error, const char *format, ...) {
  size_t used = strlen(error->text);
  va_list args;
  va_start(args, format);
  vsnprintf(error->text + used, sizeof error->text - used, format, args);
  va_end(args);
  remember(error);
}

moonlet_status error_within(moonlet_error *error, const char *format, ...) {
  moonlet_error cause = *error;
  va_list args;
  va_start(args, format);
  error_set_list(error, cause.status, format, args);
  va_end(args);
  error_append(error, ": %s", cause.text);
  return cause.status;
}

moonlet_status error_adopt(moonlet_error *error, const moonlet_error *failure) {
  return fail(error, failure->status, "%s", failure->text);
}
