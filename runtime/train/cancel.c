#include "train/model.h"

void moonlet_model_cancel(moonlet_model *model) {
  atomic_store(&model->cancelled, true);
}

void moonlet_model_withdraw_cancel(moonlet_model *model) {
  atomic_store(&model->cancelled, false);
}

moonlet_status model_heed_cancel(moonlet_model *model, moonlet_error *error) {
  if (atomic_exchange(&model->cancelled, false))
    return fail(error, MOONLET_CANCELLED, "cancelled");
  return MOONLET_OK;
}
