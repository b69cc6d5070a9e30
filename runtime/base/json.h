/* Writes and reads JSON through cJSON. The first failure sticks, and later calls give harmless
 * values, so code needs no checks between calls. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include "base/options.h"

#include <cJSON.h>

typedef struct {
  moonlet_error *error;
  moonlet_status status;
  bool blameless; /* the failure does not lie in the JSON, and its message is complete */
} json_work;

/* Notes the status of a call that was given j->error; true if all is still well. */
bool json_check(json_work *j, moonlet_status status);
/* Fails as out of memory unless `allocated`; true if all is still well. */
bool json_allocated(json_work *j, bool allocated);
/* Fails as MOONLET_BAD_FILE, unless it has already. */
void json_fail(json_work *j, const char *format, ...) PRINTF_LIKE(2, 3);

/* Each adds to an object under `key`, which is copied, or to a list if `key` is NULL. */
cJSON *json_put(json_work *j, cJSON *parent, const char *key, cJSON *item);
cJSON *json_put_object(json_work *j, cJSON *parent, const char *key);
cJSON *json_put_list(json_work *j, cJSON *parent, const char *key);
void json_put_text(json_work *j, cJSON *parent, const char *key, const char *text);
void json_put_bool(json_work *j, cJSON *parent, const char *key, bool value);
/* Exactly. JSON has no infinity or NaN, so those become {"nonfinite": "inf"}. */
void json_put_number(json_work *j, cJSON *parent, const char *key, double number);
void json_put_integer(json_work *j, cJSON *parent, const char *key, int64_t number);
void json_put_integers(json_work *j, cJSON *parent, const char *key, const int64_t *numbers,
                       int count);
/* As 16 hexadecimal digits, since many readers keep only 53 bits of a number. */
void json_put_bits(json_work *j, cJSON *parent, const char *key, uint64_t bits);
/* Turns a finished part of `parent` into one line of text, which takes far less memory. */
void json_fold(json_work *j, cJSON *parent, cJSON *item);

/* On one line, for the caller to cJSON_free. NULL after a failure. */
char *json_print(json_work *j, const cJSON *item);

/* The caller deletes it. `text` has a 0 after its `size` bytes. */
cJSON *json_parse(json_work *j, const char *text, size_t size);

/* Each reads the member `key` of `from` or, if `key` is NULL, `from` itself. */
/* NULL if it is missing or null. */
const cJSON *json_find(const cJSON *from, const char *key);
const cJSON *json_object(json_work *j, const cJSON *from, const char *key);
const cJSON *json_list(json_work *j, const cJSON *from, const char *key, int most);
const char *json_text(json_work *j, const cJSON *from, const char *key);
/* False if it is missing. */
bool json_bool(json_work *j, const cJSON *from, const char *key);
double json_number(json_work *j, const cJSON *from, const char *key);
int64_t json_integer(json_work *j, const cJSON *from, const char *key, int64_t min, int64_t max);
/* Gives how many there are; none is below `min`. */
int json_integers(json_work *j, const cJSON *from, const char *key, int64_t min, int64_t *numbers,
                  int most);
uint64_t json_bits(json_work *j, const cJSON *from, const char *key);

/* Over a list or object, which may be NULL, until something fails. */
#define JSON_EACH(j, item, parent)                                                                 \
  for (const cJSON *item = json_first(parent); item && (j)->status == MOONLET_OK; item = item->next)

static inline const cJSON *json_first(const cJSON *parent) {
  return parent ? parent->child : NULL;
}

/* Of its content, whatever the spacing and the order of members. */
uint64_t json_checksum(const cJSON *item);

/* Writes the member "options", with every row of the table that has a value. */
void json_put_options(json_work *j, cJSON *parent, const option_spec *table, const void *settings);

enum { JSON_MOST_OPTIONS = 32 };

typedef struct {
  int count;
  moonlet_option items[JSON_MOST_OPTIONS + 1];
  double lists[JSON_MOST_OPTIONS][OPTION_LIST_SIZE];
} json_options;

/* The member "options", if there is one, as a caller would give them. They borrow from `from`. */
const moonlet_option *json_get_options(json_work *j, const cJSON *from, json_options *storage);
/* Parses that member into the settings. */
void json_get_settings(json_work *j, const cJSON *from, const option_spec *table, void *settings);
/* Adds one, which overrides any earlier of its name. */
void json_options_add(json_work *j, json_options *storage, moonlet_option option);

#endif
