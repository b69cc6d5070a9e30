/* "Did you mean" suggestions. */
#include "base/letters.h"
#include "base/options.h"
#include "kernels/integers.h"

#include <string.h>

enum { LONGEST_COMPARED = 127 };

/* Insertions, deletions, changes and swaps of neighbours, whatever the letter case. */
static int64_t edit_distance(const char *a, int a_length, const char *b, int b_length) {
  int64_t rows[3][LONGEST_COMPARED + 1];
  for (int i = 0; i <= a_length; i++) {
    int64_t *row = rows[i % 3];
    const int64_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
    for (int j = 0; j <= b_length; j++) {
      if (i == 0 || j == 0) {
        row[j] = i + j;
        continue;
      }
      row[j] = min64(min64(above[j], row[j - 1]) + 1,
                     above[j - 1] + (lower_case(a[i - 1]) != lower_case(b[j - 1])));
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = min64(row[j], two_above[j - 2] + 1);
    }
  }
  return rows[a_length % 3][b_length];
}

/* Relative to the longer word, or short names would be near everything. One word inside the other,
 * as "kernel" is in "kernel_size", counts as closer still. */
static double unlikeness(const char *a, const char *b) {
  int a_length = (int)strnlen(a, LONGEST_COMPARED), b_length = (int)strnlen(b, LONGEST_COMPARED);
  double distance = (double)edit_distance(a, a_length, b, b_length);
  bool contained = min64(a_length, b_length) >= 3 && (strstr(a, b) || strstr(b, a));
  return distance / (double)(max64(a_length, b_length) + 1) * (contained ? 0.6 : 1);
}

const char *moonlet_nearest(const char *word, const char *const *candidates, size_t count) {
  const char *nearest = NULL;
  double least = 0;
  for (size_t i = 0; i < count; i++) {
    double score = unlikeness(word, candidates[i]);
    if (!nearest || score < least) {
      nearest = candidates[i];
      least = score;
    }
  }
  return nearest;
}

moonlet_status fail_unknown(moonlet_error *error, const char *what, const char *word,
                            const char *const *candidates, size_t count) {
  const char *nearest = moonlet_nearest(word, candidates, count);
  if (!nearest)
    return invalid(error, "no %s '%s'; there are none", what, word);
  return invalid(error, "no %s '%s'; did you mean '%s'?", what, word, nearest);
}
