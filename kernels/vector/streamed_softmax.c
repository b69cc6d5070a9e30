#include "kernels/streamed_softmax.h"

#include "kernels/threads.h"
#include "kernels/vector/vec_rows.h"

static void raise_largest(const softmax_tile *tile, int64_t row, float largest) {
  streamed_row *state = &tile->state[row];
  float fade = expf(state->largest - largest);
  state->largest = largest;
  state->sum *= fade;
  if (!tile->gathered || tile->first_class == 0)
    return;
  float *sums = tile->gathered + row * tile->width;
  FOR_VECTORS(at, left, tile->width,
              vec_store_upto(sums + at, vec_load_upto(sums + at, left) * fade, left));
}

static void absorb_row(const softmax_tile *tile, int64_t row) {
  streamed_row *state = &tile->state[row];
  float *x = tile->logits + row * tile->classes;
  int64_t own = state->label - tile->first_class;
  if (own >= 0 && own < tile->classes) {
    state->label_logit = x[own];
    x[own] = -INFINITY;
  }
  float largest = row_largest(x, tile->classes);
  if (largest > state->largest)
    raise_largest(tile, row, largest);
  float base = state->largest == -INFINITY ? 0 : state->largest;
  vec sum = vec_zero();
  FOR_VECTORS(at, left, tile->classes, {
    vec weight = vec_keep_upto(vec_exp(vec_load_upto(x + at, left) - base), left);
    vec_store_upto(x + at, weight, left);
    sum += weight;
  });
  state->sum += vec_sum(sum);
}

static void task(void *context, worker self) {
  const softmax_tile *tile = context;
  span rows = worker_share(self, tile->rows, 1);
  for (int64_t row = rows.begin; row < rows.end; row++)
    absorb_row(tile, row);
}

static void absorb(const softmax_tile *tile) {
  threads_run(8 * tile->rows * tile->classes, task, (void *)tile);
}

const streamed_softmax_kernels PER_ISA(streamed_softmax_kernels) = {absorb};
