/* Answers the requests that timing.py describes. */
#ifndef TESTS_BENCH_SERVE_H
#define TESTS_BENCH_SERVE_H

#include "moonlet/base.h"

#include <stdio.h>
#include <stdlib.h>

enum { LINE_SIZE = 64, DECIMAL = 10 };

static inline void serve(void (*work)(void *context), void *context) {
  char line[LINE_SIZE];
  while (fgets(line, sizeof line, stdin)) {
    char *rest = NULL;
    long samples = strtol(line, &rest, DECIMAL);
    long calls = strtol(rest, NULL, DECIMAL);
    for (long sample = 0; sample < samples; sample++) {
      double start = moonlet_clock();
      for (long call = 0; call < calls; call++)
        work(context);
      printf("%g ", moonlet_clock() - start);
    }
    printf("\n");
    (void)fflush(stdout);
  }
}

#endif
