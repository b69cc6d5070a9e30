/* A model, or one of its scores, as text. */
#include "nntrainer/api/objects.h"

#include "base/numbers.h"
#include "base/text_stream.h"

#include <inttypes.h>
#include <stdio.h>

enum { TRAINING_LOSS = 101, VALIDATION_LOSS, VALIDATION_ACCURACY };

static void print_properties(FILE *out, const nn_properties *properties) {
  for (int i = 0; i < properties->count; i++)
    if (strcmp(properties->items[i].key, "name") != 0)
      fprintf(out, "    %s = %s\n", properties->items[i].key, properties->items[i].value);
}

static void print_part(FILE *out, const char *title, const nn_part *part) {
  if (!part)
    return;
  fprintf(out, "%s: %s\n", title, part->kind->keyword);
  print_properties(out, &part->properties);
}

static void print_shape(FILE *out, const moonlet_shape *shape, int64_t batch) {
  for (int axis = 0; axis < shape->rank; axis++)
    fprintf(out, "%s%" PRId64, axis ? ":" : "",
            shape->dims[axis] == MOONLET_OPEN ? batch : shape->dims[axis]);
}

/* `built` is NULL before compiling, and `declared` for an implied layer. */
static void print_layer(FILE *out, const nn_model_object *model, const nn_part *declared,
                        const nn_network_layer *built, int verbosity) {
  bool implied = built && !declared;
  fprintf(out, "%-32s %-22s", implied ? built->name : nn_text(&declared->properties, "name"),
          built ? built->keyword : declared->kind->keyword);
  for (int i = 0; built && i < built->output_count; i++) {
    fputs(i ? ", " : " ", out);
    moonlet_shape shape = nn_named_shape(model->network, built->outputs[i]);
    print_shape(out, &shape, nn_int(&model->description.settings, "batch_size", 1));
  }
  fputc('\n', out);
  if (declared && verbosity >= ML_TRAIN_SUMMARY_LAYER)
    print_properties(out, &declared->properties);
  for (int i = 0; built && verbosity == ML_TRAIN_SUMMARY_TENSOR && i < built->weight_count; i++) {
    const nn_weight *weight = &model->network->weights.items[built->first_weight + i];
    fprintf(out, "    %s is ", weight->name);
    print_shape(out, &weight->shape, 1);
    fputc('\n', out);
  }
}

static void print_model(FILE *out, const nn_model_object *model, int verbosity) {
  nn_description d = nn_model_description(model);
  const nn_network *network = model->network;
  fprintf(out, "%-32s %-22s %s\n", "layer", "type", network ? "output" : "(not compiled)");
  for (int i = 0; !network && i < d.layers.count; i++)
    print_layer(out, model, d.layers.items[i], NULL, verbosity);
  for (int i = 0; network && i < network->layers.count; i++) {
    const nn_network_layer *built = &network->layers.items[i];
    print_layer(out, model, built->declared < 0 ? NULL : d.layers.items[built->declared], built,
                verbosity);
  }
  print_part(out, "optimizer", d.optimizer);
  print_part(out, "scheduler", d.scheduler);
  fputs("settings:\n", out);
  print_properties(out, &d.settings);
  const nn_score *test = &model->progress.scores[NN_TEST];
  char line[128];
  number_print(line, sizeof line, "test: loss %g, accuracy %g%%\n", test->loss, test->accuracy);
  if (test->loss != 0 || test->accuracy != 0)
    fputs(line, out);
}

static void print_score(FILE *out, const nn_score *scores, int which) {
  char line[NUMBER_TEXT_SIZE];
  number_print(line, sizeof line, "%.9g\n",
               which == VALIDATION_ACCURACY
                   ? scores[NN_VALID].accuracy
                   : scores[which == TRAINING_LOSS ? NN_TRAIN : NN_VALID].loss);
  fputs(line, out);
}

static moonlet_status summarize(void *handle, int verbosity, char **summary, moonlet_error *error) {
  nn_model_object *model;
  TRY(nn_object_find(handle, NN_MODEL, NN_LOOK, &model, error));
  NN_REQUIRE(summary);
  bool is_score = verbosity >= TRAINING_LOSS && verbosity <= VALIDATION_ACCURACY;
  if (!is_score && (verbosity < ML_TRAIN_SUMMARY_MODEL || verbosity > ML_TRAIN_SUMMARY_TENSOR))
    return invalid(error, "there is no summary type %d", verbosity);
  text_stream printed;
  TRY(text_stream_open(&printed, error));
  if (is_score)
    print_score(printed.out, model->progress.scores, verbosity);
  else
    print_model(printed.out, model, verbosity);
  TRY(text_stream_close(&printed, error));
  *summary = printed.text;
  return MOONLET_OK;
}

int ml_train_model_get_summary(ml_train_model_h model, ml_train_summary_type_e verbosity,
                               char **summary) {
  NN_RETURN(summarize(model, (int)verbosity, summary, &error));
}
