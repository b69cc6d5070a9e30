#include "kernels/update.h"

#include "kernels/threads.h"
#include "kernels/vector/vec.h"

#include <stdatomic.h>

enum { GRAIN = CACHE_LINE / sizeof(float), SQUARES_BLOCK = 1024 };

typedef struct {
  update_rule rule;
  update_target target;
  atomic_bool met_non_finite;
} update_job;

/* Updates `n` <= LANES elements, and gives the lanes whose gradient was not finite. */
INLINE ivec update_vector(update_method method, const update_rule *r, const update_target *t,
                          int64_t at, int64_t n) {
  vec raw = vec_load_upto(t->gradient + at, n), w = vec_load_upto(t->weight + at, n);
  vec g = vec_fma(raw, vec_splat(r->gradient_scale), w * r->l2);
  ivec finite = vec_abs(g) < INFINITY;
  /* All loads come first: the arrays often lie a multiple of 4 KiB apart, and on some CPUs a load
   * then waits for an earlier store. */
  vec old_m = method != UPDATE_SGD ? vec_load_upto(t->first_moment + at, n) : vec_zero();
  vec old_v = method == UPDATE_ADAM ? vec_load_upto(t->second_moment + at, n) : vec_zero();
  vec direction = g;
  if (method != UPDATE_SGD) {
    vec m = vec_fma(old_m, vec_splat(r->keep1), g * r->take1);
    vec_store_upto(t->first_moment + at, vec_select(finite, m, old_m), n);
    direction = method == UPDATE_MOMENTUM && r->nesterov ? vec_fma(m, vec_splat(r->keep1), g) : m;
  }
  if (method == UPDATE_ADAM) {
    vec v = vec_fma(old_v, vec_splat(r->keep2), g * r->take2 * g);
    vec_store_upto(t->second_moment + at, vec_select(finite, v, old_v), n);
    direction /= vec_fma(vec_sqrt(v), vec_splat(r->root_scale), vec_splat(r->eps));
  }
  vec next = vec_fma(direction, vec_splat(-r->rate), w * r->shrink);
  vec_store_upto(t->weight + at, vec_select(finite, next, w), n);
  return ~finite;
}

INLINE bool update_span(update_method method, const update_job *job, span part) {
  /* Copies, which the stores cannot alias. */
  const update_rule rule = job->rule;
  const update_target target = job->target;
  ivec skipped = {0};
  int64_t at = part.begin;
  for (; at + LANES <= part.end; at += LANES)
    skipped |= update_vector(method, &rule, &target, at, LANES);
  if (at < part.end)
    skipped |= update_vector(method, &rule, &target, at, part.end - at);
  return vec_any(skipped);
}

static void update_task(void *context, worker self) {
  update_job *job = context;
  span part = worker_share(self, job->target.count, GRAIN);
  update_method method = job->rule.method;
  if (method == UPDATE_ADAM       ? update_span(UPDATE_ADAM, job, part)
      : method == UPDATE_MOMENTUM ? update_span(UPDATE_MOMENTUM, job, part)
                                  : update_span(UPDATE_SGD, job, part))
    job->met_non_finite = true;
}

static bool apply(const update_rule *rule, const update_target *target) {
  update_job job = {*rule, *target, false};
  threads_run(target->count * (rule->method == UPDATE_ADAM ? 6 : 3), update_task, &job);
  return !job.met_non_finite;
}

typedef struct {
  const float *x;
  int64_t count;
  int workers;
  double totals[THREADS_MAX];
} squares_job;

static double block_squares(const float *x, int64_t count) {
  vec sums[2] = {{0}};
  for (int64_t at = 0; at < count; at += LANES) {
    vec v = vec_load_upto(x + at, count - at), older = sums[1];
    sums[1] = sums[0];
    sums[0] = vec_fma(v, v, older);
  }
  double total = vec_sum(sums[0] + sums[1]);
  if (isinf(total)) { /* huge but finite gradients are what clipping is for */
    total = 0;
    for (int64_t at = 0; at < count; at++)
      total += (double)x[at] * x[at];
  }
  return total;
}

static void squares_task(void *context, worker self) {
  squares_job *job = context;
  span part = worker_share(self, job->count, GRAIN);
  double total = 0;
  for (int64_t at = part.begin; at < part.end; at += SQUARES_BLOCK)
    total += block_squares(job->x + at, min64(SQUARES_BLOCK, part.end - at));
  job->totals[self.index] = total;
  if (self.index == 0)
    job->workers = self.count;
}

static double sum_of_squares(const float *x, int64_t count) {
  squares_job job = {.x = x, .count = count};
  threads_run(count, squares_task, &job);
  double total = 0;
  for (int i = 0; i < job.workers; i++)
    total += job.totals[i];
  return total;
}

typedef struct {
  float *to;
  const float *from;
  float keep, take;
  int64_t count;
} blend_job;

static void blend_task(void *context, worker self) {
  const blend_job job = *(const blend_job *)context;
  span part = worker_share(self, job.count, GRAIN);
  for (int64_t at = part.begin; at < part.end; at += LANES) {
    int64_t left = part.end - at;
    vec kept = job.keep == 0 ? vec_zero() : vec_load_upto(job.to + at, left) * job.keep;
    vec_store_upto(job.to + at,
                   vec_fma(vec_load_upto(job.from + at, left), vec_splat(job.take), kept), left);
  }
}

static void blend(float *to, float keep, const float *from, float take, int64_t count) {
  threads_run(2 * count, blend_task, &(blend_job){to, from, keep, take, count});
}

const update_kernels PER_ISA(update_kernels) = {apply, sum_of_squares, blend};
