#include "base/text_stream.h"

#include <stdlib.h>
#include <string.h>

/* Gives 0 if it cannot, which sets the stream's error. */
static ssize_t append(void *context, const char *bytes, size_t count) {
  text_stream *stream = context;
  if (stream->size + count >= stream->room) {
    size_t room = 2 * stream->size + count + 1;
    char *larger = realloc(stream->text, room);
    if (!larger)
      return 0;
    stream->text = larger;
    stream->room = room;
  }
  memcpy(stream->text + stream->size, bytes, count);
  stream->text[stream->size += count] = 0;
  return (ssize_t)count;
}

moonlet_status text_stream_open(text_stream *stream, moonlet_error *error) {
  *stream = (text_stream){fopencookie(stream, "w", (cookie_io_functions_t){.write = append})};
  return stream->out ? MOONLET_OK : out_of_memory(error);
}

moonlet_status text_stream_close(text_stream *stream, moonlet_error *error) {
  bool failed = ferror(stream->out);
  if (fclose(stream->out) == 0 && !failed && (stream->text || (stream->text = strdup(""))))
    return MOONLET_OK;
  free(stream->text);
  stream->text = NULL;
  return out_of_memory(error);
}
