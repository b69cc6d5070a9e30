#include "base/json.h"

#include "base/numbers.h"
#include "moonlet/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define NONFINITE "nonfinite"
enum { BITS_DIGITS = 16 };

bool json_check(json_work *j, moonlet_status status) {
  if (j->status == MOONLET_OK)
    j->status = status;
  return j->status == MOONLET_OK;
}

bool json_allocated(json_work *j, bool allocated) {
  if (!allocated && j->status == MOONLET_OK)
    j->status = out_of_memory(j->error);
  return j->status == MOONLET_OK;
}

void json_fail(json_work *j, const char *format, ...) {
  if (j->status != MOONLET_OK)
    return;
  va_list args;
  va_start(args, format);
  error_set_list(j->error, j->status = MOONLET_BAD_FILE, format, args);
  va_end(args);
}

cJSON *json_put(json_work *j, cJSON *parent, const char *key, cJSON *item) {
  if (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item))
    return item;
  cJSON_Delete(item);
  json_allocated(j, false);
  return NULL;
}

cJSON *json_put_object(json_work *j, cJSON *parent, const char *key) {
  return json_put(j, parent, key, cJSON_CreateObject());
}

cJSON *json_put_list(json_work *j, cJSON *parent, const char *key) {
  return json_put(j, parent, key, cJSON_CreateArray());
}

void json_put_text(json_work *j, cJSON *parent, const char *key, const char *text) {
  json_put(j, parent, key, cJSON_CreateString(text));
}

void json_put_bool(json_work *j, cJSON *parent, const char *key, bool value) {
  json_put(j, parent, key, cJSON_CreateBool(value));
}

void json_put_number(json_work *j, cJSON *parent, const char *key, double number) {
  /* As raw text, because cJSON settles for digits that are nearly right. */
  if (isfinite(number))
    json_put(j, parent, key, cJSON_CreateRaw(NUMBER_TEXT(number)));
  else
    json_put_text(j, json_put_object(j, parent, key), NONFINITE, NUMBER_TEXT(number));
}

void json_put_integer(json_work *j, cJSON *parent, const char *key, int64_t number) {
  char text[NUMBER_TEXT_SIZE];
  snprintf(text, sizeof text, "%" PRId64, number);
  json_put(j, parent, key, cJSON_CreateRaw(text));
}

void json_put_integers(json_work *j, cJSON *parent, const char *key, const int64_t *numbers,
                       int count) {
  cJSON *list = json_put_list(j, parent, key);
  for (int i = 0; i < count; i++)
    json_put_integer(j, list, NULL, numbers[i]);
}

void json_put_bits(json_work *j, cJSON *parent, const char *key, uint64_t bits) {
  char text[BITS_DIGITS + 1];
  snprintf(text, sizeof text, "%016" PRIx64, bits);
  json_put_text(j, parent, key, text);
}

char *json_print(json_work *j, const cJSON *item) {
  char *text = j->status == MOONLET_OK ? cJSON_PrintUnformatted(item) : NULL;
  json_allocated(j, text);
  return text;
}

void json_fold(json_work *j, cJSON *parent, cJSON *item) {
  char *text = cJSON_PrintUnformatted(item), *line = NULL;
  /* cJSON starts a line for each member of an object, but not for each entry of a list. */
  if (text && asprintf(&line, "%s%s", item->string ? "" : "\n\t\t\t", text) < 0)
    line = NULL;
  cJSON *folded = line ? cJSON_CreateRaw(line) : NULL;
  if (folded) {
    folded->string = item->string;
    item->string = NULL;
    cJSON_ReplaceItemViaPointer(parent, item, folded);
  }
  json_allocated(j, folded);
  cJSON_free(text);
  free(line);
}

/* cJSON takes about 100 bytes for each value, so they are counted first. */
moonlet_status moonlet_json_check_limits(const char *text, moonlet_error *error) {
  enum { MOST_VALUES = 1 << 23, DEEPEST = CJSON_NESTING_LIMIT };
  int64_t values = 1, depth = 0;
  for (bool quoted = false; *text && values <= MOST_VALUES && depth <= DEEPEST; text++) {
    bool opens = *text == '[' || *text == '{';
    quoted ^= *text == '"';
    if (quoted) {
      text += *text == '\\' && text[1];
    } else {
      values += opens || *text == ',';
      depth += opens - (*text == ']' || *text == '}');
    }
  }
  if (values > MOST_VALUES)
    return fail(error, MOONLET_BAD_FILE, "the JSON has more than %d values", MOST_VALUES);
  if (depth > DEEPEST)
    return fail(error, MOONLET_BAD_FILE, "the JSON is nested more than %d deep", DEEPEST);
  return MOONLET_OK;
}

cJSON *json_parse(json_work *j, const char *text, size_t size) {
  if (j->status != MOONLET_OK || !json_check(j, moonlet_json_check_limits(text, j->error)))
    return NULL;
  /* cJSON would take any control character for a space. */
  const char *end = text;
  while ((unsigned char)*end >= ' ' || *end == '\t' || *end == '\n' || *end == '\r')
    end++;
  errno = 0; /* cJSON does not say why it fails */
  cJSON *parsed = end == text + size ? cJSON_ParseWithLengthOpts(text, size + 1, &end, true) : NULL;
  if (!parsed && json_allocated(j, errno != ENOMEM))
    json_fail(j, "the JSON is cut off or damaged near byte %td", end - text);
  return parsed;
}

const cJSON *json_find(const cJSON *from, const char *key) {
  if (key)
    from = cJSON_IsObject(from) ? cJSON_GetObjectItemCaseSensitive(from, key) : NULL;
  return cJSON_IsNull(from) ? NULL : from;
}

static const char *name_of(const cJSON *from, const char *key) {
  return key ? key : from && from->string ? from->string : "an entry";
}

static const cJSON *expect(json_work *j, const cJSON *from, const char *key, int types,
                           const char *what) {
  const cJSON *item = json_find(from, key);
  if (item && item->type & types)
    return item;
  json_fail(j, item ? "'%s' must be %s" : "'%s' is missing; it must be %s", name_of(from, key),
            what);
  return NULL;
}

const cJSON *json_object(json_work *j, const cJSON *from, const char *key) {
  return expect(j, from, key, cJSON_Object, "an object");
}

const cJSON *json_list(json_work *j, const cJSON *from, const char *key, int most) {
  const cJSON *list = expect(j, from, key, cJSON_Array, "a list");
  if (cJSON_GetArraySize(list) <= most)
    return list;
  json_fail(j, "'%s' has %d entries, but at most %d are allowed", name_of(from, key),
            cJSON_GetArraySize(list), most);
  return NULL;
}

const char *json_text(json_work *j, const cJSON *from, const char *key) {
  const cJSON *item = expect(j, from, key, cJSON_String, "a string");
  return item ? item->valuestring : "";
}

bool json_bool(json_work *j, const cJSON *from, const char *key) {
  return json_find(from, key) &&
         cJSON_IsTrue(expect(j, from, key, cJSON_True | cJSON_False, "true or false"));
}

double json_number(json_work *j, const cJSON *from, const char *key) {
  const cJSON *spelled = json_find(json_find(from, key), NONFINITE);
  if (spelled)
    return number_parse(json_text(j, spelled, NULL), NULL);
  const cJSON *item = expect(j, from, key, cJSON_Number, "a number");
  return item ? item->valuedouble : 0;
}

int64_t json_integer(json_work *j, const cJSON *from, const char *key, int64_t min, int64_t max) {
  double number = json_number(j, from, key);
  if (is_exact_integer(number) && (int64_t)number >= min && (int64_t)number <= max)
    return (int64_t)number;
  json_fail(j, "'%s' cannot be %s", name_of(from, key), NUMBER_TEXT(number));
  return min;
}

int json_integers(json_work *j, const cJSON *from, const char *key, int64_t min, int64_t *numbers,
                  int most) {
  int count = 0;
  JSON_EACH (j, item, json_list(j, from, key, most)) {
    if (!cJSON_IsNumber(item) || !is_exact_integer(item->valuedouble) ||
        item->valuedouble < (double)min)
      json_fail(j, "'%s' must hold integers from %" PRId64, name_of(from, key), min);
    else
      numbers[count++] = (int64_t)item->valuedouble;
  }
  return count;
}

uint64_t json_bits(json_work *j, const cJSON *from, const char *key) {
  const char *text = json_text(j, from, key);
  if (strspn(text, "0123456789abcdef") != BITS_DIGITS || text[BITS_DIGITS])
    json_fail(j, "'%s' must be %d hexadecimal digits", name_of(from, key), BITS_DIGITS);
  return strtoull(text, NULL, 16);
}

static uint64_t hash_word(uint64_t word, uint64_t seed) {
  return XXH3_64bits_withSeed(&word, sizeof word, seed);
}

static uint64_t hash_text(const char *text, uint64_t seed) {
  return XXH3_64bits_withSeed(text, strlen(text), seed);
}

uint64_t json_checksum(const cJSON *item) {
  uint64_t kind = (uint64_t)item->type & 0xff, content = 0;
  if (cJSON_IsString(item))
    return hash_text(item->valuestring, kind);
  if (cJSON_IsNumber(item) && item->valuedouble != 0)
    memcpy(&content, &item->valuedouble, sizeof content);
  for (const cJSON *part = item->child; part; part = part->next)
    content = cJSON_IsObject(item) ? content + hash_text(part->string, json_checksum(part))
                                   : hash_word(json_checksum(part), content);
  return hash_word(content, kind);
}
