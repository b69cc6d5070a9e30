/* Folders of images, turned upright and brought to one size. */
#include "data/folders.h"
#include "formats/picture.h"
#include "kernels/integers.h"

#include <math.h>
#include <stdio.h>

enum { STRETCH, CROP };

typedef struct {
  int_list size;
  int64_t channels, memory;
  int resize;
  int height, width;
} image_settings;

static const char *const resize_names[] = {"stretch", "crop", NULL};

const option_spec moonlet_image_options[] = {
    {OPTION(INTS, image_settings, size), .required = true, .min = 1, .max = 16384,
     .doc = "The side of a square, or the height and the width."},
    {OPTION(INT, image_settings, channels), .fallback = "3", .min = 1, .max = 3,
     .doc = "3 for red, green and blue, or 1 for grey."},
    {OPTION(CHOICE, image_settings, resize), .fallback = "stretch", .choices = resize_names,
     .doc = "Stretch the whole image, or keep its proportions and take the middle."},
    {RECORDS_MEMORY_OPTION(image_settings)},
    {0}};

/* A triangle that widens as the image shrinks: bilinear, with antialiasing. */
typedef struct {
  int count, most_taps;
  int *first, *taps;
  float *weights;
} filter;

/* From the middle `span` of `length` pixels to `count`. */
static bool filter_make(filter *f, int length, double span, int count) {
  double step = span / count, reach = fmax(step, 1);
  *f = (filter){count, 2 * (int)ceil(reach) + 1, NEW_ARRAY(int, count), NEW_ARRAY(int, count)};
  f->weights = NEW_ARRAY(float, (size_t)count *(size_t)f->most_taps);
  if (!f->first || !f->taps || !f->weights)
    return false;
  for (int i = 0; i < count; i++) {
    double center = (length - span) / 2 + (i + 0.5) * step, total = 0;
    float *weights = f->weights + (int64_t)i * f->most_taps;
    f->first[i] = (int)max64((int64_t)(center - reach + 0.5), 0);
    f->taps[i] = (int)min64((int64_t)(center + reach + 0.5), length) - f->first[i];
    for (int k = 0; k < f->taps[i]; k++)
      total += weights[k] = (float)(1 - fabs(f->first[i] + k + 0.5 - center) / reach);
    for (int k = 0; k < f->taps[i]; k++)
      weights[k] /= (float)total;
  }
  return true;
}

static void filter_free(filter *f) {
  free(f->first);
  free(f->taps);
  free(f->weights);
}

static void add_row(float *restrict sum, const uint8_t *restrict row, int64_t count, float weight) {
  enum { BLOCK = 16 }; /* blocks of a fixed length vectorize */
  int64_t at = 0;
  for (; at + BLOCK <= count; at += BLOCK)
    for (int i = 0; i < BLOCK; i++)
      sum[at + i] += weight * (float)row[at + i];
  for (; at < count; at++)
    sum[at] += weight * (float)row[at];
}

/* Where the stored image's pixels go in the upright one. */
typedef struct {
  int64_t start, down, across;
} placing;

static placing placing_of(int orientation, int64_t height, int64_t width) {
  int64_t right = width - 1, bottom = (height - 1) * width;
  const placing all[] = {
      {0, width, 1}, {right, width, -1}, {bottom + right, -width, -1}, {bottom, -width, 1},
      {0, 1, width}, {right, -1, width}, {bottom + right, -1, -width}, {bottom, 1, -width}};
  return all[orientation - 1];
}

typedef float color __attribute__((vector_size(4 * sizeof(float))));
typedef int levels __attribute__((vector_size(4 * sizeof(int))));

/* `row` has room beyond its end, so that a pixel can be read as a vector. */
static void put_row(const image_settings *s, filter f, const float *row, int64_t channels,
                    uint8_t *restrict to, int64_t step) {
  int64_t plane = (int64_t)s->height * s->width;
  for (int x = 0; x < f.count; x++, to += step, f.weights += f.most_taps) {
    color sum = {0.5F, 0.5F, 0.5F}, pixel;
    const float *from = row + f.first[x] * channels;
    for (int k = 0; k < f.taps[x]; k++, from += channels) {
      memcpy(&pixel, from, sizeof pixel);
      sum += f.weights[k] * pixel;
    }
    if (channels == 1)
      sum = (color){sum[0], sum[0], sum[0]};
    else if (s->channels == 1)
      sum = (color){0.299F * sum[0] + 0.587F * sum[1] + 0.114F * sum[2]};
    levels rounded = __builtin_convertvector(sum, levels);
    to[0] = (uint8_t)rounded[0];
    if (s->channels == 3)
      to[plane] = (uint8_t)rounded[1], to[2 * plane] = (uint8_t)rounded[2];
  }
}

static moonlet_status resize(const image_settings *s, const picture *image, uint8_t *to,
                             moonlet_error *error) {
  bool sideways = image->orientation > 4;
  int height = sideways ? s->width : s->height, width = sideways ? s->height : s->width;
  double scale = fmin((double)image->height / height, (double)image->width / width);
  int64_t row_size = (int64_t)image->width * image->channels;
  float *row = NEW_ARRAY(float, row_size + 3);
  filter down = {0}, across = {0};
  bool crop = s->resize == CROP;
  bool made = row &&
              filter_make(&down, image->height, crop ? scale * height : image->height, height) &&
              filter_make(&across, image->width, crop ? scale * width : image->width, width);
  placing place = placing_of(image->orientation, s->height, s->width);
  for (int64_t y = 0; y < height && made; y++) {
    memset(row, 0, (size_t)row_size * sizeof *row);
    for (int k = 0; k < down.taps[y]; k++)
      add_row(row, image->pixels + (down.first[y] + k) * row_size, row_size,
              down.weights[y * down.most_taps + k]);
    put_row(s, across, row, image->channels, to + place.start + y * place.down, place.across);
  }
  filter_free(&down);
  filter_free(&across);
  free(row);
  return made ? MOONLET_OK : out_of_memory(error);
}

static moonlet_status decode(const void *settings, const char *path, void *sample,
                             moonlet_error *error) {
  const image_settings *s = settings;
  picture image;
  moonlet_status status = picture_read(path, 2 * (int)max64(s->height, s->width), &image, error);
  if (status == MOONLET_OK)
    status = resize(s, &image, sample, error);
  free(image.pixels);
  return status;
}

moonlet_status moonlet_dataset_images(const char *path, const moonlet_option *options,
                                      moonlet_dataset **data, moonlet_error *error) {
  image_settings s;
  *data = NULL;
  TRY(options_parse(moonlet_image_options, options, &s, error));
  if (s.size.count < 1 || s.size.count > 2)
    return invalid(error, "option 'size' must be a number, or a height and a width");
  if (s.channels == 2)
    return invalid(error, "option 'channels' must be 1 or 3");
  s.height = (int)s.size.items[0];
  s.width = (int)s.size.items[s.size.count - 1];
  folder_loader loader = {.what = "PNG, JPEG or BMP images",
                          .readable = "png jpg jpeg jpe jfif bmp ",
                          .unreadable = "heic heif avif webp jxl gif tif tiff ppm pgm dng ",
                          .decode = decode,
                          .settings = &s,
                          .shape = MOONLET_SHAPE(s.channels, s.height, s.width),
                          .pixels = true,
                          .memory = s.memory};
  snprintf(loader.recipe, sizeof loader.recipe, "%dx%dx%d images, resized by %s", (int)s.channels,
           s.height, s.width, resize_names[s.resize]);
  return folder_dataset(path, &loader, data, error);
}
