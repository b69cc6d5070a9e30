/* NNTrainer's INI files, to and from a model's description. */
#ifndef NNTRAINER_INI_H
#define NNTRAINER_INI_H

#include "nntrainer/description.h"
#include "nntrainer/ini_syntax.h"

extern const char *const ini_source_sections[NN_MODES];
/* Whether a section of that name, in lower case, is anything but a layer. */
bool ini_is_reserved(const char *name);
/* Gives keys and types that have been renamed their present names. */
void ini_respell(ini_file *file);

/* Fills `description`, which starts as {0}, and leaves it so after a failure. An error names the
 * file, the line and the section. Data files are not opened. */
moonlet_status nn_ini_read(const char *path, nn_description *description, moonlet_error *error);

/* A file that reads back as the same model, but for generators. With `weights`, which may be NULL,
 * that file stands in for `save_path`. It replaces what is at `path`. */
moonlet_status nn_ini_write(const nn_description *description, const char *path,
                            const char *weights, moonlet_error *error);

#endif
