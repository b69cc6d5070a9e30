/* A test with a long form. `make soak` runs the programs that include this, with MOONLET_SOAK=1. */
#ifndef TESTS_SOAK_H
#define TESTS_SOAK_H

#include <stdio.h>
#include <stdlib.h>

static inline long soak_count(long quick, long full) {
  return getenv("MOONLET_SOAK") ? full : quick;
}

/* Says how much a long form did. */
static inline void soak_report(long count, const char *what) {
  if (getenv("MOONLET_SOAK"))
    printf("soak: %ld %s\n", count, what);
}

#endif
