#include "memory/budget.h"

moonlet_status budget_schedule(const flow *f, const budget *limits, schedule *s,
                               moonlet_error *error) {
  lifetimes all;
  moonlet_status status = lifetimes_find(f, &all, error);
  if (status == MOONLET_OK)
    status = schedule_build(s, &all, limits->reuse, error);
  lifetimes_clear(&all);
  return status == MOONLET_OK ? pool_place(&s->pool, limits->reuse, error) : status;
}
