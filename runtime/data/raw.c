/* Files of float32 records. */
#include "data/records.h"
#include "data/schema.h"

#include <inttypes.h>

typedef struct {
  int_list input, label;
  int64_t classes, memory;
} raw_settings;

const option_spec moonlet_raw_options[] = {
    {OPTION(INTS, raw_settings, input), .required = true, .min = 1, .doc = "A sample's shape."},
    {OPTION(INTS, raw_settings, label), .min = 1, .doc = "The shape of the label that follows it."},
    {OPTION(INT, raw_settings, classes), .min = 1, .max = 1e6,
     .doc = "The label is one float that holds an id below this."},
    {OPTION(BYTES, raw_settings, memory), .fallback = "256MiB", .doc = "A larger file streams."},
    {0}};

static moonlet_status add_floats(records *r, const int_list *sizes, moonlet_error *error) {
  moonlet_shape shape = {sizes->count};
  if (shape.rank >= MOONLET_MAX_RANK || shape.rank == 0)
    return invalid(error, "a sample has 1 to %d axes, got %d", MOONLET_MAX_RANK - 1, shape.rank);
  memcpy(shape.dims, sizes->items, (size_t)shape.rank * sizeof *shape.dims);
  TRY(shape_check(&shape, error));
  records_add_field(r, MOONLET_F32, shape);
  return MOONLET_OK;
}

static moonlet_status add_fields(records *r, const raw_settings *s, moonlet_error *error) {
  TRY(add_floats(r, &s->input, error));
  if (!s->classes)
    return s->label.count ? add_floats(r, &s->label, error) : MOONLET_OK;
  if (s->label.count > 1 || (s->label.count && s->label.items[0] != 1))
    return invalid(error, "with 'classes', the label is one float");
  r->float_ids = true;
  records_add_field(r, MOONLET_I64, (moonlet_shape){0});
  return schema_number_classes(r->base.schema, (int)s->classes, error);
}

static moonlet_status open_records(records *r, const raw_settings *s, moonlet_error *error) {
  TRY(add_fields(r, s, error));
  TRY(input_file_open(r->path, &r->file, error));
  int64_t size = records_size(r), count = r->file.size / size;
  if (!count || r->file.size % size)
    return bad_file(error,
                    "%s: its %" PRId64 " bytes are not whole records of %" PRId64
                    " floats; check 'input' and 'label'",
                    r->path, r->file.size, size / (int64_t)sizeof(float));
  return records_take_file(r, error);
}

moonlet_status moonlet_dataset_raw(const char *path, const moonlet_option *options,
                                   moonlet_dataset **data, moonlet_error *error) {
  raw_settings settings;
  records *r;
  *data = NULL;
  TRY(options_parse(moonlet_raw_options, options, &settings, error));
  moonlet_status status = records_new(path, settings.memory, &r, error);
  if (status == MOONLET_OK)
    status = open_records(r, &settings, error);
  return dataset_hand_over((moonlet_dataset *)r, status, data);
}
