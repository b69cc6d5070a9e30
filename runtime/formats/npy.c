#include "formats/npy.h"

#include "base/list.h"
#include "formats/foreign.h"
#include "kernels/integers.h"
#include "tensor/tensor.h"

#include <float.h>
#include <math.h>

#define MAGIC "\x93NUMPY"

/* What follows `key` and its colon in the header's Python dictionary, or "". */
static const char *value_of(const char *text, const char *key) {
  const char *at = strstr(text, key);
  return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static moonlet_status parse_type(const char *text, npy_header *h, moonlet_error *error) {
  static const struct {
    char name[3];
    moonlet_dtype dtype;
  } types[] = {{"b1", MOONLET_U8},  {"u1", MOONLET_U8},  {"i1", MOONLET_I32}, {"i2", MOONLET_I32},
               {"u2", MOONLET_I32}, {"i4", MOONLET_I32}, {"u4", MOONLET_I64}, {"i8", MOONLET_I64},
               {"u8", MOONLET_I64}, {"f2", MOONLET_F16}, {"f4", MOONLET_F32}, {"f8", MOONLET_F32}};
  size_t length = strcspn(text, "'\"");
  for (int i = 0; i < COUNT_OF(types) && length == 3; i++)
    if (!strncmp(text + 1, types[i].name, 2)) {
      *h = (npy_header){text[1], text[2] - '0', text[0] == '>', .dtype = types[i].dtype};
      return MOONLET_OK;
    }
  return bad_file(error, "its dtype, %.*s, is not a real number; convert it with astype",
                  (int)min64((int64_t)strcspn(text, *text == '[' ? "]" : "'\""), 40), text);
}

static moonlet_status parse_header(const char *text, npy_header *h, moonlet_error *error) {
  const char *order = value_of(text, "fortran_order"), *at = value_of(text, "shape");
  if (*at++ != '(' || (*order != 'T' && *order != 'F'))
    return bad_file(error, "the header is damaged");
  TRY(parse_type(value_of(text, "descr"), h, error));
  h->fortran = *order == 'T';
  for (char *end; *(at += strspn(at, "L, ")) != ')'; at = end) {
    int64_t size = strtoll(at, &end, 10);
    if (end == at || h->shape.rank == MOONLET_MAX_RANK)
      return bad_file(error, "the shape is damaged, or has over %d axes", MOONLET_MAX_RANK);
    h->shape.dims[h->shape.rank++] = size;
  }
  return shape_check(&h->shape, error);
}

static moonlet_status fail_in(const zip_member *source, moonlet_error *error) {
  if (*source->name)
    error_within(error, "'%s'", source->name);
  return error_within(error, "%s", source->file->path);
}

moonlet_status npy_read_header(zip_member *source, npy_header *header, moonlet_error *error) {
  char start[8] = "", text[4096] = "";
  uint32_t length = 0;
  TRY(zip_read(source, start, min64(sizeof start, source->size), error));
  if (!*source->name && !strncmp(start, "PK\3\4", 4))
    return bad_file(error, "%s: an archive cannot stream; ml.read loads an NPZ file whole",
                    source->file->path);
  if (*source->name && strncmp(start, MAGIC, strlen(MAGIC)) != 0)
    return bad_file(error, "%s: '%s' is not an array", source->file->path, source->name);
  if (strncmp(start, MAGIC, strlen(MAGIC)) != 0)
    return fail_foreign(source->file, "a NumPy file", error);
  TRY(zip_read(source, &length, start[6] == 1 ? 2 : 4, error));
  TRY(zip_read(source, text, min64(length, sizeof text - 1), error));
  moonlet_status status =
      length < sizeof text
          ? parse_header(text, header, error)
          : bad_file(error, "the header is longer than %zu bytes", sizeof text - 1);
  if (status == MOONLET_OK && source->size != moonlet_shape_count(&header->shape) * header->size)
    status = bad_file(error, "its size does not suit an array of %s; it may be cut off",
                      SHAPE_TEXT(&header->shape));
  return status == MOONLET_OK ? status : fail_in(source, error);
}

static void swap_bytes(char *element, int size, int64_t count) {
  for (; count--; element += size)
    for (int i = 0; i < size / 2; i++) {
      char held = element[i];
      element[i] = element[size - 1 - i];
      element[size - 1 - i] = held;
    }
}

#define WIDEN(from_type, to_type)                                                                  \
  for (int64_t i = 0; i < count; i++)                                                              \
  ((to_type *)to)[i] = (to_type)((const from_type *)from)[i] // NOLINT(*-signed-char-misuse)

static void convert(const npy_header *h, void *to, const void *from, int64_t count) {
  if (h->kind == 'f')
    WIDEN(double, float);
  else if (h->size == 1)
    WIDEN(int8_t, int32_t);
  else if (h->size == 4)
    WIDEN(uint32_t, int64_t);
  else if (h->kind == 'i')
    WIDEN(int16_t, int32_t);
  else
    WIDEN(uint16_t, int32_t);
}

static bool is_in_range(const npy_header *h, const void *read, int64_t count) {
  bool beyond = false;
  for (int64_t i = 0; i < count && h->size == 8 && h->kind == 'u'; i++)
    beyond |= ((const int64_t *)read)[i] < 0;
  for (int64_t i = 0; i < count && h->size == 8 && h->kind == 'f'; i++) {
    double size = fabs(((const double *)read)[i]);
    beyond |= size > FLT_MAX && size < INFINITY;
  }
  return !beyond;
}

moonlet_status npy_read_elements(zip_member *source, const npy_header *h, void *to, int64_t count,
                                 moonlet_error *error) {
  enum { STAGE_BYTES = 1 << 16 };
  // NOLINTNEXTLINE(*.DivideZero): a header that has been read has a size
  int64_t size = (int64_t)moonlet_dtype_size(h->dtype), room = STAGE_BYTES / h->size;
  _Alignas(double) char stage[STAGE_BYTES];
  for (int64_t done = 0, piece; (piece = min64(room, count - done)); done += piece) {
    char *place = (char *)to + done * size, *read = size == h->size ? place : stage;
    TRY(zip_read(source, read, piece * h->size, error));
    if (h->swapped)
      swap_bytes(read, h->size, piece);
    if (!is_in_range(h, read, piece)) {
      error_set(error, MOONLET_BAD_FILE, "a value is too large for %s",
                moonlet_dtype_names[h->dtype]);
      return fail_in(source, error);
    }
    if (read != place)
      convert(h, place, read, piece);
  }
  return MOONLET_OK;
}

static moonlet_status read_tensor(zip_member *source, const npy_header *h, moonlet_tensor **tensor,
                                  moonlet_error *error) {
  TRY(moonlet_tensor_new(h->dtype, &h->shape, tensor, error));
  TRY(npy_read_elements(source, h, (*tensor)->base, moonlet_shape_count(&h->shape), error));
  if (!h->fortran)
    return MOONLET_OK;
  moonlet_tensor *read = *tensor;
  for (int64_t axis = 0, stride = 1; axis < h->shape.rank; stride *= h->shape.dims[axis++])
    read->layout.strides[axis] = stride;
  *tensor = NULL;
  moonlet_status status = moonlet_tensor_clone(read, h->dtype, tensor, error);
  moonlet_tensor_release(read);
  return status;
}

static moonlet_status add_array(void *context, zip_member *source, moonlet_error *error) {
  moonlet_named_tensors *all = context;
  npy_header header = {0};
  TRY(npy_read_header(source, &header, error));
  size_t count = (size_t)all->count + 1;
  char **names = realloc(all->names, count * sizeof *names);
  all->names = names ? names : all->names;
  moonlet_tensor **tensors = realloc(all->tensors, count * sizeof(moonlet_tensor *));
  all->tensors = tensors ? tensors : all->tensors;
  const char *ending = strrchr(source->name, '.');
  size_t length = strlen(source->name) - (ending && !strcmp(ending, ".npy") ? 4 : 0);
  if (!names || !tensors || !(names[all->count] = strndup(source->name, length)))
    return out_of_memory(error);
  tensors[all->count] = NULL;
  return read_tensor(source, &header, &tensors[all->count++], error);
}

typedef enum { NEITHER, NPY, NPZ } numpy_kind;

/* torch.save writes zip archives too, so the first member's name must be an array's. */
static numpy_kind kind_of(const input_file *file) {
  enum { NAME_LENGTH = 26, NAME = 30 };
  unsigned char start[1024] = "";
  moonlet_error unused;
  if (input_file_read(file, 0, start, min64(file->size, sizeof start), &unused) != MOONLET_OK)
    return NEITHER;
  size_t end = NAME + start[NAME_LENGTH] + ((size_t)start[NAME_LENGTH + 1] << 8);
  if (!memcmp(start, "PK\3\4", 4) && end <= sizeof start && !memcmp(start + end - 4, ".npy", 4))
    return NPZ;
  return memcmp(start, MAGIC, strlen(MAGIC)) ? NEITHER : NPY;
}

static numpy_kind kind_at(const char *path) {
  input_file file;
  moonlet_error unused;
  numpy_kind kind = input_file_open(path, &file, &unused) == MOONLET_OK ? kind_of(&file) : NEITHER;
  input_file_close(&file);
  return kind;
}

bool is_numpy_file(const char *path) {
  return kind_at(path) != NEITHER;
}

bool moonlet_is_npy(const char *path) {
  return kind_at(path) == NPY;
}

moonlet_status numpy_read(const char *path, moonlet_named_tensors *tensors, moonlet_error *error) {
  input_file file;
  zip_member whole;
  TRY(input_file_open(path, &file, error));
  zip_member_of_file(&whole, &file);
  moonlet_status status = kind_of(&file) == NPZ ? zip_visit(&file, add_array, tensors, error)
                                                : add_array(tensors, &whole, error);
  input_file_close(&file);
  if (status != MOONLET_OK)
    moonlet_named_tensors_clear(tensors);
  return status;
}
