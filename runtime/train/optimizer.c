#include "train/optimizer.h"

#include "base/options.h"
#include "kernels/integers.h"
#include "train/schedule.h"

#include <math.h>

#define SETTING(field, initial, most)                                                              \
  OPTION(NUMBER, optimizer_settings, field), .fallback = initial, .min = 0, .max = most
#define LR_OPTION                                                                                  \
  { SETTING(lr, "0.001", 1e30), .doc = "The learning rate, or a schedule." }
#define L2_OPTION                                                                                  \
  { SETTING(weight_decay, "0", 1e30), .doc = "Adds this much of each weight to its gradient (L2)." }
#define ADAM_OPTIONS                                                                               \
  {SETTING(beta1, "0.9", 1), .doc = "Decay of the mean gradient. `betas` takes both as a list."},  \
      {SETTING(beta2, "0.999", 1), .doc = "Decay of the mean squared gradient."},                  \
      {SETTING(eps, "1e-8", 1e30), .doc = "Added to the denominator."}, {                          \
    OPTION(BOOL, optimizer_settings, eps_hat),                                                     \
        .fallback = "false",                                                                       \
        .doc = "Add `eps` before the bias correction, like the Adam paper's epsilon hat."          \
  }

static const option_spec sgd_options[] = {
    LR_OPTION,
    {SETTING(momentum, "0", 1), .doc = "How much of the last direction is kept."},
    {SETTING(dampening, "0", 1), .doc = "How much of each gradient momentum leaves out."},
    {OPTION(BOOL, optimizer_settings, nesterov), .fallback = "false",
     .doc = "Nesterov's momentum."},
    L2_OPTION,
    {0},
};
static const option_spec adam_options[] = {LR_OPTION, ADAM_OPTIONS, L2_OPTION, {0}};
static const option_spec adamw_options[] = {
    LR_OPTION,
    ADAM_OPTIONS,
    {SETTING(weight_decay, "0.01", 1e30), .doc = "Shrinks each weight by this times the rate."},
    {0},
};

enum { SGD, ADAM, ADAMW };
static const moonlet_kind kinds[] = {
    [SGD] = {"sgd", "Stochastic gradient descent, with optional momentum.", sgd_options},
    [ADAM] = {"adam", "Adam.", adam_options},
    [ADAMW] = {"adamw", "Adam with decoupled weight decay.", adamw_options},
};

const moonlet_kind *moonlet_optimizer_kind_at(int index) {
  return index >= 0 && index < COUNT_OF(kinds) ? &kinds[index] : NULL;
}

static moonlet_status apply_option(const moonlet_kind *kind, const moonlet_option *option,
                                   optimizer_settings *s, moonlet_error *error) {
  if (kind == &kinds[SGD] || strcmp(option->name, "betas") != 0)
    return options_update(kind->options, MOONLET_OPTIONS(*option), s, error);
  if (option->given != MOONLET_GIVEN_LIST || option->count != 2)
    return invalid(error, "option 'betas' must be a list of two numbers");
  return options_update(kind->options,
                        MOONLET_OPTIONS(MOONLET_NUMBER("beta1", option->list[0]),
                                        MOONLET_NUMBER("beta2", option->list[1])),
                        s, error);
}

static moonlet_status apply_options(const moonlet_kind *kind, const moonlet_option *options,
                                    optimizer_settings *s, moonlet_error *error) {
  for (const moonlet_option *option = options; option && option->name; option++)
    TRY(apply_option(kind, option, s, error));
  if (s->nesterov && (s->momentum == 0 || s->dampening != 0))
    return invalid(error, "'nesterov' needs a momentum above 0 and no dampening");
  if (s->beta1 >= 1 || s->beta2 >= 1)
    return invalid(error, "'beta1' and 'beta2' must be below 1");
  if (kind != &kinds[SGD] && !isnormal((float)s->eps))
    return invalid(error, "option 'eps' must be at least 1.2e-38, got %g", s->eps);
  return MOONLET_OK;
}

moonlet_status moonlet_optimizer_set(moonlet_optimizer *optimizer, const moonlet_option *options,
                                     moonlet_schedule *schedule, moonlet_error *error) {
  optimizer_settings changed = optimizer->settings;
  if (apply_options(optimizer->kind, options, &changed, error))
    return error_within(error, "%s", optimizer->kind->name);
  optimizer->settings = changed;
  if (schedule || options_find(options, "lr")) {
    moonlet_schedule *old = optimizer->schedule;
    optimizer->schedule = schedule ? schedule_retain(schedule) : NULL;
    moonlet_schedule_release(old);
  }
  return MOONLET_OK;
}

moonlet_status moonlet_optimizer_new(const char *kind, const moonlet_option *options,
                                     moonlet_schedule *schedule, moonlet_optimizer **optimizer,
                                     moonlet_error *error) {
  const char *names[COUNT_OF(kinds)];
  moonlet_optimizer blank = {0};
  *optimizer = NULL;
  for (int i = 0; i < COUNT_OF(kinds); i++)
    if (strcmp(names[i] = kinds[i].name, kind) == 0)
      blank.kind = &kinds[i];
  if (!blank.kind)
    return fail_unknown(error, "optimizer", kind, names, COUNT_OF(kinds));
  TRY(options_parse(blank.kind->options, NULL, &blank.settings, error));
  TRY(moonlet_optimizer_set(&blank, options, NULL, error));
  blank.schedule = schedule;
  return optimizer_clone_settings(&blank, optimizer, error);
}

moonlet_status optimizer_clone_settings(const moonlet_optimizer *optimizer,
                                        moonlet_optimizer **clone, moonlet_error *error) {
  if (!(*clone = malloc(sizeof **clone)))
    return out_of_memory(error);
  **clone = (moonlet_optimizer){
      .references = 1,
      .kind = optimizer->kind,
      .settings = optimizer->settings,
      .schedule = optimizer->schedule ? schedule_retain(optimizer->schedule) : NULL,
      .updates = optimizer->updates};
  return MOONLET_OK;
}

moonlet_optimizer *moonlet_optimizer_retain(moonlet_optimizer *optimizer) {
  reference_add(&optimizer->references);
  return optimizer;
}

void moonlet_optimizer_release(moonlet_optimizer *optimizer) {
  if (!optimizer || !reference_drop(&optimizer->references))
    return;
  for (int i = 0; i < optimizer->slots.count; i++) {
    optimizer_slot *slot = optimizer->slots.items[i];
    parameter_release(slot->weight);
    for (int m = 0; m < MAX_MOMENTS; m++)
      parameter_release(slot->moments[m]);
    free(slot);
  }
  free(optimizer->slots.items);
  pointer_map_clear(&optimizer->slot_positions);
  moonlet_schedule_release(optimizer->schedule);
  free(optimizer);
}

const moonlet_kind *moonlet_optimizer_kind(const moonlet_optimizer *optimizer) {
  return optimizer->kind;
}

int64_t moonlet_optimizer_updates(const moonlet_optimizer *optimizer) {
  return optimizer->updates;
}

moonlet_status moonlet_optimizer_rate(const moonlet_optimizer *optimizer, double *rate,
                                      moonlet_error *error) {
  *rate = optimizer->settings.lr;
  if (!optimizer->schedule)
    return MOONLET_OK;
  /* A custom schedule may replace itself while it runs. */
  moonlet_schedule *schedule = schedule_retain(optimizer->schedule);
  moonlet_status status = moonlet_schedule_rate(schedule, optimizer->updates, rate, error);
  moonlet_schedule_release(schedule);
  return status;
}

moonlet_option moonlet_optimizer_option(const moonlet_optimizer *optimizer,
                                        const moonlet_option_spec *spec) {
  double no_list[OPTION_LIST_SIZE];
  return options_get(spec, &optimizer->settings, no_list);
}

int optimizer_moment_count(const moonlet_optimizer *optimizer) {
  return optimizer->kind != &kinds[SGD] ? 2 : optimizer->settings.momentum != 0;
}

optimizer_slot *optimizer_find_slot(const moonlet_optimizer *optimizer, const parameter *weight) {
  int index = pointer_map_get(&optimizer->slot_positions, weight);
  return index == NOT_FOUND ? NULL : optimizer->slots.items[index];
}

static optimizer_slot *add_slot(moonlet_optimizer *optimizer, parameter *weight) {
  optimizer_slot *slot = calloc(1, sizeof *slot);
  if (!slot || !LIST_PUSH(optimizer->slots, slot)) {
    free(slot);
    return NULL;
  }
  slot->weight = parameter_retain(weight);
  return pointer_map_set(&optimizer->slot_positions, weight, optimizer->slots.count - 1) ? slot
                                                                                         : NULL;
}

moonlet_status optimizer_slot_for(moonlet_optimizer *optimizer, parameter *weight,
                                  optimizer_slot **slot, moonlet_error *error) {
  if (!(*slot = optimizer_find_slot(optimizer, weight)) && !(*slot = add_slot(optimizer, weight)))
    return out_of_memory(error);
  for (int m = 0; m < optimizer_moment_count(optimizer); m++) {
    const char *name = optimizer->kind == &kinds[SGD] ? "momentum_buffer"
                       : m                            ? "exp_avg_sq"
                                                      : "exp_avg";
    if (!(*slot)->moments[m])
      TRY(parameter_new(name, PARAMETER_MOMENT, &weight->shape, weight->order, (initializer){0},
                        &(*slot)->moments[m], error));
  }
  return MOONLET_OK;
}

update_rule optimizer_rule(const moonlet_optimizer *optimizer, const optimizer_slot *slot,
                           double rate) {
  const optimizer_settings *s = &optimizer->settings;
  const parameter *weight = slot->weight;
  double decay = isnan(weight->weight_decay) ? s->weight_decay : weight->weight_decay;
  bool decoupled = optimizer->kind == &kinds[ADAMW];
  rate *= weight->lr_scale;
  update_rule rule = {.gradient_scale = 1,
                      .l2 = (float)(weight->l2 + (decoupled ? 0 : decay)),
                      .shrink = decoupled ? (float)(1 - rate * decay) : 1,
                      .rate = (float)rate};
  if (optimizer->kind == &kinds[SGD]) {
    rule.method = s->momentum != 0 ? UPDATE_MOMENTUM : UPDATE_SGD;
    rule.nesterov = s->nesterov;
    rule.keep1 = (float)s->momentum;
    rule.take1 = slot->updates ? (float)(1 - s->dampening) : 1;
    return rule;
  }
  double count = (double)slot->updates + 1;
  rule.method = UPDATE_ADAM;
  rule.rate = (float)(rate / (1 - pow(s->beta1, count)));
  rule.keep1 = (float)s->beta1;
  rule.take1 = (float)(1 - s->beta1);
  rule.keep2 = (float)s->beta2;
  rule.take2 = (float)(1 - s->beta2);
  rule.root_scale = (float)(1 / sqrt(1 - pow(s->beta2, count)));
  rule.eps = (float)s->eps * (s->eps_hat ? rule.root_scale : 1);
  return rule;
}
