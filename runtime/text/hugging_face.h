/* The parts of a Hugging Face folder. */
#ifndef TEXT_HUGGING_FACE_H
#define TEXT_HUGGING_FACE_H

#include "base/json.h"
#include "text/tokenizer.h"

/* These two take a file's text with a 0 after it, and spoil it. */
moonlet_status read_tokenizer_json(moonlet_tokenizer *t, buffer *file, moonlet_error *error);
moonlet_status read_vocab_json(moonlet_tokenizer *t, buffer *file, moonlet_error *error);

/* The normalizer, pre-tokenizer and post-processor of a tokenizer.json. */
void read_pipeline(json_work *j, moonlet_tokenizer *t, const cJSON *root);
/* Passes over an id that is already an added token. */
void read_added_token(json_work *j, moonlet_tokenizer *t, const cJSON *item, int64_t id);

static inline bool json_flag(const cJSON *from, const char *key, bool fallback) {
  const cJSON *item = from ? json_find(from, key) : NULL;
  return cJSON_IsBool(item) ? cJSON_IsTrue(item) : fallback;
}

/* Empty if it is not a string. */
static inline slice json_slice(const cJSON *from, const char *key) {
  const char *text = cJSON_GetStringValue(from ? json_find(from, key) : NULL);
  return slice_of(text ? text : "");
}

#endif
