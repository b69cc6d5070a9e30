#include "nntrainer/api/handles.h"

#include "base/letters.h"
#include "kernels/integers.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_ended = PTHREAD_COND_INITIALIZER;
/* In order of their handles. Those are looked up and never followed, so a wrong one does no harm;
 * they start far from small numbers and from a program's addresses. */
static LIST(nn_object *) objects;
static uintptr_t last_handle = UINTPTR_MAX / 16 * 13;

static const char *const type_names[] = {"model",    "layer",        "optimizer",   "scheduler",
                                         "data set", "tensors info", "tensors data"};

void nn_enter(void) {
  pthread_mutex_lock(&lock);
}

/* A path that leads nowhere counts as a bad parameter. */
static int code_of_io(const char *message) {
  static const struct {
    int cause, code;
  } codes[] = {{EACCES, ML_ERROR_PERMISSION_DENIED},
               {EPERM, ML_ERROR_PERMISSION_DENIED},
               {EROFS, ML_ERROR_PERMISSION_DENIED},
               {EIO, ML_ERROR_IO_ERROR},
               {ENOSPC, ML_ERROR_IO_ERROR},
               {EDQUOT, ML_ERROR_IO_ERROR},
               {EFBIG, ML_ERROR_IO_ERROR}};
  for (int i = 0; i < COUNT_OF(codes); i++)
    if (strstr(message, strerror(codes[i].cause)))
      return codes[i].code;
  return ML_ERROR_INVALID_PARAMETER;
}

int nn_leave(moonlet_status status, const moonlet_error *error) {
  pthread_mutex_unlock(&lock);
  switch (status) {
  case MOONLET_OK:
    return ML_ERROR_NONE;
  case MOONLET_INVALID:
  case MOONLET_BAD_FILE:
    return ML_ERROR_INVALID_PARAMETER;
  case MOONLET_NO_MEMORY:
    return ML_ERROR_OUT_OF_MEMORY;
  case MOONLET_IO:
    return code_of_io(error->text);
  case MOONLET_UNSUPPORTED:
    return ML_ERROR_NOT_SUPPORTED;
  default:
    return ML_ERROR_UNKNOWN;
  }
}

void nn_work_begin(nn_object *object) {
  object->workers++;
  object->worker = pthread_self();
  pthread_mutex_unlock(&lock);
}

void nn_work_end(nn_object *object) {
  pthread_mutex_lock(&lock);
  object->workers--;
  pthread_cond_broadcast(&work_ended);
}

static int compare_handles(const void *handle, const void *entry) {
  uintptr_t a = (uintptr_t) * (void *const *)handle;
  uintptr_t b = (uintptr_t)(*(nn_object *const *)entry)->handle;
  return (a > b) - (a < b);
}

static nn_object **entry_of(void *handle) {
  return objects.count ? bsearch(&handle, objects.items, (size_t)objects.count, sizeof(nn_object *),
                                 compare_handles)
                       : NULL;
}

static void put(void *place, nn_object *object) {
  memcpy(place, &object, sizeof(nn_object *));
}

moonlet_status nn_object_new(nn_object_type type, size_t size, void (*clear)(nn_object *),
                             void *made, moonlet_error *error) {
  nn_object *object = last_handle < UINTPTR_MAX ? calloc(1, size) : NULL;
  if (!object || !LIST_PUSH(objects, object)) {
    free(object);
    return out_of_memory(error);
  }
  *object = (nn_object){type, clear, (void *)++last_handle};
  put(made, object);
  return MOONLET_OK;
}

void nn_object_free(void *freed) {
  nn_object *object = freed;
  if (!object)
    return;
  object->clear(object);
  nn_object **entry = entry_of(object->handle);
  memmove(entry, entry + 1,
          (size_t)(objects.items + --objects.count - entry) * sizeof(nn_object *));
  free(object);
  if (!objects.count) {
    free(objects.items);
    memset(&objects, 0, sizeof objects);
  }
}

moonlet_status nn_object_find(void *handle, nn_object_type type, nn_access access, void *found,
                              moonlet_error *error) {
  for (;; pthread_cond_wait(&work_ended, &lock)) {
    nn_object **entry = entry_of(handle);
    if (!entry)
      return invalid(error, "the %s handle %s", type_names[type],
                     handle ? "has been destroyed, or never was one" : "is NULL");
    if ((*entry)->type != type)
      return invalid(error, "the %s handle is of another type: %s", type_names[type],
                     type_names[(*entry)->type]);
    put(found, *entry);
    const nn_object *top = *entry;
    while (top->owner)
      top = top->owner;
    if (access == NN_LOOK || !top->workers)
      return MOONLET_OK;
    if (pthread_equal(top->worker, pthread_self()))
      return access == NN_READ
                 ? MOONLET_OK
                 : invalid(error, "a generator cannot change the model that it feeds");
  }
}

static moonlet_status check_loose(const nn_object *object, moonlet_error *error) {
  if (!object->owner)
    return MOONLET_OK;
  return invalid(error, "the %s belongs to its %s, which destroys it", type_names[object->type],
                 type_names[object->owner->type]);
}

moonlet_status nn_object_find_loose(void *handle, nn_object_type type, void *found,
                                    moonlet_error *error) {
  nn_object *object;
  TRY(nn_object_find(handle, type, NN_LOOK, &object, error));
  put(found, object);
  return check_loose(object, error);
}

void nn_object_attach(nn_object *owner, void *place, nn_object *object) {
  nn_object *replaced;
  memcpy(&replaced, place, sizeof(nn_object *));
  if (replaced)
    replaced->owner = NULL;
  object->owner = owner;
  put(place, object);
}

static moonlet_status destroy(void *handle, nn_object_type type, moonlet_error *error) {
  nn_object *object;
  TRY(nn_object_find(handle, type, NN_CHANGE, &object, error));
  TRY(check_loose(object, error));
  nn_object_free(object);
  return MOONLET_OK;
}

int nn_destroy(void *handle, nn_object_type type) {
  NN_RETURN(destroy(handle, type, &error));
}

static bool is_user_data(const char *text) {
  static const char word[] = "user_data";
  text += strspn(text, " ");
  if (!same_start(text, word, strlen(word)))
    return false;
  text += strlen(word);
  return !text[strspn(text, " ")];
}

moonlet_status nn_read_arguments(const nn_properties *present, const nn_rule *const *tables,
                                 va_list *rest, void **user_data, nn_properties *changed,
                                 moonlet_error *error) {
  *changed = (nn_properties){0};
  TRY(nn_properties_merge(changed, present, error));
  for (const char *text; (text = va_arg(*rest, const char *));)
    if (!user_data || !is_user_data(text))
      TRY(nn_properties_parse(changed, tables, text, error));
    else if (!(*user_data = va_arg(*rest, void *)))
      return invalid(error, "a pointer must follow \"user_data\"");
  return MOONLET_OK;
}

moonlet_status nn_keep_if(moonlet_status status, nn_properties *properties,
                          nn_properties *changed) {
  nn_properties_free(status == MOONLET_OK ? properties : changed);
  if (status == MOONLET_OK)
    *properties = *changed;
  return status;
}
