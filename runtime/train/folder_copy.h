/* Lets every rank read what rank 0 has saved, though their machines share no files. */
#ifndef TRAIN_FOLDER_COPY_H
#define TRAIN_FOLDER_COPY_H

#include "train/saving.h"

typedef struct {
  char path[PATH_MAX]; /* of the folder that this rank is to read; empty if rank 0 has nothing */
  char binary[NAME_MAX + 1];
  bool is_temporary;
} folder_copy;

/* `found` is rank 0's description, or NULL. A rank whose `folder` holds something else gets a
 * temporary copy within it. Drop the copy even after a failure. */
moonlet_status folder_share(const folder_format *format, const char *folder, const cJSON *found,
                            folder_copy *copy, moonlet_error *error);
void folder_copy_drop(const folder_format *format, folder_copy *copy);

#endif
