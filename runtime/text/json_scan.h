/* Walks JSON text without building a tree, which for a vocabulary would take ten times the file's
 * size. The first flaw sticks, and ends every loop. */
#ifndef TEXT_JSON_SCAN_H
#define TEXT_JSON_SCAN_H

#include "text/slice.h"

typedef struct {
  char *at; /* in text that ends with a 0 */
  bool broken;
} json_scan;

/* The next character that is not a space. */
char scan_peek(json_scan *s);
void scan_expect(json_scan *s, char wanted);
/* Whether another item follows in a list or object that `close` ends. */
bool scan_more(json_scan *s, char close);
/* Undoes escapes in place, which spoils the text for another pass. */
slice scan_string(json_scan *s);
int64_t scan_integer(json_scan *s);
void scan_skip(json_scan *s);
/* Moves from an object's start to the value of its member; false if it has none. */
bool scan_find(json_scan *s, const char *key);

#endif
