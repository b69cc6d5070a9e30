#include "kernels/conv.h"

#include "support.h"

typedef struct {
  int64_t input, weights, output;
} sizes;

static sizes sizes_of(const convolution *c) {
  return (sizes){c->batch * c->rows.in * c->cols.in * c->in_channels,
                 c->rows.kernel * c->cols.kernel * c->in_channels / c->groups * c->out_channels,
                 c->batch * c->rows.out * c->cols.out * c->out_channels};
}

/* Adds the terms that one tap has between the channels of an input and an output pixel. */
static void add_terms(const convolution *c, sizes at, double *sums) {
  int64_t depth = c->in_channels / c->groups, width = c->out_channels / c->groups;
  for (int64_t channel = 0; channel < c->in_channels; channel++) {
    int64_t x = at.input + channel, first = channel / depth * width;
    int64_t w = at.weights + channel % depth * c->out_channels + first, y = at.output + first;
    for (int64_t end = y + width; y < end; y++, w++)
      if (c->pass == CONV_FORWARD)
        sums[y] += (double)c->source[x] * c->factor[w];
      else if (c->pass == CONV_INPUT_GRAD)
        sums[x] += (double)c->source[y] * c->factor[w];
      else
        sums[w] += (double)c->source[x] * c->factor[y];
  }
}

static int64_t position_read(const conv_axis *axis, int64_t out, int64_t tap) {
  int64_t in = out * axis->stride - axis->pad + tap * axis->dilation;
  return in < axis->in ? in : -1;
}

static double *by_definition(const convolution *c, int64_t count) {
  double *sums = calloc((size_t)count + 1, sizeof(double));
  for (int64_t pixel = 0; pixel < c->batch * c->rows.out * c->cols.out; pixel++)
    for (int64_t tap = 0; tap < c->rows.kernel * c->cols.kernel; tap++) {
      int64_t line = pixel / c->cols.out, image = line / c->rows.out;
      int64_t row = position_read(&c->rows, line % c->rows.out, tap / c->cols.kernel);
      int64_t col = position_read(&c->cols, pixel % c->cols.out, tap % c->cols.kernel);
      sizes at = {((image * c->rows.in + row) * c->cols.in + col) * c->in_channels,
                  tap * c->in_channels / c->groups * c->out_channels, pixel * c->out_channels};
      if (row >= 0 && col >= 0)
        add_terms(c, at, sums);
    }
  return sums;
}

static void apply_epilogue(const epilogue *finish, double *sums, int64_t count, int64_t channels) {
  for (int64_t i = 0; i < count; i++) {
    sums[i] *= finish->scale ? finish->scale[i % channels] : 1;
    sums[i] += finish->bias ? finish->bias[i % channels] : 0;
    sums[i] += finish->residual ? finish->residual[i] : 0;
    if (finish->clamps)
      sums[i] = fmin(fmax(sums[i], finish->low), finish->high);
  }
}

static float *draw_or_not(int64_t count) {
  return draw() % 2 ? draw_floats(count) : NULL;
}

static void run_on(isa which, convolution *c, int threads, int64_t count) {
  void *scratch = dirty_scratch(conv_kernels_for(which)->scratch(c, threads));
  c->result = draw_floats(count);
  threads_set_count(threads);
  conv_kernels_for(which)->run(c, scratch);
  free(scratch);
}

static void check_pass(convolution c) {
  sizes n = sizes_of(&c);
  bool backward = c.pass == CONV_INPUT_GRAD, weights = c.pass == CONV_WEIGHT_GRAD;
  int64_t count = weights ? n.weights : backward ? n.input : n.output;
  int64_t channels = backward ? c.in_channels : c.out_channels;
  c.source = draw_floats(backward ? n.output : n.input);
  c.factor = draw_floats(weights ? n.output : n.weights);
  if (!weights)
    c.finish = (epilogue){
        draw_or_not(channels), draw_or_not(channels), draw_or_not(count), draw() % 3 == 0, -2, 3};
  double *expected = by_definition(&c, count);
  apply_epilogue(&c.finish, expected, count, channels);
  double tolerance = 4e-6 * sqrt(1 + conv_flops(&c) / 2 / (double)max64(count, 1));
  float *plain = NULL;
  FOR_EACH_ISA(which) {
    run_on(which, &c, (int)draw_between(1, 3), count);
    assert_all_near(which, c.result, expected, count, tolerance);
    plain = plain ? plain : copy_floats(c.result, count);
    assert_all_near(which, c.result, plain, count, 2 * tolerance);
    free(c.result);
  }
  const void *blocks[] = {c.source,          c.factor, c.finish.scale, c.finish.bias,
                          c.finish.residual, expected, plain};
  for (int i = 0; i < COUNT_OF(blocks); i++)
    free((void *)blocks[i]);
}

static void check(convolution c) {
  for (c.pass = CONV_FORWARD; c.pass <= CONV_WEIGHT_GRAD; c.pass++)
    check_pass(c);
}

static conv_axis axis_of(int64_t in, int64_t kernel, int64_t stride, int64_t dilation,
                         int64_t before, int64_t after) {
  int64_t extent = (kernel - 1) * dilation + 1;
  in = max64(in, extent - before - after);
  return (conv_axis){in,    (in + before + after - extent) / stride + 1, kernel, stride, dilation,
                     before};
}

static conv_axis draw_axis(void) {
  int64_t in = draw_between(1, 11), kernel = draw_between(1, 5), stride = draw_between(1, 4);
  int64_t dilation = draw() % 2 ? 1 : draw_between(2, 4), before = draw_between(0, 4);
  return axis_of(in, kernel, stride, dilation, before, draw_between(0, 4));
}

static convolution draw_geometry(int64_t groups, int64_t depth, int64_t width) {
  convolution c = {.in_channels = groups * depth, .out_channels = groups * width, .groups = groups};
  c.batch = draw_between(1, 3);
  c.rows = draw_axis();
  c.cols = draw_axis();
  c.lean = draw() % 2;
  return c;
}

static convolution square_of(int64_t batch, int64_t side, int64_t in_channels, int64_t out_channels,
                             int64_t kernel, int64_t stride) {
  conv_axis axis = axis_of(side, kernel, stride, 1, kernel / 2, kernel / 2);
  return (convolution){CONV_FORWARD, batch, in_channels, out_channels, 1, axis, axis};
}

static void any_geometry_matches_the_definition(void **state) {
  (void)state;
  for (int trial = 0; trial < 120; trial++) {
    int64_t groups = trial % 3 ? 1 : draw_between(2, 4), depth = draw_between(1, 9);
    check(draw_geometry(groups, depth, draw_between(1, trial % 4 ? 20 : 70)));
  }
}

static void depthwise_matches_the_definition(void **state) {
  (void)state;
  for (int trial = 0; trial < 80; trial++)
    check(draw_geometry(draw_between(2, 70), 1, 1));
  convolution several_bands = square_of(3, 29, 40, 40, 3, 1);
  several_bands.groups = 40;
  check(several_bands);
}

static void few_channels_from_many(void **state) {
  (void)state;
  for (int trial = 0; trial < 30; trial++) {
    int64_t few = 1 + trial % 15, many = draw_between(16, 40);
    check(trial < 15 ? draw_geometry(1, many, few) : draw_geometry(1, few, many));
  }
}

static void wide_layers_are_cut_into_blocks(void **state) {
  (void)state;
  check(square_of(2, 5, 150, 131, 3, 2));
  check(square_of(1, 3, 1210, 300, 1, 2));
  check(square_of(2, 35, 50, 18, 3, 2));
  convolution long_kernel = square_of(1, 1, 2, 3, 1, 1);
  long_kernel.cols = axis_of(1240, 1201, 1, 1, 3, 0);
  check(long_kernel);
}

static void three_by_three_kernels_on_any_image(void **state) {
  (void)state;
  for (int trial = 0; trial < 8; trial++) {
    convolution c = square_of(2, 1, 29 + 3 * trial, 56 - 3 * trial, 3, 1);
    c.rows = axis_of(7 + trial, 3, 1, 1, trial % 3, 1);
    c.cols = axis_of(14 - trial, 3, 1, 1, 1, trial % 4);
    c.lean = trial % 2;
    check(c);
  }
  check(square_of(8, 4, 140, 136, 3, 1));
  check(square_of(1, 55, 24, 32, 3, 1));
}

static void an_empty_batch_has_zero_gradient(void **state) {
  (void)state;
  check(square_of(0, 8, 32, 32, 3, 1));
  check(square_of(0, 8, 140, 140, 3, 1));
}

static void scratch_stays_small(void **state) {
  (void)state;
  FOR_EACH_ISA(which) {
    for (int64_t channels = 32; channels <= 2048; channels *= 2)
      for (int kind = 0; kind < 12; kind++) {
        convolution c = square_of(32, 28, channels, channels, 3, 1 + kind % 2);
        c.lean = kind / 2 % 2;
        c.pass = (conv_pass)(kind / 4);
        assert_in_range(conv_kernels_for(which)->scratch(&c, 2), 0, c.lean ? 1 << 20 : 8 << 20);
      }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_geometry_matches_the_definition),
      cmocka_unit_test(depthwise_matches_the_definition),
      cmocka_unit_test(few_channels_from_many),
      cmocka_unit_test(wide_layers_are_cut_into_blocks),
      cmocka_unit_test(three_by_three_kernels_on_any_image),
      cmocka_unit_test(an_empty_batch_has_zero_gradient),
      cmocka_unit_test(scratch_stays_small),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
