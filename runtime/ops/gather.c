/* Picks elements along one axis by id. */
#include "kernels/threads.h"
#include "ops/arrange_parts.h"
#include "ops/elementwise.h"
#include "ops/ids.h"

enum { ELEMENT_COST = 8 };

typedef struct {
  int64_t axis;
  moonlet_shape source; /* for the gradient */
} gather_settings;

static moonlet_status infer_gather(const op_call *call, moonlet_error *error) {
  const operand *x = &call->in[0], *ids = &call->in[1];
  TRY(infer_along_axis(call, error));
  TRY(expect_ids(ids, "the ids", error));
  bool fits = ids->shape.rank == x->shape.rank;
  for (int a = 0; fits && a < x->shape.rank; a++)
    fits = a == call_axis(call) || ((x->open | ids->open) >> a & 1) ||
           ids->shape.dims[a] <= x->shape.dims[a];
  if (!fits)
    return invalid(
        error, "ids of %s do not fit %s: they need as many axes, and only axis %d may be longer",
        OPERAND_TEXT(ids), OPERAND_TEXT(x), call_axis(call) + 1);
  call->out->shape = ids->shape;
  return MOONLET_OK;
}

/* Ids along the last axis. Number i of them points at element base + i * step + id * id_stride. */
typedef struct {
  int64_t first, count;
  int64_t base, step, id_stride;
} id_row;

typedef struct {
  const op_call *call;
  layout source;
  atomic_bool met_bad_id;
} gather_job;

/* From id number `first` to the end of its row, or to `end`. */
static id_row row_at(const gather_job *job, int64_t first, int64_t end) {
  const moonlet_shape *shape = &job->call->in[1].shape;
  int axis = call_axis(job->call), last = shape->rank - 1;
  id_row row = {first, min64(end - first, shape->dims[last] - first % shape->dims[last]),
                .step = axis != last, .id_stride = job->source.strides[axis]};
  for (int a = last; a >= 0; first /= shape->dims[a--])
    row.base += a == axis ? 0 : first % shape->dims[a] * job->source.strides[a];
  return row;
}

/* Inlined, so that the usual dtype and size get loops of their own. */
static inline __attribute__((always_inline)) bool gather_row(const op_call *call, id_row row,
                                                             moonlet_dtype id_type, int64_t size) {
  const void *ids = call->in[1].data;
  const char *from = (const char *)call->in->data + row.base * size;
  char *to = (char *)call->out->data + row.first * size;
  uint64_t limit = (uint64_t)operand_dim(call->in, call_axis(call));
  for (int64_t i = 0; i < row.count; i++) {
    int64_t id = element_id(id_type, ids, row.first + i);
    if ((uint64_t)id >= limit)
      return false;
    memcpy(to + i * size, from + (i * row.step + id * row.id_stride) * size, (size_t)size);
  }
  return true;
}

static void gather_share(void *context, worker self) {
  gather_job *job = context;
  const op_call *call = job->call;
  moonlet_dtype id_type = call->in[1].dtype;
  int64_t size = (int64_t)moonlet_dtype_size(call->in->dtype);
  for (span left = worker_share(self, operand_count(call->out), CACHE_LINE);
       left.begin < left.end;) {
    id_row row = row_at(job, left.begin, left.end);
    bool good = size != sizeof(float)    ? gather_row(call, row, id_type, size)
                : id_type == MOONLET_I64 ? gather_row(call, row, MOONLET_I64, sizeof(float))
                                         : gather_row(call, row, id_type, sizeof(float));
    if (!good)
      job->met_bad_id = true;
    left.begin += row.count;
  }
}

static moonlet_status run_gather(const op_call *call, moonlet_error *error) {
  gather_job job = {call, layout_contiguous(&call->in->shape)};
  threads_run(ELEMENT_COST * operand_count(call->out), gather_share, &job);
  if (!job.met_bad_id)
    return MOONLET_OK;
  return check_id_range(call, &call->in[1], operand_dim(call->in, call_axis(call)), "id", error);
}

static moonlet_status infer_scatter(const op_call *call, moonlet_error *error) {
  (void)error;
  call->out->shape = ((const gather_settings *)call->settings)->source;
  return MOONLET_OK;
}

/* Workers split the first axis, unless that is the one that the ids point along. */
static void scatter_share(void *context, worker self) {
  const gather_job *job = context;
  const op_call *call = job->call;
  const operand *ids = &call->in[1];
  int64_t count = operand_count(ids), grain = call_axis(call) ? count / operand_dim(ids, 0) : count;
  for (span left = worker_share(self, count, grain); left.begin < left.end;) {
    id_row row = row_at(job, left.begin, left.end);
    const float *dy = (const float *)call->in->data + row.first;
    float *dx = (float *)call->out->data + row.base;
    for (int64_t i = 0; i < row.count; i++)
      dx[i * row.step + element_id(ids->dtype, ids->data, row.first + i) * row.id_stride] += dy[i];
    left.begin += row.count;
  }
}

static moonlet_status run_scatter(const op_call *call, moonlet_error *error) {
  (void)error;
  gather_job job = {call, layout_contiguous(&call->out->shape)};
  moonlet_tensor dx = tensor_over(MOONLET_F32, &job.source, call->out->data);
  moonlet_tensor_fill(&dx, 0);
  if (operand_count(call->in) > 0)
    threads_run(ELEMENT_COST * operand_count(call->in), scatter_share, &job);
  return MOONLET_OK;
}

static const op op_gather_grad = {.name = "gather_grad",
                                  .settings_size = sizeof(gather_settings),
                                  .min_inputs = 2,
                                  .max_inputs = 2,
                                  .infer = infer_scatter,
                                  .run = run_scatter};

static void gather_grad(builder *b, const node *n, value *const *dy, value **dx) {
  gather_settings s = {node_axis(n), n->in[0]->type.shape};
  value *sums = EMIT(b, &op_gather_grad, &s, emit_cast(b, dy[0], MOONLET_F32), n->in[1]);
  dx[0] = emit_cast(b, sums, dy[0]->type.dtype);
}

/* Unless both have the batch first, a sample's place in it picks what it reads. */
static bool gathers_across_batch(const op_call *call) {
  return call_axis(call) == 0 ? call->in[0].open & 1 : !(call->in[0].open & 1);
}

static const op op_gather = {.name = "gather",
                             .options = axis_options,
                             .settings_size = sizeof(axis_settings),
                             .min_inputs = 2,
                             .max_inputs = 2,
                             .infer = infer_gather,
                             .run = run_gather,
                             .grad = gather_grad,
                             .mixes_samples = gathers_across_batch};

const op *const gather_ops[] = {&op_gather, NULL};

value *emit_gather(builder *b, value *x, int axis, value *ids) {
  return EMIT(b, &op_gather, &(axis_settings){axis}, x, ids);
}
