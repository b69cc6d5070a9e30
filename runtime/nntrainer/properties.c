#include "nntrainer/properties.h"

#include "base/letters.h"
#include "base/numbers.h"
#include "base/options.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"

/* Reads one item of a list into `item`. Gives where it ends, or NULL if there is none. */
typedef const char *(*item_reader)(const char *text, void *item);

static const char *read_number(const char *text, void *item) {
  const char *end;
  double x = *(double *)item = number_parse(text, &end);
  bool decimal = (size_t)(end - text) <= strspn(text, DIGITS "+-.e");
  return end > text && decimal && isfinite(x) ? end : NULL;
}

static const char *read_int(const char *text, void *item) {
  double x;
  const char *end = read_number(text, &x);
  if (!end || !is_exact_integer(x) || fabs(x) > UINT32_MAX)
    return NULL;
  *(int64_t *)item = (int64_t)x;
  return end;
}

static const char *read_shape(const char *text, void *item) {
  nn_shape shape = {1, 1, 1, 1};
  for (int axes = 0; axes < 4; axes++) {
    int64_t size;
    if (!(text = read_int(text, &size)) || size < 1)
      return NULL;
    shape = (nn_shape){shape.channels, shape.height, shape.width, size};
    if (*text != ':') {
      *(nn_shape *)item = shape;
      return text;
    }
    text++;
  }
  return NULL;
}

static const char *read_name(const char *text, void *item) {
  size_t length = strspn(text, LETTERS DIGITS "-_./");
  if (!strspn(text, LETTERS DIGITS) || length >= NN_NAME_SIZE)
    return NULL;
  nn_link *link = item;
  *link = (nn_link){0};
  memcpy(link->name, text, length);
  return text + length;
}

static const char *read_link(const char *text, void *item) {
  if (!(text = read_name(text, item)) || *text != '(')
    return text;
  int64_t output;
  if (!(text = read_int(text + 1, &output)) || *text != ')' || output < 0 || output > INT_MAX)
    return NULL;
  ((nn_link *)item)->output = (int)output;
  return text + 1;
}

/* The list's length, or 0 if the text is anything else. */
static int read_list(const char *text, item_reader read, void *items, size_t size, int room) {
  union {
    double number;
    nn_shape shape;
    nn_link link;
  } spare;
  for (int count = 0; text && count < NN_LIST_SIZE; count++) {
    text = read(text, count < room ? (char *)items + (size_t)count * size : (void *)&spare);
    if (text && !*text)
      return count + 1;
    text = text && *text == ',' ? text + 1 : NULL;
  }
  return 0;
}

static const struct {
  item_reader read;
  bool is_list;
  const char *wanted;
} types[] = {
    [NN_INT] = {read_int, false, "an integer"},
    [NN_NUMBER] = {read_number, false, "a number"},
    [NN_INTS] = {read_int, true, "a list of integers"},
    [NN_NUMBERS] = {read_number, true, "a list of numbers"},
    [NN_SHAPES] = {read_shape, true, "a shape of 1 to 4 positive integers, such as 3:32:32"},
    [NN_NAME] = {read_name, false, "a name: a letter or digit, then up to 126 of those or -_./"},
    [NN_NAMES] = {read_link, true, "a list of layers, such as a, b(1)"},
};

static moonlet_status check_choice(const char *const *choices, const char *value,
                                   moonlet_error *error) {
  size_t count = 0;
  for (; choices[count]; count++)
    if (!strcmp(choices[count], value))
      return MOONLET_OK;
  return fail_unknown(error, "value", value, choices, count);
}

static moonlet_status check_bounds(const nn_rule *rule, const char *value, moonlet_error *error) {
  double items[NN_LIST_SIZE];
  int count = read_list(value, read_number, items, sizeof *items, NN_LIST_SIZE);
  for (int i = 0; i < count; i++) {
    if (items[i] < rule->min)
      return invalid(error, "must be at least %s, got %s", NUMBER_TEXT(rule->min), value);
    if (rule->max >= rule->min && items[i] > rule->max)
      return invalid(error, "must be at most %s, got %s", NUMBER_TEXT(rule->max), value);
  }
  return MOONLET_OK;
}

static moonlet_status check_value(const nn_rule *rule, const char *value, moonlet_error *error) {
  if (!*value)
    return invalid(error, "has no value");
  if (rule->type == NN_PATH)
    return strlen(value) < PATH_MAX ? MOONLET_OK : invalid(error, "is too long for a path");
  if (rule->type == NN_TEXT)
    return MOONLET_OK;
  if (rule->type == NN_BOOL)
    return check_choice((const char *const[]){"true", "false", NULL}, value, error);
  if (rule->type == NN_CHOICE || (rule->choices && strspn(value, LETTERS "-")))
    return check_choice(rule->choices, value, error);
  int count = read_list(value, types[rule->type].read, NULL, 0, 0);
  if (!count || (count > 1 && !types[rule->type].is_list))
    return invalid(error, "'%s' is not %s", value, types[rule->type].wanted);
  if (rule->count && count != rule->count)
    return invalid(error, "takes %d values, got %d in '%s'", rule->count, count, value);
  int64_t items[NN_LIST_SIZE];
  if (rule->check)
    TRY(rule->check(items, read_list(value, read_int, items, sizeof *items, NN_LIST_SIZE), error));
  return rule->min || rule->max ? check_bounds(rule, value, error) : MOONLET_OK;
}

static moonlet_status find_rule(const nn_rule *const *tables, const char *key,
                                const nn_rule **found, moonlet_error *error) {
  const char *keys[NN_LIST_SIZE];
  size_t count = 0;
  for (; *tables; tables++)
    for (const nn_rule *rule = *tables; rule->key; rule++) {
      *found = rule;
      if (!strcmp(rule->key, key))
        return MOONLET_OK;
      if (count < NN_LIST_SIZE)
        keys[count++] = rule->key;
    }
  fail_unknown(error, "property", key, keys, count);
  return MOONLET_INVALID;
}

static nn_property *find(const nn_properties *properties, const char *key) {
  for (int i = 0; i < properties->count; i++)
    if (!strcmp(properties->items[i].key, key))
      return &properties->items[i];
  return NULL;
}

static void property_free(nn_property property) {
  free(property.key);
  free(property.value);
}

static moonlet_status store(nn_properties *properties, const char *key, const char *value,
                            moonlet_error *error) {
  nn_property made = {strdup(key), strdup(value)}, *old = find(properties, key);
  if (!made.key || !made.value || (!old && !LIST_PUSH(*properties, made))) {
    property_free(made);
    return out_of_memory(error);
  }
  if (old) {
    property_free(*old);
    *old = made;
  }
  return MOONLET_OK;
}

char *nn_lower(char *text) {
  for (char *at = text; *at; at++)
    *at = lower_case(*at);
  return text;
}

bool nn_is_among(const char *word, const char *const *words) {
  while (*words && strcmp(*words, word) != 0)
    words++;
  return *words;
}

static char *squeeze(char *text) {
  char *to = text;
  for (const char *from = text; *from; from++)
    if (!strchr(NN_SPACES "[]", *from))
      *to++ = *from;
  *to = 0;
  return nn_lower(text);
}

char *nn_trim(char *text) {
  text += strspn(text, NN_SPACES);
  for (size_t end = strlen(text); end && strchr(NN_SPACES, text[end - 1]);)
    text[--end] = 0;
  return text;
}

/* Tidies the key and the value where they lie. */
static moonlet_status set(nn_properties *properties, const nn_rule *const *tables, char *key,
                          char *value, moonlet_error *error) {
  const nn_rule *rule;
  TRY(find_rule(tables, squeeze(key), &rule, error));
  value = rule->type == NN_PATH ? nn_trim(value) : squeeze(value);
  if (check_value(rule, value, error) != MOONLET_OK)
    return error_within(error, "%s", key);
  return store(properties, key, value, error);
}

moonlet_status nn_properties_set(nn_properties *properties, const nn_rule *const *tables,
                                 const char *key, const char *value, moonlet_error *error) {
  nn_property copy = {strdup(key), strdup(value)};
  moonlet_status status = copy.key && copy.value
                              ? set(properties, tables, copy.key, copy.value, error)
                              : out_of_memory(error);
  property_free(copy);
  return status;
}

static moonlet_status set_each(nn_properties *properties, const nn_rule *const *tables, char *text,
                               moonlet_error *error) {
  /* Brackets round the whole are no part of a path that comes last. */
  if (*text == '[' && text[strlen(text) - 1] == ']')
    text[strlen(text) - 1] = 0;
  for (char *rest, *key = strtok_r(text, "|", &rest); key; key = strtok_r(NULL, "|", &rest)) {
    char *value = strchr(key, '=');
    if (!value && !key[strspn(key, NN_SPACES "[]")])
      continue;
    if (!value)
      return invalid(error, "'%s' is not of the form key=value", nn_trim(key));
    if (strchr(value + 1, '='))
      return invalid(error, "'%s' has a second '='; put '|' between properties", nn_trim(key));
    *value = 0;
    TRY(set(properties, tables, key, value + 1, error));
  }
  return MOONLET_OK;
}

moonlet_status nn_properties_parse(nn_properties *properties, const nn_rule *const *tables,
                                   const char *text, moonlet_error *error) {
  char *copy = strdup(text);
  if (!copy)
    return out_of_memory(error);
  moonlet_status status = set_each(properties, tables, nn_trim(copy), error);
  free(copy);
  return status;
}

moonlet_status nn_properties_require(const nn_properties *properties, const nn_rule *const *tables,
                                     moonlet_error *error) {
  for (; *tables; tables++)
    for (const nn_rule *rule = *tables; rule->key; rule++)
      if (rule->required && !find(properties, rule->key))
        return invalid(error, "the property '%s' is required", rule->key);
  return MOONLET_OK;
}

moonlet_status nn_properties_merge(nn_properties *to, const nn_properties *from,
                                   moonlet_error *error) {
  for (int i = 0; i < from->count; i++)
    TRY(store(to, from->items[i].key, from->items[i].value, error));
  return MOONLET_OK;
}

void nn_properties_remove(nn_properties *properties, const char *key) {
  nn_property *gone = find(properties, key);
  if (!gone)
    return;
  property_free(*gone);
  nn_property *last = &properties->items[--properties->count];
  memmove(gone, gone + 1, (size_t)(last - gone) * sizeof *gone);
}

void nn_properties_free(nn_properties *properties) {
  for (int i = 0; i < properties->count; i++)
    property_free(properties->items[i]);
  free(properties->items);
  *properties = (nn_properties){0};
}

const char *nn_text(const nn_properties *properties, const char *key) {
  const nn_property *property = find(properties, key);
  return property ? property->value : NULL;
}

bool nn_is(const nn_properties *properties, const char *key, const char *word) {
  const char *text = nn_text(properties, key);
  return text && !strcmp(text, word);
}

bool nn_bool(const nn_properties *properties, const char *key, bool fallback) {
  return nn_text(properties, key) ? nn_is(properties, key, "true") : fallback;
}

int64_t nn_int(const nn_properties *properties, const char *key, int64_t fallback) {
  int64_t x;
  return nn_ints(properties, key, &x, 1) ? x : fallback;
}

double nn_number(const nn_properties *properties, const char *key, double fallback) {
  double x;
  return nn_numbers(properties, key, &x, 1) ? x : fallback;
}

int nn_ints(const nn_properties *properties, const char *key, int64_t *items, int room) {
  return read_list(nn_text(properties, key), read_int, items, sizeof *items, room);
}

int nn_numbers(const nn_properties *properties, const char *key, double *items, int room) {
  return read_list(nn_text(properties, key), read_number, items, sizeof *items, room);
}

int nn_shapes(const nn_properties *properties, const char *key, nn_shape *items, int room) {
  return read_list(nn_text(properties, key), read_shape, items, sizeof *items, room);
}

int nn_links(const nn_properties *properties, const char *key, nn_link *items, int room) {
  return read_list(nn_text(properties, key), read_link, items, sizeof *items, room);
}
