/* Runs of an INI file through NNTrainer's API, served as timing.py describes: nntrainer FILE */
#include "tests/bench/serve.h"

#include <nntrainer.h>

static void check(int code) {
  if (code != ML_ERROR_NONE) {
    (void)fprintf(stderr, "%s\n", moonlet_last_error());
    exit(EXIT_FAILURE);
  }
}

static void run(void *model) {
  check(ml_train_model_run(model, NULL));
}

int main(int argc, char **argv) {
  if (argc != 2) {
    (void)fprintf(stderr, "usage: %s FILE\n", argv[0]);
    return EXIT_FAILURE;
  }
  ml_train_model_h model = NULL;
  check(ml_train_model_construct_with_conf(argv[1], &model));
  check(ml_train_model_compile(model, NULL));
  serve(run, model);
  check(ml_train_model_destroy(model));
  return EXIT_SUCCESS;
}
