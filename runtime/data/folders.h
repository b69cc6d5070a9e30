/* Folders with a file for each sample, and a subfolder for each class. */
#ifndef DATA_FOLDERS_H
#define DATA_FOLDERS_H

#include "data/records.h"

typedef struct {
  const char *what;
  /* Each is a list of extensions with a space after each. Files that are in neither are strays. */
  const char *readable, *unreadable;
  /* Called from several threads at once. */
  moonlet_status (*decode)(const void *settings, const char *path, void *sample,
                           moonlet_error *error);
  const void *settings;
  moonlet_shape shape;
  bool pixels; /* a sample is decoded to bytes, not floats */
  int64_t memory;
  char recipe[OPTION_TEXT_SIZE];
} folder_loader;

/* A single file, or a folder without classes, has no labels. */
moonlet_status folder_dataset(const char *path, const folder_loader *loader, moonlet_dataset **data,
                              moonlet_error *error);

#endif
