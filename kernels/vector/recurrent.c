/* Threads take samples of their own where there are enough. Otherwise they take units of their
 * own, and meet after each step. */
#include "kernels/vector/gemm_serial.h"
#include "kernels/vector/recurrent_cell.h"

enum { GROUP_ROWS = 8 * TILE_ROWS };

typedef struct {
  recurrence r;
  const recurrent_forward *forward;
  const recurrent_backward *backward;
  int gates;
  int64_t rows; /* at most, in a group of samples that go through their steps together */
  int64_t line; /* floats for one sample's units; never a power of two, to spread over the cache */
  bool packs;
  gemm_plan plan;
  int64_t gate_floats, group_floats, worker_floats;
  float *scratch; /* each gate's packed weights; then each worker's group, and its plan's scratch */
} job;

/* A worker's part of a group. Arrays that others read come in pairs, for odd and even steps. */
typedef struct {
  const job *job;
  worker team;
  span samples, units;
  float *h[2], *c, *gates[2];
  float *plan_scratch;
} group;

/* The product with one gate's weights: from a state to the gate, or backward from the gate. */
static gemm gate_product(const job *j, int gate) {
  int64_t units = j->r.units, narrow = j->line, wide = j->gates * j->line;
  matrix weight = {j->r.weight ? j->r.weight + gate * units * units : NULL, units, 1};
  if (j->backward)
    return (gemm){j->rows, units, units, {NULL, wide, 1}, weight, NULL, narrow, true};
  return (gemm){j->rows, units, units, {NULL, narrow, 1}, matrix_transposed(weight), NULL, wide};
}

static job job_for(const recurrence *r, const recurrent_forward *forward,
                   const recurrent_backward *backward) {
  job j = {*r, forward, backward, cell_gates(r->cell), min64(r->batch, GROUP_ROWS)};
  j.line = round_up(r->units, 2 * LINE_FLOATS) + LINE_FLOATS;
  /* A few samples go forward faster as dot products with the weight as it is. */
  j.packs = !r->lean && r->steps >= 4 && (backward || r->batch >= 4);
  j.group_floats = j.worker_floats = (3 + 2 * j.gates) * j.rows * j.line;
  if (j.packs) {
    j.gate_floats = round_up(r->units * round_up(r->units, TILE_COLS), LINE_FLOATS);
  } else {
    gemm product = gate_product(&j, 0);
    j.plan = gemm_plan_for(&product);
    j.worker_floats += gemm_plan_floats(&j.plan);
  }
  return j;
}

static size_t scratch(const recurrence *r, bool backward, int threads) {
  job j = job_for(r, NULL, backward ? &(recurrent_backward){0} : NULL);
  return (size_t)(j.gates * j.gate_floats + threads * j.worker_floats) * sizeof(float);
}

static float *panels_of(const job *j, int gate, int64_t unit) {
  return j->scratch + gate * j->gate_floats + unit * j->r.units;
}

static void pack_weight(const job *j, worker self) {
  span units = worker_share(self, j->r.units, TILE_COLS);
  for (int gate = 0; gate < j->gates && units.begin < units.end; gate++)
    gemm_pack(matrix_at(gate_product(j, gate).b, 0, units.begin), j->r.units,
              units.end - units.begin, panels_of(j, gate, units.begin));
  threads_barrier(self);
}

/* `from` is NULL for zeros. */
static void multiply_gate(const group *g, int gate, const float *from, float *to) {
  const job *j = g->job;
  gemm p = gate_product(j, gate);
  p.rows = g->samples.end - g->samples.begin;
  p.a.data = from ? from : to;
  p.depth = from ? p.depth : 0;
  p.c = to;
  if (j->forward && j->forward->bias)
    p.finish.bias = j->forward->bias + gate * j->r.units;
  p = gemm_columns(p, g->units);
  if (j->packs) {
    p.b.data = panels_of(j, gate, g->units.begin);
    gemm_block_packed(&p);
  } else {
    gemm_serial(&p, &j->plan, g->plan_scratch);
  }
}

/* Copies the group's own units of `state`, or zeros, to its lines. */
static void load_state(const group *g, float *lines, const float *state) {
  for (int64_t sample = g->samples.begin; sample < g->samples.end; sample++, lines += g->job->line)
    for (int64_t unit = g->units.begin; unit < g->units.end; unit += LANES) {
      int64_t units = g->job->r.units;
      vec_store(lines + unit,
                state ? vec_load_upto(state + sample * units + unit, units - unit) : vec_zero());
    }
}

static void store_state(const group *g, const float *lines, float *state) {
  for (int64_t sample = g->samples.begin; sample < g->samples.end; sample++, lines += g->job->line)
    memcpy(state + sample * g->job->r.units + g->units.begin, lines + g->units.begin,
           (size_t)(g->units.end - g->units.begin) * sizeof(float));
}

static int64_t length_of(const recurrence *r, int64_t sample) {
  return r->lengths ? r->lengths[sample] : r->steps;
}

static int64_t step_at(const recurrence *r, int64_t turn) {
  return r->reverse ? r->steps - 1 - turn : turn;
}

static bool all_ended(const group *g, int64_t turn) {
  for (int64_t sample = g->samples.begin; sample < g->samples.end; sample++)
    if (step_at(&g->job->r, turn) < length_of(&g->job->r, sample))
      return false;
  return true;
}

static void run_cells(const group *g, int64_t turn) {
  const job *j = g->job;
  int64_t step = step_at(&j->r, turn), odd = turn % 2;
  for (int64_t sample = g->samples.begin; sample < g->samples.end; sample++) {
    int64_t line = (sample - g->samples.begin) * j->line;
    cell_step s = {j->r.cell,
                   j->r.units,
                   j->line,
                   g->units,
                   .place = sample * j->r.steps + step,
                   .ended = step >= length_of(&j->r, sample),
                   .h = g->h[j->forward ? odd : 0] + line,
                   .c = g->c + line,
                   .next_h = g->h[!odd] + line,
                   .gates = g->gates[j->forward ? 0 : odd] + line * j->gates};
    if (j->forward)
      cell_forward(s, *j->forward);
    else
      cell_backward(s, *j->backward);
  }
}

static void forward_group(const group *g) {
  const job *j = g->job;
  load_state(g, g->h[0], j->forward->first_h);
  load_state(g, g->c, j->forward->first_c);
  for (int64_t turn = 0; turn < j->r.steps; turn++) {
    threads_barrier(g->team);
    const float *h = turn > 0 || j->forward->first_h ? g->h[turn % 2] : NULL;
    for (int gate = 0; gate < j->gates && !all_ended(g, turn); gate++)
      multiply_gate(g, gate, h, g->gates[0] + gate * j->line);
    run_cells(g, turn);
  }
  if (j->forward->last_h)
    store_state(g, g->h[j->r.steps % 2], j->forward->last_h);
  if (j->forward->last_c)
    store_state(g, g->c, j->forward->last_c);
}

static void backward_group(const group *g) {
  const job *j = g->job;
  load_state(g, g->h[0], j->backward->d_last_h);
  load_state(g, g->c, NULL);
  for (int64_t turn = j->r.steps - 1; turn >= 0; turn--) {
    run_cells(g, turn);
    threads_barrier(g->team);
    for (int gate = 0; gate < j->gates && turn > 0 && !all_ended(g, turn); gate++)
      multiply_gate(g, gate, g->gates[turn % 2] + gate * j->line, g->h[0]);
  }
}

static int64_t step_cost(const job *j) {
  enum { CELL_COST = 16 };
  return j->r.batch * j->gates * j->r.units * (j->r.units / 4 + CELL_COST);
}

/* A last resort: where cores share no cache, passing the state around costs up to half the time. */
static bool splits_units(const job *j, int workers) {
  enum { WORTH_MEETING = 16 * 1024, LARGE_WEIGHT = 1024 * 1024 };
  bool large = j->gates * j->r.units * j->r.units >= LARGE_WEIGHT;
  int64_t enough_rows = large ? 8 : 4;
  return j->r.batch < workers * enough_rows && j->r.units >= workers * TILE_COLS &&
         step_cost(j) >= WORTH_MEETING;
}

static void run_share(void *context, worker self) {
  const job *j = context;
  if (j->packs)
    pack_weight(j, self);
  const worker alone = {0, 1};
  bool together = splits_units(j, self.count);
  float *first = j->scratch + j->gates * j->gate_floats;
  float *own = first + self.index * j->worker_floats, *lines = together ? first : own;
  int64_t narrow = j->rows * j->line;
  group g = {j,
             together ? self : alone,
             .h = {lines, lines + narrow},
             .c = lines + 2 * narrow,
             .gates = {lines + 3 * narrow, lines + (3 + j->gates) * narrow},
             .plan_scratch = own + j->group_floats};
  g.units = worker_share(g.team, j->r.units, TILE_COLS);
  span samples = worker_share(together ? alone : self, j->r.batch, 1);
  int64_t rows = even_block(samples.end - samples.begin, GROUP_ROWS, 1);
  for (int64_t sample = samples.begin; sample < samples.end; sample += rows) {
    g.samples = span_from(sample, rows, samples.end);
    (j->forward ? forward_group : backward_group)(&g);
    threads_barrier(g.team);
  }
}

static void run(job j, void *memory) {
  j.scratch = memory;
  threads_run(min64(step_cost(&j), INT32_MAX) * min64(j.r.steps, INT32_MAX), run_share, &j);
}

static void forward(const recurrence *r, const recurrent_forward *io, void *memory) {
  run(job_for(r, io, NULL), memory);
}

static void backward(const recurrence *r, const recurrent_backward *io, void *memory) {
  run(job_for(r, NULL, io), memory);
}

const recurrent_kernels PER_ISA(recurrent_kernels) = {scratch, forward, backward};
