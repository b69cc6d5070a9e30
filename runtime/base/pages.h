/* Long-lived blocks of memory, which go back to the system as soon as they are freed. */
#ifndef BASE_PAGES_H
#define BASE_PAGES_H

#include "base/error.h"

/* Zeroed, and aligned to a cache line, or to SWAP_BLOCK if its size is a multiple of that. */
moonlet_status pages_new(int64_t bytes, void **block, moonlet_error *error);
/* For a block that is about to be written whole: one call is far cheaper than a fault for each
 * page, or two if it is read first. */
void pages_touch(void *block, int64_t bytes);
/* For a block from the heap that is streamed through at every step. */
void pages_prefer_huge(void *block, int64_t bytes);
/* Takes the size that the block was made with. Accepts NULL. */
void pages_free(void *block, int64_t bytes);
/* Gives back what the heap has kept of freed blocks, which with glibc may be many megabytes. */
void pages_trim_heap(void);

#endif
