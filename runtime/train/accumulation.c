#include "train/accumulation.h"

#include "base/pages.h"
#include "kernels/update.h"

static int entries(const accumulation *a) {
  return a ? a->group_count * a->weight_count : 0;
}

moonlet_status accumulation_new(int group_count, int weight_count, accumulation **made,
                                moonlet_error *error) {
  size_t count = (size_t)group_count * (size_t)weight_count;
  if (!(*made = calloc(1, sizeof **made + count * sizeof(gathered_gradient) +
                              (size_t)weight_count * sizeof(void *))))
    return out_of_memory(error);
  (*made)->addresses = (void **)((*made)->gradients + count);
  (*made)->group_count = group_count;
  (*made)->weight_count = weight_count;
  return MOONLET_OK;
}

moonlet_status accumulation_clone(const accumulation *a, accumulation **clone,
                                  moonlet_error *error) {
  *clone = NULL;
  if (!a)
    return MOONLET_OK;
  TRY(accumulation_new(a->group_count, a->weight_count, clone, error));
  (*clone)->steps = a->steps;
  memcpy((*clone)->counts, a->counts, sizeof a->counts);
  for (int i = 0; i < entries(a); i++)
    if (((*clone)->gradients[i].filled = a->gradients[i].filled))
      TRY(moonlet_tensor_clone(a->gradients[i].sum, MOONLET_F32, &(*clone)->gradients[i].sum,
                               error));
  return MOONLET_OK;
}

void accumulation_free(accumulation *a) {
  for (int i = 0; i < entries(a); i++)
    moonlet_tensor_release(a->gradients[i].sum);
  free(a);
}

moonlet_status accumulation_reserve(accumulation *a, int group, const graph *g, int weight,
                                    moonlet_error *error) {
  gathered_gradient *gradient = accumulation_at(a, group, weight);
  if (gradient->sum)
    return MOONLET_OK;
  moonlet_shape shape = parameter_stored_shape(g->weights.items[weight].parameter);
  TRY(moonlet_tensor_new(MOONLET_F32, &shape, &gradient->sum, error));
  pages_prefer_huge(moonlet_tensor_data(gradient->sum),
                    (int64_t)moonlet_tensor_bytes(gradient->sum));
  return MOONLET_OK;
}

/* A loss whose labels were all ignored has a count of 0, and a gradient of 0. */
static double share(const accumulation *a, int group) {
  return a->counts[group] != 0 ? 1 / a->counts[group] : 0;
}

double accumulation_combine(accumulation *a) {
  if (a->group_count == 1)
    return share(a, 0);
  for (int weight = 0; weight < a->weight_count; weight++) {
    gathered_gradient *total = accumulation_at(a, 0, weight);
    float keep = total->filled ? (float)share(a, 0) : 0;
    for (int group = 1; group < a->group_count && total->sum; group++) {
      const gathered_gradient *part = accumulation_at(a, group, weight);
      if (!part->filled && (!total->filled || keep == 1))
        continue;
      const moonlet_tensor *from = part->filled ? part->sum : total->sum;
      KERNELS(update)->blend(moonlet_tensor_data(total->sum), keep, moonlet_tensor_data(from),
                             part->filled ? (float)share(a, group) : 0,
                             moonlet_shape_count(&from->layout.shape));
      total->filled = true;
      keep = 1;
    }
  }
  return 1;
}

void accumulation_reset(accumulation *a) {
  for (int i = 0; i < a->group_count * a->weight_count; i++)
    a->gradients[i].filled = false;
  memset(a->counts, 0, sizeof a->counts);
  a->steps = 0;
  a->known_finite = false;
}

int64_t accumulation_bytes(const accumulation *a) {
  int64_t bytes = 0;
  for (int i = 0; i < entries(a); i++)
    bytes += a->gradients[i].sum ? (int64_t)moonlet_tensor_bytes(a->gradients[i].sum) : 0;
  return bytes;
}
