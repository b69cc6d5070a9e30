#include "kernels/channel_norm.h"

#include "kernels/counter_random.h"
#include "kernels/threads.h"
#include "kernels/vector/channel_passes.h"

/* A worker's scratch is one line of each. Sums are gathered by block, then by worker, then by
 * team, which keeps fp32 accurate over millions of rows. */
enum {
  MEAN,
  GAIN,
  OFFSET,
  SLOPE,
  LEVEL,
  BLOCK_SUMS,
  WORKER_SUMS = BLOCK_SUMS + 2,
  TEAM_SUMS = WORKER_SUMS + 2,
  D_BIAS = TEAM_SUMS + 2,
  D_WEIGHT,
  LINE_COUNT
};

typedef struct {
  const channel_norm *norm;
  float *scratch;
  float eps, *variance;
  const epilogue *finish;
  float *y;
  const channel_norm_gradients *d;
} job;

/* One worker's part in a job. The workers of a team share each set by rows. */
typedef struct {
  const channel_norm *norm;
  worker team;
  span sets, floats; /* the latter within a set */
  float *lines;
  int64_t pitch;
  channel_pass pass;
} share;

static int64_t rows_per_line(const channel_norm *norm) {
  enum { LEAST_WIDTH = 4 * LANES, TAILS_NEGLIGIBLE = 16 * LANES };
  int64_t rows = 1;
  while (rows * norm->channels % LANES && norm->channels < TAILS_NEGLIGIBLE)
    rows *= 2;
  rows = round_up(ceil_div(LEAST_WIDTH, max64(norm->channels, 1)), rows);
  return max64(1, min64(rows, norm->rows));
}

static int64_t pitch_of(const channel_norm *norm) {
  return round_up(rows_per_line(norm) * norm->channels + LANES, CACHE_LINE / sizeof(float));
}

static size_t scratch_bytes(const channel_norm *norm, int threads) {
  return (size_t)(pitch_of(norm) * LINE_COUNT * threads) * sizeof(float);
}

static float *line(const share *s, int which) {
  return s->lines + which * s->pitch;
}

static share share_of(const job *j, worker self) {
  const channel_norm *norm = j->norm;
  bool together = norm->sets < self.count;
  int64_t line_rows = rows_per_line(norm);
  share s = {.norm = norm,
             .team = together ? self : (worker){0, 1},
             .sets = together ? (span){0, norm->sets} : worker_share(self, norm->sets, 1),
             .pitch = pitch_of(norm)};
  span rows = worker_share(s.team, norm->rows, line_rows);
  s.floats = (span){rows.begin * norm->channels, rows.end * norm->channels};
  s.lines = j->scratch + self.index * LINE_COUNT * s.pitch;
  s.pass = (channel_pass){.width = line_rows * norm->channels,
                          .mean = line(&s, MEAN),
                          .gain = line(&s, GAIN),
                          .offset = line(&s, OFFSET),
                          .slope = line(&s, SLOPE),
                          .level = line(&s, LEVEL),
                          .sums = {line(&s, BLOCK_SUMS), line(&s, BLOCK_SUMS + 1)}};
  return s;
}

static int64_t set_start(const channel_norm *norm, int64_t set) {
  return set * norm->rows * norm->channels;
}

static void clear_lines(const share *s, int first, int count) {
  memset(line(s, first), 0, (size_t)(count * s->pitch) * sizeof(float));
}

/* Repeats the first row of each of `count` lines along the rest of it. */
static void repeat_lines(const share *s, int first, int count) {
  for (int which = first; which < first + count; which++)
    for (int64_t done = s->norm->channels; done < s->pass.width; done *= 2)
      memcpy(line(s, which) + done, line(s, which),
             (size_t)min64(done, s->pass.width - done) * sizeof(float));
}

static void sum_block(const share *s, pass_kind kind, bool masked, int64_t begin, int64_t end) {
  clear_lines(s, BLOCK_SUMS, 2);
  if (kind == PASS_MOMENTS)
    pass_over(s->pass, PASS_MOMENTS, false, begin, end);
  else if (masked)
    pass_over(s->pass, PASS_GRADIENT_SUMS, true, begin, end);
  else
    pass_over(s->pass, PASS_GRADIENT_SUMS, false, begin, end);
  add_runs(line(s, WORKER_SUMS), line(s, BLOCK_SUMS), 2 * s->pitch, 1, 0);
}

/* Leaves the set's sums for each channel in every worker's TEAM_SUMS. The last block goes first:
 * it is still in cache from being written, and then the first is for the pass that follows. */
static void sum_set(const share *s, int64_t set, pass_kind kind, bool masked) {
  enum { LEAST_BLOCK = 16 * 1024, LINE_GRAIN = 16 * LINES_AT_ONCE };
  int64_t block = round_up(LEAST_BLOCK, LINE_GRAIN * s->pass.width), channels = s->norm->channels;
  if (set > s->sets.begin)
    threads_barrier(s->team);
  clear_lines(s, WORKER_SUMS, 4);
  for (int64_t i = ceil_div(s->floats.end - s->floats.begin, block) - 1; i >= 0; i--) {
    int64_t begin = s->floats.begin + i * block;
    sum_block(s, kind, masked, begin, min64(begin + block, s->floats.end));
  }
  threads_barrier(s->team);
  for (int member = 0; member < s->team.count; member++)
    for (int i = 0; i < 2; i++)
      add_runs(line(s, TEAM_SUMS + i),
               line(s, WORKER_SUMS + i + (member - s->team.index) * LINE_COUNT), channels,
               s->pass.width / channels, channels);
}

static void average_groups(const channel_norm *norm, float *numbers) {
  if (norm->group_size == 1)
    return;
  for (float *group = numbers; group < numbers + norm->channels; group += norm->group_size) {
    double sum = 0;
    for (int64_t i = 0; i < norm->group_size; i++)
      sum += group[i];
    float mean = (float)(sum / (double)norm->group_size);
    for (int64_t i = 0; i < norm->group_size; i++)
      group[i] = mean;
  }
}

/* Moments about a guess near the mean need one pass, and do not cancel as those about 0 do. */
static void guess_mean(const share *s) {
  enum { SAMPLED = 8 };
  const float *rows[SAMPLED];
  for (int i = 0; i < SAMPLED; i++) {
    uint64_t row = random_at(0, (uint64_t)i) % (uint64_t)s->norm->rows;
    rows[i] = s->pass.x + (int64_t)row * s->norm->channels;
  }
  FOR_VECTORS(at, left, s->norm->channels, {
    vec sum = vec_zero();
    for (int i = 0; i < SAMPLED; i++)
      sum += vec_load_upto(rows[i] + at, left);
    vec_store(line(s, MEAN) + at, sum * (1.0F / SAMPLED));
  });
  average_groups(s->norm, line(s, MEAN));
  repeat_lines(s, MEAN, 1);
}

static void store_statistics(const job *j, const share *s, int64_t set) {
  const channel_norm *norm = j->norm;
  double count = (double)(norm->rows * norm->group_size);
  float per_row = 1 / (float)norm->rows, unbias = (float)(count / (count - 1));
  int64_t first = set * norm->channels;
  average_groups(norm, line(s, TEAM_SUMS));
  average_groups(norm, line(s, TEAM_SUMS + 1));
  FOR_VECTORS(at, left, norm->channels, {
    vec miss = vec_load(line(s, TEAM_SUMS) + at) * per_row;
    vec square = vec_load(line(s, TEAM_SUMS + 1) + at) * per_row;
    vec variance = vec_max(vec_zero(), square - miss * miss);
    vec_store_upto(norm->mean + first + at, vec_load(line(s, MEAN) + at) + miss, left);
    vec_store_upto(norm->inverse_deviation + first + at, 1 / vec_sqrt(variance + j->eps), left);
    if (j->variance)
      vec_store_upto(j->variance + first + at, variance * unbias, left);
  });
}

static void measure_task(void *context, worker self) {
  const job *j = context;
  share s = share_of(j, self);
  for (int64_t set = s.sets.begin; set < s.sets.end; set++) {
    s.pass.x = j->norm->x + set_start(j->norm, set);
    guess_mean(&s);
    sum_set(&s, set, PASS_MOMENTS, false);
    if (s.team.index == 0)
      store_statistics(j, &s, set);
  }
}

/* Both directions get z from these numbers, so they agree on what a clamp holds. */
static void prepare_set(share *s, int64_t set, const epilogue *finish) {
  const channel_norm *norm = s->norm;
  int64_t first = set * norm->channels;
  s->pass.x = norm->x + set_start(norm, set);
  FOR_VECTORS(at, left, norm->channels, {
    vec scale = vec_load_or(finish->scale, at, left, 1);
    vec gain = vec_load_upto(norm->inverse_deviation + first + at, left) *
               vec_load_or(norm->weight, at, left, 1);
    vec_store(line(s, MEAN) + at, vec_load_upto(norm->mean + first + at, left));
    vec_store(line(s, GAIN) + at, gain * scale);
    vec_store(line(s, OFFSET) + at, vec_load_or(norm->bias, at, left, 0) * scale +
                                        vec_load_or(finish->bias, at, left, 0));
  });
  repeat_lines(s, MEAN, 3);
}

static void apply_task(void *context, worker self) {
  const job *j = context;
  share s = share_of(j, self);
  s.pass.low = j->finish->clamps ? j->finish->low : -INFINITY;
  s.pass.high = j->finish->clamps ? j->finish->high : INFINITY;
  for (int64_t set = s.sets.begin; set < s.sets.end; set++) {
    prepare_set(&s, set, j->finish);
    s.pass.out = j->y + set_start(j->norm, set);
    if (j->finish->residual) {
      s.pass.other = j->finish->residual + set_start(j->norm, set);
      pass_over(s.pass, PASS_APPLY, true, s.floats.begin, s.floats.end);
    } else {
      pass_over(s.pass, PASS_APPLY, false, s.floats.begin, s.floats.end);
    }
  }
}

/* Turns a set's sums into its part of the weights' gradients, and the coefficients of dx. */
static void prepare_gradient(const share *s, int64_t set) {
  const channel_norm *norm = s->norm;
  const float *inverse_deviation = norm->inverse_deviation + set * norm->channels;
  float per_row = 1 / (float)norm->rows;
  FOR_VECTORS(at, left, norm->channels, {
    vec inverse = vec_load_upto(inverse_deviation + at, left);
    vec d_bias = vec_load(line(s, TEAM_SUMS) + at);
    vec d_weight = vec_load(line(s, TEAM_SUMS + 1) + at) * inverse;
    vec pull = vec_load(line(s, GAIN) + at) * -per_row;
    vec_store(line(s, SLOPE) + at, pull * d_weight * inverse);
    vec_store(line(s, LEVEL) + at, pull * d_bias);
    vec_store(line(s, D_BIAS) + at, vec_load(line(s, D_BIAS) + at) + d_bias);
    vec_store(line(s, D_WEIGHT) + at, vec_load(line(s, D_WEIGHT) + at) + d_weight);
  });
  average_groups(norm, line(s, SLOPE));
  average_groups(norm, line(s, LEVEL));
  repeat_lines(s, SLOPE, 2);
}

static void take_sums(const share *s, const float *known) {
  const channel_norm *norm = s->norm;
  for (int64_t at = 0; at < norm->channels; at++) {
    line(s, TEAM_SUMS)[at] = known[at];
    line(s, TEAM_SUMS + 1)[at] = known[norm->channels + at] / norm->inverse_deviation[at];
  }
}

static void gather_gradient(const share *s, int which, int teams, float *to) {
  if (!to)
    return;
  memset(to, 0, (size_t)s->norm->channels * sizeof *to);
  add_runs(to, line(s, which), s->norm->channels, teams, LINE_COUNT * s->pitch);
}

static void backward_task(void *context, worker self) {
  const job *j = context;
  const channel_norm_gradients *d = j->d;
  share s = share_of(j, self);
  s.pass.low = d->low;
  s.pass.high = d->high;
  clear_lines(&s, D_BIAS, 2);
  for (int64_t set = s.sets.begin; set < s.sets.end; set++) {
    prepare_set(&s, set, &(epilogue){0});
    s.pass.other = d->dy + set_start(j->norm, set);
    if (d->known_sums)
      take_sums(&s, d->known_sums);
    else
      sum_set(&s, set, PASS_GRADIENT_SUMS, d->clamped);
    prepare_gradient(&s, set);
    if (!d->dx)
      continue;
    s.pass.out = d->dx + set_start(j->norm, set);
    if (d->clamped)
      pass_over(s.pass, PASS_GRADIENT, true, s.floats.begin, s.floats.end);
    else
      pass_over(s.pass, PASS_GRADIENT, false, s.floats.begin, s.floats.end);
  }
  int teams = self.count / s.team.count;
  if (teams > 1)
    threads_barrier(self);
  if (self.index == 0) {
    gather_gradient(&s, D_BIAS, teams, d->d_bias);
    gather_gradient(&s, D_WEIGHT, teams, d->d_weight);
  }
}

/* Every pass is given the same cost, so that a thread meets the same rows in each. */
static void run(void (*task)(void *, worker), job j) {
  threads_run(2 * set_start(j.norm, j.norm->sets), task, &j);
}

static void measure(const channel_norm *norm, float eps, float *unbiased_variance, void *scratch) {
  run(measure_task, (job){norm, scratch, .eps = eps, .variance = unbiased_variance});
}

static void apply(const channel_norm *norm, const epilogue *finish, float *y, void *scratch) {
  run(apply_task, (job){norm, scratch, .finish = finish, .y = y});
}

static void backward(const channel_norm *norm, const channel_norm_gradients *d, void *scratch) {
  run(backward_task, (job){norm, scratch, .d = d});
}

const channel_norm_kernels PER_ISA(channel_norm_kernels) = {scratch_bytes, measure, apply,
                                                            backward};
