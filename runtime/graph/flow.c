#include "graph/flow.h"

enum { UNNEEDED = -2, UNPLACED = -1 };

typedef LIST(node *) node_list;

static void push(flow *f, node_list *list, node *n) {
  if (!f->b->failed && !LIST_PUSH(*list, n))
    builder_check(f->b, out_of_memory(f->b->error));
}

void flow_clear(flow *f) {
  free(f->order.items);
  free(f->inputs.items);
  free(f->results.items);
}

int flow_add_result(flow *f, value *result) {
  if (!f->b->failed && !LIST_PUSH(f->results, result))
    builder_check(f->b, out_of_memory(f->b->error));
  return f->results.count - 1;
}

static int by_serial(const void *a, const void *b) {
  uint64_t first = (*(value *const *)a)->node->serial, second = (*(value *const *)b)->node->serial;
  return (first > second) - (first < second);
}

int flow_input_index(const flow *f, const value *input) {
  value **found =
      bsearch(&input, f->inputs.items, (size_t)f->inputs.count, sizeof input, by_serial);
  return (int)(found - f->inputs.items);
}

/* Counts one more reader of `v`, or of what has replaced it. */
static value *note_reader(flow *f, node_list *stack, value *v) {
  while (v->replacement)
    v = v->replacement;
  v->readers++;
  if (v->node->position == UNNEEDED) {
    v->node->position = UNPLACED;
    push(f, stack, v->node);
  }
  return v;
}

static void mark_needed(flow *f, node_list *stack) {
  for (int i = 0; i < f->b->nodes.count; i++) {
    node *n = f->b->nodes.items[i];
    n->position = UNNEEDED;
    for (int slot = 0; slot < n->output_count; slot++)
      n->out[slot].readers = 0;
  }
  for (int i = 0; i < f->results.count; i++)
    f->results.items[i] = note_reader(f, stack, f->results.items[i]);
  while (stack->count) {
    node *n = stack->items[--stack->count];
    for (int i = 0; i < NODE_INPUTS; i++) {
      value *current = n->in[i] ? note_reader(f, stack, n->in[i]) : NULL;
      if (current != n->in[i])
        node_set_input(n, i, current);
    }
  }
}

static node *unplaced_input(const node *n) {
  for (int i = 0; i < NODE_INPUTS; i++)
    if (n->in[i] && n->in[i]->node->position < 0)
      return n->in[i]->node;
  return NULL;
}

static void place_with_inputs(flow *f, node_list *order, node_list *stack, node *wanted) {
  push(f, stack, wanted);
  while (stack->count && !f->b->failed) {
    node *n = stack->items[stack->count - 1], *missing = unplaced_input(n);
    if (missing) {
      push(f, stack, missing);
    } else {
      n->position = order->count;
      push(f, order, n);
      stack->count--;
    }
  }
}

static void adopt_order(flow *f, node_list order) {
  free(f->order.items);
  f->order = (__typeof__(f->order)){order.items, order.count, order.capacity};
}

void flow_refresh(flow *f) {
  if (f->b->failed)
    return;
  node_list stack = {0}, order = {0};
  mark_needed(f, &stack);
  node **earlier = f->order.count ? f->order.items : f->b->nodes.items;
  int count = f->order.count ? f->order.count : f->b->nodes.count;
  for (int i = 0; i < count; i++)
    if (earlier[i]->position == UNPLACED)
      place_with_inputs(f, &order, &stack, earlier[i]);
  for (int i = 0; i < f->results.count; i++)
    if (f->results.items[i]->node->position == UNPLACED)
      place_with_inputs(f, &order, &stack, f->results.items[i]->node);
  free(stack.items);
  adopt_order(f, order);
}

int flow_forward_length(const flow *f) {
  int length = f->order.count;
  while (length && (f->order.items[length - 1]->phase != PHASE_FORWARD ||
                    node_is_leaf(f->order.items[length - 1])))
    length--;
  return length;
}

typedef struct {
  node *action;
  int after;
} insertion;

static int by_place(const void *a, const void *b) {
  const insertion *first = a, *second = b;
  if (first->after != second->after)
    return first->after - second->after;
  return first->action->serial < second->action->serial ? -1 : 1;
}

/* For each position, the last one that reads its node, directly or through a view. */
static void find_last_readers(const flow *f, int *last_reader) {
  for (int at = f->order.count - 1; at >= 0; at--) {
    const node *n = f->order.items[at];
    int until = n->op->view ? (int)max64(at, last_reader[at]) : at;
    for (int i = 0; i < NODE_INPUTS; i++)
      if (n->in[i]) {
        int *last = &last_reader[n->in[i]->node->position];
        *last = (int)max64(*last, until);
      }
  }
}

static int earliest_place(const node *action, const int *last_reader, int after) {
  for (int i = 0; i < action->input_count; i++) {
    int made = action->in[i] ? action->in[i]->node->position : UNPLACED;
    if (made >= 0)
      after =
          (int)max64(after, action->op->mutates >> i & 1 ? max64(made, last_reader[made]) : made);
  }
  return after;
}

static void merge_in(flow *f, const insertion *sorted, int count) {
  node_list stack = {0}, order = {0};
  for (int at = -1, next = 0; at < f->order.count; at++) {
    if (at >= 0) {
      f->order.items[at]->position = order.count;
      push(f, &order, f->order.items[at]);
    }
    for (; next < count && sorted[next].after == at; next++)
      place_with_inputs(f, &order, &stack, sorted[next].action);
  }
  free(stack.items);
  adopt_order(f, order);
}

void flow_add_actions(flow *f, node *const *actions, int count) {
  int *last_reader = NEW_ARRAY(int, f->order.count);
  insertion *insertions = NEW_ARRAY(insertion, count);
  if (!f->b->failed && last_reader && insertions) {
    int forward_end = flow_forward_length(f) - 1;
    find_last_readers(f, last_reader);
    for (int i = 0; i < count; i++)
      insertions[i] = (insertion){actions[i], earliest_place(actions[i], last_reader, forward_end)};
    qsort(insertions, (size_t)count, sizeof *insertions, by_place);
    merge_in(f, insertions, count);
  } else if (!f->b->failed) {
    builder_check(f->b, out_of_memory(f->b->error));
  }
  free(last_reader);
  free(insertions);
}
