/* Sums that go element by element: f32 in double precision, integers in wrapping 64 bits. */
#ifndef KERNELS_RUNNING_SUM_H
#define KERNELS_RUNNING_SUM_H

#include "kernels/lines.h"

/* Each element plus those before it in its line or, with `reverse`, after it. `y` is f32 or i64,
 * and may be `x`. */
void running_sums(lines along, const void *x, element type, bool reverse, void *y);
/* One total for each line. */
void integer_sums(lines along, const void *x, element type, int64_t *y);

#endif
