#include "ops/pool.h"

#include "layers/families.h"
#include "ops/arrange.h"
#include "ops/elementwise.h"
#include "ops/length_mask.h"
#include "ops/reduce.h"

#include <math.h>

enum { TIME_AXIS = 1 << 1, IMAGE_AXES = 1 << 2 | 1 << 3 };

static bool expect_image(const layer_call *call) {
  return layer_expect_rank(call, call->in[0], 4, "N x C x H x W");
}

static bool expect_sequence(const layer_call *call) {
  return layer_expect_rank(call, call->in[0], 3, "N x T x F");
}

static value *build_2d(const layer_call *call) {
  builder *b = call->b;
  expect_image(call);
  value *y = EMIT(b, call->kind->variant, call->settings, emit_move_axis(b, call->in[0], 1, -1));
  return emit_move_axis(b, y, -1, 1);
}

static value *build_1d(const layer_call *call) {
  expect_sequence(call);
  return EMIT(call->b, call->kind->variant, call->settings, call->in[0]);
}

static value *emit_global_max(builder *b, value *x) {
  value *y = EMIT(b, &op_global_max_pool, &(pool_settings){0}, x);
  return emit_regroup(b, y, 1, -2, (moonlet_shape){0});
}

static value *build_global_max_2d(const layer_call *call) {
  expect_image(call);
  return emit_global_max(call->b, emit_move_axis(call->b, call->in[0], 1, -1));
}

static value *build_global_avg_2d(const layer_call *call) {
  expect_image(call);
  return emit_mean(call->b, call->in[0], IMAGE_AXES, false);
}

/* Padding is replaced, not multiplied by 0, so that it may hold anything. */
static value *build_global_max_1d(const layer_call *call) {
  builder *b = call->b;
  value *x = call->in[0];
  if (expect_sequence(call) && call->in[1])
    x = emit_where(b, emit_length_mask(b, x, call->in[1]), x, emit_number(b, -INFINITY));
  return emit_global_max(b, x);
}

static value *build_global_avg_1d(const layer_call *call) {
  builder *b = call->b;
  value *x = call->in[0];
  if (!expect_sequence(call) || !call->in[1])
    return emit_mean(b, x, TIME_AXIS, false);
  value *real = emit_length_mask(b, x, call->in[1]);
  value *sum = emit_sum(b, emit_where(b, real, x, emit_number(b, 0)), TIME_AXIS, false);
  return emit_div(b, sum, emit_sum(b, real, TIME_AXIS, false));
}

#define WINDOW_SIZE_OPTION                                                                         \
  POOL_SIZE_OPTION("size"), .required = true, .doc = "The window: a number, or one for each axis."

static const option_spec max_options[] = {{WINDOW_SIZE_OPTION}, POOL_WINDOW_OPTIONS, {0}};

static const option_spec avg_options[] = {
    {WINDOW_SIZE_OPTION}, POOL_WINDOW_OPTIONS, {POOL_COUNT_OPTION}, {0}};

static const option_spec adaptive_options[] = {
    {POOL_SIZE_OPTION("size"), .required = true,
     .doc = "The result's height and width, or one number for both."},
    {0}};

static const option_spec upsample_options[] = {
    {POOL_SIZE_OPTION("scale"), .fallback = "2", .doc = "A whole factor, or one for each axis."},
    {UPSAMPLE_MODE_OPTION},
    {0}};

#define POOL(name, doc, options, which, builder)                                                   \
  { {name, doc, options, 1, 1}, sizeof(pool_settings), &(which), .build = (builder) }

const layer_kind pool_functions[] = {
    POOL("max_pool2d", "The largest value in each window of N x C x H x W images.", max_options,
         op_max_pool, build_2d),
    POOL("avg_pool2d", "The mean of each window of N x C x H x W images.", avg_options, op_avg_pool,
         build_2d),
    POOL("max_pool1d", "The largest value in each window of steps of N x T x F sequences.",
         max_options, op_max_pool, build_1d),
    POOL("avg_pool1d", "The mean of each window of steps of N x T x F sequences.", avg_options,
         op_avg_pool, build_1d),
    POOL("adaptive_avg_pool2d", "Averages N x C x H x W images to a given size.", adaptive_options,
         op_adaptive_avg_pool, build_2d),
    POOL("upsample2d", "Enlarges N x C x H x W images.", upsample_options, op_upsample, build_2d),
    {{"global_max_pool2d", "Each channel's largest value: N x C x H x W gives N x C.", NULL, 1, 1},
     .build = build_global_max_2d},
    {{"global_avg_pool2d", "Each channel's mean: N x C x H x W gives N x C.", NULL, 1, 1},
     .build = build_global_avg_2d},
    {{"global_max_pool1d",
      "Each feature's largest value: N x T x F gives N x F. Takes lengths as a second input.", NULL,
      1, 2},
     .build = build_global_max_1d},
    {{"global_avg_pool1d",
      "Each feature's mean: N x T x F gives N x F. Takes lengths as a second input.", NULL, 1, 2},
     .build = build_global_avg_1d},
    {{0}}};
