/* Errors, options, random numbers and settings. */
#ifndef MOONLET_BASE_H
#define MOONLET_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
  MOONLET_OK,
  MOONLET_INVALID,     /* a bad argument, option, shape or label */
  MOONLET_NO_MEMORY,   /* an allocation failed, or a budget cannot be met */
  MOONLET_IO,          /* the system refused a read or a write */
  MOONLET_BAD_FILE,    /* cut off, damaged or of another kind */
  MOONLET_NOT_FINITE,  /* a NaN or infinite loss or gradient */
  MOONLET_CANCELLED,   /* by moonlet_model_cancel */
  MOONLET_UNSUPPORTED, /* sound, but beyond what Moonlet does */
} moonlet_status;

enum { MOONLET_ERROR_SIZE = 1024 };

typedef struct {
  moonlet_status status;
  char text[MOONLET_ERROR_SIZE];
} moonlet_error;

/* After a call has failed, its message: good until this thread's next call. */
const char *moonlet_last_error(void);

typedef enum {
  MOONLET_GIVEN_BOOL,
  MOONLET_GIVEN_NUMBER,
  MOONLET_GIVEN_TEXT,
  MOONLET_GIVEN_LIST
} moonlet_given;

/* One option as a caller gives it. A set of options is an array that ends with a NULL name, or
 * NULL. Names and values are those of the Lua reference: positions start at 1, and a nested
 * option is spelled "lora.rank". */
typedef struct {
  const char *name;
  moonlet_given given;
  double number; /* 0 or 1 for a bool */
  const char *text;
  const double *list;
  size_t count;
} moonlet_option;

#define MOONLET_BOOL(key, value)                                                                   \
  { .name = (key), .given = MOONLET_GIVEN_BOOL, .number = (value) }
#define MOONLET_NUMBER(key, value)                                                                 \
  { .name = (key), .given = MOONLET_GIVEN_NUMBER, .number = (value) }
#define MOONLET_TEXT(key, value)                                                                   \
  { .name = (key), .given = MOONLET_GIVEN_TEXT, .text = (value) }
#define MOONLET_LIST(key, ...)                                                                     \
  {                                                                                                \
    .name = (key), .given = MOONLET_GIVEN_LIST, .list = (const double[]){__VA_ARGS__},             \
    .count = sizeof((const double[]){__VA_ARGS__}) / sizeof(double)                                \
  }
#define MOONLET_OPTIONS(...) ((const moonlet_option[]){__VA_ARGS__, {0}})

enum { MOONLET_TEXT_SIZE = 128, MOONLET_LIST_SIZE = 16 };

/* One integer is a list of one. A word leaves it empty and sets `choice`, which is otherwise -1. */
typedef struct {
  int count, choice;
  int64_t items[MOONLET_LIST_SIZE];
} moonlet_int_list;

/* Each type names the C type of the field that it fills. */
typedef enum {
  MOONLET_OPTION_BOOL,      /* bool */
  MOONLET_OPTION_INT,       /* int64_t */
  MOONLET_OPTION_NUMBER,    /* double; never NaN unless the fallback is "nan", for "not given" */
  MOONLET_OPTION_CHOICE,    /* int: an index into `choices` */
  MOONLET_OPTION_TEXT,      /* char[MOONLET_TEXT_SIZE] */
  MOONLET_OPTION_POSITION,  /* int64_t: given from 1, kept from 0; negative counts from the end */
  MOONLET_OPTION_INTS,      /* moonlet_int_list: integers, or one of `choices` */
  MOONLET_OPTION_POSITIONS, /* moonlet_int_list of positions */
  MOONLET_OPTION_BYTES,     /* int64_t: a number of bytes, or text such as "64MiB" */
  MOONLET_OPTION_PATH,      /* char[PATH_MAX] */
} moonlet_option_type;

/* One row of an option table, which ends with a NULL name. */
typedef struct {
  const char *name;
  moonlet_option_type type;
  size_t offset;
  bool required;
  const char *fallback;       /* the default as a user would type it; without one, zero or empty */
  double min, max;            /* inclusive; no bounds if both are 0, no upper one if max < min */
  const char *const *choices; /* ends with NULL */
  const char *doc;
} moonlet_option_spec;

/* Starts a row for the field of that name:
 * {MOONLET_FIELD(NUMBER, my_settings, slope), .fallback = "0.1"} */
#define MOONLET_FIELD(kind, settings, field)                                                       \
  .name = #field, .type = MOONLET_OPTION_##kind, .offset = offsetof(settings, field)

/* The candidate most like `word`, for "did you mean" messages; NULL if there are none. */
const char *moonlet_nearest(const char *word, const char *const *candidates, size_t count);
moonlet_status moonlet_parse_bytes(const char *text, int64_t *bytes, moonlet_error *error);
enum { MOONLET_BYTES_TEXT_SIZE = 24 };
/* Such as "1.5 MiB". Returns `text`. */
const char *moonlet_format_bytes(int64_t bytes, char text[MOONLET_BYTES_TEXT_SIZE]);

/* A source of seeds. The runtime has no random state of its own: whatever draws numbers is given
 * a seed, and the same seed gives the same numbers. */
typedef struct {
  uint64_t seed, drawn;
} moonlet_random;
uint64_t moonlet_random_next(moonlet_random *random);

typedef struct {
  const char *version, *isa, *blas;
  int threads;
} moonlet_info;
/* Fails if MOONLET_ISA names an instruction set that cannot run here. */
moonlet_status moonlet_get_info(moonlet_info *info, moonlet_error *error);
/* For work started from the calling thread. */
moonlet_status moonlet_set_threads(int64_t count, moonlet_error *error);
/* Monotonic seconds. */
double moonlet_clock(void);

#endif
