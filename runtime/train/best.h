/* A copy of the weights that training changes, set aside within the model's budget. */
#ifndef TRAIN_BEST_H
#define TRAIN_BEST_H

#include "train/model.h"

typedef struct best_weights {
  swap_file *swap;     /* NULL until a copy goes there */
  parameter *copies[]; /* for each weight; NULL where it has none */
} best_weights;

/* The memory that the copies take, or will. */
int64_t model_best_bytes(const moonlet_model *model);
/* That weight's copy, made without values if it has none. The model must have reserved them. */
moonlet_status model_best_copy(moonlet_model *model, int index, parameter **copy,
                               moonlet_error *error);

#endif
