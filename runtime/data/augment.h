/* Random changes to training samples. Zeroed, it changes nothing. */
#ifndef DATA_AUGMENT_H
#define DATA_AUGMENT_H

#include "moonlet/tensor.h"

typedef struct {
  bool flip;
  int64_t shift;
  double brightness, noise;
  uint64_t key; /* with a sample's id, it decides the changes */
} augmentation;

bool augments(const augmentation *a);
void augment_sample(const augmentation *a, int64_t id, const moonlet_shape *shape, float *sample);

#endif
