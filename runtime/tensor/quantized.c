/* Making quantized tensors. */
#include "tensor/quantized.h"

#include <inttypes.h>
#include <math.h>

quant_matrix matrix_over(moonlet_dtype dtype, const moonlet_shape *shape, int64_t group,
                         const void *bytes) {
  quant_matrix m = {dtype_format(dtype), shape_rows(shape), shape_width(shape), bytes, NULL, group};
  if (bytes && dtype_has_scales(dtype)) {
    m.scales = bytes;
    m.data = m.scales + dtype_scale_count(dtype, shape, group);
  }
  return m;
}

const float *quantized_first_scale(const moonlet_tensor *tensor) {
  const quant_matrix *m = &tensor->stored;
  int64_t at = tensor->layout.offset;
  if (!m->group || !at)
    return m->scales;
  return m->scales + at / m->cols * quant_scales_per_row(m) + at % m->cols / m->group;
}

enum { SCHEME_DEFAULT, SCHEME_TENSOR, SCHEME_CHANNEL, SCHEME_GROUP };
const char *const scale_schemes[] = {"default", "tensor", "channel", "group", NULL};

moonlet_status scale_group(scale_settings settings, moonlet_dtype dtype, const moonlet_shape *shape,
                           int64_t *group, moonlet_error *error) {
  *group = 0;
  if ((settings.scheme || settings.group) && !dtype_has_scales(dtype))
    return invalid(error, "'scheme' and 'group' are for int4 and int8, not %s",
                   moonlet_dtype_names[dtype]);
  if (settings.group && settings.scheme && settings.scheme != SCHEME_GROUP)
    return invalid(error, "'group' does not go with the scheme \"%s\"",
                   scale_schemes[settings.scheme]);
  if (settings.group || settings.scheme == SCHEME_GROUP)
    *group = settings.group ? settings.group : QUANT_BLOCK;
  else if (settings.scheme != SCHEME_TENSOR)
    *group = usual_group(dtype, shape);
  return MOONLET_OK;
}

moonlet_status scale_group_from_options(const moonlet_option *options, moonlet_dtype dtype,
                                        const moonlet_shape *shape, int64_t *group,
                                        moonlet_error *error) {
  static const option_spec specs[] = {SCALE_OPTIONS(0), {0}};
  scale_settings settings = {0};
  TRY(options_parse(specs, options, &settings, error));
  return scale_group(settings, dtype, shape, group, error);
}

moonlet_status moonlet_tensor_new_scaled(moonlet_dtype dtype, const moonlet_shape *shape,
                                         const moonlet_option *options, moonlet_tensor **tensor,
                                         moonlet_error *error) {
  int64_t group;
  *tensor = NULL;
  TRY(dtype_check_shape(dtype, shape, error));
  TRY(scale_group_from_options(options, dtype, shape, &group, error));
  return tensor_new(dtype, shape, group, tensor, error);
}

moonlet_status tensor_convert(const moonlet_tensor *from, moonlet_dtype dtype, int64_t group,
                              moonlet_tensor **converted, moonlet_error *error) {
  *converted = NULL;
  TRY(moonlet_tensor_check(from, error));
  TRY(dtype_check_shape(dtype, &from->layout.shape, error));
  TRY(quantized_check_values(dtype, from, error));
  TRY(tensor_new(dtype, &from->layout.shape, group, converted, error));
  tensor_overwrite(*converted, from);
  return MOONLET_OK;
}

moonlet_status moonlet_tensor_clone(const moonlet_tensor *tensor, moonlet_dtype dtype,
                                    moonlet_tensor **clone, moonlet_error *error) {
  int64_t group =
      dtype == tensor->dtype ? tensor->stored.group : usual_group(dtype, &tensor->layout.shape);
  return tensor_convert(tensor, dtype, group, clone, error);
}

static moonlet_status put_values(const moonlet_tensor *to, const moonlet_tensor *floats,
                                 moonlet_error *error) {
  float largest = to->dtype == MOONLET_INT8 ? INT8_MAX : 7;
  const float *values = floats->base;
  for (int64_t i = 0, count = moonlet_shape_count(&floats->layout.shape); i < count; i++)
    if (values[i] != floorf(values[i]) || values[i] > largest || values[i] < -largest - 1)
      return invalid(error, "value %" PRId64 " is %g, but %s holds whole numbers from %g to %g",
                     i + 1, (double)values[i], moonlet_dtype_names[to->dtype], (double)-largest - 1,
                     (double)largest);
  tensor_copy(to, floats);
  return MOONLET_OK;
}

static moonlet_status put_scales(const moonlet_tensor *to, const moonlet_tensor *scales,
                                 moonlet_error *error) {
  int64_t needed = dtype_scale_count(to->dtype, &to->layout.shape, to->stored.group);
  int64_t given = moonlet_shape_count(&scales->layout.shape);
  if (given != needed)
    return invalid(error, "%s values in this scheme need %" PRId64 " scales, got %" PRId64,
                   SHAPE_TEXT(&to->layout.shape), needed, given);
  moonlet_tensor place = tensor_over_whole(MOONLET_F32, &scales->layout.shape, 0, to->base);
  tensor_copy(&place, scales);
  for (int64_t i = 0; i < needed; i++)
    if (!isfinite(to->stored.scales[i]))
      return invalid(error, "scale %" PRId64 " is not finite", i + 1);
  return MOONLET_OK;
}

moonlet_status moonlet_tensor_quantized(const moonlet_tensor *values, const moonlet_tensor *scales,
                                        moonlet_dtype dtype, const moonlet_option *options,
                                        moonlet_tensor **tensor, moonlet_error *error) {
  moonlet_tensor *floats = NULL;
  *tensor = NULL;
  if (!dtype_has_scales(dtype))
    return invalid(error, "only int4 and int8 are made from values and scales");
  if (!options_find(options, "scheme") && !options_find(options, "group") &&
      moonlet_shape_count(&scales->layout.shape) == 1)
    TRY(tensor_new(dtype, &values->layout.shape, 0, tensor, error));
  else
    TRY(moonlet_tensor_new_scaled(dtype, &values->layout.shape, options, tensor, error));
  bool failed = moonlet_tensor_clone(values, MOONLET_F32, &floats, error) ||
                put_values(*tensor, floats, error) || put_scales(*tensor, scales, error);
  moonlet_tensor_release(floats);
  if (!failed)
    return MOONLET_OK;
  moonlet_tensor_release(*tensor);
  *tensor = NULL;
  return error->status;
}

moonlet_status moonlet_tensor_scales(const moonlet_tensor *tensor, moonlet_tensor **scales,
                                     moonlet_error *error) {
  *scales = NULL;
  if (!dtype_has_scales(tensor->dtype))
    return invalid(error, "only int4 and int8 have separate scales, not %s",
                   moonlet_dtype_names[tensor->dtype]);
  moonlet_shape shape = tensor->stored.group ? tensor->layout.shape : (moonlet_shape){0};
  if (shape.rank)
    shape.dims[shape.rank - 1] = quant_scales_per_row(&tensor->stored);
  moonlet_tensor view =
      tensor_over_whole(MOONLET_F32, &shape, 0, (float *)quantized_first_scale(tensor));
  return moonlet_tensor_clone(&view, MOONLET_F32, scales, error);
}
