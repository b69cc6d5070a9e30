/* Both passes run after differentiation, so a value that the backward pass reads has a second
 * reader and is never fused away. */
#include "graph/flow.h"

#include "ops/elementwise.h"

static value *current(value *v) {
  while (v->replacement)
    v = v->replacement;
  return v;
}

static void update_inputs(node *n) {
  for (int i = 0; i < NODE_INPUTS; i++)
    if (n->in[i] && n->in[i]->replacement)
      node_set_input(n, i, current(n->in[i]));
}

static void replace_output(flow *f, node *n, value *by) {
  n->out->replacement = by;
  by->readers = n->out->readers;
  by->node->position = n->position;
  by->node->phase = n->phase;
  f->order.items[n->position] = by->node;
}

static bool takes_epilogue(const value *v, const node *consumer) {
  const node *producer = v->node;
  return producer->op->flags & OP_EPILOGUE && v->slot == 0 && v->readers == 1 &&
         !producer->finish.clamps && producer->phase == consumer->phase &&
         consumer->out->type.dtype == MOONLET_F32 && v->type.dtype == MOONLET_F32 &&
         moonlet_shape_equal(&v->type.shape, &consumer->out->type.shape);
}

static bool is_column_vector(const value *vector, const value *of) {
  return value_rank(of) > 0 && value_dim(vector, -1) == value_dim(of, -1) &&
         operand_count(&vector->type) == value_dim(of, -1);
}

/* Sets a part of the epilogue to `vector`, or combines the two if it is set already. */
static void combine(builder *b, node *producer, int part, value *vector,
                    value *(*by)(builder *, value *, value *)) {
  value *old = producer->in[part];
  node_set_input(producer, part, old ? by(b, old, vector) : vector);
}

static bool absorb_operand(builder *b, value *v, const node *consumer, value *other) {
  node *producer = v->node;
  bool earlier = node_is_leaf(other->node) || other->node->position < producer->position;
  if (other->type.dtype != MOONLET_F32)
    return false;
  /* A later vector can be brought forward, unless it might come from the producer itself. */
  if (is_column_vector(other, v) && (earlier || producer->output_count == 1)) {
    if (consumer->op == &op_add) {
      combine(b, producer, FINISH_BIAS, other, emit_add);
      return true;
    }
    if (producer->in[FINISH_RESIDUAL])
      return false;
    combine(b, producer, FINISH_SCALE, other, emit_mul);
    if (producer->in[FINISH_BIAS])
      combine(b, producer, FINISH_BIAS, other, emit_mul);
    return true;
  }
  if (consumer->op != &op_add || !earlier || producer->in[FINISH_RESIDUAL] ||
      !moonlet_shape_equal(&other->type.shape, &v->type.shape))
    return false;
  node_set_input(producer, FINISH_RESIDUAL, other);
  return true;
}

/* The input of `n` whose producer now does n's work too, or NULL. */
static value *fold_into_producer(builder *b, const node *n) {
  if (n->op == &op_clamp && takes_epilogue(n->in[0], n)) {
    const clamp_settings *bounds = n->settings;
    n->in[0]->node->finish =
        (epilogue){.clamps = true, .low = (float)bounds->low, .high = (float)bounds->high};
    return n->in[0];
  }
  for (int i = 0; i < 2 && (n->op == &op_add || n->op == &op_mul); i++)
    if (takes_epilogue(n->in[i], n) && absorb_operand(b, n->in[i], n, n->in[1 - i]))
      return n->in[i];
  return NULL;
}

static void fold_epilogue(flow *f, node *n) {
  value *finished = fold_into_producer(f->b, n);
  if (!finished)
    return;
  n->out->replacement = finished;
  finished->readers = n->out->readers;
}

static bool is_only_reader(const node *n, const value *v) {
  int reads = 0;
  for (int i = 0; i < n->input_count; i++)
    reads += n->in[i] == v;
  return reads == v->readers;
}

static value *fuse_with_an_input(builder *b, const node *n) {
  for (int i = 0; i < n->input_count; i++) {
    const value *in = n->in[i];
    if (!in || !(in->node->op->flags & OP_ELEMENTWISE) || !is_only_reader(n, in))
      continue;
    value *fused = elementwise_fuse(b, in->node, n);
    if (fused && !b->failed)
      return fused;
  }
  return NULL;
}

static void count_reads(const node *n, int change) {
  for (int i = 0; i < n->input_count; i++)
    if (n->in[i])
      n->in[i]->readers += change;
}

static void fuse_chain(flow *f, node *n) {
  value *fused;
  while (n->op->flags & OP_ELEMENTWISE && (fused = fuse_with_an_input(f->b, n))) {
    count_reads(fused->node, 1);
    count_reads(n, -1);
    for (int i = 0; i < n->input_count; i++)
      if (n->in[i] && n->in[i]->readers == 0 && !node_is_leaf(n->in[i]->node)) {
        count_reads(n->in[i]->node, -1);
        n->in[i]->readers = -1; /* once, even if it is read twice */
      }
    replace_output(f, n, fused);
    n = fused->node;
  }
}

static void run_pass(flow *f, void (*pass)(flow *, node *)) {
  builder *b = f->b;
  for (int at = 0; at < f->order.count && !b->failed; at++) {
    node *n = f->order.items[at];
    update_inputs(n);
    b->scope = n->scope;
    b->phase = n->phase;
    pass(f, n);
  }
  b->scope = NULL;
  flow_refresh(f);
}

void flow_fuse(flow *f) {
  flow_refresh(f);
  run_pass(f, fold_epilogue);
  run_pass(f, fuse_chain);
}
