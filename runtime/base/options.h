/* Fills a settings struct from an option table, so that every way in passes the same checks. */
#ifndef BASE_OPTIONS_H
#define BASE_OPTIONS_H

#include "base/error.h"

enum {
  OPTION_TEXT_SIZE = MOONLET_TEXT_SIZE,
  OPTION_LIST_SIZE = MOONLET_LIST_SIZE,
  OPTION_NO_CHOICE = -1
};

typedef moonlet_int_list int_list;
typedef moonlet_option_spec option_spec;

/* Starts a row for a field named like its option: {OPTION(INT, settings, units), .min = 1} */
#define OPTION MOONLET_FIELD

/* A table, which may be NULL, and the struct that it fills. */
typedef struct {
  const option_spec *table;
  void *settings;
} option_target;

/* Sets each field of the tables to its default, then to what is given. An option that is in no
 * table, or a bad value, fails with the nearest valid one. */
moonlet_status options_parse_into(const option_target *targets, int count,
                                  const moonlet_option *given, moonlet_error *error);
moonlet_status options_parse(const option_spec *table, const moonlet_option *given, void *settings,
                             moonlet_error *error);
/* Sets only what is given; on failure, some fields may have changed. */
moonlet_status options_update(const option_spec *table, const moonlet_option *given, void *settings,
                              moonlet_error *error);
/* Whether a row takes that value. */
moonlet_status options_check(const option_spec *spec, const moonlet_option *given,
                             moonlet_error *error);
/* Whether a row that a program wrote is sound, for a struct of that size. */
moonlet_status options_check_row(const option_spec *spec, size_t settings_size,
                                 moonlet_error *error);
const moonlet_option *options_find(const moonlet_option *given, const char *name);
/* Whether a field holds a default that cannot be given, such as NaN for "not given". */
bool options_is_unset(const option_spec *spec, const void *settings);
/* A field as a caller would give it. A list is written to `list`. */
moonlet_option options_get(const option_spec *spec, const void *settings,
                           double list[OPTION_LIST_SIZE]);

/* Fails with "no <what> '<word>'; did you mean '<nearest>'?". */
moonlet_status fail_unknown(moonlet_error *error, const char *what, const char *word,
                            const char *const *candidates, size_t count);

#endif
