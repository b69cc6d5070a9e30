#include "data/records.h"

#include "base/numbers.h"
#include "data/schema.h"
#include "kernels/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { SPILL_PIECE = 1 << 20 };

static int64_t kept_size(const records *r, int field) {
  const sample_field *type = &r->base.fields[field];
  moonlet_dtype kept = field == 0 && r->pixels      ? MOONLET_U8
                       : field == 1 && r->float_ids ? MOONLET_F32
                                                    : type->dtype;
  return moonlet_shape_count(&type->shape) * (int64_t)moonlet_dtype_size(kept);
}

int64_t records_size(const records *r) {
  int64_t size = 0;
  for (int i = 0; i < r->base.field_count; i++)
    size += kept_size(r, i);
  return size;
}

static moonlet_status unpack_id(const records *r, int64_t sample, const char *from, int64_t *id,
                                moonlet_error *error) {
  float number;
  memcpy(&number, from, sizeof number);
  int classes = r->base.schema->classes.texts.count;
  if (!(number >= 0 && number < (float)classes) || number != floorf(number))
    return bad_file(error,
                    "%s: record %" PRId64 ": the label %g is not an id from 0 to %d; "
                    "is 'input' the right size?",
                    r->path, sample + 1, number, classes - 1);
  *id = (int64_t)number;
  return MOONLET_OK;
}

static moonlet_status unpack(const records *r, int64_t sample, const char *from, int64_t place,
                             void *const *fields, moonlet_error *error) {
  for (int i = 0; i < r->base.field_count; i++) {
    int64_t size = kept_size(r, i);
    if (i == 0 && r->pixels)
      pixels_scale((float *)fields[i] + place * size, (const uint8_t *)from, size);
    else if (i == 1 && r->float_ids)
      TRY(unpack_id(r, sample, from, (int64_t *)fields[i] + place, error));
    else
      memcpy((char *)fields[i] + place * size, from, (size_t)size);
    from += size;
  }
  return MOONLET_OK;
}

typedef struct {
  const records *r;
  const int64_t *ids;
  int64_t count;
  void *const *fields;
} gathering;

/* Of held records without ids to check, so nothing can fail. */
static void gather_share(void *context, worker self) {
  const gathering *job = context;
  const records *r = job->r;
  int64_t size = records_size(r);
  span share = worker_share(self, job->count, 1);
  for (int64_t i = share.begin; i < share.end; i++) {
    if (i + ROWS_AHEAD < share.end)
      prefetch_row(r->held + job->ids[i + ROWS_AHEAD] * size, size);
    unpack(r, job->ids[i], r->held + job->ids[i] * size, i, job->fields, NULL);
  }
}

static moonlet_status gather(const moonlet_dataset *data, const int64_t *ids, int64_t count,
                             void *const *fields, moonlet_error *error) {
  const records *r = (const records *)data;
  int64_t size = records_size(r);
  if (!data->streams && !r->float_ids) {
    threads_run(count * size / 2, gather_share, &(gathering){r, ids, count, fields});
    return MOONLET_OK;
  }
  char *read = data->streams ? malloc((size_t)size + 1) : NULL;
  moonlet_status status = data->streams && !read ? out_of_memory(error) : MOONLET_OK;
  for (int64_t i = 0; i < count && status == MOONLET_OK; i++) {
    if (read)
      status = input_file_read(&r->file, ids[i] * size, read, size, error);
    if (status == MOONLET_OK)
      status = unpack(r, ids[i], read ? read : r->held + ids[i] * size, i, fields, error);
  }
  free(read);
  return status;
}

static void destroy(moonlet_dataset *data) {
  records *r = (records *)data;
  for (int i = 0; i < r->files.count; i++)
    free(r->files.items[i]);
  free(r->files.items);
  input_file_close(&r->file);
  free(r->held);
  free(r->path);
  free(r);
}

static const dataset_source record_source = {gather, destroy};

const records *as_records(const moonlet_dataset *data) {
  return data->source == &record_source ? (const records *)data : NULL;
}

moonlet_status records_new(const char *path, int64_t memory, records **made, moonlet_error *error) {
  records *r = *made = malloc(sizeof *r);
  if (!r)
    return out_of_memory(error);
  *r = (records){.base = {.references = 1, .source = &record_source},
                 .path = strdup(path),
                 .memory = memory,
                 .file.descriptor = -1};
  r->file.path = r->path;
  return r->path ? schema_new(&r->base.schema, error) : out_of_memory(error);
}

void records_add_field(records *r, moonlet_dtype dtype, moonlet_shape shape) {
  r->base.fields[r->base.field_count++] = (sample_field){dtype, shape};
  r->base.input_count = 1;
  r->base.label_count = r->base.field_count - 1;
}

/* Not /tmp, which is often memory itself. */
static const char *scratch_folder(void) {
  const char *folder = getenv("TMPDIR");
  return folder && *folder ? folder : "/var/tmp";
}

static moonlet_status open_scratch(records *r, moonlet_error *error) {
  char path[PATH_MAX];
  TRY(path_join(path, scratch_folder(), "moonlet-XXXXXX", error));
  if ((r->file.descriptor = mkostemp(path, O_CLOEXEC)) < 0)
    return fail_file(error, scratch_folder(), "make a scratch file (TMPDIR names the folder)");
  unlink(path);
  r->base.streams = true;
  return MOONLET_OK;
}

static moonlet_status spill(records *r, moonlet_error *error) {
  if (!r->base.streams)
    TRY(open_scratch(r, error));
  for (int64_t done = 0; done < r->held_bytes;) {
    ssize_t put = write(r->file.descriptor, r->held + done, (size_t)(r->held_bytes - done));
    if (put < 0 && errno != EINTR)
      return fail_file(error, scratch_folder(), "write a scratch file (TMPDIR names the folder)");
    done += max64(put, 0);
  }
  free(r->held);
  r->held = NULL;
  r->held_bytes = r->capacity = 0;
  r->memory = SPILL_PIECE;
  return MOONLET_OK;
}

moonlet_status records_extend(records *r, int64_t count, void **room, moonlet_error *error) {
  int64_t bytes = count * records_size(r);
  if (r->held_bytes + bytes > r->memory)
    TRY(spill(r, error));
  if (r->held_bytes + bytes > r->capacity) {
    int64_t capacity = max64(r->held_bytes + bytes, min64(2 * r->capacity, r->memory));
    char *grown = realloc(r->held, (size_t)capacity);
    if (!grown)
      return out_of_memory(error);
    r->held = grown;
    r->capacity = capacity;
  }
  *room = r->held + r->held_bytes;
  r->held_bytes += bytes;
  r->base.count += count;
  return MOONLET_OK;
}

moonlet_status records_finish(records *r, moonlet_error *error) {
  if (r->base.streams)
    TRY(spill(r, error));
  r->base.bytes = r->held_bytes;
  return MOONLET_OK;
}

moonlet_status records_take_file(records *r, moonlet_error *error) {
  int64_t count = r->file.size / max64(records_size(r), 1);
  if (r->file.size > r->memory) {
    r->base.count = count;
    r->base.streams = true;
    return MOONLET_OK;
  }
  void *room;
  TRY(records_extend(r, count, &room, error));
  TRY(input_file_read(&r->file, 0, room, r->held_bytes, error));
  input_file_close(&r->file);
  return records_finish(r, error);
}
