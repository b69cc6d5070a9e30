/* An array seen as lines along one of its axes. */
#ifndef KERNELS_LINES_H
#define KERNELS_LINES_H

#include "kernels/copy.h"
#include "kernels/threads.h"

/* outer x length x inner. There are outer * inner lines, numbered like the result of reducing
 * each; the elements of one lie `inner` apart. */
typedef struct {
  int64_t outer, length, inner;
} lines;

enum { BUNDLE_MAX_LINES = 1024 };

/* Consecutive lines: whole rows if `inner` is 1, else columns that lie side by side. */
typedef struct {
  int64_t first, count, offset;
} bundle;

static inline int64_t lines_elements(lines along) {
  return along.outer * along.length * along.inner;
}

static inline int64_t line_offset(lines along, int64_t line) {
  return line / along.inner * along.length * along.inner + line % along.inner;
}

static inline span share_of_lines(worker self, lines along) {
  enum { WIDE = 128, GRAIN = 16 };
  return worker_share(self, along.outer * along.inner, along.inner < WIDE ? along.inner : GRAIN);
}

/* Takes the next bundle off the front of `left`; false once that is empty. */
static inline bool take_bundle(lines along, span *left, bundle *taken) {
  enum { ROW_ELEMENTS = 2048 };
  if (left->begin >= left->end)
    return false;
  int64_t room = along.inner == 1 ? ROW_ELEMENTS / (along.length + 1) + 1
                                  : along.inner - left->begin % along.inner;
  *taken = (bundle){left->begin, min64(min64(room, BUNDLE_MAX_LINES), left->end - left->begin),
                    line_offset(along, left->begin)};
  left->begin += taken->count;
  return true;
}

static inline int64_t integer_at(const void *data, element type, int64_t index) {
  return type == ELEMENT_I64   ? ((const int64_t *)data)[index]
         : type == ELEMENT_I32 ? ((const int32_t *)data)[index]
                               : ((const uint8_t *)data)[index];
}

#endif
