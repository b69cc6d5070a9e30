/* Sound as frames of log energies in bands of the mel scale. */
#ifndef DATA_LOG_MEL_H
#define DATA_LOG_MEL_H

#include "formats/sound.h"

typedef struct {
  int rate, length, window, hop, mels; /* the middle three in samples */
  /* Set by log_mel_open. */
  int frames, fft_size;
  float *taper, *cosines, *sines, *sinc;
  float *bands; /* each bin's place among the bands' corners */
} log_mel;

/* It must be closed even after a failure. */
moonlet_status log_mel_open(log_mel *m, moonlet_error *error);
void log_mel_close(log_mel *m);
/* Writes frames x mels floats. The clip is resampled, and cut or padded with silence. */
moonlet_status log_mel_apply(const log_mel *m, const sound *clip, float *to, moonlet_error *error);

#endif
