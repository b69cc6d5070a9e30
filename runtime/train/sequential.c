#include "base/error.h"
#include "moonlet/model.h"

/* Replaces `x` by what the layer makes of it. */
static moonlet_status pass_through(const moonlet_layer_row *row, uint64_t seed, moonlet_value **x,
                                   moonlet_error *error) {
  moonlet_layer *layer;
  moonlet_values outputs;
  TRY(moonlet_layer_new(row->kind, row->options, seed, &layer, error));
  moonlet_status status = moonlet_layer_call(layer, x, 1, &outputs, error);
  moonlet_layer_release(layer);
  TRY(status);
  if (outputs.count != 1) {
    for (int i = 0; i < outputs.count; i++)
      moonlet_value_release(outputs.items[i]);
    return invalid(error, "%s has %d outputs, but a row passes on one", row->kind, outputs.count);
  }
  moonlet_value_release(*x);
  *x = outputs.items[0];
  return MOONLET_OK;
}

moonlet_status moonlet_model_sequential(moonlet_dtype dtype, const moonlet_shape *sample,
                                        const moonlet_layer_row *rows, uint64_t seed,
                                        moonlet_model **model, moonlet_error *error) {
  moonlet_value *input;
  moonlet_random seeds = {seed};
  *model = NULL;
  TRY(moonlet_input(dtype, sample, &input, error));
  moonlet_value *x = moonlet_value_retain(input);
  moonlet_status status = MOONLET_OK;
  for (int i = 0; status == MOONLET_OK && rows[i].kind; i++)
    if (pass_through(&rows[i], moonlet_random_next(&seeds), &x, error) != MOONLET_OK)
      status = error_within(error, "row %d", i + 1);
  if (status == MOONLET_OK)
    status = moonlet_model_new(&input, 1, &x, 1, NULL, moonlet_random_next(&seeds), model, error);
  moonlet_value_release(x);
  moonlet_value_release(input);
  return status;
}
