/* Optimizer updates, each in one pass over a weight, its gradient and its moments. */
#ifndef KERNELS_UPDATE_H
#define KERNELS_UPDATE_H

#include "kernels/isa.h"

#include <stdint.h>

typedef enum { UPDATE_SGD, UPDATE_MOMENTUM, UPDATE_ADAM } update_method;

/* With g = gradient * gradient_scale + l2 * w, m = keep1 * m + take1 * g and
 * v = keep2 * v + take2 * g², the weight becomes w * shrink - rate * direction:
 *   SGD       g
 *   momentum  m, or g + keep1 * m with `nesterov`
 *   Adam      m / (sqrt(v) * root_scale + eps) */
typedef struct {
  update_method method;
  bool nesterov;
  float gradient_scale, l2, shrink, rate;
  float keep1, take1, keep2, take2, root_scale, eps;
} update_rule;

typedef struct {
  int64_t count;
  const float *gradient;
  float *weight, *first_moment, *second_moment;
} update_target;

typedef struct {
  /* Leaves alone each element whose gradient is not finite, and returns false if there was one. */
  bool (*apply)(const update_rule *rule, const update_target *target);
  /* Not finite if an element is not. */
  double (*sum_of_squares)(const float *x, int64_t count);
  /* to = keep * to + take * from; `to` is not read if `keep` is 0. */
  void (*blend)(float *to, float keep, const float *from, float take, int64_t count);
} update_kernels;

KERNEL_FAMILY(update)

#endif
