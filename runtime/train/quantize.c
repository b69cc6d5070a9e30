/* Stores a model's matrices in another dtype. */
#include "ops/arrange.h"
#include "ops/product.h"
#include "tensor/quantized.h"
#include "train/model.h"

/* The weights that linear layers and embeddings read, which have kernels for every dtype. */
static void mark_matrices(const graph *g, bool *marked) {
  for (int i = 0; i < g->nodes.count; i++) {
    const node *n = g->nodes.items[i];
    value *x, *weight = n->op == &op_lookup ? n->in[0] : NULL;
    if (!weight && !linear_factors(n->out, &x, &weight))
      continue;
    const parameter *p = weight->node->parameter;
    if (p && parameter_may_narrow(p) && !strstr(p->name, "lora_"))
      marked[pointer_map_get(&g->weight_positions, p)] = true;
  }
}

static moonlet_status convert(parameter *p, moonlet_dtype dtype, int64_t group,
                              moonlet_error *error) {
  moonlet_tensor view, *converted;
  if (p->dtype == dtype && p->group == group)
    return MOONLET_OK;
  TRY(parameter_open(p, PARAMETER_READ, &view, error));
  moonlet_status status = tensor_convert(&view, dtype, group, &converted, error);
  parameter_close(p, PARAMETER_READ, error);
  if (status == MOONLET_OK)
    status = parameter_assign(p, dtype, group, converted, error);
  moonlet_tensor_release(converted);
  return status;
}

static moonlet_status convert_marked(const graph *g, const bool *marked, moonlet_dtype dtype,
                                     const moonlet_option *options, moonlet_error *error) {
  /* The first round only checks, so that a width that does not fit changes nothing. */
  for (int round = 0; round < 2; round++)
    for (int i = 0; i < g->weights.count; i++) {
      parameter *p = g->weights.items[i].parameter;
      int64_t group;
      if (marked[i] && (dtype_check_shape(dtype, &p->shape, error) ||
                        scale_group_from_options(options, dtype, &p->shape, &group, error) ||
                        (round && convert(p, dtype, group, error))))
        return error_within(error, "weight '%s'", g->weights.items[i].name);
    }
  return MOONLET_OK;
}

moonlet_status moonlet_model_quantize(moonlet_model *model, moonlet_dtype dtype, const bool *chosen,
                                      const moonlet_option *options, moonlet_error *error) {
  const graph *g = model->graph;
  if (!moonlet_dtype_is_float(dtype) && !moonlet_dtype_is_quantized(dtype))
    return invalid(error, "weights cannot be %s", moonlet_dtype_names[dtype]);
  bool *marked = NEW_ARRAY(bool, g->weights.count), any = false;
  if (!marked)
    return out_of_memory(error);
  mark_matrices(g, marked);
  for (int i = 0; i < g->weights.count; i++) {
    marked[i] |= g->weights.items[i].parameter->dtype != MOONLET_F32;
    any |= marked[i] &= !chosen || chosen[i];
  }
  model_make_room(model);
  moonlet_status status =
      any ? convert_marked(g, marked, dtype, options, error)
          : invalid(error, "none of the weights is the matrix of a linear layer or an embedding");
  free(marked);
  return status;
}
