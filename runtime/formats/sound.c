#include "formats/sound.h"

#include "base/file.h"
#include "base/list.h"
#include "kernels/integers.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <sndfile.h>

static struct {
  __typeof__(sf_open_fd) *open;
  __typeof__(sf_readf_float) *read;
  __typeof__(sf_close) *close;
} library;

static void load_library(void) {
  void *handle = dlopen("libsndfile.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return;
  library.open = dlsym(handle, "sf_open_fd");
  library.read = dlsym(handle, "sf_readf_float");
  library.close = dlsym(handle, "sf_close");
}

static moonlet_status read_frames(SNDFILE *file, const SF_INFO *about, double seconds, sound *clip,
                                  moonlet_error *error) {
  int64_t wanted = min64(about->frames, (int64_t)ceil(seconds * about->samplerate));
  clip->rate = about->samplerate;
  clip->seconds = (double)about->frames / about->samplerate;
  if (!(clip->samples = NEW_ARRAY(float, wanted * about->channels)))
    return out_of_memory(error);
  clip->count = library.read(file, clip->samples, wanted);
  if (!clip->count || clip->count < wanted)
    return bad_file(error, "it is cut off, or holds no sound");
  for (int64_t i = 0; i < clip->count; i++) {
    float sum = 0;
    for (int c = 0; c < about->channels; c++)
      sum += clip->samples[i * about->channels + c];
    if (!isfinite(sum))
      return bad_file(error, "it holds a NaN or an infinity");
    clip->samples[i] = sum / (float)about->channels;
  }
  return MOONLET_OK;
}

moonlet_status sound_read(const char *path, double seconds, sound *clip, moonlet_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  *clip = (sound){0};
  pthread_once(&once, load_library);
  if (!library.open || !library.read || !library.close)
    return fail(error, MOONLET_IO, "reading sound needs libsndfile.so.1, which is not installed");
  input_file input;
  TRY(input_file_open(path, &input, error));
  SF_INFO about = {0};
  SNDFILE *file = library.open(input.descriptor, SFM_READ, &about, SF_TRUE);
  if (!file)
    return bad_file(error, "%s: it is damaged, or not a sound file", path);
  moonlet_status status = read_frames(file, &about, seconds, clip, error);
  library.close(file);
  return status == MOONLET_OK ? status : error_within(error, "%s", path);
}
