#include "data/augment.h"

#include "base/options.h"
#include "data/view.h"
#include "kernels/counter_random.h"
#include "kernels/integers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const option_spec moonlet_augment_options[] = {
    {OPTION(BOOL, augmentation, flip), .fallback = "false", .doc = "Mirror half of the images."},
    {OPTION(INT, augmentation, shift), .min = 0, .max = 1e6,
     .doc = "Move an image by up to this many pixels each way, or a sequence by as many steps."},
    {OPTION(NUMBER, augmentation, brightness), .min = 0, .max = 1,
     .doc = "Multiply the sample by a factor within this distance of 1."},
    {OPTION(NUMBER, augmentation, noise), .min = 0, .max = 1e30,
     .doc = "Add uniform noise with this standard deviation."},
    {0}};

bool augments(const augmentation *a) {
  return a->flip || a->shift || a->brightness != 0 || a->noise != 0;
}

/* From -1 to 1. */
static float signed_draw(uint64_t key, uint64_t position) {
  return (float)(int32_t)(random_at(key, position) >> 32) * 0x1p-31F;
}

/* Moves `count` items of `size` floats; the edge is repeated into the gap. */
static void shift_items(float *items, int64_t count, int64_t size, int64_t by) {
  int64_t gap = min64(llabs(by), count - 1), kept = (count - gap) * size;
  if (gap <= 0)
    return;
  memmove(by > 0 ? items + gap * size : items, by > 0 ? items : items + gap * size,
          (size_t)kept * sizeof *items);
  for (int64_t i = 0; i < gap * size; i++)
    if (by > 0)
      items[gap * size - 1 - i] = items[(gap + 1) * size - 1 - i];
    else
      items[kept + i] = items[kept + i - size];
}

static void mirror(float *row, int64_t width) {
  for (int64_t left = 0, right = width - 1; left < right; left++, right--) {
    float held = row[left];
    row[left] = row[right];
    row[right] = held;
  }
}

void augment_sample(const augmentation *a, int64_t id, const moonlet_shape *shape, float *sample) {
  enum { FLIP, DOWN, ACROSS, BRIGHTNESS, NOISE };
  uint64_t key = random_at(a->key, (uint64_t)id), choices = 2 * (uint64_t)a->shift + 1;
  int64_t down = (int64_t)(random_at(key, DOWN) % choices) - a->shift;
  int64_t across = (int64_t)(random_at(key, ACROSS) % choices) - a->shift;
  int64_t total = moonlet_shape_count(shape);
  if (total && (a->flip || a->shift)) {
    int64_t height = shape->dims[shape->rank - 2], width = shape->dims[shape->rank - 1];
    for (int64_t at = 0; at < total; at += height * width)
      shift_items(sample + at, height, width, down);
    for (int64_t at = 0; at < total && shape->rank == 3; at += width) {
      shift_items(sample + at, width, 1, across);
      if (a->flip && random_at(key, FLIP) & 1)
        mirror(sample + at, width);
    }
  }
  float factor = 1 + (float)a->brightness * signed_draw(key, BRIGHTNESS);
  float reach = (float)(a->noise * sqrt(3));
  for (int64_t i = 0; i < total && factor != 1; i++)
    sample[i] *= factor;
  for (int64_t i = 0; i < total && reach != 0; i++)
    sample[i] += reach * signed_draw(key, NOISE + (uint64_t)i);
}

moonlet_status moonlet_dataset_augment(moonlet_dataset *data, const moonlet_option *options,
                                       uint64_t seed, moonlet_dataset **augmented,
                                       moonlet_error *error) {
  *augmented = NULL;
  view_parts parts = view_parts_of(data);
  const sample_field *input = &data->fields[0];
  TRY(options_update(moonlet_augment_options, options, &parts.augment, error));
  parts.augment.key = seed;
  if (!augments(&parts.augment))
    return invalid(error, "give at least one of 'flip', 'shift', 'brightness' and 'noise'");
  if (input->dtype != MOONLET_F32)
    return invalid(error, "the samples must be f32, not %s", moonlet_dtype_names[input->dtype]);
  if (input->shape.rank != 3 &&
      (parts.augment.flip || (parts.augment.shift && input->shape.rank != 2)))
    return invalid(error, "'flip' takes CxHxW images, and 'shift' also TxF sequences; got %s",
                   SHAPE_TEXT(&input->shape));
  return view_new(parts, augmented, error);
}
