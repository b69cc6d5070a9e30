#include "data/log_mel.h"

#include "base/list.h"
#include "kernels/integers.h"

#include <math.h>

/* The resampler's windowed sinc has this many lobes each way, and this many entries a lobe. */
enum { LOBES = 16, STEPS = 256, SINC_SIZE = LOBES * STEPS };

static double mel_of(double hertz) {
  return 2595 * log10(1 + hertz / 700);
}

static double hertz_of(double mel) {
  return 700 * (pow(10, mel / 2595) - 1);
}

/* Corners are evenly spaced in mels, and the triangles between them are straight in hertz. */
static float band_place(const log_mel *m, int bin) {
  double hertz = (double)bin * m->rate / m->fft_size, step = mel_of(m->rate / 2.0) / (m->mels + 1);
  double corner = floor(mel_of(hertz) / step), below = hertz_of(corner * step);
  return (float)(corner + (hertz - below) / (hertz_of((corner + 1) * step) - below));
}

moonlet_status log_mel_open(log_mel *m, moonlet_error *error) {
  m->frames = 1 + (m->length - m->window) / m->hop;
  for (m->fft_size = 2; m->fft_size < m->window;)
    m->fft_size *= 2;
  size_t size = (size_t)m->fft_size;
  if (!(m->taper = NEW_ARRAY(float, 4 * size + SINC_SIZE + 2)))
    return out_of_memory(error);
  m->cosines = m->taper + size;
  m->sines = m->cosines + size;
  m->bands = m->sines + size;
  m->sinc = m->bands + size;
  for (int i = 0; i < m->window; i++)
    m->taper[i] = (float)(0.5 - 0.5 * cos(2 * M_PI * i / m->window));
  for (int i = 0; i <= m->fft_size / 2; i++) {
    m->cosines[i] = (float)cos(2 * M_PI * i / m->fft_size);
    m->sines[i] = (float)-sin(2 * M_PI * i / m->fft_size);
    m->bands[i] = band_place(m, i);
  }
  for (int i = 0; i < SINC_SIZE; i++) {
    double x = M_PI * i / STEPS;
    m->sinc[i] = (float)((i ? sin(x) / x : 1) * (0.5 + 0.5 * cos(x / LOBES)));
  }
  return MOONLET_OK;
}

void log_mel_close(log_mel *m) {
  free(m->taper);
}

static void resample(const log_mel *m, const sound *clip, float *to) {
  if (clip->rate == m->rate) {
    memcpy(to, clip->samples, (size_t)min64(clip->count, m->length) * sizeof *to);
    return;
  }
  double step = (double)clip->rate / m->rate, cutoff = fmin(1, 1 / step), reach = LOBES / cutoff;
  for (int i = 0; i < m->length; i++) {
    double center = i * step, sum = 0;
    int64_t last = min64((int64_t)(center + reach), clip->count - 1);
    for (int64_t k = max64((int64_t)ceil(center - reach), 0); k <= last; k++) {
      float place = (float)(fabs((double)k - center) * cutoff * STEPS);
      const float *entry = m->sinc + (int)place;
      sum += clip->samples[k] * (entry[0] + (entry[1] - entry[0]) * (place - (float)(int)place));
    }
    to[i] = (float)(sum * cutoff);
  }
}

/* By decimation in time, of the tapered frame. */
static void transform(const log_mel *m, const float *frame, float *real, float *imaginary) {
  int size = m->fft_size;
  for (int i = 0, reversed = 0; i < size; i++) {
    real[reversed] = i < m->window ? frame[i] * m->taper[i] : 0;
    imaginary[i] = 0;
    for (int bit = size / 2; bit && !((reversed ^= bit) & bit);)
      bit /= 2;
  }
  for (int half = 1, stride = size / 2; half < size; half *= 2, stride /= 2)
    for (int start = 0; start < size; start += 2 * half)
      for (int a = start, b = start + half, turn = 0; a < start + half; a++, b++, turn += stride) {
        float x = real[b] * m->cosines[turn] - imaginary[b] * m->sines[turn];
        float y = real[b] * m->sines[turn] + imaginary[b] * m->cosines[turn];
        real[b] = real[a] - x;
        imaginary[b] = imaginary[a] - y;
        real[a] += x;
        imaginary[a] += y;
      }
}

static void sum_bands(const log_mel *m, const float *real, const float *imaginary, float *to) {
  const float silence = 1e-6F;
  memset(to, 0, (size_t)m->mels * sizeof *to);
  for (int bin = 0; bin <= m->fft_size / 2; bin++) {
    float power = real[bin] * real[bin] + imaginary[bin] * imaginary[bin];
    int rising = (int)m->bands[bin];
    float share = m->bands[bin] - (float)rising;
    if (rising < m->mels)
      to[rising] += share * power;
    if (rising >= 1 && rising <= m->mels)
      to[rising - 1] += (1 - share) * power;
  }
  for (int band = 0; band < m->mels; band++)
    to[band] = logf(to[band] + silence);
}

moonlet_status log_mel_apply(const log_mel *m, const sound *clip, float *to, moonlet_error *error) {
  float *samples = NEW_ARRAY(float, (size_t)m->length + 2 * (size_t)m->fft_size);
  if (!samples)
    return out_of_memory(error);
  float *real = samples + m->length, *imaginary = real + m->fft_size;
  resample(m, clip, samples);
  for (int64_t frame = 0; frame < m->frames; frame++) {
    transform(m, samples + frame * m->hop, real, imaginary);
    sum_bands(m, real, imaginary, to + frame * m->mels);
  }
  free(samples);
  return MOONLET_OK;
}
