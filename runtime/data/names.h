/* Numbered names of columns, categories or classes. Zeroed, it is empty.
 * Spellings that differ in letter case, Unicode form or a last full stop count as one name, except
 * that "a" is not "A". */
#ifndef DATA_NAMES_H
#define DATA_NAMES_H

#include "base/error.h"
#include "base/list.h"
#include "base/pointer_map.h"

typedef struct {
  LIST(char *) texts;
  LIST(char *) keys;
  int *slots; /* a hash table of ids plus 1 */
  size_t slot_count;
} name_set;

/* NOT_FOUND if there is none. The same spelling wins over a like one. */
int names_find(const name_set *set, const char *text);
/* Gives it the next id, even if it is like another. Refuses text that is not UTF-8. */
moonlet_status names_add(name_set *set, const char *text, moonlet_error *error);
/* Adds those of `from`, in the order of their values if they are numbers, else alphabetically. */
moonlet_status names_add_sorted(name_set *set, const name_set *from, moonlet_error *error);
void names_clear(name_set *set);
bool names_match(const char *a, const char *b);
/* Adds "'a', 'b' and 3 more" to the message. */
void names_mention(const name_set *set, moonlet_error *error);

#endif
