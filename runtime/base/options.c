#include "base/options.h"

#include "base/numbers.h"

#include <limits.h>
#include <string.h>

enum { MOST_SUGGESTED = 128 };

static bool has_bounds(const option_spec *spec) {
  return spec->min != 0 || spec->max != 0;
}

static bool within_bounds(const option_spec *spec, double x) {
  return !has_bounds(spec) ||
         (x >= spec->min && (spec->max < spec->min ? isfinite(x) : x <= spec->max));
}

static bool is_positional(const option_spec *spec) {
  return spec->type == MOONLET_OPTION_POSITION || spec->type == MOONLET_OPTION_POSITIONS;
}

/* 0 for a row that keeps no text. */
static size_t text_room(const option_spec *spec) {
  return spec->type == MOONLET_OPTION_PATH   ? PATH_MAX
         : spec->type == MOONLET_OPTION_TEXT ? OPTION_TEXT_SIZE
                                             : 0;
}

static size_t choice_count(const option_spec *spec) {
  size_t count = 0;
  while (spec->choices && spec->choices[count])
    count++;
  return count;
}

static int find_choice(const option_spec *spec, const char *word) {
  for (int i = 0; spec->choices && spec->choices[i]; i++)
    if (!strcmp(spec->choices[i], word))
      return i;
  return OPTION_NO_CHOICE;
}

static void describe_expected(const option_spec *spec, moonlet_error *error) {
  static const char *const wanted[] = {
      [MOONLET_OPTION_BOOL] = "true or false",
      [MOONLET_OPTION_INT] = "an integer",
      [MOONLET_OPTION_NUMBER] = "a number",
      [MOONLET_OPTION_CHOICE] = "one of",
      [MOONLET_OPTION_TEXT] = "a string",
      [MOONLET_OPTION_PATH] = "a path",
      [MOONLET_OPTION_POSITION] = "a position",
      [MOONLET_OPTION_INTS] = "an integer or a list of integers",
      [MOONLET_OPTION_POSITIONS] = "a position or a list of positions",
      [MOONLET_OPTION_BYTES] = "a size such as \"64MiB\" or a number of bytes"};
  error_append(error, "%s", wanted[spec->type]);
  if (has_bounds(spec)) {
    /* The least positive bounds stand for "more than 0". */
    if (spec->min > 0 && spec->min < 1e-29)
      error_append(error, " above 0");
    else
      error_append(error, " from %s", NUMBER_TEXT(spec->min));
    if (spec->max >= spec->min && isfinite(spec->max))
      error_append(error, " to %s", NUMBER_TEXT(spec->max));
  }
  for (size_t i = 0; i < choice_count(spec); i++) {
    const char *lead = spec->type == MOONLET_OPTION_CHOICE ? "" : ", or";
    error_append(error, "%s '%s'", i ? "," : lead, spec->choices[i]);
  }
}

static void describe_given(const moonlet_option *given, moonlet_error *error) {
  switch (given->given) {
  case MOONLET_GIVEN_BOOL:
    error_append(error, "%s", given->number != 0 ? "true" : "false");
    break;
  case MOONLET_GIVEN_NUMBER:
    error_append(error, "%s", NUMBER_TEXT(given->number));
    break;
  case MOONLET_GIVEN_TEXT:
    error_append(error, "'%.*s'", OPTION_TEXT_SIZE, given->text);
    break;
  case MOONLET_GIVEN_LIST:
    error_append(error, "{");
    for (size_t i = 0; i < given->count && i < OPTION_LIST_SIZE; i++)
      error_append(error, "%s%s", i ? ", " : "", NUMBER_TEXT(given->list[i]));
    error_append(error, "%s}", given->count > OPTION_LIST_SIZE ? ", ..." : "");
  }
}

static moonlet_status refuse(const option_spec *spec, const moonlet_option *given,
                             moonlet_error *error) {
  error_set(error, MOONLET_INVALID, "option '%s' must be ", spec->name);
  describe_expected(spec, error);
  error_append(error, ", got ");
  describe_given(given, error);
  if (given->given == MOONLET_GIVEN_TEXT && choice_count(spec))
    error_append(error, "; did you mean '%s'?",
                 moonlet_nearest(given->text, spec->choices, choice_count(spec)));
  return MOONLET_INVALID;
}

static moonlet_status check_integer(const option_spec *spec, const moonlet_option *given, double x,
                                    moonlet_error *error) {
  if (x == 0 && is_positional(spec))
    return invalid(error, "option '%s' cannot be 0: positions start at 1 (only ids start at 0)",
                   spec->name);
  return is_exact_integer(x) && within_bounds(spec, x) ? MOONLET_OK : refuse(spec, given, error);
}

static moonlet_status check_list(const option_spec *spec, const moonlet_option *given,
                                 moonlet_error *error) {
  if (given->count > OPTION_LIST_SIZE)
    return invalid(error, "option '%s' takes at most %d numbers, got %zu", spec->name,
                   OPTION_LIST_SIZE, given->count);
  for (size_t i = 0; i < given->count; i++)
    TRY(check_integer(spec, given, given->list[i], error));
  return MOONLET_OK;
}

static moonlet_status check_bytes(const option_spec *spec, const moonlet_option *given,
                                  moonlet_error *error) {
  int64_t bytes;
  if (moonlet_parse_bytes(given->text, &bytes, error) != MOONLET_OK)
    return error_within(error, "option '%s'", spec->name);
  return check_integer(spec, given, (double)bytes, error);
}

moonlet_status options_check(const option_spec *spec, const moonlet_option *given,
                             moonlet_error *error) {
  moonlet_option_type type = spec->type;
  switch (given->given) {
  case MOONLET_GIVEN_BOOL:
    if (type == MOONLET_OPTION_BOOL)
      return MOONLET_OK;
    break;
  case MOONLET_GIVEN_NUMBER:
    if (type == MOONLET_OPTION_NUMBER && !isnan(given->number) &&
        within_bounds(spec, given->number))
      return MOONLET_OK;
    if (type == MOONLET_OPTION_INT || type == MOONLET_OPTION_INTS || is_positional(spec) ||
        (type == MOONLET_OPTION_BYTES && given->number >= 0))
      return check_integer(spec, given, given->number, error);
    break;
  case MOONLET_GIVEN_TEXT:
    if (type == MOONLET_OPTION_BYTES)
      return check_bytes(spec, given, error);
    if (text_room(spec) && strlen(given->text) >= text_room(spec))
      return invalid(error, "option '%s' takes at most %zu bytes, got %zu", spec->name,
                     text_room(spec) - 1, strlen(given->text));
    if (text_room(spec) || find_choice(spec, given->text) != OPTION_NO_CHOICE)
      return MOONLET_OK;
    break;
  case MOONLET_GIVEN_LIST:
    if (type == MOONLET_OPTION_INTS || type == MOONLET_OPTION_POSITIONS)
      return check_list(spec, given, error);
  }
  return refuse(spec, given, error);
}

static int64_t kept_integer(const option_spec *spec, double given) {
  return (int64_t)given - (is_positional(spec) && given > 0);
}

static double given_integer(const option_spec *spec, int64_t kept) {
  return (double)kept + (is_positional(spec) && kept >= 0);
}

static void store_list(const option_spec *spec, const moonlet_option *given, int_list *list) {
  *list = (int_list){.choice = OPTION_NO_CHOICE};
  if (given->given == MOONLET_GIVEN_TEXT)
    list->choice = find_choice(spec, given->text);
  else if (given->given == MOONLET_GIVEN_NUMBER)
    list->items[list->count++] = kept_integer(spec, given->number);
  else
    for (size_t i = 0; i < given->count; i++)
      list->items[list->count++] = kept_integer(spec, given->list[i]);
}

/* `given` has passed its check, or is the default. */
static void store(const option_spec *spec, const moonlet_option *given, void *settings) {
  void *field = (char *)settings + spec->offset;
  bool is_text = given->given == MOONLET_GIVEN_TEXT;
  switch (spec->type) {
  case MOONLET_OPTION_BOOL:
    *(bool *)field = given->number != 0;
    break;
  case MOONLET_OPTION_NUMBER:
    *(double *)field = given->number;
    break;
  case MOONLET_OPTION_CHOICE:
    *(int *)field = is_text ? find_choice(spec, given->text) : 0;
    break;
  case MOONLET_OPTION_TEXT:
  case MOONLET_OPTION_PATH:
    memset(field, 0, text_room(spec));
    if (is_text)
      memcpy(field, given->text, strlen(given->text));
    break;
  case MOONLET_OPTION_INTS:
  case MOONLET_OPTION_POSITIONS:
    store_list(spec, given, field);
    break;
  default:
    if (is_text)
      moonlet_parse_bytes(given->text, field, &(moonlet_error){0});
    else
      *(int64_t *)field = kept_integer(spec, given->number);
  }
}

/* Most defaults are one digit, and strtod would be the slowest part of an eager call. */
static double default_number(const char *text, const char **end) {
  bool negative = text[0] == '-';
  char digit = text[negative];
  if (digit < '0' || digit > '9' || text[negative + 1])
    return number_parse(text, end);
  *end = text + negative + 1;
  return negative ? '0' - digit : digit - '0';
}

static void store_default(const option_spec *spec, void *settings) {
  double list[OPTION_LIST_SIZE];
  moonlet_option given = {.given = MOONLET_GIVEN_LIST, .list = list, .text = spec->fallback};
  const char *text = spec->fallback ? spec->fallback : "";
  if (spec->type == MOONLET_OPTION_BOOL) {
    given.number = text[0] == 't';
  } else if (text[0] && (text_room(spec) || spec->type == MOONLET_OPTION_BYTES ||
                         find_choice(spec, text) != OPTION_NO_CHOICE)) {
    given.given = MOONLET_GIVEN_TEXT;
  } else {
    for (; *text && given.count < OPTION_LIST_SIZE; text += *text != 0) {
      const char *start = text;
      double number = default_number(start, &text);
      if (text != start)
        given.number = list[given.count++] = number;
    }
  }
  store(spec, &given, settings);
}

const moonlet_option *options_find(const moonlet_option *given, const char *name) {
  for (; given && given->name; given++)
    if (!strcmp(given->name, name))
      return given;
  return NULL;
}

static moonlet_status fail_unknown_option(const option_target *targets, int count, const char *name,
                                          moonlet_error *error) {
  const char *names[MOST_SUGGESTED];
  size_t known = 0, length = strlen(name);
  for (int i = 0; i < count; i++)
    for (const option_spec *spec = targets[i].table; spec && spec->name; spec++) {
      if (!strncmp(spec->name, name, length) && spec->name[length] == '.')
        return invalid(error, "option '%s' must be a table, such as { %s = ... }", name,
                       spec->name + length + 1);
      if (known < MOST_SUGGESTED)
        names[known++] = spec->name;
    }
  return fail_unknown(error, "option", name, names, known);
}

static moonlet_status set_option(const option_target *targets, int count,
                                 const moonlet_option *given, moonlet_error *error) {
  for (int i = 0; i < count; i++)
    for (const option_spec *spec = targets[i].table; spec && spec->name; spec++)
      if (!strcmp(spec->name, given->name)) {
        TRY(options_check(spec, given, error));
        store(spec, given, targets[i].settings);
        return MOONLET_OK;
      }
  return fail_unknown_option(targets, count, given->name, error);
}

moonlet_status options_parse_into(const option_target *targets, int count,
                                  const moonlet_option *given, moonlet_error *error) {
  const option_spec *missing = NULL;
  for (int i = 0; i < count; i++)
    for (const option_spec *spec = targets[i].table; spec && spec->name; spec++) {
      store_default(spec, targets[i].settings);
      if (spec->required && !missing && !options_find(given, spec->name))
        missing = spec;
    }
  /* First, since a misspelt option is the usual reason for a missing one. */
  for (; given && given->name; given++)
    TRY(set_option(targets, count, given, error));
  if (!missing)
    return MOONLET_OK;
  error_set(error, MOONLET_INVALID, "option '%s' is required: ", missing->name);
  describe_expected(missing, error);
  return MOONLET_INVALID;
}

moonlet_status options_parse(const option_spec *table, const moonlet_option *given, void *settings,
                             moonlet_error *error) {
  return options_parse_into(&(option_target){table, settings}, 1, given, error);
}

moonlet_status options_update(const option_spec *table, const moonlet_option *given, void *settings,
                              moonlet_error *error) {
  for (; given && given->name; given++)
    TRY(set_option(&(option_target){table, settings}, 1, given, error));
  return MOONLET_OK;
}

static moonlet_option get_list(const option_spec *spec, const int_list *field,
                               double list[OPTION_LIST_SIZE]) {
  if (!field->count && spec->choices && field->choice != OPTION_NO_CHOICE)
    return (moonlet_option)MOONLET_TEXT(spec->name, spec->choices[field->choice]);
  for (int i = 0; i < field->count; i++)
    list[i] = given_integer(spec, field->items[i]);
  return (moonlet_option){spec->name, MOONLET_GIVEN_LIST, .list = list,
                          .count = (size_t)field->count};
}

moonlet_option options_get(const option_spec *spec, const void *settings,
                           double list[OPTION_LIST_SIZE]) {
  const void *field = (const char *)settings + spec->offset;
  switch (spec->type) {
  case MOONLET_OPTION_BOOL:
    return (moonlet_option)MOONLET_BOOL(spec->name, *(const bool *)field);
  case MOONLET_OPTION_NUMBER:
    return (moonlet_option)MOONLET_NUMBER(spec->name, *(const double *)field);
  case MOONLET_OPTION_CHOICE:
    return (moonlet_option)MOONLET_TEXT(spec->name, spec->choices[*(const int *)field]);
  case MOONLET_OPTION_TEXT:
  case MOONLET_OPTION_PATH:
    return (moonlet_option)MOONLET_TEXT(spec->name, field);
  case MOONLET_OPTION_INTS:
  case MOONLET_OPTION_POSITIONS:
    return get_list(spec, field, list);
  default:
    return (moonlet_option)MOONLET_NUMBER(spec->name, given_integer(spec, *(const int64_t *)field));
  }
}

bool options_is_unset(const option_spec *spec, const void *settings) {
  if (spec->required || (spec->type != MOONLET_OPTION_NUMBER && spec->type != MOONLET_OPTION_INT &&
                         spec->type != MOONLET_OPTION_BYTES))
    return false;
  option_spec alone = *spec;
  alone.offset = 0;
  union {
    double number;
    int64_t integer;
  } field;
  store_default(&alone, &field);
  double list[OPTION_LIST_SIZE], now = options_get(spec, settings, list).number;
  double fallback = options_get(&alone, &field, list).number;
  return isnan(fallback) ? isnan(now) : now == fallback && !within_bounds(spec, now);
}

static size_t field_size(const option_spec *spec) {
  switch (spec->type) {
  case MOONLET_OPTION_BOOL:
    return sizeof(bool);
  case MOONLET_OPTION_CHOICE:
    return sizeof(int);
  case MOONLET_OPTION_INTS:
  case MOONLET_OPTION_POSITIONS:
    return sizeof(int_list);
  default:
    return text_room(spec) ? text_room(spec) : sizeof(int64_t);
  }
}

static moonlet_status check_default(const option_spec *spec, moonlet_error *error) {
  const char *text = spec->fallback, *end = text;
  if (spec->type == MOONLET_OPTION_BOOL)
    return strcmp(text, "true") != 0 && strcmp(text, "false") != 0
               ? invalid(error, "it must be \"true\" or \"false\"")
               : MOONLET_OK;
  if (*text)
    default_number(text, &end);
  if (end == text || text_room(spec) || spec->type == MOONLET_OPTION_CHOICE ||
      spec->type == MOONLET_OPTION_BYTES)
    return options_check(spec, &(moonlet_option)MOONLET_TEXT(spec->name, text), error);
  option_spec alone = *spec;
  alone.offset = 0;
  union {
    double number;
    int64_t integer;
    int_list integers;
  } field;
  double list[OPTION_LIST_SIZE];
  store_default(&alone, &field);
  moonlet_option stored = options_get(&alone, &field, list);
  return options_is_unset(&alone, &field) ? MOONLET_OK : options_check(spec, &stored, error);
}

moonlet_status options_check_row(const option_spec *spec, size_t settings_size,
                                 moonlet_error *error) {
  if ((unsigned)spec->type > MOONLET_OPTION_PATH)
    return invalid(error, "its type is none of the choices");
  if (spec->offset > settings_size || field_size(spec) > settings_size - spec->offset)
    return invalid(error, "its field of %zu bytes does not lie within a settings_size of %zu",
                   field_size(spec), settings_size);
  if (spec->type == MOONLET_OPTION_CHOICE && !choice_count(spec))
    return invalid(error, "it has no choices");
  return spec->fallback && check_default(spec, error) ? error_within(error, "its fallback")
                                                      : MOONLET_OK;
}
