/* Folders of sound clips. */
#include "data/folders.h"
#include "data/log_mel.h"

#include <math.h>
#include <stdio.h>

typedef struct {
  int64_t rate, mels, memory;
  double seconds, window, hop;
  bool may_cut;
  log_mel features;
} audio_settings;

const option_spec moonlet_audio_options[] = {
    {OPTION(NUMBER, audio_settings, seconds), .fallback = "1", .min = 0.001, .max = 3600,
     .doc = "Shorter clips are padded with silence. Longer ones are cut, if this is given."},
    {OPTION(INT, audio_settings, rate), .fallback = "16000", .min = 1000, .max = 384000,
     .doc = "Clips are resampled to this."},
    {OPTION(INT, audio_settings, mels), .fallback = "40", .min = 1, .max = 1024,
     .doc = "The bands of a frame."},
    {OPTION(NUMBER, audio_settings, window), .fallback = "0.025", .min = 0.001, .max = 10,
     .doc = "The length of a frame, in seconds."},
    {OPTION(NUMBER, audio_settings, hop), .fallback = "0.01", .min = 0.001, .max = 10,
     .doc = "The seconds from one frame to the next."},
    {RECORDS_MEMORY_OPTION(audio_settings)},
    {0}};

static moonlet_status decode(const void *settings, const char *path, void *sample,
                             moonlet_error *error) {
  const audio_settings *s = settings;
  sound clip;
  moonlet_status status = sound_read(path, s->seconds, &clip, error);
  if (status == MOONLET_OK && !s->may_cut && clip.seconds > s->seconds + s->window)
    status = invalid(error, "%s: it lasts %.2f seconds; pass 'seconds', the length to keep", path,
                     clip.seconds);
  if (status == MOONLET_OK)
    status = log_mel_apply(&s->features, &clip, sample, error);
  free(clip.samples);
  return status;
}

static int samples_in(const audio_settings *s, double seconds) {
  return (int)lround(seconds * (double)s->rate);
}

static moonlet_status load(const char *path, audio_settings *s, moonlet_dataset **data,
                           moonlet_error *error) {
  log_mel *m = &s->features;
  TRY(log_mel_open(m, error));
  folder_loader loader = {.what = "sound files",
                          .readable = "wav flac ogg aif aiff ",
                          .unreadable = "mp3 m4a aac opus wma ",
                          .decode = decode,
                          .settings = s,
                          .shape = MOONLET_SHAPE(m->frames, m->mels),
                          .memory = s->memory};
  snprintf(loader.recipe, sizeof loader.recipe,
           "%dx%d log-mel frames at %d Hz, of %d samples, %d apart", m->frames, m->mels, m->rate,
           m->window, m->hop);
  return folder_dataset(path, &loader, data, error);
}

moonlet_status moonlet_dataset_audio(const char *path, const moonlet_option *options,
                                     moonlet_dataset **data, moonlet_error *error) {
  audio_settings s;
  *data = NULL;
  TRY(options_parse(moonlet_audio_options, options, &s, error));
  if (s.window > s.seconds)
    return invalid(error, "option 'window' cannot be longer than 'seconds'");
  s.may_cut = options_find(options, "seconds");
  s.features = (log_mel){(int)s.rate, samples_in(&s, s.seconds), samples_in(&s, s.window),
                         samples_in(&s, s.hop), (int)s.mels};
  moonlet_status status = load(path, &s, data, error);
  log_mel_close(&s.features);
  return status;
}
