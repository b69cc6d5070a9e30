#include "train/splitting.h"

#include "ops/added_loss.h"
#include "ops/custom.h"
#include "ops/elementwise.h"

#include <stdio.h>

static bool is_mean(const node *n) {
  return !strcmp(n->op->name, "mean") && value_rank(n->out) == 0;
}

/* `means` has a bit for each input that follows from a mean. */
static bool is_linear(const node *n, unsigned means) {
  return value_rank(n->out) == 0 &&
         (n->op == &op_add || n->op == &op_sub || n->op == &op_neg || n->op == &op_carry ||
          n->op->flags & OP_ADDS_LOSS || (n->op == &op_mul && means != 3) ||
          (n->op == &op_div && means == 1));
}

/* The shares' losses add up to the batch's if each is a sum of multiples of means.
 * `marked` comes with the nodes that mix samples, and gains those that follow from them. */
static const node *find_beyond_means(const graph *g, bool *marked) {
  for (int at = 0; at < g->nodes.count; at++) {
    const node *n = g->nodes.items[at];
    unsigned means = 0;
    for (int i = 0; i < (n->op == &op_carry ? 1 : n->input_count); i++)
      if (n->in[i] && marked[pointer_map_get(&g->node_positions, n->in[i]->node)])
        means |= 1U << i;
    if (means ? marked[at] || !is_linear(n, means) : marked[at] && !is_mean(n))
      return n;
    marked[at] |= means != 0;
  }
  return NULL;
}

/* `mixer` gets NULL if there is none. */
static moonlet_status find_mixer(const graph *g, bool in_loss, const node **mixer,
                                 moonlet_error *error) {
  bool *mixing = graph_mixing_nodes(g, in_loss);
  if (!mixing)
    return out_of_memory(error);
  const node *first = NULL;
  for (int at = g->nodes.count - 1; at >= 0; at--)
    if ((mixing[at] |= custom_mixes_in_training(g->nodes.items[at]->op)))
      first = g->nodes.items[at];
  *mixer = in_loss ? find_beyond_means(g, mixing) : first;
  free(mixing);
  return MOONLET_OK;
}

static moonlet_status check_loss(const moonlet_loss *loss, moonlet_error *error) {
  const node *mixer = NULL;
  if (loss && loss->custom)
    TRY(find_mixer(loss->custom, true, &mixer, error));
  if (!mixer && (!loss || loss->custom || !loss_mixes_samples(loss)))
    return MOONLET_OK;
  return fail(error, MOONLET_UNSUPPORTED,
              "the loss mixes the samples of a batch in '%s', so ranks cannot share one: let it "
              "give a value for each sample, or their mean",
              mixer ? mixer->op->name : loss->kind->about.name);
}

static moonlet_status refuse(const graph *g, const scope *layer, const char *does,
                             moonlet_error *error) {
  error_set(error, MOONLET_UNSUPPORTED,
            "%s, so ranks cannot share a batch: use one process, or 'average_every'", does);
  return graph_blame(g, layer, error);
}

moonlet_status model_check_splitting(const moonlet_model *model, moonlet_error *error) {
  const graph *g = model->graph;
  for (int i = 0; i < model->loss_count; i++)
    TRY(check_loss(model->losses[i], error));
  if (g->states.count) {
    int layer = g->states.items[0].layer;
    return refuse(g, layer == NO_LAYER ? NULL : g->layers.items[layer].scope,
                  "it carries a state from batch to batch", error);
  }
  const node *mixer;
  TRY(find_mixer(g, model->separable, &mixer, error));
  if (!mixer)
    return model->separable ? MOONLET_OK : refuse(g, NULL, "an output has no batch axis", error);
  char does[2 * OPTION_TEXT_SIZE];
  snprintf(does, sizeof does, "'%s' mixes the samples of a batch", mixer->op->name);
  return refuse(g, mixer->scope, does, error);
}
