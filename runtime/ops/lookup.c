/* Picks rows by id, and spreads ids into one-hot rows. */
#include "kernels/copy.h"
#include "kernels/threads.h"
#include "ops/arrange_parts.h"
#include "ops/elementwise.h"
#include "ops/ids.h"
#include "ops/quantized.h"

enum { NO_PADDING = -1, ROW_COST = 32 };

typedef struct {
  int64_t padding_id;
  moonlet_shape table; /* for the gradient */
} lookup_settings;

static const option_spec lookup_options[] = {
    {OPTION(INT, lookup_settings, padding_id), .fallback = "-1"}, {0}};

static moonlet_status append_axes(moonlet_shape *shape, const int64_t *dims, int count,
                                  moonlet_error *error) {
  if (shape->rank + count > MOONLET_MAX_RANK)
    return invalid(error, "the result would have more than %d axes", MOONLET_MAX_RANK);
  for (int a = 0; a < count; a++)
    shape->dims[shape->rank++] = dims[a];
  return MOONLET_OK;
}

static bool decodes(const operand *table) {
  return moonlet_dtype_is_quantized(table->dtype) || table->paged;
}

static moonlet_status infer_lookup(const op_call *call, moonlet_error *error) {
  const operand *table = &call->in[0], *ids = &call->in[1];
  TRY(expect_ids(ids, "the ids", error));
  if (table->shape.rank == 0)
    return invalid(error, "a scalar has no rows to look up");
  if (moonlet_dtype_is_quantized(table->dtype) && table->shape.rank == 1)
    return invalid(error, "a quantized table needs at least 2 axes");
  call->out->dtype = decodes(table) ? MOONLET_F32 : table->dtype;
  call->out->shape = ids->shape;
  return append_axes(&call->out->shape, table->shape.dims + 1, table->shape.rank - 1, error);
}

static void copy_rows(void *context, worker self) {
  const op_call *call = context;
  const operand *table = &call->in[0], *ids = &call->in[1];
  int64_t bytes = operand_bytes(table) / operand_dim(table, 0);
  span mine = worker_share(self, operand_count(ids), 1);
  for (int64_t i = mine.begin; i < mine.end; i++)
    memcpy((char *)call->out->data + i * bytes,
           (const char *)table->data + element_id(ids->dtype, ids->data, i) * bytes, (size_t)bytes);
}

/* The rows of a table's matrix that one id picks. */
static int64_t rows_of_an_entry(const operand *table) {
  return shape_rows(&table->shape) / max64(operand_dim(table, 0), 1);
}

static size_t lookup_scratch(const op_call *call, int threads, bool lean) {
  (void)threads, (void)lean;
  return operand_rows_room(call->in, rows_of_an_entry(call->in));
}

static moonlet_status decode_rows(const op_call *call, span places, moonlet_error *error) {
  const operand *table = &call->in[0], *ids = &call->in[1];
  int64_t each = rows_of_an_entry(table);
  quant_matrix m = operand_matrix(table);
  for (int64_t i = places.begin; i < places.end; i++) {
    int64_t first = element_id(ids->dtype, ids->data, i) * each;
    span rows = {first, first + each};
    if (!table->data) {
      TRY(operand_rows(table, rows, call->scratch, &m, error));
      rows = (span){0, each};
    }
    KERNELS(dequantize)
        ->run(&m, rows, (span){0, m.cols}, (float *)call->out->data + i * each * m.cols, m.cols);
  }
  return MOONLET_OK;
}

static void decode_share(void *context, worker self) {
  const op_call *call = context;
  decode_rows(call, worker_share(self, operand_count(&call->in[1]), 1), NULL);
}

static moonlet_status run_lookup(const op_call *call, moonlet_error *error) {
  const operand *ids = &call->in[1];
  TRY(check_id_range(call, ids, operand_dim(call->in, 0), "id", error));
  if (!call->in->data)
    return decode_rows(call, (span){0, operand_count(ids)}, error);
  threads_run(operand_count(call->out) + ROW_COST * operand_count(ids),
              decodes(call->in) ? decode_share : copy_rows, (void *)call);
  return MOONLET_OK;
}

/* Only the rows that are picked need to be read and widened. */
static bool simplify_lookup(builder *b, const node *n, value **out) {
  value *table = n->in[0];
  if (table->type.paged || value_rank(table) < 2)
    return false;
  value *stored = emit_paged(b, stored_weight(table));
  if (stored != table)
    out[0] = emit_cast(b, EMIT(b, n->op, n->settings, stored, n->in[1]), MOONLET_F32);
  return stored != table;
}

static void lookup_grad(builder *b, const node *n, value *const *dy, value **dx) {
  lookup_settings s = {((const lookup_settings *)n->settings)->padding_id, n->in[0]->type.shape};
  value *sums = EMIT(b, &op_lookup_grad, &s, emit_cast(b, dy[0], MOONLET_F32), n->in[1]);
  dx[0] = emit_cast(b, sums, dy[0]->type.dtype);
}

static bool looks_across_batch(const op_call *call) {
  return call->in[0].open & 1;
}

static moonlet_status infer_lookup_grad(const op_call *call, moonlet_error *error) {
  (void)error;
  call->out->shape = ((const lookup_settings *)call->settings)->table;
  return MOONLET_OK;
}

/* Each worker owns a range of the table's rows, so every sum has one order. */
static void sum_rows(void *context, worker self) {
  const op_call *call = context;
  const operand *ids = &call->in[1], *start = &call->in[2];
  int64_t rows = operand_dim(call->out, 0), width = operand_count(call->out) / rows;
  int64_t padding_id = ((const lookup_settings *)call->settings)->padding_id;
  span mine = worker_share(self, rows, 1);
  float *sums = call->out->data;
  size_t bytes = (size_t)((mine.end - mine.begin) * width) * sizeof(float);
  if (!start->present)
    memset(sums + mine.begin * width, 0, bytes);
  else if (start->data != sums)
    memcpy(sums + mine.begin * width, (const float *)start->data + mine.begin * width, bytes);
  const copy_kernels *kernels = KERNELS(copy);
  for (int64_t i = 0, count = operand_count(ids); i < count; i++) {
    int64_t id = element_id(ids->dtype, ids->data, i);
    if (id >= mine.begin && id < mine.end && id != padding_id)
      kernels->add_rows(sums + id * width, 0, (const float *)call->in->data + i * width, 1, width);
  }
}

static moonlet_status run_lookup_grad(const op_call *call, moonlet_error *error) {
  (void)error;
  threads_run(operand_count(call->out) + 2 * operand_count(call->in), sum_rows, (void *)call);
  return MOONLET_OK;
}

typedef struct {
  int64_t classes;
} one_hot_settings;

static const option_spec one_hot_options[] = {
    {OPTION(INT, one_hot_settings, classes), .required = true, .min = 1}, {0}};

static moonlet_status infer_one_hot(const op_call *call, moonlet_error *error) {
  TRY(expect_ids(call->in, "the input", error));
  call->out->shape = call->in->shape;
  return append_axes(&call->out->shape, &((const one_hot_settings *)call->settings)->classes, 1,
                     error);
}

static moonlet_status run_one_hot(const op_call *call, moonlet_error *error) {
  const operand *ids = call->in;
  int64_t classes = operand_dim(call->out, -1);
  TRY(check_id_range(call, ids, classes, "id", error));
  float *rows = memset(call->out->data, 0, (size_t)operand_bytes(call->out));
  for (int64_t i = 0, count = operand_count(ids); i < count; i++)
    rows[i * classes + element_id(ids->dtype, ids->data, i)] = 1;
  return MOONLET_OK;
}

const op op_lookup = {.name = "lookup",
                      .options = lookup_options,
                      .settings_size = sizeof(lookup_settings),
                      .min_inputs = 2,
                      .max_inputs = 2,
                      .flags = OP_CHEAP | OP_QUANTIZED,
                      .infer = infer_lookup,
                      .scratch = lookup_scratch,
                      .simplify = simplify_lookup,
                      .run = run_lookup,
                      .grad = lookup_grad,
                      .mixes_samples = looks_across_batch};

/* Takes dy, the ids, and perhaps a gradient to add to. */
const op op_lookup_grad = {.name = "lookup_grad",
                           .settings_size = sizeof(lookup_settings),
                           .min_inputs = 2,
                           .max_inputs = 3,
                           .overwrites = 1 << 2,
                           .infer = infer_lookup_grad,
                           .run = run_lookup_grad};

static const op op_one_hot = {.name = "one_hot",
                              .options = one_hot_options,
                              .settings_size = sizeof(one_hot_settings),
                              .min_inputs = 1,
                              .max_inputs = 1,
                              .flags = OP_CHEAP,
                              .infer = infer_one_hot,
                              .run = run_one_hot};

const op *const lookup_ops[] = {&op_lookup, &op_one_hot, NULL};

value *emit_embedding(builder *b, value *table, value *ids, int64_t padding_id) {
  return EMIT(b, &op_lookup, &(lookup_settings){padding_id}, table, ids);
}

value *emit_lookup(builder *b, value *table, value *ids) {
  return emit_embedding(b, table, ids, NO_PADDING);
}

value *emit_one_hot(builder *b, value *ids, int64_t classes) {
  return EMIT(b, &op_one_hot, &(one_hot_settings){classes}, ids);
}
