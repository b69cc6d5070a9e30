/* A Hugging Face folder: the vocabulary in one of three forms, then the files of settings. */
#include "text/hugging_face.h"

#include <unistd.h>

typedef moonlet_status (*file_reader)(moonlet_tokenizer *t, buffer *file, moonlet_error *error);
typedef void (*settings_reader)(json_work *j, moonlet_tokenizer *t, const cJSON *root);

typedef struct {
  const char *name;
  file_reader read_file;
  settings_reader read_settings;
} folder_part;

static bool has_file(const char *folder, const char *name) {
  char path[PATH_MAX];
  moonlet_error ignored;
  return path_join(path, folder, name, &ignored) == MOONLET_OK && access(path, F_OK) == 0;
}

static moonlet_status read_text(moonlet_tokenizer *t, folder_part part, buffer *file,
                                moonlet_error *error) {
  if (slice_starts(buffer_slice(file), slice_of("version https://git-lfs")))
    return bad_file(error, "it is a Git LFS pointer; fetch the file itself with 'git lfs pull'");
  if (part.read_file)
    return part.read_file(t, file, error);
  json_work j = {error};
  cJSON *root = json_parse(&j, file->text, file->length);
  if (root)
    part.read_settings(&j, t, root);
  cJSON_Delete(root);
  return j.status;
}

static moonlet_status read_part(moonlet_tokenizer *t, const char *folder, folder_part part,
                                moonlet_error *error) {
  char path[PATH_MAX];
  buffer file = {0};
  TRY(path_within(path, folder, part.name, error));
  TRY(file_read_whole(path, LARGEST_TOKENIZER_FILE, &file.text, &file.length, error));
  moonlet_status status = read_text(t, part, &file, error);
  free(file.text);
  return status == MOONLET_OK ? status : error_within(error, "%s", path);
}

static moonlet_status read_merges_txt(moonlet_tokenizer *t, buffer *file, moonlet_error *error) {
  for (const char *at = file->text; *at; at += strspn(at, "\r\n")) {
    slice line = {at, strcspn(at, "\r\n")};
    if (line.length && !slice_starts(line, slice_of("#version")))
      TRY(vocabulary_add_merge_line(&t->vocabulary, line, error));
    at += line.length;
  }
  return MOONLET_OK;
}

static moonlet_status read_model_file(moonlet_tokenizer *t, buffer *file, moonlet_error *error) {
  return tokenizer_read_sentencepiece(t, buffer_slice(file), error);
}

static moonlet_status read_template(moonlet_tokenizer *t, buffer *file, moonlet_error *error) {
  return tokenizer_set_template(t, buffer_slice(file), error);
}

/* Without a tokenizer.json, only the class says how text is split. */
static void read_class(json_work *j, moonlet_tokenizer *t, const cJSON *root) {
  slice name = json_slice(root, "tokenizer_class");
  if (slice_starts(name, slice_of("Qwen2Tokenizer")))
    json_check(j, tokenizer_use_family(t, slice_of("qwen2"), j->error));
  else if (name.length && !slice_starts(name, slice_of("GPT2Tokenizer")))
    json_fail(j, "the class '%.*s' is not supported without a tokenizer.json", SLICE_SHOWN(name));
  t->prefix = json_flag(root, "add_prefix_space", false) ? PREFIX_ALWAYS : PREFIX_NEVER;
}

static moonlet_status read_vocab_and_merges(moonlet_tokenizer *t, const char *folder,
                                            moonlet_error *error) {
  TRY(read_part(t, folder, (folder_part){"vocab.json", read_vocab_json}, error));
  TRY(read_part(t, folder, (folder_part){"merges.txt", read_merges_txt}, error));
  if (has_file(folder, "tokenizer_config.json"))
    TRY(read_part(t, folder, (folder_part){"tokenizer_config.json", NULL, read_class}, error));
  return t->info.byte_level ? MOONLET_OK : tokenizer_use_family(t, slice_of("gpt-2"), error);
}

static moonlet_status make_special(moonlet_tokenizer *t, int32_t id, moonlet_error *error) {
  if (moonlet_tokenizer_token(t, id).kind != MOONLET_TOKEN_NORMAL)
    return MOONLET_OK;
  t->vocabulary.tokens.items[id].kind = MOONLET_TOKEN_CONTROL;
  return tokenizer_declare(t, (added_token){id, .special = true}, error);
}

static void read_named_tokens(json_work *j, moonlet_tokenizer *t, const cJSON *root) {
  static const char *const keys[] = {"bos_token", "eos_token", "unk_token", "pad_token"};
  int32_t *const ids[] = {&t->info.bos, &t->info.eos, &t->info.unknown, &t->info.padding};
  for (int i = 0; i < 4 && j->status == MOONLET_OK; i++) {
    const cJSON *item = json_find(root, keys[i]);
    slice spelling = json_slice(item, cJSON_IsObject(item) ? "content" : NULL);
    if (cJSON_HasObjectItem(root, keys[i]) && !(ids[i] == &t->info.bos && t->info.add_bos))
      *ids[i] = vocabulary_find(&t->vocabulary, spelling);
    json_check(j, make_special(t, *ids[i], j->error));
  }
}

static void read_added_tokens(json_work *j, moonlet_tokenizer *t, const cJSON *list) {
  vocabulary *v = &t->vocabulary;
  int count = v->tokens.count;
  JSON_EACH (j, item, cJSON_IsObject(list) ? list : NULL) {
    read_added_token(j, t, item, strtoll(item->string, NULL, 10));
  }
  if (j->status != MOONLET_OK || v->tokens.count == count ||
      !json_check(j, vocabulary_index_tokens(v, j->error)) || !v->scores)
    return;
  float *scores = realloc(v->scores, (size_t)v->tokens.count * sizeof *scores);
  json_allocated(j, scores != NULL);
  if (scores) {
    memset(scores + count, 0, (size_t)(v->tokens.count - count) * sizeof *scores);
    v->scores = scores;
  }
}

static void read_tokenizer_config(json_work *j, moonlet_tokenizer *t, const cJSON *root) {
  read_added_tokens(j, t, json_find(root, "added_tokens_decoder"));
  read_named_tokens(j, t, root);
  t->info.add_bos = json_flag(root, "add_bos_token", t->info.add_bos);
  slice text = json_slice(root, "chat_template");
  JSON_EACH (j, named, json_find(root, "chat_template")) {
    if (slice_is(json_slice(named, "name"), "default"))
      text = json_slice(named, "template");
  }
  if (j->status == MOONLET_OK && text.length)
    json_check(j, tokenizer_set_template(t, text, j->error));
}

static int32_t id_of(const moonlet_tokenizer *t, const cJSON *item) {
  bool valid = cJSON_IsNumber(item) && item->valueint >= 0;
  return valid && item->valueint < t->vocabulary.tokens.count ? item->valueint : NO_TOKEN;
}

static void read_generation_config(json_work *j, moonlet_tokenizer *t, const cJSON *root) {
  const cJSON *ends = json_find(root, "eos_token_id");
  tokenizer_add_stop(t, id_of(t, ends));
  JSON_EACH (j, item, ends) {
    tokenizer_add_stop(t, id_of(t, item));
  }
}

/* The model's own settings fill in what the tokenizer's leave out. */
static void read_model_config(json_work *j, moonlet_tokenizer *t, const cJSON *root) {
  read_generation_config(j, t, root);
  if (t->info.bos == NO_TOKEN)
    t->info.bos = id_of(t, json_find(root, "bos_token_id"));
  if (t->info.eos == NO_TOKEN && t->info.stop_count)
    t->info.eos = t->info.stops[0];
}

moonlet_status tokenizer_read_folder(moonlet_tokenizer *t, const char *path, moonlet_error *error) {
  static const folder_part settings[] = {
      {"special_tokens_map.json", NULL, read_named_tokens},
      {"tokenizer_config.json", NULL, read_tokenizer_config},
      {"chat_template.jinja", read_template},
      {"generation_config.json", NULL, read_generation_config},
      {"config.json", NULL, read_model_config},
  };
  bool complete = has_file(path, "tokenizer.json");
  if (complete)
    TRY(read_part(t, path, (folder_part){"tokenizer.json", read_tokenizer_json}, error));
  else if (has_file(path, "vocab.json"))
    TRY(read_vocab_and_merges(t, path, error));
  else if (has_file(path, "tokenizer.model"))
    TRY(read_part(t, path, (folder_part){"tokenizer.model", read_model_file}, error));
  else
    return MOONLET_OK;
  for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
    if (has_file(path, settings[i].name))
      TRY(read_part(t, path, settings[i], error));
  if (complete)
    return MOONLET_OK;
  TRY(make_special(t, t->info.bos, error));
  return make_special(t, t->info.eos, error);
}
