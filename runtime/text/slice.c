#include "text/slice.h"

#include <utf8proc.h>

size_t utf8_length(slice text) {
  size_t at = 0;
  for (ptrdiff_t size; at < text.length; at += (size_t)size) {
    size = (uint8_t)text.text[at] < 0x80
               ? 1
               : utf8proc_iterate((const uint8_t *)text.text + at, (ptrdiff_t)(text.length - at),
                                  &(int32_t){0});
    if (size < 0)
      break;
  }
  return at;
}
