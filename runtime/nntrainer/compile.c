#include "nntrainer/compile.h"

#include "base/options.h"
#include "moonlet/plan.h"
#include "nntrainer/optimizers.h"
#include "train/plan_cache.h"

enum { MOST_OPTIONS = 32 };

typedef struct {
  moonlet_model *model;
  moonlet_compilation how;
  moonlet_option options[MOST_OPTIONS + 1];
  bool swaps;
} compiling;

static void set_option(compiling *c, moonlet_option option) {
  int i = 0;
  while (i < MOST_OPTIONS - 1 && c->options[i].name && strcmp(c->options[i].name, option.name) != 0)
    i++;
  c->options[i] = option;
}

static moonlet_status compile_within(compiling *c, int64_t budget, moonlet_error *error) {
  set_option(c, (moonlet_option)MOONLET_NUMBER("memory", (double)budget));
  return moonlet_model_compile(c->model, &c->how, error);
}

/* `fsu` asks for little memory but names no amount. The very least costs much more time than a
 * little above it does. */
static moonlet_status compile_swapping(compiling *c, moonlet_error *error) {
  enum { SLACK_SHARE = 8 };
  moonlet_plan *roomy;
  moonlet_status status = compile_within(c, 1, error);
  int64_t least = moonlet_model_least_memory(c->model);
  if (!least)
    return status;
  TRY(compile_within(c, 0, error));
  TRY(moonlet_model_plan(c->model, &roomy, error));
  int64_t slack = roomy->peak > least ? (roomy->peak - least) / SLACK_SHARE : 0;
  moonlet_plan_release(roomy);
  return compile_within(c, least + slack, error);
}

static void translate(compiling *c, const nn_properties *settings, const moonlet_option *extra) {
  const char *types = nn_text(settings, "model_tensor_type"),
             *folder = nn_text(settings, "fsu_path");
  c->swaps = nn_bool(settings, "fsu", false);
  const moonlet_option *own =
      MOONLET_OPTIONS(MOONLET_NUMBER("batch", nn_number(settings, "batch_size", 1)),
                      MOONLET_NUMBER("clip_norm", nn_number(settings, "clip_grad_by_norm", 0)),
                      MOONLET_BOOL("soft_labels", true),
                      MOONLET_BOOL("reuse", nn_bool(settings, "memory_optimization", true)),
                      MOONLET_TEXT("precision", types && strstr(types, "-fp16") ? "f16" : "f32"),
                      MOONLET_TEXT("swap", !c->swaps ? ""
                                           : folder  ? folder
                                                     : "."));
  for (; own->name; own++)
    set_option(c, *own);
  for (; extra && extra->name; extra++)
    set_option(c, *extra);
  c->how.options = c->options;
}

static moonlet_status compile(compiling *c, moonlet_error *error) {
  if (c->swaps && !options_find(c->options, "memory"))
    return compile_swapping(c, error);
  return moonlet_model_compile(c->model, &c->how, error);
}

moonlet_status nn_compile(const nn_description *description, const nn_network *network,
                          const moonlet_option *extra, moonlet_error *error) {
  compiling c = {network->model, {network->losses, network->loss_count}};
  translate(&c, &description->settings, extra);
  moonlet_status status = description->optimizer
                              ? nn_optimizer_prepare(description, &c.how.optimizer, error)
                              : MOONLET_OK;
  if (status == MOONLET_OK)
    status = compile(&c, error);
  moonlet_optimizer_release(c.how.optimizer);
  return status;
}

moonlet_status nn_follow_settings(const nn_description *description, const nn_network *network,
                                  moonlet_error *error) {
  compiling c = {network->model, {network->losses, network->loss_count, network->model->optimizer}};
  TRY(nn_optimizer_prepare(description, &c.how.optimizer, error));
  translate(&c, &description->settings, NULL);
  compile_settings wanted = {0};
  const compile_settings *present = &c.model->settings;
  TRY(options_parse(moonlet_compile_options(), c.options, &wanted, error));
  /* A search for a budget that failed may have left the model without one. One that it found suits
   * only the threads and the weights' dtypes of that time. */
  bool holds = wanted.batch == present->batch && wanted.reuse == present->reuse &&
               strcmp(wanted.swap, present->swap) == 0 && c.swaps == (present->memory != 0) &&
               (!c.swaps || model_plans_hold(c.model));
  return holds ? MOONLET_OK : compile(&c, error);
}
