/* The tokenizer.* entries of a GGUF file. */
#include "formats/gguf.h"
#include "text/tokenizer.h"

#include <inttypes.h>

#define KEY(name) "tokenizer.ggml." name

/* Empty, with no text, if the value is not a string. */
static slice text_of(const gguf_value *value) {
  gguf_string string;
  return gguf_as_string(value, &string) ? (slice){string.text, string.length} : (slice){0};
}

static bool flag_of(const gguf_reader *file, const char *key, bool fallback) {
  int64_t flag;
  return gguf_as_integer(gguf_find(file, key), &flag) ? flag != 0 : fallback;
}

static moonlet_status find_strings(const gguf_reader *file, const char *key, gguf_array *strings,
                                   moonlet_error *error) {
  if (!gguf_as_array(gguf_find(file, key), strings) ||
      (strings->count && strings->type != GGUF_STRING))
    return bad_file(error, "%s is missing, or is not a list of strings", key);
  return MOONLET_OK;
}

static moonlet_status read_tokens(vocabulary *v, const gguf_reader *file, moonlet_error *error) {
  gguf_array tokens, kinds;
  TRY(find_strings(file, KEY("tokens"), &tokens, error));
  bool has_kinds = gguf_as_array(gguf_find(file, KEY("token_type")), &kinds);
  gguf_value token, item;
  for (int64_t id = 0; gguf_next(&tokens, &token); id++) {
    int64_t kind = MOONLET_TOKEN_NORMAL;
    if (has_kinds && !(gguf_next(&kinds, &item) && gguf_as_integer(&item, &kind)))
      return bad_file(error, KEY("token_type") " has no integer for token %" PRId64, id);
    bool known = kind >= MOONLET_TOKEN_NORMAL && kind <= MOONLET_TOKEN_BYTE;
    TRY(vocabulary_set(v, id, text_of(&token), known ? kind : MOONLET_TOKEN_UNUSED, error));
  }
  mapped_file_drop(file->file, 0, file->file->input.size);
  return vocabulary_index_tokens(v, error);
}

static moonlet_status read_byte_level(moonlet_tokenizer *t, const gguf_reader *file,
                                      moonlet_error *error) {
  slice family = text_of(gguf_find(file, KEY("pre")));
  if (!family.text)
    return bad_file(error, "it names no pre-tokenizer in " KEY("pre") "; convert the model again");
  TRY(tokenizer_use_family(t, family, error));
  gguf_array merges;
  TRY(find_strings(file, KEY("merges"), &merges, error));
  for (gguf_value merge; gguf_next(&merges, &merge);)
    TRY(vocabulary_add_merge_line(&t->vocabulary, text_of(&merge), error));
  return MOONLET_OK;
}

static moonlet_status read_scored(moonlet_tokenizer *t, const gguf_reader *file,
                                  moonlet_error *error) {
  vocabulary *v = &t->vocabulary;
  v->scores = NEW_ARRAY(float, v->tokens.count);
  if (!v->scores)
    return out_of_memory(error);
  gguf_array scores;
  bool has_scores = gguf_as_array(gguf_find(file, KEY("scores")), &scores);
  for (int id = 0; id < v->tokens.count; id++) {
    gguf_value item;
    double score;
    if (!has_scores || !gguf_next(&scores, &item) || !gguf_as_number(&item, &score))
      return bad_file(error, KEY("scores") " has no number for token %d", id);
    v->scores[id] = (float)score;
  }
  t->info.bos = vocabulary_find(v, slice_of("<s>"));
  t->info.eos = vocabulary_find(v, slice_of("</s>"));
  return tokenizer_use_sentencepiece(t, flag_of(file, KEY("add_space_prefix"), true), error);
}

/* Like llama.cpp, passes over an id that is outside the vocabulary. */
static int32_t id_of(const moonlet_tokenizer *t, const gguf_reader *file, const char *key,
                     int32_t fallback) {
  int64_t id;
  bool valid = gguf_as_integer(gguf_find(file, key), &id) && id >= 0;
  return valid && id < t->vocabulary.tokens.count ? (int32_t)id : fallback;
}

static moonlet_status read_entries(moonlet_tokenizer *t, const gguf_reader *file,
                                   moonlet_error *error) {
  slice model = text_of(gguf_find(file, KEY("model")));
  if (!model.text || slice_is(model, "none") || slice_is(model, "no_vocab"))
    return MOONLET_OK;
  if (!slice_is(model, "gpt2") && !slice_is(model, "llama"))
    return bad_file(error, "the tokenizer '%.*s' is not supported; 'gpt2' and 'llama' are",
                    SLICE_SHOWN(model));
  TRY(read_tokens(&t->vocabulary, file, error));
  TRY(slice_is(model, "gpt2") ? read_byte_level(t, file, error) : read_scored(t, file, error));
  moonlet_tokenizer_info *info = &t->info;
  info->bos = id_of(t, file, KEY("bos_token_id"), info->bos);
  info->eos = id_of(t, file, KEY("eos_token_id"), info->eos);
  info->unknown = id_of(t, file, KEY("unknown_token_id"), info->unknown);
  info->padding = id_of(t, file, KEY("padding_token_id"), NO_TOKEN);
  info->add_bos = flag_of(file, KEY("add_bos_token"), info->add_bos);
  tokenizer_add_stop(t, id_of(t, file, KEY("eot_token_id"), NO_TOKEN));
  tokenizer_add_stop(t, id_of(t, file, KEY("eom_token_id"), NO_TOKEN));
  slice chat_template = text_of(gguf_find(file, "tokenizer.chat_template"));
  if (chat_template.length)
    TRY(tokenizer_set_template(t, chat_template, error));
  return tokenizer_declare_by_kind(t, error);
}

moonlet_status tokenizer_read_gguf(moonlet_tokenizer *t, const char *path, moonlet_error *error) {
  gguf_reader file;
  moonlet_status status = gguf_open(path, &file, error);
  if (status == MOONLET_OK && read_entries(t, &file, error) != MOONLET_OK)
    status = error_within(error, "%s", path);
  gguf_close(&file);
  return status;
}
