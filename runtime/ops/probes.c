/* Infers a node's outputs under stand-ins for the open sizes: see node.h. */
#include "ops/node.h"

#include <stdlib.h>
#include <string.h>

typedef operand probe_pair[PROBES];

static const int64_t batches[PROBES] = BATCH_PROBES;

enum { LONG_LENGTH = 6451200 };

/* Beyond it, counting elements could overflow. */
#define MOST_PROBED_ELEMENTS 0x1p62

static const operand *probe_of(const value *v, bool long_lengths, int probe) {
  if (long_lengths && v->node->long_probes)
    return &v->node->long_probes[v->slot][probe];
  return probe ? &v->second_probe : &v->type;
}

const operand *value_long_type(const value *v) {
  return probe_of(v, true, 0);
}

static op_call *fill_inputs(const node *n, bool long_lengths, int probe, call_frame *frame) {
  static const run_state idle;
  static const operand absent; /* copying it is faster than zeroing in place */
  for (int i = 0; i < n->op->max_inputs; i++)
    frame->in[i] = *(n->in[i] ? probe_of(n->in[i], long_lengths, probe) : &absent);
  frame->call = (op_call){.op = n->op,
                          .settings = n->settings,
                          .input_count = n->input_count,
                          .in = frame->in,
                          .out = frame->out,
                          .finish = n->finish,
                          .state = &idle};
  return &frame->call;
}

const op_call *node_call(const node *n, call_frame *frame) {
  for (int slot = 0; slot < n->output_count; slot++)
    frame->out[slot] = n->out[slot].type;
  return fill_inputs(n, false, 0, frame);
}

static bool varies(const value *v) {
  return v->type.open || (v->type.known && v->type.number != v->second_probe.number);
}

static moonlet_status mark_open_axes(probe_pair pair, moonlet_error *error) {
  const moonlet_shape *first = &pair[0].shape, *second = &pair[1].shape;
  if (first->rank != second->rank)
    return invalid(error, "the number of axes would depend on an open size");
  unsigned open = 0;
  for (int axis = 0; axis < first->rank && axis < MOONLET_MAX_RANK; axis++)
    open |= (unsigned)(first->dims[axis] != second->dims[axis]) << axis;
  pair[0].open = pair[1].open = open;
  if (!open)
    return shape_check(first, error);
  double most = 1;
  for (int axis = 0; axis < first->rank; axis++)
    most *= (double)max64(first->dims[axis], second->dims[axis]);
  return most < MOST_PROBED_ELEMENTS ? MOONLET_OK
                                     : invalid(error, "the result has too many open axes");
}

static moonlet_status infer_pairs(const node *n, bool long_lengths, probe_pair *pairs,
                                  moonlet_error *error) {
  static const operand scalar = {.present = true};
  bool probes_differ = long_lengths;
  for (int i = 0; i < n->input_count; i++)
    probes_differ |= n->in[i] && varies(n->in[i]);
  call_frame frame;
  for (int probe = 0; probe < PROBES; probe++) {
    if (!probe || probes_differ) {
      for (int slot = 0; slot < n->output_count; slot++)
        frame.out[slot] = scalar;
      TRY(n->op->infer(fill_inputs(n, long_lengths, probe, &frame), error));
    }
    for (int slot = 0; slot < n->output_count; slot++)
      pairs[slot][probe] = frame.out[slot];
  }
  for (int slot = 0; slot < n->output_count; slot++)
    TRY(mark_open_axes(pairs[slot], error));
  return MOONLET_OK;
}

static bool size_follows_length(double first, double second) {
  return first != second && first * (double)batches[1] != second * (double)batches[0];
}

static bool follows_length(const node *n, probe_pair *pairs) {
  for (int slot = 0; slot < n->output_count; slot++) {
    const operand *pair = pairs[slot];
    if (pair->known && size_follows_length(pair[0].number, pair[1].number))
      return true;
    for (int axis = 0; axis < pair->shape.rank; axis++)
      if (size_follows_length((double)pair[0].shape.dims[axis], (double)pair[1].shape.dims[axis]))
        return true;
  }
  return false;
}

/* Whether `more` has an open axis or a varying number that `fewer` takes for fixed. */
static bool finds_more_open(const node *n, probe_pair *more, probe_pair *fewer) {
  for (int slot = 0; slot < n->output_count; slot++)
    if (more[slot]->open & ~fewer[slot]->open ||
        (more[slot]->known && more[slot][0].number != more[slot][1].number &&
         fewer[slot][0].number == fewer[slot][1].number))
      return true;
  return false;
}

static void show(node *n, probe_pair *pairs) {
  for (int slot = 0; slot < n->output_count; slot++) {
    n->out[slot].type = pairs[slot][0];
    n->out[slot].second_probe = pairs[slot][1];
  }
}

/* Either may be NULL, if those stand-ins did not fit. */
static moonlet_status keep(node *n, probe_pair *usual, probe_pair *longer, moonlet_error *error) {
  if (usual && longer && finds_more_open(n, longer, usual)) /* strides have worn both down to 1 */
    usual = NULL;
  else if (usual && longer && finds_more_open(n, usual, longer))
    longer = NULL;
  probe_pair *shown = usual ? usual : longer;
  show(n, shown);
  if (!follows_length(n, shown))
    return MOONLET_OK;
  n->lengths = (usual ? FITS_USUAL_LENGTHS : 0) | (longer ? FITS_LONG_LENGTHS : 0);
  if (!usual || !longer)
    return MOONLET_OK;
  size_t size = (size_t)n->output_count * sizeof(probe_pair);
  if (!(n->long_probes = malloc(size)))
    return out_of_memory(error);
  memcpy(n->long_probes, longer, size);
  return MOONLET_OK;
}

moonlet_status node_infer(node *n, moonlet_error *error) {
  probe_pair usual[OP_MAX_OUTPUTS], longer[OP_MAX_OUTPUTS];
  unsigned fits = FITS_USUAL_LENGTHS | FITS_LONG_LENGTHS;
  bool has_lengths = false;
  for (int i = 0; i < n->input_count; i++)
    if (n->in[i] && n->in[i]->node->lengths) {
      fits &= n->in[i]->node->lengths;
      has_lengths = true;
    }
  if (!has_lengths) {
    TRY(infer_pairs(n, false, usual, error));
    show(n, usual);
    return MOONLET_OK;
  }
  if (!fits)
    return invalid(error, "one input needs very long open axes, and another has too many of them");
  moonlet_error first, second;
  bool usual_fit = fits & FITS_USUAL_LENGTHS && !infer_pairs(n, false, usual, &first);
  bool long_fit = fits & FITS_LONG_LENGTHS && !infer_pairs(n, true, longer, &second);
  if (!usual_fit && !long_fit) {
    /* The long stand-ins are too short only after the usual ones have been. */
    error_adopt(error, fits & FITS_LONG_LENGTHS ? &second : &first);
    if (fits == FITS_LONG_LENGTHS)
      error_append(error, " (if open axes are %d long; for longer inputs, give a fixed size)",
                   LONG_LENGTH);
    return error->status;
  }
  return keep(n, usual_fit ? usual : NULL, long_fit ? longer : NULL, error);
}

static bool stand_in(const operand *declared, const int64_t *lengths, probe_pair pair) {
  double count = 1;
  pair[0] = pair[1] = *declared;
  for (int axis = 0; axis < declared->shape.rank; axis++) {
    for (int probe = 0; probe < PROBES && declared->open >> axis & 1; probe++)
      pair[probe].shape.dims[axis] = (axis ? lengths : batches)[probe];
    count *= (double)pair[1].shape.dims[axis];
  }
  return count < MOST_PROBED_ELEMENTS;
}

moonlet_status node_probe_input(node *n, moonlet_error *error) {
  /* With many divisors, so that strides and reshapes fit. */
  static const int64_t usual_lengths[PROBES] = {6720, 10080},
                       long_lengths[PROBES] = {LONG_LENGTH, LONG_LENGTH / 2 * 3};
  probe_pair usual, longer;
  operand declared = n->out->type;
  if (!stand_in(&declared, usual_lengths, usual))
    return invalid(error, "an input of %s is too large", SHAPE_TEXT(&declared.shape));
  return keep(n, &usual, stand_in(&declared, long_lengths, longer) ? &longer : NULL, error);
}
