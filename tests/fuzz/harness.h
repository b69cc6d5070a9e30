/* What the fuzz targets share. They run in the folder that seeds.lua fills. */
#ifndef FUZZ_HARNESS_H
#define FUZZ_HARNESS_H

#include "base/file.h"
#include "kernels/integers.h"
#include "moonlet/data.h"
#include "moonlet/files.h"
#include "text/slice.h"

#include <stdio.h>

/* Each target has one. It reads the input, uses what it gets, and says whether that went well. */
moonlet_status fuzz_target(slice input, moonlet_error *error);

#define REQUIRE(condition)                                                                         \
  ((condition) ? (void)0                                                                           \
               : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* It is removed at exit. */
const char *scratch_folder(void);
/* Gives the path, which holds until the next call. */
const char *scratch_write(const char *name, slice contents);
void scratch_remove(const char *name);

/* Calls `use` on each file in the folder. Gives how many there were. */
int each_file(const char *folder, void (*use)(const char *name, slice contents));
/* Takes off what comes before the next two form feeds, which let one input hold several files. */
slice take_part(slice *rest);

/* These read all that they are given. */
void use_tensor(const moonlet_tensor *tensor);
moonlet_status use_file_of_tensors(const char *path, moonlet_error *error);
moonlet_status use_and_release_data(moonlet_dataset *data, moonlet_error *error);
/* Plans a step, and takes it if it is small. */
moonlet_status use_model(moonlet_model *model, moonlet_error *error);

/* libFuzzer's own; a replay has none, and mutates nothing. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
/* For LLVMFuzzerCustomMutator: changes a value in a text that is JSON, and else some bytes. */
size_t mutate_json(uint8_t *data, size_t size, size_t room, unsigned seed);

#endif
