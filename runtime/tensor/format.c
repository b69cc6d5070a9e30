/* Tensors as text for people. */
#include "base/numbers.h"
#include "base/text_stream.h"
#include "tensor/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { EDGE = 3, MOST_IN_FULL = 200, LONGEST_FULL_AXIS = 12, MOST_SHOWN = 1000, LINE_WIDTH = 100 };

typedef struct {
  const moonlet_tensor *tensor;
  int64_t edges[MOONLET_MAX_RANK]; /* entries shown at each end of an axis */
  /* Found by a first walk over the elements that are shown, so that columns line up: */
  double largest, smallest;
  bool fractions;
  int width;
  FILE *out;
} printer;

typedef void (*element_visitor)(printer *p, int64_t offset);

static double number_at(const moonlet_tensor *t, int64_t offset) {
  if (!moonlet_dtype_is_quantized(t->dtype))
    return element_number(t->dtype, t->base, offset);
  float number;
  moonlet_tensor one = tensor_over(t->dtype, &(layout){.offset = offset}, t->base);
  moonlet_tensor decoded = tensor_over(MOONLET_F32, &(layout){0}, &number);
  one.stored = t->stored;
  tensor_copy(&decoded, &one);
  return number;
}

static int format_element(const printer *p, int64_t offset, char text[NUMBER_TEXT_SIZE]) {
  const moonlet_tensor *t = p->tensor;
  if (!moonlet_dtype_is_float(t->dtype) && !moonlet_dtype_is_quantized(t->dtype))
    return snprintf(text, NUMBER_TEXT_SIZE, "%" PRId64, element_id(t->dtype, t->base, offset));
  double x = number_at(t, offset);
  if (isnan(x))
    return snprintf(text, NUMBER_TEXT_SIZE, "nan");
  if (p->largest >= 1e8 || (p->fractions && (p->largest < 1e-2 || p->smallest < 1e-4)))
    return number_print(text, NUMBER_TEXT_SIZE, "%.4e", x);
  return number_print(text, NUMBER_TEXT_SIZE, "%.*f", p->fractions ? 4 : 0, x);
}

static void note_magnitude(printer *p, int64_t offset) {
  double x = fabs(number_at(p->tensor, offset));
  if (isfinite(x) && x != 0) {
    p->largest = fmax(p->largest, x);
    p->smallest = fmin(p->smallest, x);
    p->fractions |= x != floor(x);
  }
}

static void note_width(printer *p, int64_t offset) {
  char text[NUMBER_TEXT_SIZE];
  int width = format_element(p, offset, text);
  p->width = width > p->width ? width : p->width;
}

static void print_element(printer *p, int64_t offset) {
  char text[NUMBER_TEXT_SIZE];
  format_element(p, offset, text);
  fprintf(p->out, "%*s", p->width, text);
}

static void print(const printer *p, const char *text) {
  if (p->out)
    fputs(text, p->out);
}

/* Before an entry of `axis` that `shown` others precede. */
static void separate(const printer *p, int axis, int shown) {
  if (!p->out || !shown)
    return;
  int inner_axes = p->tensor->layout.shape.rank - 1 - axis;
  if (inner_axes == 0 && shown % (LINE_WIDTH / (p->width + 2)))
    fputs(", ", p->out);
  else
    fprintf(p->out, ",\n%s%*s", inner_axes > 1 ? "\n" : "", axis + 1, "");
}

static void walk(printer *p, int axis, int64_t offset, element_visitor visit) {
  const layout *where = &p->tensor->layout;
  if (axis == where->shape.rank) {
    visit(p, offset);
    return;
  }
  int64_t size = where->shape.dims[axis], edge = p->edges[axis];
  int shown = 0;
  print(p, "{");
  for (int64_t i = 0; i < size; i++) {
    if (i == edge && size > 2 * edge) {
      separate(p, axis, shown++);
      print(p, "...");
      i = size - edge;
    }
    separate(p, axis, shown++);
    walk(p, axis + 1, offset + i * where->strides[axis], visit);
  }
  print(p, "}");
}

/* Inner axes come first; outer ones shrink to their two ends once a screenful is reached. */
static void choose_edges(printer *p) {
  const moonlet_shape *shape = &p->tensor->layout.shape;
  bool in_full = moonlet_shape_count(shape) <= MOST_IN_FULL;
  int64_t shown = 1;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    int64_t size = shape->dims[axis], edge = in_full || size <= LONGEST_FULL_AXIS ? size : EDGE;
    if (shown * (size < 2 * edge ? size : 2 * edge) > MOST_SHOWN)
      edge = shown * 2 * EDGE > MOST_SHOWN ? 1 : EDGE;
    p->edges[axis] = edge;
    shown *= size < 2 * edge ? size : 2 * edge;
  }
}

static void print_values(const moonlet_tensor *tensor, FILE *out) {
  printer p = {tensor, .smallest = INFINITY};
  choose_edges(&p);
  walk(&p, 0, tensor->layout.offset, note_magnitude);
  walk(&p, 0, tensor->layout.offset, note_width);
  p.out = out;
  walk(&p, 0, tensor->layout.offset, print_element);
}

moonlet_status moonlet_tensor_format(const moonlet_tensor *tensor, char **text,
                                     moonlet_error *error) {
  *text = NULL;
  text_stream printed;
  TRY(moonlet_tensor_check(tensor, error));
  TRY(text_stream_open(&printed, error));
  FILE *out = printed.out;
  const moonlet_shape *shape = &tensor->layout.shape;
  if (moonlet_shape_count(shape))
    print_values(tensor, out);
  else
    fputs("{}", out);
  fprintf(out, "\ntensor %s %s", moonlet_dtype_names[tensor->dtype], SHAPE_TEXT(shape));
  TRY(text_stream_close(&printed, error));
  *text = printed.text;
  return MOONLET_OK;
}
