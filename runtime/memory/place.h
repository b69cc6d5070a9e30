#ifndef MEMORY_PLACE_H
#define MEMORY_PLACE_H

#include "moonlet/plan.h"

/* The most bytes that are live at once: no placement has a smaller arena. */
moonlet_status place_lower_bound(const moonlet_buffer *buffers, size_t count, int64_t *bound,
                                 moonlet_error *error);

#endif
