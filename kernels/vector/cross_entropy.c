#include "kernels/cross_entropy.h"

#include "kernels/threads.h"
#include "kernels/vector/vec_rows.h"

enum { ELEMENT_COST = 8, ROW_COST = 150 };

typedef struct {
  const cross_entropy *loss;
  softmax_summary *summaries;
  const float *d_terms;
  float *out;
} job;

/* A row's targets, as a peak at its id plus a part that is spread over every class. */
typedef struct {
  int64_t id;
  float peak;
  bool spread;
  const float *soft, *weights;
  float keep, floor;
} targets;

static bool is_ignored(const cross_entropy *loss, int64_t row) {
  return loss->ids && loss->ids[row] == IGNORED_ROW;
}

INLINE targets targets_of(const cross_entropy *loss, int64_t row) {
  targets t = {.spread = !loss->ids || loss->smoothing > 0,
               .weights = loss->class_weights,
               .keep = 1 - loss->smoothing,
               .floor = loss->smoothing / (float)loss->classes};
  if (loss->ids) {
    t.id = loss->ids[row];
    t.peak = t.weights ? t.keep * t.weights[t.id] : t.keep;
  } else {
    t.soft = loss->soft_labels + row * loss->classes;
  }
  return t;
}

/* Zero past the last class. */
INLINE vec spread_at(const targets *t, int64_t at, int64_t left) {
  vec target = vec_splat(t->floor);
  if (t->soft)
    target = vec_fma(vec_load_upto(t->soft + at, left), vec_splat(t->keep), target);
  if (t->weights)
    target *= vec_load_upto(t->weights + at, left);
  return vec_keep_upto(target, left);
}

static softmax_summary summarise(const float *x, int64_t count) {
  float largest = row_largest(x, count);
  vec sum = vec_zero();
  FOR_VECTORS(at, left, count,
              sum += vec_keep_upto(vec_exp(vec_load_upto(x + at, left) - largest), left));
  return (softmax_summary){largest, logf(vec_sum(sum))};
}

static float term_of(const targets *t, const float *x, int64_t count, softmax_summary s) {
  float term = t->peak != 0 ? t->peak * (s.largest - x[t->id] + s.log_sum) : 0;
  if (!t->spread)
    return term;
  vec sum = vec_zero();
  for (int64_t at = 0; at < count; at += LANES) {
    vec target = spread_at(t, at, count - at);
    vec surprise = s.largest - vec_load_upto(x + at, count - at) + s.log_sum;
    /* A class ruled out by a logit of -inf costs nothing while its target is 0. */
    sum += vec_keep(target != 0, target * surprise);
  }
  return term + vec_sum(sum);
}

static void forward_rows(void *context, worker self) {
  const job *j = context;
  const cross_entropy *loss = j->loss;
  span rows = worker_share(self, loss->rows, 1);
  for (int64_t row = rows.begin; row < rows.end; row++) {
    if (is_ignored(loss, row)) {
      j->summaries[row] = (softmax_summary){0, 0};
      j->out[row] = 0;
      continue;
    }
    const float *x = loss->logits + row * loss->classes;
    targets t = targets_of(loss, row);
    j->summaries[row] = summarise(x, loss->classes);
    j->out[row] = term_of(&t, x, loss->classes, j->summaries[row]);
  }
}

/* dx = d_term * (sum of the targets * probability - target) */
static void differentiate(const targets *t, const float *x, int64_t count, softmax_summary s,
                          float d_term, float *dx) {
  vec spread_sum = vec_zero();
  for (int64_t at = 0; t->spread && at < count; at += LANES)
    spread_sum += spread_at(t, at, count - at);
  float gain = d_term * (t->peak + vec_sum(spread_sum));
  FOR_VECTORS(at, left, count, {
    vec d = gain * vec_exp(vec_load_upto(x + at, left) - s.largest - s.log_sum);
    if (t->spread)
      d -= d_term * spread_at(t, at, left);
    vec_store_upto(dx + at, d, left);
  });
  dx[t->id] -= d_term * t->peak;
}

static void backward_rows(void *context, worker self) {
  const job *j = context;
  const cross_entropy *loss = j->loss;
  span rows = worker_share(self, loss->rows, 1);
  for (int64_t row = rows.begin; row < rows.end; row++) {
    float *dx = j->out + row * loss->classes;
    if (is_ignored(loss, row)) {
      memset(dx, 0, (size_t)loss->classes * sizeof *dx);
      continue;
    }
    targets t = targets_of(loss, row);
    differentiate(&t, loss->logits + row * loss->classes, loss->classes, j->summaries[row],
                  j->d_terms[row], dx);
  }
}

static int64_t cost_of(const cross_entropy *loss) {
  return loss->rows * (ROW_COST + ELEMENT_COST * loss->classes);
}

static void forward(const cross_entropy *loss, float *terms, softmax_summary *summaries) {
  threads_run(cost_of(loss), forward_rows, &(job){loss, summaries, NULL, terms});
}

static void backward(const cross_entropy *loss, const softmax_summary *summaries,
                     const float *d_terms, float *d_logits) {
  threads_run(cost_of(loss), backward_rows,
              &(job){loss, (softmax_summary *)summaries, d_terms, d_logits});
}

const cross_entropy_kernels PER_ISA(cross_entropy_kernels) = {forward, backward};
