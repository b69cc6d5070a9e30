#ifndef MEMORY_PLACE_H
#define MEMORY_PLACE_H

#include "moonlet/plan.h"

/* The most bytes that are live at once: no placement has a smaller arena. */
moonlet_status place_lower_bound(const moonlet_buffer *buffers, size_t count, int64_t *bound,
                                 moonlet_error *error);
/* Like moonlet_place with no time, but it works much longer, until the arena fits in `room`. */
moonlet_status place_within(moonlet_buffer *buffers, size_t count, int64_t room, int64_t *arena,
                            moonlet_error *error);

#endif
