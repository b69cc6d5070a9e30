#ifndef FORMATS_FOREIGN_H
#define FORMATS_FOREIGN_H

#include "base/file.h"

/* Fails with "<path>: not <wanted>", and says what the file is if its first bytes tell. */
moonlet_status fail_foreign(const input_file *file, const char *wanted, moonlet_error *error);

#endif
