/* The examples stop at the first failure. */
#ifndef EXAMPLES_CHECK_H
#define EXAMPLES_CHECK_H

#include <moonlet.h>
#include <stdio.h>
#include <stdlib.h>

static inline void check(moonlet_status status) {
  if (status != MOONLET_OK) {
    fprintf(stderr, "%s\n", moonlet_last_error());
    exit(EXIT_FAILURE);
  }
}

#endif
