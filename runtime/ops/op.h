/* An op: one record that serves eager tensors, graphs, differentiation and the planner. */
#ifndef OPS_OP_H
#define OPS_OP_H

#include "base/options.h"
#include "kernels/epilogue.h"
#include "kernels/integers.h"
#include "tensor/tensor.h"

enum { OP_MAX_INPUTS = 16, OP_MAX_OUTPUTS = 8 };

typedef struct op op;
typedef struct node node;
typedef struct builder builder;
typedef struct moonlet_value value;

/* An input or output of a call. Its data is contiguous, and aligned only to its element. */
typedef struct {
  bool present; /* false for an input left out, or an optional output that nothing reads */
  moonlet_dtype dtype;
  moonlet_shape shape;
  unsigned open; /* a bit for each axis whose size here is a stand-in: see node.h */
  bool known;    /* a scalar whose value is known without running: a constant or a size */
  double number;
  void *data;                    /* set for `run` alone */
  int64_t group;                 /* of int4 and int8 */
  const struct parameter *paged; /* see emit_paged; its data may then be NULL */
} operand;

/* What varies from one run of a plan to the next. */
typedef struct {
  uint64_t random_key;       /* differs in every training step */
  int64_t first_sample;      /* where this piece of a batch starts in the whole */
  int64_t samples;           /* in this piece */
  const int64_t *sample_ids; /* the data set's number for each sample of the whole, or NULL */
  void *trainer;
  bool stands_in; /* the rank has no sample of this batch, and what it runs must add nothing */
} run_state;

typedef struct {
  const op *op;
  const void *settings;
  int input_count;
  const operand *in; /* op->max_inputs of them, so optional ones can be asked for `present` */
  operand *out;
  epilogue finish; /* for output 0 of an op with OP_EPILOGUE; columns are its last axis */
  void *scratch;   /* aligned to a cache line */
  bool lean;       /* as it was passed to `scratch` */
  const run_state *state;
} op_call;

enum {
  OP_ELEMENTWISE = 1 << 0, /* fusable: see elementwise.h */
  OP_EPILOGUE = 1 << 1,    /* `run` applies call->finish, so passes may fold later ops into it */
  OP_CHEAP = 1 << 2,       /* about one pass over its output: nearly free to recompute */
  OP_QUANTIZED = 1 << 3,   /* takes quantized inputs; any other op gets them as fp32 */
  OP_COLLECTIVE = 1 << 4,  /* all ranks run it together: once, in one order, and it cannot fail */
  OP_ADDS_LOSS = 1 << 4,   /* its `lower` calls builder_add_to_loss */
};

struct op {
  const char *name;
  /* Covers every field of the settings, which are saved through it. Ops that only `lower`,
   * `simplify` or `grad` emit are never saved and need none. */
  const option_spec *options;
  size_t settings_size;
  int min_inputs, max_inputs;
  int outputs; /* 0 means 1 */
  unsigned flags;
  unsigned optional_outputs; /* bits: `run` skips these where they are not `present` */
  unsigned exact_outputs;    /* bits: statistics, which stay in fp32 at any `precision` */
  unsigned overwrites; /* bits: inputs that output 0 may replace, given equal type and shape */
  unsigned shape_only; /* bits: inputs whose data `run` never reads */
  unsigned mutates;    /* bits: parameters that `run` changes in place */
  const void *variant; /* for ops that share their functions */

  /* Checks the inputs and settings, which may come from a file, and sets each output's dtype and
   * shape. Outputs arrive as fp32 scalars. */
  moonlet_status (*infer)(const op_call *call, moonlet_error *error);

  /* For an op that only rearranges input 0: turns that input's layout into the output's, or
   * returns false if it takes a contiguous input to do so. Such an op needs no `run`. */
  bool (*view)(const op_call *call, layout *where);

  /* Bytes of scratch on up to `threads` threads. With `lean`, as few as it can work in. */
  size_t (*scratch)(const op_call *call, int threads, bool lean);

  /* Never allocates, and fails only on bad data, such as an id out of range. It is not called
   * when every output is empty. */
  moonlet_status (*run)(const op_call *call, moonlet_error *error);

  /* Emits dx[i], the gradient of input i, from dy[j], that of output j. A NULL is zero; some dy is
   * not NULL. It may emit them all: what nothing needs is removed. Without it, the op passes no
   * gradient. Shapes are concrete here. */
  void (*grad)(builder *b, const node *n, value *const *dy, value **dx);

  /* For an op that stands for others, chosen once shapes and b->training are known. It has no
   * `run` or `grad`. `in` is padded with NULL to max_inputs. */
  void (*lower)(builder *b, const void *settings, value *const *in, value **out);

  /* While planning, may emit something cheaper in place of `n` (which has its inputs and output
   * types, but is in no graph yet), fill `out` and return true. */
  bool (*simplify)(builder *b, const node *n, value **out);

  /* Whether an entry along output 0's first axis depends on other entries along an input's, so
   * that a batch cannot be run in pieces. Needed only if the output keeps the batch first. */
  bool (*mixes_samples)(const op_call *call);

  /* For the profiler and the planner. Without it: one for each element of output 0. */
  double (*flops)(const op_call *call);
};

static inline int64_t operand_count(const operand *x) {
  return moonlet_shape_count(&x->shape);
}

static inline int64_t operand_bytes(const operand *x) {
  return dtype_bytes(x->dtype, &x->shape, x->group);
}

/* Negative axes count from the end. */
static inline int64_t operand_dim(const operand *x, int axis) {
  return x->shape.dims[axis < 0 ? axis + x->shape.rank : axis];
}

/* The next part of an op's scratch, of which `used` bytes are taken. Without a base, it only
 * counts. */
void *scratch_take(char *base, int64_t *used, int64_t bytes);

/* Its shape with MOONLET_OPEN in place of stand-ins. */
moonlet_shape operand_public_shape(const operand *x);
const char *operand_format(const operand *x, char text[MOONLET_SHAPE_TEXT_SIZE]);
/* Its shape for messages, such as "?x10". */
#define OPERAND_TEXT(x) operand_format(x, (char[MOONLET_SHAPE_TEXT_SIZE]){0})

/* Checks for `infer`. `what` names the operand: "the input", "the weight". */
enum { ANY_RANK = -1 };
moonlet_status expect_f32(const operand *x, int rank, const char *what, moonlet_error *error);
moonlet_status expect_ids(const operand *x, const char *what, moonlet_error *error);
moonlet_status expect_shape(const operand *x, const moonlet_shape *shape, const char *what,
                            moonlet_error *error);
/* Turns a position option into an axis from 0 to rank - 1, or says why it is none. */
moonlet_status resolve_axis(int64_t position, int rank, int *axis, moonlet_error *error);

/* For messages: the number, from 1, of the sample that element `index` of x belongs to. */
int64_t sample_number(const op_call *call, const operand *x, int64_t index);

/* Among the ops that can be saved; NULL if there is none. */
const op *op_find(const char *name);

#endif
