/* Sequences of token ids of mixed lengths, kept at three bytes a token. */
#include "base/list.h"
#include "data/dataset.h"

#include <inttypes.h>

enum { TRAINED = 1 << 23, NO_LOSS = -100 };

typedef struct {
  uint8_t bytes[3]; /* the id, and TRAINED if it carries loss */
} packed_token;

typedef struct {
  moonlet_dataset base;
  LIST(packed_token) tokens;
  LIST(int) ends; /* of each sample in `tokens` */
} token_set;

static int32_t unpack(packed_token token) {
  return token.bytes[0] | token.bytes[1] << 8 | token.bytes[2] << 16;
}

static int sample_start(const token_set *set, int64_t id) {
  return id ? set->ends.items[id - 1] : 0;
}

static int64_t sample_length(const moonlet_dataset *data, int64_t id) {
  const token_set *set = (const token_set *)data;
  return set->ends.items[id] - sample_start(set, id) - 1;
}

static moonlet_status gather_tokens(const moonlet_dataset *data, const int64_t *ids, int64_t count,
                                    void *const *fields, moonlet_error *error) {
  (void)error;
  const token_set *set = (const token_set *)data;
  int64_t width = dataset_padded_length(data, ids, count);
  int32_t *x = fields[0], *y = fields[1];
  for (int64_t row = 0; row < count; row++, x += width, y += width) {
    const packed_token *tokens = set->tokens.items + sample_start(set, ids[row]);
    int64_t length = sample_length(data, ids[row]);
    for (int64_t i = 0; i < width; i++) {
      int32_t next = i < length ? unpack(tokens[i + 1]) : 0;
      x[i] = i < length ? unpack(tokens[i]) & ~TRAINED : 0;
      y[i] = next & TRAINED ? next & ~TRAINED : NO_LOSS;
    }
  }
  return MOONLET_OK;
}

static void destroy_tokens(moonlet_dataset *data) {
  token_set *set = (token_set *)data;
  free(set->tokens.items);
  free(set->ends.items);
  free(set);
}

static const dataset_source token_source = {
    .gather = gather_tokens, .destroy = destroy_tokens, .length = sample_length};

moonlet_status moonlet_dataset_tokens(int64_t context, moonlet_dataset **data,
                                      moonlet_error *error) {
  *data = NULL;
  if (context < 1 || context > INT32_MAX)
    return invalid(error, "a context of %" PRId64 " tokens is not possible", context);
  token_set *set = calloc(1, sizeof *set);
  if (!set)
    return out_of_memory(error);
  sample_field field = {MOONLET_I32, {1, {context}}};
  set->base = (moonlet_dataset){.references = 1,
                                .source = &token_source,
                                .input_count = 1,
                                .label_count = 1,
                                .field_count = 2,
                                .fields = {field, field}};
  *data = &set->base;
  return MOONLET_OK;
}

static moonlet_status check_sample(moonlet_dataset *data, const int32_t *ids, int64_t count,
                                   moonlet_error *error) {
  if (data->source != &token_source || atomic_load(&data->references) > 1)
    return invalid(error, "only a data set of tokens that is not in use can be added to");
  int64_t most = data->fields[0].shape.dims[0] + 1;
  if (count < 2 || count > most)
    return invalid(error, "a sample needs 2 to %" PRId64 " ids, not %" PRId64, most, count);
  for (int64_t i = 0; i < count; i++)
    if (ids[i] < 0 || ids[i] >= TRAINED)
      return invalid(error, "token id %" PRId32 " is outside 0 to %d", ids[i], TRAINED - 1);
  return MOONLET_OK;
}

moonlet_status moonlet_dataset_add_tokens(moonlet_dataset *data, const int32_t *ids,
                                          const bool *trained, int64_t count,
                                          moonlet_error *error) {
  TRY(check_sample(data, ids, count, error));
  token_set *set = (token_set *)data;
  set->tokens.count = sample_start(set, data->count);
  for (int64_t i = 0; i < count; i++) {
    int32_t bits = ids[i] | (trained[i] ? TRAINED : 0);
    if (!LIST_PUSH(set->tokens, (packed_token){{bits & 0xFF, bits >> 8 & 0xFF, bits >> 16}}))
      return out_of_memory(error);
  }
  if (!LIST_PUSH(set->ends, set->tokens.count))
    return out_of_memory(error);
  data->count++;
  data->bytes += count * (int64_t)sizeof(packed_token) + (int64_t)sizeof(int);
  return MOONLET_OK;
}
