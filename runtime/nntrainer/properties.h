/* NNTrainer's `key=value` properties: splitting, checking and reading them. */
#ifndef NNTRAINER_PROPERTIES_H
#define NNTRAINER_PROPERTIES_H

#include "base/error.h"
#include "base/list.h"

enum { NN_LIST_SIZE = 256, NN_NAME_SIZE = 128 };

#define NN_SPACES " \t\r\n\v\f"

/* These change the text where it lies, whatever the locale. */
char *nn_trim(char *text);
char *nn_lower(char *text);
/* `words` ends with NULL. */
bool nn_is_among(const char *word, const char *const *words);

/* The key is in lower case. So is the value, which has no spaces or square brackets either, unless
 * it is a path: that is kept as it was given. */
typedef struct {
  char *key, *value;
} nn_property;

/* Each key once, in the order first given. Starts as {0}. */
typedef LIST(nn_property) nn_properties;

typedef enum {
  NN_BOOL,    /* true or false */
  NN_INT,     /* with nothing after it, like the rest */
  NN_NUMBER,  /* finite */
  NN_CHOICE,  /* one of `choices` */
  NN_INTS,    /* "3,3", or one of `choices` */
  NN_NUMBERS, /* "0.1,0.01" */
  NN_SHAPES,  /* "3:32:32,10", or one of `choices` */
  NN_NAME,    /* a letter or digit, then also -_./ */
  NN_NAMES,   /* "a,b(1)" */
  NN_TEXT,
  NN_PATH,
} nn_type;

/* One row of a table, which ends with a NULL key. */
typedef struct {
  const char *key;
  nn_type type;
  double min, max;            /* of each number; no bounds if both are 0, no upper if max < min */
  int count;                  /* of a list's items; 0 for any */
  const char *const *choices; /* ends with NULL */
  bool required;
  /* Optional: what the rest cannot say about a list of integers. */
  moonlet_status (*check)(const int64_t *items, int count, moonlet_error *error);
} nn_rule;

/* A list of tables that ends with NULL; the first row with a key counts. */
#define NN_TABLES(...) ((const nn_rule *const[]){__VA_ARGS__, NULL})

/* Checks the key and the value against the tables, then adds or replaces the property. */
moonlet_status nn_properties_set(nn_properties *properties, const nn_rule *const *tables,
                                 const char *key, const char *value, moonlet_error *error);
/* The same for text such as "unit = 10 | activation=relu". A failure keeps what came before it. */
moonlet_status nn_properties_parse(nn_properties *properties, const nn_rule *const *tables,
                                   const char *text, moonlet_error *error);
/* Fails for the first required row that has no value. */
moonlet_status nn_properties_require(const nn_properties *properties, const nn_rule *const *tables,
                                     moonlet_error *error);
/* Adds or replaces each of `from`, unchecked. */
moonlet_status nn_properties_merge(nn_properties *to, const nn_properties *from,
                                   moonlet_error *error);
void nn_properties_remove(nn_properties *properties, const char *key);
void nn_properties_free(nn_properties *properties);

typedef struct {
  int64_t batch, channels, height, width;
} nn_shape;

/* A layer's name, and which of its outputs. */
typedef struct {
  char name[NN_NAME_SIZE];
  int output;
} nn_link;

/* Values were checked when they were set, so reading cannot fail. */

/* NULL if it is not set. */
const char *nn_text(const nn_properties *properties, const char *key);
/* Whether it is set to `word`. */
bool nn_is(const nn_properties *properties, const char *key, const char *word);
bool nn_bool(const nn_properties *properties, const char *key, bool fallback);
int64_t nn_int(const nn_properties *properties, const char *key, int64_t fallback);
double nn_number(const nn_properties *properties, const char *key, double fallback);
/* These give the list's length, and fill up to `room` items. It is 0 if the list is not set or is
 * a word, and never more than NN_LIST_SIZE. */
int nn_ints(const nn_properties *properties, const char *key, int64_t *items, int room);
int nn_numbers(const nn_properties *properties, const char *key, double *items, int room);
int nn_shapes(const nn_properties *properties, const char *key, nn_shape *items, int room);
int nn_links(const nn_properties *properties, const char *key, nn_link *items, int room);

#endif
