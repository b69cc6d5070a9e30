/* Sound files, through libsndfile. With its codecs it is slow to load, so that waits until now. */
#ifndef FORMATS_SOUND_H
#define FORMATS_SOUND_H

#include "base/error.h"

typedef struct {
  float *samples; /* the mean of the channels; the caller frees them, even after a failure */
  int64_t count;
  int rate;
  double seconds; /* of the whole file */
} sound;

/* Reads no further than `seconds`. */
moonlet_status sound_read(const char *path, double seconds, sound *clip, moonlet_error *error);

#endif
