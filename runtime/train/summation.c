/* An all-reduce in its two halves: each rank gets one part of a message from all and adds those up,
 * and then the sums are spread. Open MPI's own nonblocking one allocates as much as it sums, at
 * each call, and sends it along a tree. */
#include "train/summation.h"

#include "train/model.h"

#include <math.h>

enum { MESSAGE_FLOATS = 1 << 18, PACKED_FLOATS = 1 << 16 };
enum { MOST_RANKS = PACKED_FLOATS }; /* a message is padded to a multiple of their number */

/* One model is summed at a time, and an untouched page costs nothing. */
static float packing[MESSAGES_AT_ONCE][PACKED_FLOATS + MOST_RANKS];
static float parts[MESSAGES_AT_ONCE][MESSAGE_FLOATS];

int summation_place(const moonlet_model *model, int group, int weight) {
  return (group + 1) * model->graph->weights.count - 1 - weight;
}

static int weight_at(const moonlet_model *model, int place) {
  return model->graph->weights.count - 1 - place % model->graph->weights.count;
}

static int64_t floats_at(const moonlet_model *model, int place) {
  int weight = weight_at(model, place);
  const parameter *p = model->graph->weights.items[weight].parameter;
  return model_trains(model, weight) ? moonlet_shape_count(&p->shape) : 0;
}

bucket bucket_from(const moonlet_model *model, int groups, int place) {
  bucket b = {place, place, 0, true};
  for (; b.end < groups * model->graph->weights.count; b.end++) {
    int64_t floats = floats_at(model, b.end);
    if (b.floats + floats > PACKED_FLOATS)
      return b.floats ? b : (bucket){b.end, b.end + 1, floats, false};
    b.floats += floats;
  }
  return b;
}

int64_t summation_bytes(int64_t gradient_bytes) {
  return min64(gradient_bytes, (int64_t)sizeof(float) * MESSAGES_AT_ONCE * PACKED_FLOATS) +
         min64(gradient_bytes, sizeof parts);
}

summation summation_open(const moonlet_model *model, accumulation *gathered) {
  return (summation){model, gathered, .next = bucket_from(model, gathered->group_count, 0)};
}

static float *gradient_at(const summation *s, int place) {
  int group = place / s->gathered->weight_count;
  return moonlet_tensor_data(accumulation_at(s->gathered, group, weight_at(s->model, place))->sum);
}

/* Packs or unpacks a message that goes through `packing`. */
static void copy_packed(const summation *s, unsigned slot, bool packs) {
  float *packed = packing[slot];
  int64_t first = s->messages[slot].first;
  bucket b = s->messages[slot].of;
  for (int place = b.first; s->messages[slot].values == packing[slot] && place < b.end; place++) {
    int64_t floats = floats_at(s->model, place) - first;
    if (floats <= 0)
      continue;
    float *own = gradient_at(s, place) + first;
    memcpy(packs ? packed : own, packs ? own : packed, (size_t)floats * sizeof(float));
    packed += floats;
  }
}

static int part_size(const summation *s, unsigned slot) {
  return (int)ceil_div(s->messages[slot].floats, ranks_count());
}

/* A large gradient goes from where it lies, but for an end that the ranks cannot share evenly. */
static void begin_message(summation *s) {
  unsigned slot = s->begun++ % MESSAGES_AT_ONCE;
  bucket b = s->next;
  int64_t left = b.floats - s->sent;
  int64_t even = b.packed ? 0 : min64(left, MESSAGE_FLOATS) / ranks_count() * ranks_count();
  float *values = even ? gradient_at(s, b.first) + s->sent : packing[slot];
  s->messages[slot] = (message){NULL, b, s->sent, even ? even : left, values};
  copy_packed(s, slot, true);
  if (!even)
    memset(values + left, 0, (size_t)ranks_count() * sizeof(float));
  s->messages[slot].collective =
      ranks_transport()->begin_scatter(values, parts[slot], part_size(s, slot));
  s->sent = (s->sent + s->messages[slot].floats) % b.floats;
  if (!s->sent)
    s->next = bucket_from(s->model, s->gathered->group_count, b.end);
}

static bool sum_message(summation *s, double patience) {
  unsigned slot = s->summed % MESSAGES_AT_ONCE;
  message *m = &s->messages[slot];
  if (s->summed == s->begun || !ranks_await(&m->collective, patience))
    return false;
  int64_t each = part_size(s, slot);
  float *own = m->values + ranks_self() * each;
  for (int rank = 0; rank < ranks_count(); rank++)
    if (rank != ranks_self())
      KERNELS(update)->blend(own, 1, parts[slot] + rank * each, 1, each);
  s->suspect |= !isfinite(KERNELS(update)->sum_of_squares(own, each));
  m->collective = ranks_transport()->begin_spread(m->values, (int)each);
  s->summed++;
  return true;
}

static bool end_message(summation *s, double patience) {
  unsigned slot = s->ended % MESSAGES_AT_ONCE;
  if (s->ended == s->summed || !ranks_await(&s->messages[slot].collective, patience))
    return false;
  copy_packed(s, slot, false);
  s->ended++;
  return true;
}

static void advance(summation *s, double patience) {
  do
    while (s->next.floats && s->next.end <= s->ready && s->begun - s->ended < MESSAGES_AT_ONCE)
      begin_message(s);
  while (sum_message(s, patience) || end_message(s, patience));
}

void summation_advance(summation *s) {
  advance(s, 0);
}

void summation_finish(summation *s) {
  s->ready = INT_MAX;
  advance(s, INFINITY);
}
