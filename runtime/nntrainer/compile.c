#include "nntrainer/compile.h"

#include "base/options.h"
#include "moonlet/plan.h"
#include "nntrainer/optimizers.h"

enum { MOST_OPTIONS = 32 };

typedef struct {
  moonlet_model *model;
  moonlet_compilation how;
  moonlet_option options[MOST_OPTIONS + 1];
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

static moonlet_status compile(compiling *c, const nn_properties *settings,
                              const moonlet_option *extra, moonlet_error *error) {
  const char *types = nn_text(settings, "model_tensor_type"),
             *folder = nn_text(settings, "fsu_path");
  bool swaps = nn_bool(settings, "fsu", false);
  const moonlet_option *own =
      MOONLET_OPTIONS(MOONLET_NUMBER("batch", nn_number(settings, "batch_size", 1)),
                      MOONLET_NUMBER("clip_norm", nn_number(settings, "clip_grad_by_norm", 0)),
                      MOONLET_BOOL("soft_labels", true),
                      MOONLET_BOOL("reuse", nn_bool(settings, "memory_optimization", true)),
                      MOONLET_TEXT("precision", types && strstr(types, "-fp16") ? "f16" : "f32"),
                      MOONLET_TEXT("swap", !swaps   ? ""
                                           : folder ? folder
                                                    : "."));
  for (; own->name; own++)
    set_option(c, *own);
  for (; extra && extra->name; extra++)
    set_option(c, *extra);
  c->how.options = c->options;
  if (swaps && !options_find(c->options, "memory"))
    return compile_swapping(c, error);
  return moonlet_model_compile(c->model, &c->how, error);
}

moonlet_status nn_compile(const nn_description *description, const nn_network *network, bool resume,
                          const moonlet_option *extra, moonlet_error *error) {
  if (nn_is(&description->settings, "tensor_format", "nhwc"))
    return fail(error, MOONLET_UNSUPPORTED, "tensor_format: data must be NCHW, not NHWC");
  compiling c = {network->model, {network->losses, network->loss_count}};
  moonlet_optimizer *present = moonlet_model_optimizer(c.model);
  c.how.optimizer = resume && present ? moonlet_optimizer_retain(present) : NULL;
  moonlet_status status = description->optimizer
                              ? nn_optimizer_prepare(description, &c.how.optimizer, error)
                              : MOONLET_OK;
  if (status == MOONLET_OK)
    status = compile(&c, &description->settings, extra, error);
  moonlet_optimizer_release(c.how.optimizer);
  return status;
}
