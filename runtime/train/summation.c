#include "train/summation.h"

#include "train/model.h"

#include <math.h>

enum { MESSAGE_FLOATS = 1 << 18, PACKED_FLOATS = 1 << 16 };
/* Open MPI's best algorithm wants a float for each rank. */
enum { FEWEST_FLOATS = 1 << 10 };

/* One model is summed at a time, and an untouched page costs nothing. */
static float packing[MESSAGES_AT_ONCE][PACKED_FLOATS];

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
  return min64(gradient_bytes, sizeof packing) +
         min64(gradient_bytes, (int64_t)sizeof(float) * MESSAGES_AT_ONCE * MESSAGE_FLOATS);
}

summation summation_open(const moonlet_model *model, accumulation *gathered) {
  return (summation){model, gathered, .next = bucket_from(model, gathered->group_count, 0)};
}

static float *gradient_at(const summation *s, int place) {
  int group = place / s->gathered->weight_count;
  return moonlet_tensor_data(accumulation_at(s->gathered, group, weight_at(s->model, place))->sum);
}

static void copy_packed(const summation *s, bucket b, float *packed, bool packs) {
  for (int place = b.first; place < b.end; place++) {
    int64_t floats = floats_at(s->model, place);
    if (!floats)
      continue;
    float *own = gradient_at(s, place);
    memcpy(packs ? packed : own, packs ? own : packed, (size_t)floats * sizeof(float));
    packed += floats;
  }
}

static void begin_message(summation *s) {
  unsigned slot = s->begun++ % MESSAGES_AT_ONCE;
  bucket b = s->messages[slot].of = s->next;
  int64_t left = b.floats - s->sent, floats = ceil_div(left, ceil_div(left, MESSAGE_FLOATS));
  float *values = b.packed ? packing[slot] : gradient_at(s, b.first) + s->sent;
  if (b.packed)
    copy_packed(s, b, values, true);
  s->messages[slot].sum = ranks_transport()->begin_sum(values, (int)max64(floats, FEWEST_FLOATS));
  s->sent = (s->sent + floats) % b.floats;
  if (!s->sent)
    s->next = bucket_from(s->model, s->gathered->group_count, b.end);
}

static bool end_message(summation *s, double patience) {
  unsigned slot = s->ended % MESSAGES_AT_ONCE;
  if (s->ended == s->begun || !ranks_await(&s->messages[slot].sum, patience))
    return false;
  if (s->messages[slot].of.packed)
    copy_packed(s, s->messages[slot].of, packing[slot], false);
  s->ended++;
  return true;
}

static void advance(summation *s, double patience) {
  do
    while (s->next.floats && s->next.end <= s->ready && s->begun - s->ended < MESSAGES_AT_ONCE)
      begin_message(s);
  while (end_message(s, patience));
}

void summation_advance(summation *s) {
  advance(s, 0);
}

void summation_finish(summation *s) {
  s->ready = INT_MAX;
  advance(s, INFINITY);
}
