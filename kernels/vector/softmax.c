#include "kernels/vector/fold.h"
#include "kernels/vector/vec_rows.h"

typedef struct {
  softmax_kind which;
  lines along;
  const float *x, *y;
  float *to;
} softmax_job;

/* to = formula(x, y, p, q), where p and q are results for the element's line. */
typedef vec sweep_formula(vec x, vec y, vec p, vec q);

INLINE void sweep(const softmax_job *job, int64_t count, sweep_formula *formula,
                  const line_results *p, const line_results *q) {
  const float *x = job->x, *y = job->y;
  float *to = job->to;
  int64_t length = job->along.length, inner = job->along.inner;
  if (inner == 1) {
    for (int64_t row = 0; row < count; row++, x += length, y += length, to += length) {
      vec row_p = vec_splat(p->of[row]), row_q = vec_splat(q->of[row]);
      FOR_VECTORS(at, left, length, {
        vec v = formula(vec_load_upto(x + at, left), vec_load_upto(y + at, left), row_p, row_q);
        vec_store_upto(to + at, v, left);
      });
    }
    return;
  }
  for (int64_t row = 0; row < length; row++, x += inner, y += inner, to += inner)
    FOR_VECTORS(at, left, count, {
      vec v = formula(vec_load_upto(x + at, left), vec_load_upto(y + at, left),
                      vec_load(p->of + at), vec_load(q->of + at));
      vec_store_upto(to + at, v, left);
    });
}

#define FORMULA(name, result)                                                                      \
  INLINE vec name(vec x, __attribute__((unused)) vec y, __attribute__((unused)) vec p,             \
                  __attribute__((unused)) vec q) {                                                 \
    return result;                                                                                 \
  }
FORMULA(shifted_exp, vec_exp(x - p))
FORMULA(scaled, x *p)
FORMULA(shifted_twice, x - p - q)
FORMULA(product, x *y)
FORMULA(less_its_share, x - y * p)
FORMULA(less_its_log_share, x - vec_exp(y) * p)

static void forward(softmax_job *job, int64_t count) {
  line_results largest, total;
  fold_bundle(FOLD_MAX, job->along, job->x, count, &largest);
  sweep(job, count, shifted_exp, &largest, &largest);
  fold_bundle(FOLD_SUM, job->along, job->to, count, &total);
  for (int64_t at = 0; at < count; at += LANES) {
    vec sum = vec_load(total.of + at);
    vec_store(total.of + at, job->which == SOFTMAX ? 1 / sum : vec_log(sum));
  }
  if (job->which == SOFTMAX) {
    job->x = job->to;
    sweep(job, count, scaled, &total, &total);
  } else {
    sweep(job, count, shifted_twice, &largest, &total);
  }
}

static void backward(softmax_job *job, int64_t count) {
  static const line_results unused;
  line_results total;
  if (job->which == SOFTMAX_GRAD) {
    sweep(job, count, product, &unused, &unused);
    job->x = job->to;
  }
  fold_bundle(FOLD_SUM, job->along, job->x, count, &total);
  if (job->which == SOFTMAX_GRAD)
    sweep(job, count, less_its_share, &total, &total);
  else
    sweep(job, count, less_its_log_share, &total, &total);
}

static void softmax_task(void *context, worker self) {
  const softmax_job *whole = context;
  span left = share_of_lines(self, whole->along);
  for (bundle b; take_bundle(whole->along, &left, &b);) {
    softmax_job job = {whole->which, whole->along, whole->x + b.offset, whole->y + b.offset,
                       whole->to + b.offset};
    (job.which == SOFTMAX || job.which == LOG_SOFTMAX ? forward : backward)(&job, b.count);
  }
}

static void run(softmax_kind which, lines along, const float *x, const float *y, float *to) {
  softmax_job job = {which, along, x, y ? y : x, to};
  threads_run(lines_elements(along) * 8, softmax_task, &job);
}

const softmax_kernels PER_ISA(softmax_kernels) = {run};
