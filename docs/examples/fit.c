/* Fits one model to samples from a callback, and another to a file. */
#include "points.h"

enum { POINTS = 1000 };

static moonlet_error error;

static bool until_accurate(void *context, const moonlet_fit_report *report) {
  printf("%s, epoch %d: loss %.3f, accuracy %.3f\n", (const char *)context, (int)report->epoch,
         report->loss, report->validation.accuracy);
  return report->validation.accuracy < 0.95;
}

/* Releases the data. */
static bool learns(moonlet_dataset *data, char *title) {
  moonlet_dataset *train, *held_out;
  check(moonlet_dataset_slice(data, 0, 800, &train, &error));
  check(moonlet_dataset_slice(data, 800, 200, &held_out, &error));
  moonlet_model *model = new_classifier();
  moonlet_fitting fitting = {.options = MOONLET_OPTIONS(MOONLET_NUMBER("epochs", 30)),
                             .validation = held_out,
                             .on_epoch = until_accurate,
                             .context = title};
  moonlet_fit_report last;
  check(moonlet_model_fit(model, train, &fitting, &last, &error));
  moonlet_model_release(model);
  moonlet_dataset_release(held_out);
  moonlet_dataset_release(train);
  moonlet_dataset_release(data);
  return last.validation.accuracy >= 0.95;
}

static bool write_points(const char *path) {
  FILE *file = fopen(path, "w");
  if (!file)
    return false;
  fputs("x,y,place\n", file);
  for (int i = 0; i < POINTS; i++) {
    float point[2];
    const char *place = make_point(i, point) ? "inside" : "outside";
    fprintf(file, "%f,%f,%s\n", point[0], point[1], place);
  }
  return fclose(file) == 0;
}

int main(void) {
  moonlet_dataset *data;
  check(moonlet_dataset_generator(give_point, NULL, POINTS, &data, &error));
  if (!learns(data, "callback") || !write_points("points.csv"))
    return EXIT_FAILURE;
  check(moonlet_dataset_csv("points.csv", NULL, MOONLET_OPTIONS(MOONLET_TEXT("label", "place")),
                            &data, &error));
  return learns(data, "file") ? EXIT_SUCCESS : EXIT_FAILURE;
}
