#include "nntrainer/optimizers.h"

#include "base/letters.h"
#include "base/options.h"
#include "kernels/integers.h"
#include "train/optimizer.h"

#define AMOUNT(name) .key = (name), .type = NN_NUMBER, .max = -1
#define STEPS .key = "decay_steps", .type = NN_INT, .min = 1

static const nn_rule rate_rules[] = {
    {AMOUNT("learning_rate")}, {AMOUNT("decay_rate")}, {STEPS}, {0}};
static const nn_rule adam_rules[] = {
    {.key = "beta1", .type = NN_NUMBER, .max = 1},
    {.key = "beta2", .type = NN_NUMBER, .max = 1},
    {AMOUNT("epsilon")},
    {.key = "torch_ref", .type = NN_BOOL},
    {0},
};
static const nn_rule adamw_rules[] = {{AMOUNT("weight_decay")}, {0}};

enum { SGD, ADAM, ADAMW };
static const nn_kind optimizers[] = {
    [SGD] = {"sgd", {rate_rules}},
    [ADAM] = {"adam", {rate_rules, adam_rules}},
    [ADAMW] = {"adamw", {rate_rules, adam_rules, adamw_rules}},
};

static const nn_rule constant_rules[] = {{AMOUNT("learning_rate"), .required = true}, {0}};
static const nn_rule decay_rules[] = {
    {AMOUNT("decay_rate"), .required = true}, {STEPS, .required = true}, {0}};
static const nn_rule step_rules[] = {
    {.key = "learning_rate", .type = NN_NUMBERS, .max = -1, .required = true},
    {.key = "iteration", .type = NN_INTS, .max = -1, .required = true},
    {0},
};
static const nn_rule range_rules[] = {
    {AMOUNT("max_learning_rate"), .required = true},
    {AMOUNT("min_learning_rate"), .required = true},
    {STEPS, .required = true},
    {0},
};

enum { CONSTANT, EXPONENTIAL, STEP, COSINE, LINEAR };
static const nn_kind schedulers[] = {
    [CONSTANT] = {"constant", {constant_rules}},
    [EXPONENTIAL] = {"exponential", {constant_rules, decay_rules}},
    [STEP] = {"step", {step_rules}},
    [COSINE] = {"cosine", {range_rules}},
    [LINEAR] = {"linear", {range_rules}},
};

static moonlet_status find_kind(const nn_kind *kinds, int count, const char *what,
                                const char *keyword, const nn_kind **kind, moonlet_error *error) {
  const char *keywords[COUNT_OF(optimizers) + COUNT_OF(schedulers)];
  for (int i = 0; i < count; i++) {
    *kind = &kinds[i];
    keywords[i] = kinds[i].keyword;
    if (same_letters(keyword, keywords[i]))
      return MOONLET_OK;
  }
  return fail_unknown(error, what, keyword, keywords, (size_t)count);
}

moonlet_status nn_optimizer_kind(const char *keyword, const nn_kind **kind, moonlet_error *error) {
  return find_kind(optimizers, COUNT_OF(optimizers), "optimizer", keyword, kind, error);
}

moonlet_status nn_scheduler_kind(const char *keyword, const nn_kind **kind, moonlet_error *error) {
  return find_kind(schedulers, COUNT_OF(schedulers), "scheduler", keyword, kind, error);
}

static moonlet_status constant(double rate, moonlet_schedule **schedule, moonlet_error *error) {
  return moonlet_schedule_new("constant", MOONLET_OPTIONS(MOONLET_NUMBER("lr", rate)), NULL,
                              schedule, error);
}

static moonlet_status exponential(const nn_properties *p, double rate, moonlet_schedule **schedule,
                                  moonlet_error *error) {
  TRY(nn_properties_require(p, NN_TABLES(decay_rules), error));
  return moonlet_schedule_new(
      "exponential",
      MOONLET_OPTIONS(MOONLET_NUMBER("lr", rate),
                      MOONLET_NUMBER("factor", nn_number(p, "decay_rate", 0)),
                      MOONLET_NUMBER("every", nn_number(p, "decay_steps", 0))),
      NULL, schedule, error);
}

/* A chain of holds, made from its end. The step at a boundary still has the earlier rate. */
static moonlet_status steps(const nn_properties *p, moonlet_schedule **schedule,
                            moonlet_error *error) {
  double rates[NN_LIST_SIZE], ends[NN_LIST_SIZE];
  int count = nn_numbers(p, "iteration", ends, NN_LIST_SIZE);
  if (nn_numbers(p, "learning_rate", rates, NN_LIST_SIZE) != count + 1)
    return invalid(error, "learning_rate needs %d values, one more than iteration has", count + 1);
  TRY(constant(rates[count], schedule, error));
  for (int i = count - 1; i >= 0; i--) {
    double length = ends[i] - (i ? ends[i - 1] : -1);
    if (length < 1)
      return invalid(error, "the values of iteration must increase");
    moonlet_schedule *rest = *schedule;
    moonlet_status status = moonlet_schedule_new(
        "hold", MOONLET_OPTIONS(MOONLET_NUMBER("lr", rates[i]), MOONLET_NUMBER("steps", length)),
        rest, schedule, error);
    moonlet_schedule_release(rest);
    TRY(status);
  }
  return MOONLET_OK;
}

static moonlet_status translate_scheduler(const nn_part *scheduler, moonlet_schedule **schedule,
                                          moonlet_error *error) {
  const nn_properties *p = &scheduler->properties;
  TRY(nn_properties_require(p, scheduler->kind->tables, error));
  switch (scheduler->kind - schedulers) {
  case CONSTANT:
    return constant(nn_number(p, "learning_rate", 0), schedule, error);
  case EXPONENTIAL:
    return exponential(p, nn_number(p, "learning_rate", 0), schedule, error);
  case STEP:
    return steps(p, schedule, error);
  default: {
    moonlet_option options[5] = {MOONLET_NUMBER("lr", nn_number(p, "max_learning_rate", 0)),
                                 MOONLET_NUMBER("to", nn_number(p, "min_learning_rate", 0)),
                                 MOONLET_NUMBER("steps", nn_number(p, "decay_steps", 0))};
    if (scheduler->kind == &schedulers[COSINE])
      options[3] = (moonlet_option)MOONLET_BOOL("restart", true);
    return moonlet_schedule_new(scheduler->kind->keyword, options, NULL, schedule, error);
  }
  }
}

static moonlet_status make_schedule(const nn_description *description, moonlet_schedule **schedule,
                                    moonlet_error *error) {
  const nn_part *optimizer = description->optimizer, *scheduler = description->scheduler;
  const nn_properties *p = &optimizer->properties;
  bool decays = nn_text(p, "decay_rate") || nn_text(p, "decay_steps");
  if (scheduler && decays)
    return invalid(error, "decay_rate and decay_steps cannot stand beside a scheduler");
  if (scheduler)
    return translate_scheduler(scheduler, schedule, error)
               ? error_within(error, "%s scheduler", scheduler->kind->keyword)
               : MOONLET_OK;
  double rate = nn_number(p, "learning_rate", optimizer->kind == &optimizers[SGD] ? 1e-4 : 1e-3);
  return decays ? exponential(p, rate, schedule, error) : constant(rate, schedule, error);
}

static moonlet_status apply(const nn_part *part, moonlet_schedule *schedule,
                            moonlet_optimizer *optimizer, moonlet_error *error) {
  const nn_properties *p = &part->properties;
  bool is_adam = part->kind == &optimizers[ADAM];
  const moonlet_option *adam_options =
      MOONLET_OPTIONS(MOONLET_NUMBER("beta1", nn_number(p, "beta1", 0.9)),
                      MOONLET_NUMBER("beta2", nn_number(p, "beta2", 0.999)),
                      MOONLET_NUMBER("eps", nn_number(p, "epsilon", is_adam ? 1e-7 : 1e-8)),
                      MOONLET_BOOL("eps_hat", !(is_adam && nn_bool(p, "torch_ref", false))),
                      MOONLET_NUMBER("weight_decay", nn_number(p, "weight_decay", 0)));
  return moonlet_optimizer_set(optimizer, part->kind == &optimizers[SGD] ? NULL : adam_options,
                               schedule, error);
}

moonlet_status nn_optimizer_prepare(const nn_description *description,
                                    moonlet_optimizer **optimizer, moonlet_error *error) {
  const nn_part *part = description->optimizer;
  if (!*optimizer)
    TRY(moonlet_optimizer_new(part->kind->keyword, NULL, NULL, optimizer, error));
  moonlet_schedule *schedule = NULL;
  moonlet_status status = make_schedule(description, &schedule, error)
                              ? error_within(error, "%s", part->kind->keyword)
                              : apply(part, schedule, *optimizer, error);
  moonlet_schedule_release(schedule);
  return status;
}

/* A moment that has no values yet is zero already. */
moonlet_status nn_optimizer_forget(const moonlet_optimizer *optimizer, moonlet_error *error) {
  for (int i = 0; optimizer && i < optimizer->slots.count; i++) {
    optimizer_slot *slot = optimizer->slots.items[i];
    for (int m = 0; m < MAX_MOMENTS; m++) {
      parameter *p = slot->moments[m];
      moonlet_tensor view;
      if (!p || !(p->data || p->swap || p->source))
        continue;
      TRY(parameter_open(p, PARAMETER_OVERWRITE, &view, error));
      memset(view.base, 0, (size_t)parameter_bytes(p));
      TRY(parameter_close(p, PARAMETER_OVERWRITE, error));
    }
    slot->updates = 0;
  }
  return MOONLET_OK;
}
