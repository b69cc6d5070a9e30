#include "nntrainer/start.h"

#include "nntrainer/weight_rows.h"
#include "train/model.h"

struct nn_start {
  twister stream;
  twister_spread spreads[]; /* for each of the network's weights; 0 if it draws nothing */
};

moonlet_status nn_start_new(const nn_network *network, nn_start **start, moonlet_error *error) {
  *start = calloc(1, sizeof **start + (size_t)network->weights.count * sizeof(twister_spread));
  if (!*start)
    return out_of_memory(error);
  /* A shared weight is constant by the time that it comes again. */
  for (int i = 0; i < network->weights.count; i++) {
    initializer *init = &nn_weight_parameter(network, &network->weights.items[i])->init;
    if (init->kind == FILL_CONSTANT)
      continue;
    (*start)->spreads[i] = (twister_spread){init->kind == FILL_NORMAL, (float)init->amount};
    *init = (initializer){FILL_CONSTANT, 0};
  }
  return MOONLET_OK;
}

void nn_start_reserve(nn_start *start, const nn_network *network, twister *stream) {
  start->stream = *stream;
  for (int i = 0; i < network->weights.count; i++)
    if (start->spreads[i].amount > 0)
      twister_skip(stream, start->spreads[i].normal,
                   moonlet_shape_count(&network->weights.items[i].shape));
}

typedef struct {
  twister stream;
  twister_spread spread;
} drawing;

static moonlet_status draw_piece(void *context, const moonlet_tensor *piece, moonlet_error *error) {
  (void)error;
  drawing *d = context;
  twister_fill(&d->stream, &d->spread, piece->base, moonlet_shape_count(&piece->layout.shape));
  return MOONLET_OK;
}

moonlet_status nn_start_draw(const nn_start *start, const nn_network *network,
                             moonlet_error *error) {
  drawing d = {start->stream};
  model_lend_arena(network->model);
  for (int i = 0; i < network->weights.count; i++) {
    const nn_weight *weight = &network->weights.items[i];
    d.spread = start->spreads[i];
    if (d.spread.amount > 0)
      TRY(nn_weight_pass(&(nn_passage){weight, MOONLET_F32, NN_TO_MODEL, draw_piece, &d},
                         nn_weight_parameter(network, weight), error));
  }
  return MOONLET_OK;
}
