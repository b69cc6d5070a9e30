/* The syntax of iniparser, which NNTrainer reads its files with. inih cannot stand in: it knows no
 * quotes or `\`, takes an indented key for more of the last value, passes over a section without
 * keys, and keeps its settings in globals that the host shares. */
#ifndef NNTRAINER_INI_SYNTAX_H
#define NNTRAINER_INI_SYNTAX_H

#include "base/error.h"
#include "base/list.h"

enum { INI_MAX_SECTIONS = 4096, INI_MAX_KEYS = 64 };

/* Names and keys are in lower case, and a value is never empty. */
typedef struct {
  const char *key, *value;
  int line;
} ini_entry;

typedef struct {
  const char *name;
  int line;
  LIST(ini_entry) entries; /* each key once, with its last value */
} ini_section;

typedef struct {
  const char *path; /* the caller's */
  char *text;
  LIST(ini_section *) sections; /* in order, with repeated ones merged */
  void *by_name;                /* a tree, for tfind */
} ini_file;

/* Takes the file's size from `*allowance`, and refuses a larger one. Close it even if this fails.
 */
moonlet_status ini_open(const char *path, int64_t *allowance, ini_file *file, moonlet_error *error);
void ini_close(ini_file *file);

/* These give NULL if there is none. */
const ini_section *ini_find_section(const ini_file *file, const char *name);
const ini_entry *ini_find(const ini_section *section, const char *key);

/* Puts the place before the message, and gives its status. Either of the parts may be NULL. */
moonlet_status ini_locate(const ini_file *file, const ini_section *section, const ini_entry *entry,
                          moonlet_error *error);

#endif
