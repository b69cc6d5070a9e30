/* Layers that prepare features, and the classifier that needs no gradients. */
#include "layers/families.h"
#include "ops/arrange.h"
#include "ops/augment.h"
#include "ops/centroids.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"

#include <math.h>

enum { HORIZONTAL, VERTICAL };

typedef struct {
  int direction;
} flip_settings;

static const option_spec flip_options[] = {
    {OPTION(CHOICE, flip_settings, direction), .fallback = "horizontal",
     .choices = (const char *const[]){"horizontal", "vertical", "both", NULL},
     .doc = "With \"both\", each direction is drawn on its own."},
    {0}};

static value *build_flip(const layer_call *call) {
  int direction = ((const flip_settings *)call->settings)->direction;
  return emit_augment(call->b, call->in[0],
                      &(augment_settings){.flip_vertically = direction != HORIZONTAL,
                                          .flip_horizontally = direction != VERTICAL});
}

static const option_spec translate_options[] = {
    {OPTION(NUMBER, augment_settings, fraction), .required = true, .max = 1,
     .doc = "The longest shift, as a share of the height or width."},
    {0}};

static value *build_translate(const layer_call *call) {
  return emit_augment(call->b, call->in[0], call->settings);
}

typedef struct {
  double eps;
} l2_settings;

static const option_spec l2_options[] = {{OPTION(NUMBER, l2_settings, eps), .fallback = "1e-12",
                                          .min = 1e-18,
                                          .doc = "The least norm that is divided by."},
                                         {0}};

static value *build_l2_norm(const layer_call *call) {
  builder *b = call->b;
  double eps = ((const l2_settings *)call->settings)->eps;
  value *x = call->in[0];
  if (value_rank(x) < 2)
    return builder_fail(b, "the input needs a batch axis and features, got %s",
                        OPERAND_TEXT(&x->type));
  value *squares = emit_sum(b, emit_mul(b, x, x), all_axes(x) & ~1U, true);
  return emit_div(b, x, emit_unary(b, "sqrt", emit_clamp(b, squares, eps * eps, INFINITY)));
}

typedef struct {
  int64_t classes;
} knn_settings;

static const option_spec knn_options[] = {{OPTION(INT, knn_settings, classes), .required = true,
                                           .min = 1, .doc = "How many classes there are."},
                                          {0}};

static value *statistic(const layer_call *call, const char *name, moonlet_shape shape) {
  return layer_weight(
      call, &(weight_request){name, shape, .use = USE_OTHER, .role = PARAMETER_STATISTIC});
}

static value *build_centroid_knn(const layer_call *call) {
  int64_t classes = ((const knn_settings *)call->settings)->classes;
  value *x = emit_regroup(call->b, call->in[0], 1, -1, MOONLET_SHAPE(-1));
  value *centroids =
      statistic(call, "centroids", MOONLET_SHAPE(classes, layer_fixed_dim(call, x, 1)));
  return emit_centroid_scores(call->b, x, centroids,
                              statistic(call, "counts", MOONLET_SHAPE(classes)));
}

const layer_kind preprocess_layers[] = {
    {{"random_flip", "In training, mirrors each of N x C x H x W images with probability 1/2.",
      flip_options, 1, 1},
     sizeof(flip_settings),
     .build = build_flip},
    {{"random_translate",
      "In training, shifts each of N x C x H x W images by whole pixels, and fills in zeros.",
      translate_options, 1, 1},
     sizeof(augment_settings),
     .build = build_translate},
    {{"l2_norm", "Divides each sample by its Euclidean norm.", l2_options, 1, 1},
     sizeof(l2_settings),
     .build = build_l2_norm},
    {{"centroid_knn",
      "Scores each class by minus the distance to its mean sample. Training steps learn "
      "`centroids` and `counts` from the labels, without gradients; a class not yet seen scores "
      "-1e9.",
      knn_options, 1, 1},
     sizeof(knn_settings),
     .build = build_centroid_knn},
    {{0}}};
