#include "ops/centroids.h"

#include "kernels/distance.h"
#include "ops/arrange.h"
#include "ops/elementwise.h"
#include "ops/product.h"
#include "ops/reduce.h"
#include "ops/shared_sum.h"

#include <math.h>

#define UNSEEN_PENALTY 1e9

static moonlet_status infer_distances(const op_call *call, moonlet_error *error) {
  (void)error;
  call->out->shape = MOONLET_SHAPE(operand_dim(&call->in[0], 0), operand_dim(&call->in[1], 0));
  return MOONLET_OK;
}

static moonlet_status run_distances(const op_call *call, moonlet_error *error) {
  (void)error;
  KERNELS(distance)->run(&(distance_job){operand_dim(call->out, 0), operand_dim(call->out, 1),
                                         operand_dim(call->in, 1), call->in[0].data,
                                         call->in[1].data, call->out->data});
  return MOONLET_OK;
}

/* The sum over classes of dy * (x - centroid) / distance, with nothing from a distance of 0. */
static void distances_grad(builder *b, const node *n, value *const *dy, value **dx) {
  value *distances = output_of(n, 0), *zero = emit_number(b, 0);
  value *pull =
      emit_where(b, emit_binary(b, "eq", distances, zero), zero, emit_div(b, dy[0], distances));
  value *own = emit_mul(b, n->in[0], emit_sum(b, pull, 1 << 1, true));
  dx[0] = emit_sub(b, own, emit_matmul(b, pull, n->in[1]));
}

static double distances_flops(const op_call *call) {
  return 3.0 * (double)operand_count(call->out) * (double)operand_dim(call->in, 1);
}

static const op op_distances = {.name = "distances",
                                .min_inputs = 2,
                                .max_inputs = 2,
                                .infer = infer_distances,
                                .run = run_distances,
                                .grad = distances_grad,
                                .flops = distances_flops};

/* Samples x classes: how much each sample belongs to each class. An ignored label is in none. */
static value *emit_membership(builder *b, value *labels, int64_t samples, int64_t classes) {
  bool ids = !moonlet_dtype_is_float(labels->type.dtype) ||
             operand_count(&labels->type) != samples * classes;
  if (operand_count(&labels->type) != samples * (ids ? 1 : classes))
    return builder_fail(b,
                        "it learns from one class id, or one row of %lld shares, for each sample, "
                        "but the labels are %s %s",
                        (long long)classes, OPERAND_TEXT(&labels->type),
                        moonlet_dtype_names[labels->type.dtype]);
  value *rows = emit_reshape(b, labels, MOONLET_SHAPE(samples, ids ? 1 : classes));
  if (ids)
    rows = emit_binary(b, "eq", rows, emit_arange(b, emit_integer(b, classes)));
  return emit_cast(b, rows, MOONLET_F32);
}

static void learn(builder *b, value *x, value *centroids, value *counts, value *labels) {
  value *members = emit_membership(b, labels, value_dim(x, 0), value_dim(counts, 0));
  value *added = emit_sum(b, members, 1 << 0, false);
  value *sums = emit_matmul(b, emit_move_axis(b, members, 0, 1), x);
  value *excess = emit_sub(b, sums, emit_mul(b, emit_unsqueeze(b, added, 1), centroids));
  added = emit_shared_sum(b, added);
  value *total = emit_clamp(b, emit_add(b, counts, added), 0x1p-100, INFINITY);
  emit_increment(b, centroids,
                 emit_shared_sum(b, emit_div(b, excess, emit_unsqueeze(b, total, 1))));
  emit_increment(b, counts, added);
}

static moonlet_status infer_scores(const op_call *call, moonlet_error *error) {
  const operand *x = &call->in[0], *centroids = &call->in[1], *counts = &call->in[2];
  TRY(expect_f32(x, 2, "the input", error));
  TRY(expect_f32(centroids, 2, "the centroids", error));
  TRY(expect_f32(counts, 1, "the counts", error));
  TRY(expect_shape(centroids, &MOONLET_SHAPE(operand_dim(counts, 0), operand_dim(x, 1)),
                   "the centroids", error));
  return infer_distances(call, error);
}

static void lower_scores(builder *b, const void *settings, value *const *in, value **out) {
  (void)settings;
  value *x = in[0], *centroids = in[1], *counts = in[2], *zero = emit_number(b, 0);
  value *unseen = emit_binary(b, "eq", counts, zero);
  value *best = emit_where(b, unseen, emit_number(b, -UNSEEN_PENALTY), zero);
  *out = emit_sub(b, best, EMIT(b, &op_distances, NULL, x, centroids));
  if (emit_labels(b))
    learn(b, x, centroids, counts, emit_labels(b));
}

static const op op_centroid_scores = {.name = "centroid_scores",
                                      .min_inputs = 3,
                                      .max_inputs = 3,
                                      .infer = infer_scores,
                                      .lower = lower_scores};

const op *const centroids_ops[] = {&op_centroid_scores, NULL};

value *emit_centroid_scores(builder *b, value *x, value *centroids, value *counts) {
  return EMIT(b, &op_centroid_scores, NULL, x, centroids, counts);
}
