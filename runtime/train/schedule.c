#include "train/schedule.h"

#include "base/numbers.h"
#include "kernels/integers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  moonlet_kind about;
  /* `lr` is the option of that name or, if a schedule follows, that one's rate. */
  double (*rate)(const schedule_settings *s, double lr, int64_t updates);
} schedule_kind;

static double constant_rate(const schedule_settings *s, double lr, int64_t updates) {
  (void)s, (void)updates;
  return lr;
}

static double step_rate(const schedule_settings *s, double lr, int64_t updates) {
  int64_t drops = s->every ? updates / s->every : 0;
  for (int i = 0; i < s->milestones.count; i++)
    drops += updates >= s->milestones.items[i];
  return lr * pow(s->factor, (double)drops);
}

static double exponential_rate(const schedule_settings *s, double lr, int64_t updates) {
  return lr * pow(s->factor, (double)updates / (double)s->every);
}

static double share_done(const schedule_settings *s, int64_t updates) {
  return (double)(s->restart ? updates % s->steps : min64(updates, s->steps)) / (double)s->steps;
}

/* Exact at both ends. */
static double between(double from, double to, double share) {
  return from * (1 - share) + to * share;
}

static double linear_rate(const schedule_settings *s, double lr, int64_t updates) {
  return between(lr, s->to, share_done(s, updates));
}

static double cosine_rate(const schedule_settings *s, double lr, int64_t updates) {
  return between(lr, s->to, (1 - cos(M_PI * share_done(s, updates))) / 2);
}

/* From 0 it starts one step up, since an update at rate 0 would be wasted. */
static double warmup_rate(const schedule_settings *s, double lr, int64_t updates) {
  return between(s->from, lr, share_done(s, min64(updates, s->steps) + (s->from == 0)));
}

static double hold_rate(const schedule_settings *s, double lr, int64_t updates) {
  return updates < s->steps ? s->lr : lr;
}

#define RATE(field) OPTION(NUMBER, schedule_settings, field), .min = 0, .max = -1
#define UPDATES(field) OPTION(INT, schedule_settings, field), .min = 1
#define FIRST_RATE RATE(lr), .required = true, .doc = "The rate of the first update."
#define LAST_RATE RATE(to), .fallback = "0", .doc = "The rate at the end."
#define DURATION UPDATES(steps), .required = true, .doc = "The number of updates that it takes."

static const option_spec constant_options[] = {{RATE(lr), .required = true, .doc = "The rate."},
                                               {0}};
static const option_spec step_options[] = {
    {FIRST_RATE},
    {UPDATES(every), .doc = "Updates between drops."},
    {RATE(factor), .fallback = "0.1", .doc = "Multiplies the rate at each drop."},
    {OPTION(INTS, schedule_settings, milestones), .min = 1,
     .doc = "The counts of updates after which it drops, in place of `every`."},
    {0}};
static const option_spec exponential_options[] = {
    {FIRST_RATE},
    {RATE(factor), .required = true, .doc = "Multiplies the rate over `every` updates."},
    {UPDATES(every), .fallback = "1", .doc = "Updates that one `factor` is spread over."},
    {0}};
static const option_spec linear_options[] = {{FIRST_RATE}, {LAST_RATE}, {DURATION}, {0}};
static const option_spec cosine_options[] = {{FIRST_RATE},
                                             {LAST_RATE},
                                             {DURATION},
                                             {OPTION(BOOL, schedule_settings, restart),
                                              .fallback = "false",
                                              .doc = "Start again from `lr` at the end."},
                                             {0}};
static const option_spec warmup_options[] = {
    {DURATION},
    {RATE(from), .fallback = "0",
     .doc = "The rate of the first update; from 0, that update is already one step up."},
    {RATE(lr), .fallback = "nan", .doc = "The rate to reach and keep, if no schedule follows."},
    {0}};

static const option_spec hold_options[] = {{FIRST_RATE}, {DURATION}, {0}};

static const schedule_kind kinds[] = {
    {{"constant", "The same rate throughout.", constant_options}, constant_rate},
    {{"step", "Drops by a factor at intervals or at milestones.", step_options}, step_rate},
    {{"exponential", "Decays by a factor, a little at each update.", exponential_options},
     exponential_rate},
    {{"linear", "A straight line from `lr` to `to`, where it stays.", linear_options}, linear_rate},
    {{"cosine", "Half a cosine from `lr` to `to`, where it stays.", cosine_options}, cosine_rate},
    {{"warmup", "Rises in a straight line to `lr`, or to a schedule that then starts.",
      warmup_options},
     warmup_rate},
    {{"hold", "Keeps `lr` for `steps` updates; a schedule then starts.", hold_options}, hold_rate},
};

const moonlet_kind *moonlet_schedule_kind_at(int index) {
  return index >= 0 && index < COUNT_OF(kinds) ? &kinds[index].about : NULL;
}

static moonlet_status find_kind(const char *name, const moonlet_kind **kind, moonlet_error *error) {
  const char *names[COUNT_OF(kinds)];
  for (int i = 0; i < COUNT_OF(kinds); i++) {
    *kind = &kinds[i].about;
    names[i] = (*kind)->name;
    if (!strcmp(name, names[i]))
      return MOONLET_OK;
  }
  return fail_unknown(error, "schedule", name, names, COUNT_OF(kinds));
}

static moonlet_status check_combination(const moonlet_schedule *s, moonlet_error *error) {
  bool warms_up = s->kind->options == warmup_options;
  bool holds = s->kind->options == hold_options;
  if (s->then && !warms_up && !holds)
    return invalid(error, "only a warm-up or a hold leads into another schedule");
  if (holds && !s->then)
    return invalid(error, "give a schedule to follow");
  if (warms_up && !s->then == (bool)isnan(s->settings.lr))
    return invalid(error, "give either the option 'lr' or a schedule to follow");
  if (s->kind->options == step_options && !s->settings.every == !s->settings.milestones.count)
    return invalid(error, "give either the option 'every' or 'milestones'");
  int length = 1;
  for (; s->then; s = s->then)
    length++;
  if (length > SCHEDULE_LONGEST_CHAIN)
    return invalid(error, "at most %d schedules can follow one another", SCHEDULE_LONGEST_CHAIN);
  return MOONLET_OK;
}

static moonlet_status keep(const moonlet_schedule *made, moonlet_schedule **schedule,
                           moonlet_error *error) {
  *schedule = malloc(sizeof **schedule);
  if (!*schedule)
    return out_of_memory(error);
  memcpy(*schedule, made, sizeof *made);
  schedule_retain(made->then);
  return MOONLET_OK;
}

moonlet_status moonlet_schedule_new(const char *kind, const moonlet_option *options,
                                    moonlet_schedule *then, moonlet_schedule **schedule,
                                    moonlet_error *error) {
  *schedule = NULL;
  moonlet_schedule made = {.references = 1, .then = then};
  TRY(find_kind(kind, &made.kind, error));
  if (options_parse(made.kind->options, options, &made.settings, error) != MOONLET_OK ||
      check_combination(&made, error) != MOONLET_OK)
    return error_within(error, "%s", kind);
  return keep(&made, schedule, error);
}

moonlet_status moonlet_schedule_new_custom(moonlet_rate_function function, void *context,
                                           moonlet_schedule **schedule, moonlet_error *error) {
  return keep(&(moonlet_schedule){.references = 1, .function = function, .context = context},
              schedule, error);
}

moonlet_schedule *schedule_retain(moonlet_schedule *schedule) {
  if (schedule)
    reference_add(&schedule->references);
  return schedule;
}

void moonlet_schedule_release(moonlet_schedule *schedule) {
  if (!schedule || !reference_drop(&schedule->references))
    return;
  moonlet_schedule_release(schedule->then);
  free(schedule);
}

static moonlet_status unchecked_rate(const moonlet_schedule *schedule, int64_t updates,
                                     double *rate, moonlet_error *error) {
  if (!schedule->kind)
    return schedule->function(schedule->context, updates, rate, error);
  const schedule_settings *s = &schedule->settings;
  double lr = s->lr;
  if (schedule->then)
    TRY(unchecked_rate(schedule->then, max64(updates - s->steps, 0), &lr, error));
  *rate = ((const schedule_kind *)schedule->kind)->rate(s, lr, updates);
  return MOONLET_OK;
}

moonlet_status moonlet_schedule_rate(const moonlet_schedule *schedule, int64_t updates,
                                     double *rate, moonlet_error *error) {
  if (updates < 0)
    return invalid(error, "a schedule counts updates from 0, got %" PRId64, updates);
  TRY(unchecked_rate(schedule, updates, rate, error));
  if (!(*rate >= 0 && isfinite(*rate)))
    return invalid(error,
                   "the schedule gave the rate %s after %" PRId64
                   " updates; a rate must be finite and not negative",
                   NUMBER_TEXT(*rate), updates);
  return MOONLET_OK;
}
