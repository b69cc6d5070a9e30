/* Metadata values, and the types of tensors. */
#include "base/letters.h"
#include "formats/gguf_parts.h"
#include "kernels/integers.h"

#include <inttypes.h>
#include <string.h>

/* 0 where it varies. */
static const size_t value_sizes[GGUF_TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

static void skip(gguf_cursor *c, uint64_t count, size_t size) {
  if (!c->problem && count > (uint64_t)(c->end - c->at) / size)
    c->problem = "the file is cut off within its header";
  if (!c->problem)
    c->at += count * size;
}

uint64_t gguf_take_unsigned(gguf_cursor *c, size_t size) {
  uint64_t number = 0;
  skip(c, 1, size);
  if (!c->problem)
    memcpy(&number, c->at - size, size);
  return number;
}

gguf_string gguf_take_string(gguf_cursor *c) {
  uint64_t length = gguf_take_unsigned(c, sizeof length);
  const char *text = (const char *)c->at;
  skip(c, length, 1);
  return (gguf_string){text, c->problem ? 0 : (size_t)length};
}

_Static_assert(GGUF_MOST_NESTING == 8, "a message states it");

static void skip_values(gguf_cursor *c, uint64_t type, uint64_t count, int depth) {
  if (!c->problem && (type >= GGUF_TYPE_COUNT || depth > GGUF_MOST_NESTING))
    c->problem =
        type >= GGUF_TYPE_COUNT ? "its type is unknown" : "its arrays nest more than 8 deep";
  if (!c->problem && value_sizes[type]) {
    skip(c, count, value_sizes[type]);
    return;
  }
  for (uint64_t i = 0; i < count && !c->problem; i++) {
    if (type == GGUF_STRING) {
      gguf_take_string(c);
      continue;
    }
    uint64_t item_type = gguf_take_unsigned(c, sizeof(uint32_t));
    skip_values(c, item_type, gguf_take_unsigned(c, sizeof(uint64_t)), depth + 1);
  }
}

gguf_value gguf_take_value(gguf_cursor *c, uint64_t type) {
  const uint8_t *begin = c->at;
  skip_values(c, type, 1, 0);
  return (gguf_value){(gguf_type)type, begin, c->at};
}

static uint64_t bits_of(const gguf_value *value) {
  return gguf_take_unsigned(&(gguf_cursor){value->begin, value->end}, value_sizes[value->type]);
}

bool gguf_as_integer(const gguf_value *value, int64_t *integer) {
  if (!value || !value_sizes[value->type] || value->type == GGUF_F32 || value->type == GGUF_F64)
    return false;
  uint64_t bits = bits_of(value);
  *integer = value->type == GGUF_I8    ? (int64_t)(int8_t)bits
             : value->type == GGUF_I16 ? (int16_t)bits
             : value->type == GGUF_I32 ? (int32_t)bits
                                       : (int64_t)bits;
  return true;
}

bool gguf_as_number(const gguf_value *value, double *number) {
  int64_t integer;
  float single;
  if (gguf_as_integer(value, &integer))
    *number = value->type == GGUF_U64 ? (double)(uint64_t)integer : (double)integer;
  else if (value && value->type == GGUF_F32)
    *number = *(float *)memcpy(&single, value->begin, sizeof single);
  else if (value && value->type == GGUF_F64)
    memcpy(number, value->begin, sizeof *number);
  else
    return false;
  return true;
}

bool gguf_as_string(const gguf_value *value, gguf_string *string) {
  if (!value || value->type != GGUF_STRING)
    return false;
  *string = gguf_take_string(&(gguf_cursor){value->begin, value->end});
  return true;
}

bool gguf_as_array(const gguf_value *value, gguf_array *array) {
  if (!value || value->type != GGUF_ARRAY)
    return false;
  gguf_cursor c = {value->begin, value->end};
  gguf_type type = (gguf_type)gguf_take_unsigned(&c, sizeof(uint32_t));
  int64_t count = (int64_t)gguf_take_unsigned(&c, sizeof count);
  *array = (gguf_array){type, count, c.at, c.end};
  return true;
}

bool gguf_next(gguf_array *array, gguf_value *item) {
  if (array->count <= 0)
    return false;
  *item = gguf_take_value(&(gguf_cursor){array->begin, array->end}, array->type);
  array->begin = item->end;
  array->count--;
  return true;
}

bool gguf_string_is(gguf_string string, const char *text) {
  return string.length == strlen(text) && !memcmp(string.text, text, string.length);
}

const gguf_value *gguf_find_among(const gguf_field *fields, int count, const char *key) {
  for (int i = 0; i < count; i++)
    if (gguf_string_is(fields[i].key, key))
      return &fields[i].value;
  return NULL;
}

moonlet_status gguf_alignment(const gguf_field *fields, int count, int64_t *alignment,
                              moonlet_error *error) {
  enum { USUAL = 32, STEP = 8 };
  const gguf_value *declared = gguf_find_among(fields, count, "general.alignment");
  *alignment = USUAL;
  if (declared && (!gguf_as_integer(declared, alignment) || *alignment < STEP ||
                   *alignment % STEP || *alignment > GGUF_LARGEST_ALIGNMENT))
    return bad_file(error, "general.alignment must be a multiple of %d, from %d to %d", STEP, STEP,
                    GGUF_LARGEST_ALIGNMENT);
  return MOONLET_OK;
}

/* By their numbers in ggml. */
static const char *const ggml_names[] = {
    "F32",     "F16",    "Q4_0",    "Q4_1",  NULL,     NULL,    "Q5_0",  "Q5_1",
    "Q8_0",    "Q8_1",   "Q2_K",    "Q3_K",  "Q4_K",   "Q5_K",  "Q6_K",  "Q8_K",
    "IQ2_XXS", "IQ2_XS", "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS",
    "I8",      "I16",    "I32",     "I64",   "F64",    "IQ1_M", "BF16",  NULL,
    NULL,      NULL,     "TQ1_0",   "TQ2_0", NULL,     NULL,    NULL,    "MXFP4"};

/* Our dtypes have ggml's names. */
static bool is_ggml_type(moonlet_dtype dtype, int type) {
  return ggml_names[type] && same_letters(ggml_names[type], moonlet_dtype_names[dtype]);
}

moonlet_status gguf_dtype_of(uint64_t ggml_type, moonlet_dtype *dtype, moonlet_error *error) {
  if (ggml_type >= (uint64_t)COUNT_OF(ggml_names) || !ggml_names[ggml_type])
    return bad_file(error, "its type, number %" PRIu64 ", is not supported", ggml_type);
  for (*dtype = 0; *dtype < MOONLET_DTYPE_COUNT; ++*dtype)
    if (is_ggml_type(*dtype, (int)ggml_type))
      return MOONLET_OK;
  return bad_file(error, "its type %s is not supported", ggml_names[ggml_type]);
}

moonlet_status gguf_type_of(moonlet_dtype dtype, uint32_t *ggml_type, moonlet_error *error) {
  for (*ggml_type = 0; *ggml_type < (uint32_t)COUNT_OF(ggml_names); ++*ggml_type)
    if (is_ggml_type(dtype, (int)*ggml_type))
      return MOONLET_OK;
  return invalid(error, "GGUF has no type for %s", moonlet_dtype_names[dtype]);
}
