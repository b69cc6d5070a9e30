/* The steps that put a waiting value in 16 bits and take it out again. */
#ifndef EXEC_NARROWING_H
#define EXEC_NARROWING_H

#include "memory/schedule.h"

extern const op op_narrow;

/* `stored` is MOONLET_F16 or MOONLET_BF16. */
const op_call *narrowing_call(const task *t, moonlet_dtype stored, call_frame *frame);

#endif
