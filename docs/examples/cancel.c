/* Trains in the background until the main thread cancels. A second run goes on from there. */
#include "points.h"

#include <pthread.h>
#include <time.h>

typedef struct {
  moonlet_model *model;
  moonlet_status status;
} job;

static void *train(void *context) {
  job *self = context;
  moonlet_error error;
  moonlet_dataset *data;
  check(moonlet_dataset_generator(give_point, NULL, 100000, &data, &error));
  moonlet_fitting fitting = {
      .options = MOONLET_OPTIONS(MOONLET_NUMBER("epochs", 1e6), MOONLET_TEXT("checkpoint", "run"))};
  moonlet_fit_report last;
  self->status = moonlet_model_fit(self->model, data, &fitting, &last, &error);
  printf("after step %lld: %s\n", (long long)last.step, moonlet_last_error());
  moonlet_dataset_release(data);
  return NULL;
}

int main(void) {
  job background = {new_classifier()};
  pthread_t thread;
  if (pthread_create(&thread, NULL, train, &background) != 0)
    return EXIT_FAILURE;
  nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
  moonlet_model_cancel(background.model);
  pthread_join(thread, NULL);
  moonlet_model_release(background.model);
  return background.status == MOONLET_CANCELLED ? EXIT_SUCCESS : EXIT_FAILURE;
}
