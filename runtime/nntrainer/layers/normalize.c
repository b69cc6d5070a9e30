/* Layers that normalise or augment their input. */
#include "nntrainer/layers/families.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

static const double USUAL_EPSILON = 0.001;

#define EPS(call) MOONLET_NUMBER("eps", nn_number((call)->properties, "epsilon", USUAL_EPSILON))
#define SAMPLE_AXES MOONLET_LIST("axis", CHANNELS + 1, HEIGHT + 1, WIDTH + 1)

static moonlet_value *divide_safely(nn_call *call, moonlet_value *x, moonlet_value *spread) {
  return nn_apply(call, "div", NULL, x,
                  nn_apply(call, "clamp", MOONLET_OPTIONS(MOONLET_NUMBER("min", FLT_MIN)), spread));
}

static moonlet_value *stretch_batch(nn_call *call, moonlet_value *x) {
  x = nn_apply(call, "sub", NULL, x, nn_apply(call, "min", NULL, x));
  return divide_safely(call, x, nn_apply(call, "max", NULL, x));
}

static moonlet_value *standardize(nn_call *call, moonlet_value *x) {
  const moonlet_option *each = MOONLET_OPTIONS(SAMPLE_AXES, MOONLET_BOOL("keep", true));
  x = nn_apply(call, "sub", NULL, x, nn_apply(call, "mean", each, x));
  moonlet_value *variance = nn_apply(call, "mean", each, nn_apply(call, "square", NULL, x));
  return divide_safely(call, x, nn_apply(call, "sqrt", NULL, variance));
}

static moonlet_value *compose_input(nn_call *call) {
  moonlet_value *x = call->in.items[0];
  if (nn_bool(call->properties, "normalization", false))
    x = stretch_batch(call, x);
  return nn_bool(call->properties, "standardization", false) ? standardize(call, x) : x;
}

/* `axes` has a bit for each axis that the weights span. */
static void note_vector(nn_call *call, nn_weight_note note, unsigned axes) {
  char key[2 * NN_NAME_SIZE];
  snprintf(key, sizeof key, "%s_initializer", note.name);
  note.initializer = nn_word(call, key, note.initializer);
  note.shape = MOONLET_SHAPE(1, 1, 1, 1);
  for (int axis = CHANNELS; axis <= WIDTH; axis++)
    if (axes >> axis & 1)
      note.shape.dims[axis] = nn_dim(call->in.items[0], axis);
  nn_note_weight(call, note);
}

static void note_gamma_and_beta(nn_call *call, unsigned axes) {
  note_vector(call, (nn_weight_note){"gamma", "weight", NN_SCALE, "ones"}, axes);
  note_vector(call, (nn_weight_note){"beta", "bias", NN_BIAS, "zeros"}, axes);
}

static moonlet_value *build_batch_normalization(nn_call *call) {
  const double usual_momentum = 0.99;
  moonlet_value *x = call->in.items[0];
  int axis = (int)nn_int(call->properties, "axis", nn_dim(x, CHANNELS) > 1 ? CHANNELS : WIDTH);
  if (nn_bool(call->properties, "distribute", false))
    return nn_unsupported(call,
                          "statistics for each step of a distributed layer are not supported");
  note_vector(call, (nn_weight_note){"moving_mean", "running_mean", NN_STATISTIC, "zeros"},
              1U << axis);
  note_vector(call, (nn_weight_note){"moving_variance", "running_var", NN_STATISTIC, "ones"},
              1U << axis);
  note_gamma_and_beta(call, 1U << axis);
  int64_t swap[] = {CHANNELS, HEIGHT, WIDTH};
  swap[axis - CHANNELS] = CHANNELS;
  swap[0] = axis;
  bool vector = axis == WIDTH && nn_dim(x, CHANNELS) * nn_dim(x, HEIGHT) == 1;
  int64_t width = nn_dim(x, WIDTH);
  double share = 1 - nn_number(call->properties, "momentum", usual_momentum);
  x = nn_main(call, "batch_norm",
              MOONLET_OPTIONS(EPS(call), MOONLET_NUMBER("momentum", share),
                              MOONLET_BOOL("unbiased", false)),
              vector ? nn_reshape(call, x, width) : nn_permute(call, x, swap));
  return vector ? nn_reshape(call, x, 1, 1, width) : nn_permute(call, x, swap);
}

static moonlet_value *build_layer_normalization(nn_call *call) {
  int64_t given[NN_LIST_SIZE], order[3], back[3];
  unsigned axes = 0;
  for (int i = nn_ints(call->properties, "axis", given, NN_LIST_SIZE); i > 0; i--)
    axes |= 1U << given[i - 1];
  int placed = 0;
  for (unsigned listed = 0; listed <= 1; listed++)
    for (int axis = CHANNELS; axis <= WIDTH; axis++)
      if ((axes >> axis & 1) == listed) {
        order[placed] = axis;
        back[axis - CHANNELS] = ++placed;
      }
  note_gamma_and_beta(call, axes);
  moonlet_value *y =
      nn_main(call, "layer_norm",
              MOONLET_OPTIONS(EPS(call), MOONLET_NUMBER("axes", __builtin_popcount(axes))),
              nn_permute(call, call->in.items[0], order));
  return nn_permute(call, y, back);
}

static moonlet_value *build_rmsnorm(nn_call *call) {
  note_vector(call, (nn_weight_note){"gamma", "weight", NN_STATISTIC, "ones"}, 1U << WIDTH);
  return nn_main(call, "rms_norm", MOONLET_OPTIONS(EPS(call)), call->in.items[0]);
}

static moonlet_value *build_l2norm(nn_call *call) {
  double epsilon = nn_number(call->properties, "epsilon", 0);
  return nn_main(call, "l2_norm", MOONLET_OPTIONS(MOONLET_NUMBER(epsilon ? "eps" : NULL, epsilon)),
                 call->in.items[0]);
}

static moonlet_value *build_flip(nn_call *call) {
  const char *direction = nn_word(call, "flip_direction", "horizontal_and_vertical");
  return nn_main(
      call, "random_flip",
      MOONLET_OPTIONS(MOONLET_TEXT("direction", strchr(direction, '_') ? "both" : direction)),
      call->in.items[0]);
}

static moonlet_value *build_translate(nn_call *call) {
  double fraction = fabs(nn_number(call->properties, "random_translate", 0));
  return nn_main(call, "random_translate", MOONLET_OPTIONS(MOONLET_NUMBER("fraction", fraction)),
                 call->in.items[0]);
}

static const nn_rule affine_rules[] = {
    {NN_EPSILON},
    {NN_ONE_OF("gamma_initializer", nn_initializers)},
    {NN_ONE_OF("beta_initializer", nn_initializers)},
    {NN_AMOUNT("weight_decay")},
    {NN_AMOUNT("bias_decay")},
    {0},
};

static const nn_rule batch_rules[] = {
    {NN_RATE("momentum")},
    {NN_SAMPLE_AXIS("axis")},
    {NN_ONE_OF("moving_mean_initializer", nn_initializers)},
    {NN_ONE_OF("moving_variance_initializer", nn_initializers)},
    {0},
};

const nn_layer_type nn_normalize_layers[] = {
    {NN_KIND("input", NN_RULES({"normalization", NN_BOOL}, {"standardization", NN_BOOL})), 1, 1,
     .compose = compose_input},
    {NN_KIND("batch_normalization", batch_rules, affine_rules), 1, 1, build_batch_normalization},
    {NN_KIND("layer_normalization",
             NN_RULES({"axis", NN_INTS, .min = CHANNELS, .max = WIDTH, .required = true}),
             affine_rules),
     1, 1, build_layer_normalization},
    {NN_KIND("rmsnorm", NN_RULES({NN_EPSILON}, {NN_ONE_OF("gamma_initializer", nn_initializers)})),
     1, 1, build_rmsnorm},
    {NN_KIND("preprocess_l2norm", NN_RULES({NN_EPSILON})), 1, 1, build_l2norm},
    {NN_KIND("preprocess_flip",
             NN_RULES({NN_ONE_OF("flip_direction",
                                 NN_WORDS("horizontal", "vertical", "horizontal_and_vertical"))})),
     1, 1, build_flip},
    {NN_KIND("preprocess_translate",
             NN_RULES({"random_translate", NN_NUMBER, .min = -1, .max = 1})),
     1, 1, build_translate},
    {{0}},
};
