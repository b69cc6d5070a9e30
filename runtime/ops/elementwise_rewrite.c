/* Cheaper forms of elementwise calls: no identities, no copied broadcasts or permutes, one pass. */
#include "ops/elementwise_parts.h"
#include "ops/permuted.h"

static bool is_number(const value *x, double number) {
  return x->type.known && x->type.number == number;
}

static value *unchanged_input(const node *n) {
  bool commutes = n->op == &op_add || n->op == &op_mul;
  bool scales = n->op == &op_mul || n->op == &op_div || n->op == &op_pow;
  value *x = NULL;
  if (n->op == &op_cast)
    x = n->in[0];
  else if ((commutes || scales || n->op == &op_sub) && is_number(n->in[1], scales ? 1 : 0))
    x = n->in[0];
  else if (commutes && is_number(n->in[0], scales ? 1 : 0))
    x = n->in[1];
  return x && x->type.dtype == n->out->type.dtype ? x : NULL;
}

static value *with_rank(builder *b, value *x, int rank) {
  moonlet_shape shape = {.rank = rank};
  for (int axis = 0; axis < rank; axis++)
    shape.dims[axis] = value_dim(x, axis - rank);
  return value_rank(x) == rank ? x : emit_reshape(b, x, shape);
}

static value *sink_expands(builder *b, const node *n) {
  value *in[PROGRAM_MAX_INPUTS];
  bool found = false;
  for (int i = 0; i < n->input_count; i++) {
    in[i] = n->in[i];
    if (!made_by(in[i], &op_expand))
      continue;
    found = true;
    /* At the same rank, since a scalar would count for less in the choice of dtype. */
    in[i] = with_rank(b, in[i]->node->in[0], value_rank(in[i]));
  }
  if (!found)
    return NULL;
  value *y = emit(b, n->op, n->settings, in, n->input_count);
  const moonlet_shape *shape = &n->out->type.shape;
  return moonlet_shape_equal(&y->type.shape, shape) ? y : emit_expand(b, y, *shape);
}

static bool is_full_size(const node *n, int i) {
  return moonlet_shape_equal(&n->in[i]->type.shape, &n->out->type.shape);
}

static value *source_under(const value *x, const int axes[MOONLET_MAX_RANK]) {
  int own[MOONLET_MAX_RANK];
  value *source = permuted_source(x, own);
  return source && memcmp(own, axes, sizeof own) == 0 ? source : NULL;
}

/* It must leave fewer large operands to copy. A tie goes to channels-last, which the next op
 * likely wants; were all ties taken, the inverse would sink straight back. */
static bool is_worth_sinking(const node *n, const int axes[MOONLET_MAX_RANK]) {
  static const int from_channels_last[MOONLET_MAX_RANK] = {0, 3, 1, 2, 4, 5, 6, 7};
  int saved = 0;
  for (int i = 0; i < n->input_count; i++)
    if (is_full_size(n, i))
      saved += source_under(n->in[i], axes) ? 1 : -1;
  return saved > 0 || (saved == 0 && !memcmp(axes, from_channels_last, sizeof from_channels_last));
}

static value *emit_unpermuted(builder *b, const node *n, const int axes[MOONLET_MAX_RANK]) {
  int rank = n->out->type.shape.rank, inverse[MOONLET_MAX_RANK];
  for (int axis = 0; axis < rank; axis++)
    inverse[axes[axis]] = axis;
  value *in[PROGRAM_MAX_INPUTS];
  for (int i = 0; i < n->input_count; i++) {
    value *x = n->in[i];
    if (is_full_size(n, i) && source_under(x, axes))
      in[i] = x->node->in[0];
    else
      in[i] = operand_count(&x->type) == 1 ? x : emit_permute(b, with_rank(b, x, rank), inverse);
  }
  return emit_permute(b, emit(b, n->op, n->settings, in, n->input_count), axes);
}

static value *sink_permutes(builder *b, const node *n) {
  int axes[MOONLET_MAX_RANK];
  for (int i = 0; i < n->input_count && operand_count(&n->out->type) > 1; i++)
    if (is_full_size(n, i) && permuted_source(n->in[i], axes) && is_worth_sinking(n, axes))
      return emit_unpermuted(b, n, axes);
  return NULL;
}

bool elementwise_simplify(builder *b, const node *n, value **out) {
  return n->op != &op_fused && ((*out = unchanged_input(n)) || (*out = sink_expands(b, n)) ||
                                (*out = sink_permutes(b, n)));
}

typedef struct {
  fused_program program;
  value *in[PROGRAM_MAX_INPUTS];
  int input_count;
} fusion;

enum { NO_SLOT = -1 };

static int input_slot(fusion *f, value *x) {
  for (int i = 0; i < f->input_count; i++)
    if (f->in[i] == x)
      return i;
  if (f->input_count == PROGRAM_MAX_INPUTS)
    return NO_SLOT;
  f->in[f->input_count] = x;
  return f->input_count++;
}

/* Appends the steps of `n`. `latest` is the value that the steps so far give. */
static bool append_steps(fusion *f, const node *n, const value *latest) {
  call_frame frame;
  program_step room;
  elementwise_job job;
  elementwise_job_of(node_call(n, &frame), &room, &job);
  int earlier = f->program.step_count, slots[PROGRAM_MAX_INPUTS];
  if (job.on_integers || earlier + job.step_count > PROGRAM_MAX_STEPS)
    return false;
  for (int i = 0; i < n->input_count; i++) {
    slots[i] = n->in[i] == latest ? PROGRAM_MAX_INPUTS + earlier - 1 : input_slot(f, n->in[i]);
    if (slots[i] == NO_SLOT)
      return false;
  }
  for (int i = 0; i < job.step_count; i++) {
    program_step *step = &f->program.steps[f->program.step_count++];
    *step = job.steps[i];
    for (uint8_t *slot = step->arguments; slot < step->arguments + STEP_MAX_ARGUMENTS; slot++)
      *slot = (uint8_t)(*slot < PROGRAM_MAX_INPUTS ? slots[*slot] : *slot + earlier);
  }
  return true;
}

static bool gives_truth(primitive does) {
#define MARK_TRUTH(name, arity, typing, ...) [PRIMITIVE_##name] = TYPE_##typing == TYPE_TRUTH,
  static const bool truths[PRIMITIVE_COUNT] = {FORMULAS(MARK_TRUTH)};
  return truths[does];
}

value *elementwise_fuse(builder *b, const node *producer, const node *consumer) {
  const operand *between = &producer->out->type, *result = &consumer->out->type;
  fusion f = {.program.result.dtype = result->dtype};
  /* A producer that is broadcast would be computed many times over. */
  if (operand_count(between) != operand_count(result) || !append_steps(&f, producer, NULL))
    return NULL;
  /* Steps hand on floats, which would skip the rounding to another dtype. */
  if (between->dtype != MOONLET_F32 && !gives_truth(f.program.steps[f.program.step_count - 1].does))
    return NULL;
  if (!append_steps(&f, consumer, producer->out))
    return NULL;
  return emit(b, &op_fused, &f.program, f.in, f.input_count);
}
