#include "memory/pool.h"

#include "kernels/integers.h"
#include "memory/place.h"

static int add(pool *p, pool_tensor tensor) {
  p->failed = p->failed || !LIST_PUSH(p->tensors, tensor);
  return p->failed ? NO_TENSOR : p->tensors.count - 1;
}

int pool_request(pool *p, int64_t bytes, int step, tensor_role role) {
  return add(p, (pool_tensor){NO_TENSOR, 0, bytes, step, step, role});
}

int pool_view(pool *p, int source, int64_t offset, int64_t bytes) {
  return add(p, (pool_tensor){.source = source, .offset = offset, .bytes = bytes});
}

int pool_placeholder(pool *p, int64_t bytes) {
  return pool_request(p, bytes, 0, ROLE_PLACEHOLDER);
}

int pool_root(const pool *p, int tensor, int64_t *offset) {
  for (const pool_tensor *t; (t = &p->tensors.items[tensor])->source != NO_TENSOR;
       tensor = t->source)
    if (offset)
      *offset += t->offset;
  return tensor;
}

void pool_extend(pool *p, int tensor, int step) {
  if (p->failed)
    return;
  pool_tensor *root = &p->tensors.items[pool_root(p, tensor, NULL)];
  root->first = (int)min64(root->first, step);
  root->last = (int)max64(root->last, step);
}

void pool_take_over(pool *p, int tensor, int dying) {
  pool_tensor *t = &p->tensors.items[tensor];
  pool_extend(p, dying, t->last);
  t->source = pool_root(p, dying, &t->offset);
  p->tensors.items[t->source].pinned = t->pinned;
}

int64_t pool_room(const pool *p, const pool_tensor *t) {
  return round_up(t->bytes, p->granule);
}

int64_t *pool_live_bytes(const pool *p, int steps) {
  int64_t *live = NEW_ARRAY(int64_t, steps + 1);
  if (!live)
    return NULL;
  for (const pool_tensor *t = p->tensors.items; t < p->tensors.items + p->tensors.count; t++)
    if (pool_in_arena(t)) {
      live[t->first] += pool_room(p, t);
      live[t->last + 1] -= pool_room(p, t);
    }
  for (int step = 1; step < steps; step++)
    live[step] += live[step - 1];
  return live;
}

/* With a `room`, it tries harder. */
static moonlet_status place(pool *p, bool reuse, int64_t room, moonlet_error *error) {
  moonlet_buffer *buffers = NEW_ARRAY(moonlet_buffer, p->tensors.count);
  if (!buffers || p->failed) {
    free(buffers);
    return out_of_memory(error);
  }
  size_t count = 0;
  p->unshared = 0;
  for (const pool_tensor *t = p->tensors.items; t < p->tensors.items + p->tensors.count; t++)
    if (pool_in_arena(t)) {
      buffers[count] = (moonlet_buffer){t->first, t->last, pool_room(p, t), p->unshared};
      p->unshared += buffers[count++].size;
    }
  p->arena = p->unshared;
  moonlet_status status = place_lower_bound(buffers, count, &p->lower_bound, error);
  if (status == MOONLET_OK && reuse)
    status = room ? place_within(buffers, count, room, &p->arena, error)
                  : moonlet_place(buffers, count, 0, &p->arena, error);
  count = 0;
  for (pool_tensor *t = p->tensors.items; t < p->tensors.items + p->tensors.count; t++)
    if (pool_in_arena(t))
      t->offset = buffers[count++].offset;
  free(buffers);
  return status;
}

moonlet_status pool_place(pool *p, bool reuse, moonlet_error *error) {
  return place(p, reuse, 0, error);
}

moonlet_status pool_squeeze(pool *p, int64_t room, moonlet_error *error) {
  return p->arena > room && p->lower_bound <= room ? place(p, true, room, error) : MOONLET_OK;
}
