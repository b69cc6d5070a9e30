/* Stands in for libFuzzer, to check that a target accepts each seed in a folder. */
#include "tests/fuzz/harness.h"

static int refused;

static void replay(const char *name, slice seed) {
  moonlet_error error;
  if (fuzz_target(seed, &error) != MOONLET_OK) {
    fprintf(stderr, "%s: %s\n", name, error.text);
    refused++;
  }
}

int main(int count, char **arguments) {
  return count != 2 || !each_file(arguments[1], replay) || refused;
}
