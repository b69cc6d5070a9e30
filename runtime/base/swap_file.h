/* A file that stands in for memory. It has no name, so nothing else can open it and it is gone
 * after any exit. Where the file system allows, it bypasses the page cache. */
#ifndef BASE_SWAP_FILE_H
#define BASE_SWAP_FILE_H

#include "base/error.h"

/* Addresses and offsets are multiples of this, and sizes are rounded up to it. */
enum { SWAP_BLOCK = 4096 };

typedef struct swap_file swap_file;

moonlet_status swap_open(const char *folder, swap_file **file, moonlet_error *error);
swap_file *swap_retain(swap_file *file);
void swap_release(swap_file *file);

int64_t swap_size(const swap_file *file);
/* Claims the disk space now, so that a full disk shows before training. New bytes are zeros. */
moonlet_status swap_grow(swap_file *file, int64_t size, moonlet_error *error);
moonlet_status swap_read(const swap_file *file, int64_t offset, void *to, int64_t bytes,
                         moonlet_error *error);
moonlet_status swap_write(const swap_file *file, int64_t offset, const void *from, int64_t bytes,
                          moonlet_error *error);

#endif
