/* Reference counts that may be shared between threads. */
#ifndef BASE_REFERENCES_H
#define BASE_REFERENCES_H

#include <stdatomic.h>
#include <stdbool.h>

typedef atomic_int references;

static inline void reference_add(references *count) {
  atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}

/* True if that was the last. */
static inline bool reference_drop(references *count) {
  return atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
}

#endif
