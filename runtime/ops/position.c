#include "ops/position.h"

#include "kernels/rotate.h"
#include "ops/arrange_parts.h"

#include <math.h>

enum { SINUSOID_BASE = 10000 };

/* A row for each step t. Pair k of a row holds the sine and cosine of t / base^(2k / width), at
 * these places plus k * pair_step. */
typedef struct {
  int64_t steps, width;
  double base;
  int64_t sine, cosine, pair_step;
} wave_table;

/* Each row is the one before turned by a fixed angle, which in double precision drifts by far less
 * than a float's last bit. */
static void fill_waves(const wave_table *w, float *rows) {
  for (int64_t k = 0; 2 * k < w->width; k++) {
    double angle = pow(w->base, -2.0 * (double)k / (double)w->width);
    double turn_sine = sin(angle), turn_cosine = cos(angle), sine = 0, cosine = 1;
    float *pair = rows + k * w->pair_step;
    for (int64_t t = 0; t < w->steps; t++) {
      pair[t * w->width + w->sine] = (float)sine;
      if (2 * k + 1 < w->width)
        pair[t * w->width + w->cosine] = (float)cosine;
      double next_sine = sine * turn_cosine + cosine * turn_sine;
      cosine = cosine * turn_cosine - sine * turn_sine;
      sine = next_sine;
    }
  }
}

static moonlet_status infer_waves(const op_call *call, moonlet_error *error) {
  (void)error;
  const wave_table *w = call->settings;
  call->out->shape = MOONLET_SHAPE(w->steps, w->width);
  return MOONLET_OK;
}

static moonlet_status run_waves(const op_call *call, moonlet_error *error) {
  (void)error;
  fill_waves(call->settings, call->out->data);
  return MOONLET_OK;
}

/* An op and not a constant, so that the table lies in the arena and counts against a budget. */
static const op op_waves = {
    .name = "waves", .settings_size = sizeof(wave_table), .infer = infer_waves, .run = run_waves};

static bool same_waves(const wave_table *a, const wave_table *b) {
  return a->steps == b->steps && a->width == b->width && a->base == b->base && a->sine == b->sine &&
         a->cosine == b->cosine && a->pair_step == b->pair_step;
}

/* Every block of a model asks for the same table. */
static value *emit_waves(builder *b, const wave_table *w) {
  for (int i = 0; i < b->nodes.count; i++)
    if (b->nodes.items[i]->op == &op_waves && same_waves(b->nodes.items[i]->settings, w))
      return b->nodes.items[i]->out;
  return emit(b, &op_waves, w, NULL, 0);
}

static moonlet_status infer_positions(const op_call *call, moonlet_error *error) {
  const operand *x = &call->in[0], *learned = &call->in[1];
  TRY(expect_f32(x, 3, "the input", error));
  call->out->shape = MOONLET_SHAPE(operand_dim(x, 1), operand_dim(x, 2));
  if (!learned->present)
    return MOONLET_OK;
  TRY(expect_f32(learned, 2, "the weight", error));
  TRY(expect_shape(learned, &MOONLET_SHAPE(operand_dim(learned, 0), operand_dim(x, 2)),
                   "the weight", error));
  if (!(x->open >> 1 & 1) && operand_dim(x, 1) > operand_dim(learned, 0))
    return invalid(error, "the input has %lld steps, but max_length is %lld",
                   (long long)operand_dim(x, 1), (long long)operand_dim(learned, 0));
  return MOONLET_OK;
}

static void lower_positions(builder *b, const void *settings, value *const *in, value **out) {
  (void)settings;
  int64_t steps = value_dim(in[0], 1), width = value_dim(in[0], 2);
  if (in[1] && steps > 0)
    *out = emit_slice(b, in[1], 0, 0, steps - 1);
  else
    *out = emit_waves(b, &(wave_table){steps, width, SINUSOID_BASE, .cosine = 1, .pair_step = 2});
}

#define INTERLEAVED_OPTION                                                                         \
  OPTION(BOOL, rotary_settings, interleaved),                                                      \
      .doc =                                                                                       \
          "Pairs neighbouring features. By default a head's two halves are paired, as in Llama."

const option_spec rotary_options[] = {
    {OPTION(INT, rotary_settings, heads), .fallback = "1", .min = 1,
     .doc = "How many heads the features are split into."},
    {OPTION(NUMBER, rotary_settings, base), .fallback = "10000", .min = 1,
     .doc = "Pair k of a head of size D turns by t / base^(2k / D) at step t."},
    {INTERLEAVED_OPTION},
    {0}};

const option_spec rotate_by_options[] = {{INTERLEAVED_OPTION}, {0}};

static moonlet_status run_rotate(const op_call *call, moonlet_error *error) {
  (void)error;
  KERNELS(rotate)->run(call->settings, call->in[0].data, call->in[1].data, call->out->data);
  return MOONLET_OK;
}

static void rotate_grad(builder *b, const node *n, value *const *dy, value **dx) {
  rotation turn = *(const rotation *)n->settings;
  turn.backward = !turn.backward;
  dx[0] = EMIT(b, n->op, &turn, dy[0], n->in[1]);
}

static const op op_rotate = {.name = "rotate",
                             .settings_size = sizeof(rotation),
                             .min_inputs = 2,
                             .max_inputs = 2,
                             .flags = OP_CHEAP,
                             .overwrites = 1,
                             .infer = infer_same,
                             .run = run_rotate,
                             .grad = rotate_grad};

static moonlet_status infer_rotary(const op_call *call, moonlet_error *error) {
  int64_t heads = ((const rotary_settings *)call->settings)->heads;
  TRY(expect_f32(call->in, 3, "the input", error));
  int64_t features = operand_dim(call->in, 2);
  if (features % heads != 0 || features / heads % 2 != 0)
    return invalid(error, "%lld features do not split into %lld heads of an even size",
                   (long long)features, (long long)heads);
  return infer_same(call, error);
}

static moonlet_status infer_rotate_by(const op_call *call, moonlet_error *error) {
  const operand *x = &call->in[0], *turns = &call->in[1];
  TRY(expect_f32(x, 3, "the input", error));
  TRY(expect_f32(turns, 2, "the turns", error));
  int64_t head_size = operand_dim(turns, 1);
  TRY(expect_shape(turns, &MOONLET_SHAPE(operand_dim(x, 1), head_size), "the turns", error));
  if (head_size == 0 || head_size % 2 != 0 || operand_dim(x, 2) % head_size != 0)
    return invalid(error, "the turns (%s) must have an even width that divides the input's (%s)",
                   OPERAND_TEXT(turns), OPERAND_TEXT(x));
  return infer_same(call, error);
}

static void lower_rotate_by(builder *b, const void *settings, value *const *in, value **out) {
  int64_t head_size = max64(value_dim(in[1], 1), 1);
  rotation turn = {value_dim(in[0], 0), value_dim(in[0], 1), value_dim(in[0], 2) / head_size,
                   head_size, ((const rotary_settings *)settings)->interleaved};
  *out = EMIT(b, &op_rotate, &turn, in[0], in[1]);
}

static void lower_rotary(builder *b, const void *settings, value *const *in, value **out) {
  const rotary_settings *s = settings;
  int64_t head_size = value_dim(in[0], 2) / s->heads;
  wave_table waves = {value_dim(in[0], 1), head_size, s->base,
                      .sine = s->interleaved ? 1 : head_size / 2,
                      .pair_step = s->interleaved ? 2 : 1};
  lower_rotate_by(b, s, (value *[]){in[0], emit_waves(b, &waves)}, out);
}

const op op_rotate_by = {.name = "rotate_by",
                         .options = rotate_by_options,
                         .settings_size = sizeof(rotary_settings),
                         .min_inputs = 2,
                         .max_inputs = 2,
                         .infer = infer_rotate_by,
                         .lower = lower_rotate_by};

static const op op_positions = {.name = "positions",
                                .min_inputs = 1,
                                .max_inputs = 2,
                                .shape_only = 1,
                                .infer = infer_positions,
                                .lower = lower_positions};

static const op op_rotary = {.name = "rotary",
                             .options = rotary_options,
                             .settings_size = sizeof(rotary_settings),
                             .min_inputs = 1,
                             .max_inputs = 1,
                             .infer = infer_rotary,
                             .lower = lower_rotary};

const op *const position_ops[] = {&op_positions, &op_rotary, &op_rotate_by, NULL};

value *emit_positions(builder *b, value *x, value *learned) {
  return EMIT(b, &op_positions, NULL, x, learned);
}

value *emit_rotary(builder *b, value *x, const rotary_settings *settings) {
  return EMIT(b, &op_rotary, settings, x);
}
