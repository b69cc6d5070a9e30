/* Optimizers and learning-rate schedules. */
#ifndef MOONLET_OPTIMIZER_H
#define MOONLET_OPTIMIZER_H

#include "moonlet/layer.h"

typedef struct moonlet_schedule moonlet_schedule;

/* NULL past the last. */
const moonlet_kind *moonlet_schedule_kind_at(int index);
/* "warmup" and "hold" lead into `then`; the other kinds take NULL. */
moonlet_status moonlet_schedule_new(const char *kind, const moonlet_option *options,
                                    moonlet_schedule *then, moonlet_schedule **schedule,
                                    moonlet_error *error);

/* `updates` counts those already made, so the first call gets 0. */
typedef moonlet_status (*moonlet_rate_function)(void *context, int64_t updates, double *rate,
                                                moonlet_error *error);
/* It is not saved: a loaded model refuses to step until it is given a rate again. */
moonlet_status moonlet_schedule_new_custom(moonlet_rate_function function, void *context,
                                           moonlet_schedule **schedule, moonlet_error *error);
void moonlet_schedule_release(moonlet_schedule *schedule);
moonlet_status moonlet_schedule_rate(const moonlet_schedule *schedule, int64_t updates,
                                     double *rate, moonlet_error *error);

typedef struct moonlet_optimizer moonlet_optimizer;

const moonlet_kind *moonlet_optimizer_kind_at(int index);
/* `schedule`, if not NULL, stands in for the option `lr`. */
moonlet_status moonlet_optimizer_new(const char *kind, const moonlet_option *options,
                                     moonlet_schedule *schedule, moonlet_optimizer **optimizer,
                                     moonlet_error *error);
moonlet_optimizer *moonlet_optimizer_retain(moonlet_optimizer *optimizer);
void moonlet_optimizer_release(moonlet_optimizer *optimizer);
/* Changes the given options and keeps the rest. Giving `lr` ends a schedule. */
moonlet_status moonlet_optimizer_set(moonlet_optimizer *optimizer, const moonlet_option *options,
                                     moonlet_schedule *schedule, moonlet_error *error);
const moonlet_kind *moonlet_optimizer_kind(const moonlet_optimizer *optimizer);
int64_t moonlet_optimizer_updates(const moonlet_optimizer *optimizer);
/* The rate of the next update. */
moonlet_status moonlet_optimizer_rate(const moonlet_optimizer *optimizer, double *rate,
                                      moonlet_error *error);
/* The present value of a row of its kind's option table. */
moonlet_option moonlet_optimizer_option(const moonlet_optimizer *optimizer,
                                        const moonlet_option_spec *spec);

#endif
