/* Prints into memory. glibc's open_memstream loses bytes without a sign when memory runs out. */
#ifndef BASE_TEXT_STREAM_H
#define BASE_TEXT_STREAM_H

#include "base/error.h"

#include <stdio.h>

/* It must not move while it is open. */
typedef struct {
  FILE *out;
  char *text; /* once it is closed: all that was printed and a 0, for the caller to free */
  size_t size, room;
} text_stream;

moonlet_status text_stream_open(text_stream *stream, moonlet_error *error);
/* On failure the text is NULL. */
moonlet_status text_stream_close(text_stream *stream, moonlet_error *error);

#endif
