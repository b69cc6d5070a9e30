/* Chooses a method, and divides its work among the threads. */
#include "kernels/vector/conv/method.h"

/* The largest gradient of weights of which each thread may have a copy. */
enum { COPIED_FLOATS = 160 * 1024, LEAN_COPIED_FLOATS = 24 * 1024 };

/* Only the convolution decides these, so that they hold on any number of threads. */
typedef struct {
  const convolution *conv;
  const conv_method *method;
  int64_t copy_floats; /* 0 unless each thread sums a gradient of its own */
  int64_t thread_floats;
  float *scratch;
} job;

static int64_t weight_count(const convolution *conv) {
  return conv_taps(conv) * conv_tap_floats(conv);
}

static const conv_method *choose_method(const convolution *conv) {
  bool weights = conv->pass == CONV_WEIGHT_GRAD;
  if (conv->groups > 1 && conv->groups == conv->in_channels && conv->groups == conv->out_channels)
    return &conv_depthwise;
  if (conv_narrow_pays(conv))
    return &conv_narrow;
  if (conv_winograd_pays(conv))
    return &conv_winograd;
  return weights ? &conv_direct_weights : &conv_direct;
}

static job plan_job(const convolution *conv) {
  job j = {conv, choose_method(conv)};
  if (conv->pass == CONV_WEIGHT_GRAD &&
      weight_count(conv) <= (conv->lean ? LEAN_COPIED_FLOATS : COPIED_FLOATS))
    j.copy_floats = round_up(weight_count(conv), LINE_FLOATS);
  j.thread_floats = j.copy_floats + round_up(j.method->scratch_floats(conv), LINE_FLOATS);
  return j;
}

/* Threads that divide the pixels each prepare all the weights, and those that divide the columns
 * each read all the pixels. */
static conv_share divide_images(const convolution *conv, worker self) {
  const worker alone = {0, 1};
  image_size target = conv_target(conv);
  int64_t panels = ceil_div(target.channels, TILE_COLS);
  bool even = panels % self.count == 0 || panels >= 6 * self.count;
  bool few_pixels = conv->batch * target.rows * target.cols < 4 * (target.channels / conv->groups);
  return even && few_pixels ? (conv_share){alone, self} : (conv_share){self, alone};
}

static void add_floats(float *to, const float *from, span part) {
  for (int64_t i = part.begin; i < part.end; i += LANES) {
    int64_t left = part.end - i;
    vec_store_upto(to + i, vec_load_upto(to + i, left) + vec_load_upto(from + i, left), left);
  }
}

static void sum_weight_grad(const job *j, worker self, float *copy) {
  const worker alone = {0, 1};
  convolution mine = *j->conv;
  int64_t count = weight_count(&mine);
  span part = worker_share(self, count, LINE_FLOATS);
  if (j->copy_floats == 0) {
    if (j->method->adds) {
      memset(mine.result + part.begin, 0, (size_t)(part.end - part.begin) * sizeof(float));
      threads_barrier(self);
    }
    j->method->run(&mine, (conv_share){alone, self}, copy);
    return;
  }
  if (self.index > 0)
    mine.result = copy;
  /* Whatever the method, since this thread may get no pixels. */
  memset(mine.result, 0, (size_t)count * sizeof(float));
  j->method->run(&mine, (conv_share){self, alone}, copy + j->copy_floats);
  threads_barrier(self);
  for (int other = 1; other < self.count; other++)
    add_floats(j->conv->result, j->scratch + other * j->thread_floats, part);
}

static void work(void *context, worker self) {
  const job *j = context;
  float *scratch = j->scratch + self.index * j->thread_floats;
  if (j->conv->pass == CONV_WEIGHT_GRAD)
    sum_weight_grad(j, self, scratch);
  else
    j->method->run(j->conv, divide_images(j->conv, self), scratch);
}

static size_t scratch_bytes(const convolution *conv, int threads) {
  return (size_t)(plan_job(conv).thread_floats * threads) * sizeof(float);
}

static void run(const convolution *conv, void *scratch) {
  job j = plan_job(conv);
  j.scratch = scratch;
  threads_run((int64_t)fmin(conv_flops(conv) / 4, INT32_MAX), work, &j);
}

const conv_kernels PER_ISA(conv_kernels) = {scratch_bytes, run};
