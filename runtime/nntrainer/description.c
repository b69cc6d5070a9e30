#include "nntrainer/description.h"

#include "base/letters.h"

#include <stdio.h>

const nn_rule nn_source_rules[] = {
    {.key = "path", .type = NN_PATH},
    {.key = "buffer_size", .type = NN_INT, .min = 1},
    {0},
};

/* Of the weights, then of the activations. */
static const char *const tensor_types[] = {"fp32-fp32",  "fp32-fp16",  "fp16-fp32",
                                           "fp16-fp16",  "qint8-fp32", "qint8-fp16",
                                           "qint4-fp32", "qint4-fp16", NULL};
static const char *const tensor_formats[] = {"nchw", "nhwc", NULL};
static const char *const losses[] = {"mse", "cross", "kld", "none", NULL};

const nn_rule nn_run_rules[] = {
    {.key = "epochs", .type = NN_INT, .min = 1},
    {.key = "batch_size", .type = NN_INT, .min = 1},
    {.key = "save_path", .type = NN_PATH},
    {.key = "save_best_path", .type = NN_PATH},
    {.key = "continue_train", .type = NN_BOOL},
    {.key = "memory_optimization", .type = NN_BOOL},
    {.key = "fsu", .type = NN_BOOL},
    {.key = "fsu_path", .type = NN_PATH},
    {.key = "fsu_lookahead", .type = NN_INT, .max = UINT32_MAX},
    {.key = "model_tensor_type", .type = NN_CHOICE, .choices = tensor_types},
    {.key = "tensor_format", .type = NN_CHOICE, .choices = tensor_formats},
    {0},
};

const nn_rule nn_compile_rules[] = {
    {.key = "loss", .type = NN_CHOICE, .choices = losses},
    {.key = "input_layers", .type = NN_NAMES},
    {.key = "label_layers", .type = NN_NAMES},
    {.key = "clip_grad_by_norm", .type = NN_NUMBER, .max = -1},
    {.key = "loss_scale", .type = NN_NUMBER, .max = -1},
    {0},
};

moonlet_status nn_part_new(const nn_kind *kind, nn_part **part, moonlet_error *error) {
  if (!(*part = calloc(1, sizeof **part)))
    return out_of_memory(error);
  (*part)->kind = kind;
  return MOONLET_OK;
}

void nn_part_free(nn_part *part) {
  if (part)
    nn_properties_free(&part->properties);
  free(part);
}

moonlet_status nn_part_set(nn_part *part, const char *key, const char *value,
                           moonlet_error *error) {
  return nn_properties_set(&part->properties, part->kind->tables, key, value, error);
}

bool nn_source_exists(const nn_source *source) {
  return source->generator || nn_text(&source->properties, "path");
}

moonlet_status nn_description_set(nn_description *description, const char *key, const char *value,
                                  moonlet_error *error) {
  return nn_properties_set(&description->settings, NN_TABLES(nn_run_rules, nn_compile_rules), key,
                           value, error);
}

int nn_description_find(const nn_description *description, const char *name) {
  for (int i = 0; i < description->layers.count; i++)
    if (same_letters(nn_text(&description->layers.items[i]->properties, "name"), name))
      return i;
  return -1;
}

moonlet_status nn_description_add(nn_description *description, nn_part *layer,
                                  moonlet_error *error) {
  const char *name = nn_text(&layer->properties, "name");
  if (name && nn_description_find(description, name) >= 0)
    return invalid(error, "the model already has a layer named '%s'", name);
  if (!name) {
    char made[NN_NAME_SIZE];
    do
      snprintf(made, sizeof made, "%s%d", layer->kind->keyword, description->unnamed++);
    while (nn_description_find(description, made) >= 0);
    TRY(nn_part_set(layer, "name", made, error));
  }
  return LIST_PUSH(description->layers, layer) ? MOONLET_OK : out_of_memory(error);
}

void nn_description_free(nn_description *description) {
  nn_properties_free(&description->settings);
  for (int i = 0; i < description->layers.count; i++)
    nn_part_free(description->layers.items[i]);
  free(description->layers.items);
  nn_part_free(description->optimizer);
  nn_part_free(description->scheduler);
  for (int mode = 0; mode < NN_MODES; mode++)
    nn_properties_free(&description->sources[mode].properties);
  *description = (nn_description){0};
}
