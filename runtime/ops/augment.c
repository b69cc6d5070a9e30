#include "ops/augment.h"

#include "kernels/counter_random.h"
#include "kernels/threads.h"
#include "ops/permuted.h"

typedef struct {
  int64_t axis; /* of one sample */
  int64_t longest_shift;
  bool flips;
} movement;

typedef struct {
  movement along[2];
  int64_t stream;
  bool backward;
} move_settings;

/* Narrows both layouts to the pixels that stay in view. A flip comes before the shift. */
static void move_along(const movement *m, uint64_t bits, layout *original, layout *moved) {
  int64_t size = original->shape.dims[m->axis], stride = original->strides[m->axis];
  int64_t shift = (int64_t)((bits >> 1) % (uint64_t)(2 * m->longest_shift + 1)) - m->longest_shift;
  if (m->flips && bits & 1) {
    original->offset += (size - 1) * stride;
    original->strides[m->axis] = -stride;
  }
  original->offset += max64(-shift, 0) * original->strides[m->axis];
  moved->offset += max64(shift, 0) * stride;
  original->shape.dims[m->axis] = moved->shape.dims[m->axis] = size - llabs(shift);
}

static void move_images(void *context, worker self) {
  const op_call *call = context;
  const move_settings *s = call->settings;
  uint64_t key = random_at(call->state->random_key, (uint64_t)s->stream);
  layout batch = layout_contiguous(&call->in->shape);
  span mine = worker_share(self, batch.shape.dims[0], 1);
  for (int64_t sample = mine.begin; sample < mine.end; sample++) {
    layout whole = layout_row(&batch, sample), original = whole, moved = whole;
    uint64_t own_key = random_at(key, (uint64_t)(call->state->first_sample + sample));
    for (int i = 0; i < COUNT_OF(s->along); i++)
      move_along(&s->along[i], random_at(own_key, (uint64_t)i), &original, &moved);
    moonlet_tensor to = tensor_over(call->out->dtype, &whole, call->out->data);
    if (!moonlet_shape_equal(&moved.shape, &whole.shape))
      moonlet_tensor_fill(&to, 0);
    to.layout = s->backward ? original : moved;
    moonlet_tensor from =
        tensor_over(call->in->dtype, s->backward ? &moved : &original, call->in->data);
    tensor_copy(&to, &from);
  }
}

static moonlet_status run(const op_call *call, moonlet_error *error) {
  (void)error;
  threads_run(4 * operand_count(call->out), move_images, (void *)call);
  return MOONLET_OK;
}

static void grad(builder *b, const node *n, value *const *dy, value **dx) {
  move_settings s = *(const move_settings *)n->settings;
  s.backward = !s.backward;
  dx[0] = EMIT(b, n->op, &s, dy[0]);
}

static moonlet_status infer(const op_call *call, moonlet_error *error) {
  if (call->in->shape.rank != 4)
    return invalid(error, "the input must be N x C x H x W, got %s", OPERAND_TEXT(call->in));
  call->out->dtype = call->in->dtype;
  call->out->shape = call->in->shape;
  return MOONLET_OK;
}

static const op op_move_images = {.name = "move_images",
                                  .settings_size = sizeof(move_settings),
                                  .min_inputs = 1,
                                  .max_inputs = 1,
                                  .flags = OP_CHEAP,
                                  .infer = infer,
                                  .run = run,
                                  .grad = grad};

/* Moves the images in whatever layout they come in. */
static void lower(builder *b, const void *settings, value *const *in, value **out) {
  const augment_settings *s = settings;
  *out = in[0];
  if (!b->training)
    return;
  int axes[MOONLET_MAX_RANK];
  value *source = permuted_source(in[0], axes);
  bool sinks = source && axes[0] == 0;
  move_settings move = {.stream = builder_random_stream(b)};
  for (int i = 0; i < COUNT_OF(move.along); i++)
    move.along[i] = (movement){(sinks ? axes[2 + i] : 2 + i) - 1,
                               (int64_t)(s->fraction * (double)value_dim(in[0], 2 + i)),
                               i == 0 ? s->flip_vertically : s->flip_horizontally};
  value *moved = EMIT(b, &op_move_images, &move, sinks ? source : in[0]);
  *out = sinks ? emit_permute(b, moved, axes) : moved;
}

static const option_spec options[] = {{OPTION(BOOL, augment_settings, flip_vertically)},
                                      {OPTION(BOOL, augment_settings, flip_horizontally)},
                                      {OPTION(NUMBER, augment_settings, fraction), .max = 1},
                                      {0}};

static const op op_augment = {.name = "augment",
                              .options = options,
                              .settings_size = sizeof(augment_settings),
                              .min_inputs = 1,
                              .max_inputs = 1,
                              .infer = infer,
                              .lower = lower};

const op *const augment_ops[] = {&op_augment, NULL};

value *emit_augment(builder *b, value *x, const augment_settings *settings) {
  return EMIT(b, &op_augment, settings, x);
}
