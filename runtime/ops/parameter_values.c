/* Where a parameter's values are: in memory, in a file, or not made yet. */
#include "ops/parameter.h"

#include "base/pages.h"
#include "kernels/integers.h"
#include "tensor/quantized.h"

#include <string.h>

static int64_t room(const parameter *p) {
  int64_t bytes = parameter_bytes(p);
  return bytes < SWAP_BLOCK ? bytes : round_up(bytes, SWAP_BLOCK);
}

static void drop_memory(parameter *p) {
  pages_free(p->data, room(p));
  p->data = NULL;
}

void parameter_drop_pages(const parameter *p) {
  if (p->source)
    mapped_file_drop(p->source->file, p->entry->begin, p->entry->end);
}

static void drop_files(parameter *p) {
  parameter_drop_pages(p);
  swap_release(p->swap);
  weights_source_release(p->source);
  p->swap = NULL;
  p->source = NULL;
  p->away = p->lost = false;
}

const char *const fill_kind_names[] = {"constant", "uniform", "normal", NULL};

void parameter_reset(parameter *p) {
  p->edits++;
  drop_memory(p);
  drop_files(p);
}

void parameter_retype(parameter *p, moonlet_dtype dtype, int64_t group) {
  if (p->dtype == dtype && p->group == group)
    return;
  parameter_reset(p);
  p->dtype = dtype;
  p->group = group;
  p->frozen |= dtype != MOONLET_F32;
  p->init = (initializer){FILL_CONSTANT, 0};
}

static moonlet_tensor view_over(const parameter *p, void *data) {
  layout where = parameter_layout(p);
  return p->dtype == MOONLET_F32 ? tensor_over(MOONLET_F32, &where, data)
                                 : tensor_over_whole(p->dtype, &p->shape, p->group, data);
}

static bool is_still_zero(const parameter *p) {
  return !p->data && !p->swap && !p->source && p->init.kind == FILL_CONSTANT && p->init.amount == 0;
}

static void fill_initial(const parameter *p, void *to) {
  if (moonlet_dtype_is_quantized(p->dtype)) {
    memset(to, 0, (size_t)parameter_bytes(p));
    return;
  }
  int64_t size = (int64_t)moonlet_dtype_size(p->dtype);
  layout flat = layout_contiguous(&MOONLET_SHAPE(parameter_bytes(p) / size));
  moonlet_tensor values = tensor_over(p->dtype, &flat, to);
  const initializer *init = &p->init;
  if (init->kind == FILL_UNIFORM)
    moonlet_tensor_fill_uniform(&values, -init->amount, init->amount, init->seed);
  else if (init->kind == FILL_NORMAL)
    moonlet_tensor_fill_normal(&values, 0, init->amount, init->seed);
  else
    moonlet_tensor_fill(&values, init->amount);
  if (init->zero_row)
    memset((char *)to + (init->zero_row - 1) * p->shape.dims[1] * size, 0,
           (size_t)(p->shape.dims[1] * size));
}

moonlet_status parameter_fetch(const parameter *p, void *to, moonlet_error *error) {
  if (p->lost)
    return fail(error, MOONLET_IO,
                "'%s' was lost when a write to the swap file failed; load the "
                "model again",
                p->name);
  if (p->data) {
    memcpy(to, p->data, (size_t)parameter_bytes(p));
  } else if (p->swap) {
    return swap_read(p->swap, p->swap_offset, to, parameter_bytes(p), error);
  } else if (p->source) {
    moonlet_tensor view = view_over(p, to);
    return weights_source_read(p->source, p->entry, &view, error);
  } else {
    fill_initial(p, to);
  }
  return MOONLET_OK;
}

moonlet_status parameter_store(parameter *p, const void *from, moonlet_error *error) {
  moonlet_status status = swap_write(p->swap, p->swap_offset, from, parameter_bytes(p), error);
  p->lost = status != MOONLET_OK;
  return status;
}

static moonlet_status bring_in(parameter *p, bool needs_values, moonlet_error *error) {
  void *data;
  if (p->data)
    return MOONLET_OK;
  TRY(pages_new(room(p), &data, error));
  if (p->role != PARAMETER_STATE) /* a cache of keys may never be filled */
    pages_touch(data, room(p));
  if (needs_values && !is_still_zero(p) && parameter_fetch(p, data, error)) {
    pages_free(data, room(p));
    return error->status;
  }
  p->data = data;
  return MOONLET_OK;
}

moonlet_status parameter_load(parameter *p, moonlet_error *error) {
  TRY(bring_in(p, true, error));
  if (!parameter_is_in_file(p)) /* else a later budget may want the memory back */
    drop_files(p);
  return MOONLET_OK;
}

moonlet_status parameter_open(parameter *p, parameter_access access, moonlet_tensor *view,
                              moonlet_error *error) {
  TRY(bring_in(p, access != PARAMETER_OVERWRITE, error));
  p->edits += access != PARAMETER_READ;
  bool stays = access == PARAMETER_READ ? p->away || parameter_is_in_file(p) : p->away && p->swap;
  if (!stays)
    drop_files(p);
  *view = view_over(p, p->data);
  return MOONLET_OK;
}

moonlet_status parameter_close(parameter *p, parameter_access access, moonlet_error *error) {
  if (!p->away && !p->source)
    return MOONLET_OK;
  if (access != PARAMETER_READ && parameter_store(p, p->data, error)) {
    drop_files(p); /* it stays in memory, so nothing is lost */
    return error->status;
  }
  drop_memory(p);
  return MOONLET_OK;
}

moonlet_status parameter_assign(parameter *p, moonlet_dtype dtype, int64_t group,
                                const moonlet_tensor *values, moonlet_error *error) {
  moonlet_tensor view;
  if (p->dtype != dtype || p->group != group) {
    void *data; /* first, so that running out of memory loses nothing */
    parameter retyped = {.shape = p->shape, .dtype = dtype, .group = group, .copies = 1};
    TRY(pages_new(room(&retyped), &data, error));
    parameter_retype(p, dtype, group);
    p->data = data;
  }
  TRY(parameter_open(p, PARAMETER_OVERWRITE, &view, error));
  tensor_overwrite(&view, values);
  return parameter_close(p, PARAMETER_OVERWRITE, error);
}

moonlet_status parameter_grow(parameter *p, int64_t copies, moonlet_error *error) {
  if (copies <= p->copies)
    return MOONLET_OK;
  void *grown = NULL;
  if (p->data) {
    TRY(pages_new(room(&(parameter){.shape = p->shape, .copies = copies}), &grown, error));
    memcpy(grown, p->data, (size_t)parameter_bytes(p));
    drop_memory(p);
  }
  p->data = grown;
  p->copies = copies;
  return MOONLET_OK;
}

void parameter_defer(parameter *p, weights_source *source, const tensor_entry *entry) {
  weights_source_retain(source);
  parameter_reset(p);
  p->source = source;
  p->entry = entry;
}

moonlet_status parameter_send_away(parameter *p, swap_file *swap, moonlet_error *error) {
  if (swap) {
    int64_t offset = swap_size(swap);
    TRY(swap_grow(swap, offset + parameter_bytes(p), error));
    if (!is_still_zero(p)) {
      TRY(parameter_load(p, error));
      TRY(swap_write(swap, offset, p->data, parameter_bytes(p), error));
    }
    drop_files(p);
    p->swap = swap_retain(swap);
    p->swap_offset = offset;
  }
  drop_memory(p);
  p->away = true;
  return MOONLET_OK;
}
