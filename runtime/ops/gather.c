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

/* Visits the ids in order, and knows where each points in the source. */
typedef struct {
  const operand *ids;
  int64_t id_stride, strides[MOONLET_MAX_RANK], at[MOONLET_MAX_RANK], offset;
} cursor;

static cursor cursor_at(const op_call *call, const operand *source, int64_t index) {
  cursor c = {.ids = &call->in[1]};
  memcpy(c.strides, layout_contiguous(&source->shape).strides, sizeof c.strides);
  c.id_stride = c.strides[call_axis(call)];
  c.strides[call_axis(call)] = 0;
  for (int a = source->shape.rank - 1; a >= 0; index /= c.ids->shape.dims[a--]) {
    c.at[a] = index % c.ids->shape.dims[a];
    c.offset += c.at[a] * c.strides[a];
  }
  return c;
}

static inline int64_t cursor_next(cursor *c, int64_t index) {
  int64_t found = c->offset + element_id(c->ids->dtype, c->ids->data, index) * c->id_stride;
  for (int a = c->ids->shape.rank - 1; a >= 0; a--) {
    c->offset += c->strides[a];
    if (++c->at[a] < c->ids->shape.dims[a])
      break;
    c->offset -= c->at[a] * c->strides[a];
    c->at[a] = 0;
  }
  return found;
}

static void gather_share(void *context, worker self) {
  const op_call *call = context;
  span mine = worker_share(self, operand_count(call->out), CACHE_LINE);
  cursor c = cursor_at(call, call->in, mine.begin);
  int64_t size = (int64_t)moonlet_dtype_size(call->in->dtype);
  const char *from = call->in->data;
  char *to = call->out->data;
  for (int64_t i = mine.begin; i < mine.end; i++)
    if (size == sizeof(float))
      memcpy(to + i * size, from + cursor_next(&c, i) * size, sizeof(float));
    else
      memcpy(to + i * size, from + cursor_next(&c, i) * size, (size_t)size);
}

static moonlet_status run_gather(const op_call *call, moonlet_error *error) {
  TRY(check_id_range(call, &call->in[1], operand_dim(call->in, call_axis(call)), "id", error));
  threads_run(ELEMENT_COST * operand_count(call->out), gather_share, (void *)call);
  return MOONLET_OK;
}

static moonlet_status infer_scatter(const op_call *call, moonlet_error *error) {
  (void)error;
  call->out->shape = ((const gather_settings *)call->settings)->source;
  return MOONLET_OK;
}

/* Workers split the first axis, unless that is the one that the ids point along. */
static void scatter_share(void *context, worker self) {
  const op_call *call = context;
  int64_t count = operand_count(call->in);
  span mine = worker_share(self, count, call_axis(call) ? count / operand_dim(call->in, 0) : count);
  cursor c = cursor_at(call, call->out, mine.begin);
  const float *dy = call->in->data;
  float *dx = call->out->data;
  for (int64_t i = mine.begin; i < mine.end; i++)
    dx[cursor_next(&c, i)] += dy[i];
}

static moonlet_status run_scatter(const op_call *call, moonlet_error *error) {
  (void)error;
  memset(call->out->data, 0, (size_t)operand_bytes(call->out));
  if (operand_count(call->in) > 0)
    threads_run(ELEMENT_COST * operand_count(call->in), scatter_share, (void *)call);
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
