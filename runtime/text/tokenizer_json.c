/* The model and the added tokens of a tokenizer.json. */
#include "text/hugging_face.h"
#include "text/json_scan.h"

static moonlet_status check_scan(const json_scan *s, const char *what, moonlet_error *error) {
  return s->broken ? bad_file(error, "%s is cut off or is not valid JSON", what) : MOONLET_OK;
}

static moonlet_status read_tokens(vocabulary *v, json_scan s, bool byte_fallback,
                                  moonlet_error *error) {
  scan_expect(&s, '{');
  while (scan_more(&s, '}')) {
    slice spelling = scan_string(&s);
    scan_expect(&s, ':');
    int64_t id = scan_integer(&s);
    bool is_byte = byte_fallback && byte_of_token(spelling) >= 0;
    TRY(vocabulary_set(v, id, spelling, is_byte ? MOONLET_TOKEN_BYTE : MOONLET_TOKEN_NORMAL,
                       error));
  }
  TRY(check_scan(&s, "the vocabulary", error));
  return vocabulary_index_tokens(v, error);
}

moonlet_status read_vocab_json(moonlet_tokenizer *t, buffer *file, moonlet_error *error) {
  return read_tokens(&t->vocabulary, (json_scan){file->text}, false, error);
}

/* Each is a list of two tokens or, in older files, one string. */
static moonlet_status read_merges(vocabulary *v, json_scan s, moonlet_error *error) {
  scan_expect(&s, '[');
  while (scan_more(&s, ']')) {
    if (scan_peek(&s) == '"') {
      TRY(vocabulary_add_merge_line(v, scan_string(&s), error));
      continue;
    }
    scan_expect(&s, '[');
    slice left = scan_string(&s);
    scan_expect(&s, ',');
    slice right = scan_string(&s);
    scan_expect(&s, ']');
    if (!s.broken)
      TRY(vocabulary_add_merge(v, left, right, error));
  }
  return check_scan(&s, "the list of merges", error);
}

void read_added_token(json_work *j, moonlet_tokenizer *t, const cJSON *item, int64_t id) {
  vocabulary *v = &t->vocabulary;
  moonlet_token known = moonlet_tokenizer_token(t, id);
  slice content = json_slice(item, "content");
  if (j->status != MOONLET_OK || known.special || known.kind == MOONLET_TOKEN_ADDED)
    return;
  if (known.length && !slice_equal(content, (slice){known.spelling, known.length})) {
    json_fail(j, "the added token '%.*s' has the id of another token", SLICE_SHOWN(content));
    return;
  }
  bool special = json_flag(item, "special", false);
  moonlet_token_kind kind = special ? MOONLET_TOKEN_CONTROL : MOONLET_TOKEN_ADDED;
  if (!json_check(j, vocabulary_set(v, id, content, kind, j->error)))
    return;
  added_token token = {(int32_t)id,
                       special,
                       json_flag(item, "normalized", !special),
                       json_flag(item, "single_word", false),
                       json_flag(item, "lstrip", false),
                       json_flag(item, "rstrip", false)};
  json_check(j, tokenizer_declare(t, token, j->error));
}

static void check_model(json_work *j, const cJSON *model) {
  static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
  slice type = json_slice(model, "type");
  if (type.length && !slice_is(type, "BPE"))
    json_fail(j, "the model '%.*s' is not supported; only BPE is", SLICE_SHOWN(type));
  for (int i = 0; i < 2; i++)
    if (json_slice(model, affixes[i]).length)
      json_fail(j, "BPE with %s is not supported", affixes[i]);
}

/* The two long members of the model. They are scanned, and cJSON gets the rest. */
typedef struct {
  json_scan begin, end;
} long_member;

static long_member find_long_member(json_scan s, const char *key) {
  if (!scan_find(&s, "model") || !scan_find(&s, key))
    return (long_member){{s.at, true}, {s.at, true}};
  long_member member = {s, s};
  scan_skip(&member.end);
  return member;
}

static cJSON *parse_rest(json_work *j, const buffer *file, long_member a, long_member b) {
  long_member in_order[] = {a.begin.at < b.begin.at ? a : b, a.begin.at < b.begin.at ? b : a};
  buffer rest = {0};
  const char *from = file->text;
  bool fits = true;
  for (int i = 0; i < 2; i++) {
    if (in_order[i].end.broken)
      continue;
    fits = fits && buffer_add(&rest, (slice){from, (size_t)(in_order[i].begin.at - from)}) &&
           buffer_add(&rest, slice_of("0"));
    from = in_order[i].end.at;
  }
  fits = fits && buffer_add(&rest, (slice){from, (size_t)(file->text + file->length - from) + 1});
  cJSON *root = json_allocated(j, fits) ? json_parse(j, rest.text, rest.length - 1) : NULL;
  free(rest.text);
  return root;
}

static void read_model(json_work *j, moonlet_tokenizer *t, const cJSON *root, json_scan tokens,
                       json_scan merges) {
  vocabulary *v = &t->vocabulary;
  const cJSON *model = json_object(j, root, "model");
  check_model(j, model);
  if (j->status != MOONLET_OK ||
      !json_check(j, read_tokens(v, tokens, json_flag(model, "byte_fallback", false), j->error)) ||
      !json_check(j, read_merges(v, merges, j->error)))
    return;
  t->whole_words = json_flag(model, "ignore_merges", false);
  t->fuses_unknown = json_flag(model, "fuse_unk", false);
  t->fallback = t->info.unknown = vocabulary_find(v, json_slice(model, "unk_token"));
  JSON_EACH (j, item, json_find(root, "added_tokens")) {
    read_added_token(j, t, item, json_integer(j, item, "id", 0, MOONLET_MOST_TOKENS - 1));
  }
  if (j->status == MOONLET_OK && json_check(j, vocabulary_index_tokens(v, j->error)))
    read_pipeline(j, t, root);
}

moonlet_status read_tokenizer_json(moonlet_tokenizer *t, buffer *file, moonlet_error *error) {
  json_work j = {error};
  long_member tokens = find_long_member((json_scan){file->text}, "vocab");
  long_member merges = find_long_member((json_scan){file->text}, "merges");
  cJSON *root = parse_rest(&j, file, tokens, merges);
  if (root)
    read_model(&j, t, root, tokens.begin, merges.begin);
  cJSON_Delete(root);
  return j.status;
}
