#include "kernels/vector/recurrent_cell.h"

#include "kernels/vector/vec_math.h"

/* A vector of units of one step. */
typedef struct {
  int64_t unit, left;
  int64_t units, narrow, wide; /* the last two are places in such arrays */
} cursor;

INLINE cursor cursor_at(const cell_step *s, int64_t unit) {
  int64_t start = s->place * s->units;
  return (cursor){unit, s->units - unit, s->units, start + unit,
                  start * cell_gates(s->cell) + unit};
}

INLINE vec load_narrow(const float *array, cursor at) {
  return array ? vec_load_upto(array + at.narrow, at.left) : vec_zero();
}

INLINE void store_narrow(float *array, cursor at, vec v) {
  if (array)
    vec_store_upto(array + at.narrow, v, at.left);
}

INLINE vec load_gate(const float *array, cursor at, int gate) {
  return vec_load_upto(array + at.wide + gate * at.units, at.left);
}

INLINE void store_gate(float *array, cursor at, int gate, vec v) {
  if (array)
    vec_store_upto(array + at.wide + gate * at.units, v, at.left);
}

INLINE vec state_part(const cell_step *s, cursor at, int gate) {
  return vec_load(s->gates + gate * s->line + at.unit);
}

INLINE void give_state(const cell_step *s, const recurrent_forward *io, cursor at, vec h) {
  store_narrow(io->previous, at, vec_load(s->h + at.unit));
  store_narrow(io->sequence, at, h);
  vec_store(s->next_h + at.unit, h);
}

#define FOR_OWN_UNITS(s, at)                                                                       \
  for (cursor at = cursor_at(s, (s)->own.begin); at.unit < (s)->own.end;                           \
       at = cursor_at(s, at.unit + LANES))

/* Activates a gate, and leaves it in place of its state's part. A gate at a time, because short
 * loops let the processor overlap their long chains of arithmetic. */
INLINE void activate(const cell_step *s, const recurrent_forward *io, int gate, vec (*f)(vec)) {
  FOR_OWN_UNITS(s, at) {
    vec active = f(load_gate(io->projected, at, gate) + state_part(s, at, gate));
    vec_store(s->gates + gate * s->line + at.unit, active);
    store_gate(io->gates, at, gate, active);
  }
}

INLINE vec rectify(vec x) {
  return vec_max(vec_zero(), x);
}

static void rnn_forward(cell_step s, recurrent_forward io) {
  if (s.cell == CELL_TANH)
    activate(&s, &io, 0, vec_tanh);
  else
    activate(&s, &io, 0, rectify);
  FOR_OWN_UNITS(&s, at) give_state(&s, &io, at, state_part(&s, at, 0));
}

enum { LSTM_INPUT, LSTM_FORGET, LSTM_CANDIDATE, LSTM_OUTPUT };

static void lstm_forward(cell_step s, recurrent_forward io) {
  for (int gate = LSTM_INPUT; gate <= LSTM_OUTPUT; gate++)
    if (gate == LSTM_CANDIDATE)
      activate(&s, &io, gate, vec_tanh);
    else
      activate(&s, &io, gate, vec_sigmoid);
  FOR_OWN_UNITS(&s, at) {
    vec c = vec_load(s.c + at.unit);
    store_narrow(io.kept, at, c);
    c = vec_fma(state_part(&s, at, LSTM_FORGET), c,
                state_part(&s, at, LSTM_INPUT) * state_part(&s, at, LSTM_CANDIDATE));
    vec_store(s.c + at.unit, c);
    give_state(&s, &io, at, state_part(&s, at, LSTM_OUTPUT) * vec_tanh(c));
  }
}

enum { GRU_RESET, GRU_UPDATE, GRU_CANDIDATE };

static void gru_forward(cell_step s, recurrent_forward io) {
  for (int gate = GRU_RESET; gate <= GRU_UPDATE; gate++)
    activate(&s, &io, gate, vec_sigmoid);
  FOR_OWN_UNITS(&s, at) {
    vec from_state = state_part(&s, at, GRU_CANDIDATE);
    vec candidate = vec_tanh(vec_fma(state_part(&s, at, GRU_RESET), from_state,
                                     load_gate(io.projected, at, GRU_CANDIDATE)));
    store_gate(io.gates, at, GRU_CANDIDATE, candidate);
    store_narrow(io.kept, at, from_state);
    vec change = vec_load(s.h + at.unit) - candidate;
    give_state(&s, &io, at, vec_fma(state_part(&s, at, GRU_UPDATE), change, candidate));
  }
}

static void ended_forward(cell_step s, recurrent_forward io) {
  FOR_OWN_UNITS(&s, at) {
    vec_store(s.next_h + at.unit, vec_load(s.h + at.unit));
    store_narrow(io.sequence, at, vec_zero());
    store_narrow(io.previous, at, vec_zero());
  }
}

void cell_forward(cell_step s, recurrent_forward io) {
  if (s.ended)
    ended_forward(s, io);
  else if (s.cell == CELL_LSTM)
    lstm_forward(s, io);
  else if (s.cell == CELL_GRU)
    gru_forward(s, io);
  else
    rnn_forward(s, io);
}

/* Takes the gradient of this step's h, from later steps and from the output. */
INLINE vec take_gradient(const cell_step *s, const recurrent_backward *io, cursor at) {
  vec later = vec_load(s->h + at.unit);
  vec_store(s->h + at.unit, vec_zero());
  return later + load_narrow(io->d_sequence, at);
}

INLINE void give_gradients(const cell_step *s, const recurrent_backward *io, cursor at, int gate,
                           vec of_input_part, vec of_state_part) {
  store_gate(io->d_projected, at, gate, of_input_part);
  store_gate(io->d_recurrent, at, gate, of_state_part);
  vec_store(s->gates + gate * s->line + at.unit, of_state_part);
}

INLINE void give_gradient(const cell_step *s, const recurrent_backward *io, cursor at, int gate,
                          vec gradient) {
  give_gradients(s, io, at, gate, gradient, gradient);
}

static void rnn_backward(cell_step s, recurrent_backward io) {
  FOR_OWN_UNITS(&s, at) {
    vec dh = take_gradient(&s, &io, at), h = load_gate(io.gates, at, 0);
    give_gradient(&s, &io, at, 0, s.cell == CELL_TANH ? dh * (1 - h * h) : vec_keep(h > 0, dh));
  }
}

static void lstm_backward(cell_step s, recurrent_backward io) {
  FOR_OWN_UNITS(&s, at) {
    vec i = load_gate(io.gates, at, LSTM_INPUT), f = load_gate(io.gates, at, LSTM_FORGET);
    vec g = load_gate(io.gates, at, LSTM_CANDIDATE), o = load_gate(io.gates, at, LSTM_OUTPUT);
    vec before = load_narrow(io.kept, at), squashed = vec_tanh(vec_fma(f, before, i * g));
    vec dh = take_gradient(&s, &io, at);
    vec dc = vec_fma(dh * o, 1 - squashed * squashed, vec_load(s.c + at.unit));
    vec_store(s.c + at.unit, dc * f);
    give_gradient(&s, &io, at, LSTM_INPUT, dc * g * (i - i * i));
    give_gradient(&s, &io, at, LSTM_FORGET, dc * before * (f - f * f));
    give_gradient(&s, &io, at, LSTM_CANDIDATE, dc * i * (1 - g * g));
    give_gradient(&s, &io, at, LSTM_OUTPUT, dh * squashed * (o - o * o));
  }
}

static void gru_backward(cell_step s, recurrent_backward io) {
  FOR_OWN_UNITS(&s, at) {
    vec r = load_gate(io.gates, at, GRU_RESET), z = load_gate(io.gates, at, GRU_UPDATE);
    vec n = load_gate(io.gates, at, GRU_CANDIDATE), dh = take_gradient(&s, &io, at);
    vec dn = dh * (1 - z) * (1 - n * n);
    vec_store(s.h + at.unit, dh * z);
    give_gradient(&s, &io, at, GRU_RESET, dn * load_narrow(io.kept, at) * (r - r * r));
    give_gradient(&s, &io, at, GRU_UPDATE, dh * (load_narrow(io.previous, at) - n) * (z - z * z));
    give_gradients(&s, &io, at, GRU_CANDIDATE, dn, dn * r);
  }
}

static void ended_backward(cell_step s, recurrent_backward io) {
  for (int gate = 0; gate < cell_gates(s.cell); gate++)
    FOR_OWN_UNITS(&s, at) give_gradient(&s, &io, at, gate, vec_zero());
}

void cell_backward(cell_step s, recurrent_backward io) {
  if (s.ended)
    ended_backward(s, io);
  else if (s.cell == CELL_LSTM)
    lstm_backward(s, io);
  else if (s.cell == CELL_GRU)
    gru_backward(s, io);
  else
    rnn_backward(s, io);
}
