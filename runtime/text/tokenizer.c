/* Loading, whatever the source. */
#include "text/tokenizer.h"

#include <sys/stat.h>

moonlet_status tokenizer_declare(moonlet_tokenizer *t, added_token token, moonlet_error *error) {
  return LIST_PUSH(t->declared, token) ? MOONLET_OK : out_of_memory(error);
}

moonlet_status tokenizer_declare_by_kind(moonlet_tokenizer *t, moonlet_error *error) {
  for (int32_t id = 0; id < t->vocabulary.tokens.count; id++) {
    moonlet_token token = moonlet_tokenizer_token(t, id);
    if (token.special || token.kind == MOONLET_TOKEN_ADDED)
      TRY(tokenizer_declare(t, (added_token){id, token.special}, error));
  }
  return MOONLET_OK;
}

moonlet_status tokenizer_use_sentencepiece(moonlet_tokenizer *t, bool prefix,
                                           moonlet_error *error) {
  if (prefix)
    t->normalizers[t->normalizer_count++] = NORMALIZE_PREPEND_SIGN;
  t->normalizers[t->normalizer_count++] = NORMALIZE_SPACES_TO_SIGNS;
  t->fuses_unknown = t->info.add_bos = true;
  for (int32_t id = 0; id < t->vocabulary.tokens.count; id++)
    if (t->vocabulary.tokens.items[id].kind == MOONLET_TOKEN_UNKNOWN)
      t->fallback = t->info.unknown = id;
  return vocabulary_merges_from_scores(&t->vocabulary, error);
}

void tokenizer_add_stop(moonlet_tokenizer *t, int64_t id) {
  moonlet_tokenizer_info *info = &t->info;
  for (int i = 0; i < info->stop_count; i++)
    if (info->stops[i] == id)
      return;
  if (id >= 0 && id < t->vocabulary.tokens.count && info->stop_count < MOONLET_MOST_STOPS)
    info->stops[info->stop_count++] = (int32_t)id;
}

moonlet_status tokenizer_set_template(moonlet_tokenizer *t, slice text, moonlet_error *error) {
  free((void *)t->info.chat_template);
  t->info.chat_template = strndup(text.text, text.length);
  return t->info.chat_template ? MOONLET_OK : out_of_memory(error);
}

static moonlet_status index_added(moonlet_tokenizer *t, buffer room[2], moonlet_error *error) {
  for (int i = 0; i < t->declared.count; i++) {
    added_token token = t->declared.items[i];
    slice pattern = vocabulary_spelling(&t->vocabulary, token.id);
    if (token.special)
      TRY(added_put(&t->special, token, pattern, error));
    if (token.normalized)
      TRY(tokenizer_normalize(t, &pattern, room, error));
    TRY(added_put(&t->added[token.normalized], token, pattern, error));
  }
  added_sort(&t->added[0]);
  added_sort(&t->added[1]);
  added_sort(&t->special);
  return MOONLET_OK;
}

static bool has_inner_sign(slice spelling) {
  slice sign = slice_of(SPACE_SIGN);
  while (slice_starts(spelling, sign))
    spelling = slice_part(spelling, sign.length, spelling.length);
  return memmem(spelling.text, spelling.length, sign.text, sign.length) != NULL;
}

static void index_bytes(moonlet_tokenizer *t) {
  const vocabulary *v = &t->vocabulary;
  for (int byte = 0; byte < 256; byte++) {
    char spelling[2];
    size_t length = spell_bytes((slice){&(char){(char)byte}, 1}, spelling);
    t->byte_ids[byte] =
        t->info.byte_level ? vocabulary_find(v, (slice){spelling, length}) : NO_TOKEN;
  }
  if (t->info.byte_level)
    return;
  t->signs_lead = vocabulary_find(v, slice_of(SPACE_SIGN)) != NO_TOKEN && !t->whole_words;
  for (int32_t id = 0; id < v->tokens.count; id++) {
    slice spelling = vocabulary_spelling(v, id);
    if (v->tokens.items[id].kind == MOONLET_TOKEN_BYTE && byte_of_token(spelling) >= 0)
      t->byte_ids[byte_of_token(spelling)] = id;
    else if (v->tokens.items[id].kind == MOONLET_TOKEN_NORMAL && has_inner_sign(spelling))
      t->signs_lead = false;
  }
}

static moonlet_status finish(moonlet_tokenizer *t, moonlet_error *error) {
  vocabulary *v = &t->vocabulary;
  moonlet_tokenizer_info *info = &t->info;
  TRY(vocabulary_index_merges(v, error));
  if (!info->byte_level && !v->scores)
    TRY(vocabulary_scores_from_merges(v, error));
  index_bytes(t);
  tokenizer_add_stop(t, info->eos);
  info->size = v->tokens.count;
  info->merge_count = v->merges.count;
  info->add_bos = info->add_bos && info->bos != NO_TOKEN;
  info->space_prefix = t->prefix != PREFIX_NEVER;
  for (int i = 0; i < t->normalizer_count; i++)
    info->space_prefix |= t->normalizers[i] == NORMALIZE_PREPEND_SIGN;
  info->family = tokenizer_family(t);
  info->bytes = vocabulary_bytes(v);
  buffer room[2] = {0};
  moonlet_status status = index_added(t, room, error);
  free(room[0].text);
  free(room[1].text);
  return status;
}

moonlet_status moonlet_tokenizer_load(const char *path, moonlet_tokenizer **tokenizer,
                                      moonlet_error *error) {
  *tokenizer = NULL;
  struct stat about;
  if (stat(path, &about) != 0)
    return fail_file(error, path, "open");
  moonlet_tokenizer *t = calloc(1, sizeof *t);
  if (!t)
    return out_of_memory(error);
  t->fallback = t->info.bos = t->info.eos = t->info.unknown = t->info.padding = NO_TOKEN;
  moonlet_status status = S_ISDIR(about.st_mode) ? tokenizer_read_folder(t, path, error)
                                                 : tokenizer_read_gguf(t, path, error);
  bool found = status == MOONLET_OK && t->vocabulary.tokens.count;
  if (found && finish(t, error) != MOONLET_OK)
    status = error_within(error, "%s", path);
  if (found && status == MOONLET_OK)
    *tokenizer = t;
  else
    moonlet_tokenizer_release(t);
  return status;
}

void moonlet_tokenizer_release(moonlet_tokenizer *tokenizer) {
  if (!tokenizer)
    return;
  vocabulary_clear(&tokenizer->vocabulary);
  free(tokenizer->declared.items);
  added_clear(&tokenizer->added[0]);
  added_clear(&tokenizer->added[1]);
  added_clear(&tokenizer->special);
  for (int i = 0; i < tokenizer->split_count; i++) {
    free(tokenizer->splits[i].pattern);
    pcre2_code_free(tokenizer->splits[i].code);
  }
  free((void *)tokenizer->info.chat_template);
  free(tokenizer);
}

const moonlet_tokenizer_info *moonlet_tokenizer_get_info(const moonlet_tokenizer *tokenizer) {
  return &tokenizer->info;
}
