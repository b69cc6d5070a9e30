/* The steps around the model in a tokenizer.json. Whatever would change the ids is either
 * followed or refused. */
#include "text/hugging_face.h"

static bool is_type(const cJSON *step, const char *type) {
  return slice_is(json_slice(step, "type"), type);
}

static void refuse(json_work *j, const char *what, const cJSON *step, const char *how) {
  slice type = json_slice(step, "type");
  json_fail(j, "the %s '%.*s' is not supported%s", what, SLICE_SHOWN(type), how);
}

typedef void (*step_reader)(json_work *j, moonlet_tokenizer *t, const cJSON *step);

static void read_steps(json_work *j, moonlet_tokenizer *t, const cJSON *step, const char *list,
                       step_reader read) {
  if (is_type(step, "Sequence")) {
    JSON_EACH (j, inner, json_find(step, list)) {
      read_steps(j, t, inner, list, read);
    }
  } else if (step) {
    read(j, t, step);
  }
}

static void read_normalizer(json_work *j, moonlet_tokenizer *t, const cJSON *step) {
  static const char *const types[] = {"NFC", "NFD", "NFKC", "NFKD", "Prepend", "Replace"};
  normalizer kind = NORMALIZE_NFC;
  while (kind < NORMALIZE_SPACES_TO_SIGNS && !is_type(step, types[kind]))
    kind++;
  if (!is_type(step, types[kind]))
    refuse(j, "normalizer", step, "");
  else if (kind == NORMALIZE_PREPEND_SIGN && !slice_is(json_slice(step, "prepend"), SPACE_SIGN))
    refuse(j, "normalizer", step, ", except to prepend " SPACE_SIGN);
  else if (kind == NORMALIZE_SPACES_TO_SIGNS &&
           !(slice_is(json_slice(json_find(step, "pattern"), "String"), " ") &&
             slice_is(json_slice(step, "content"), SPACE_SIGN)))
    refuse(j, "normalizer", step, ", except to turn spaces into " SPACE_SIGN);
  else if (t->normalizer_count == MOST_NORMALIZERS)
    json_fail(j, "there are more than %d normalizers", MOST_NORMALIZERS);
  else
    t->normalizers[t->normalizer_count++] = kind;
}

static void add_split(json_work *j, moonlet_tokenizer *t, const char *pattern) {
  json_check(j, tokenizer_add_split(t, pattern, j->error));
}

static void read_byte_level(json_work *j, moonlet_tokenizer *t, const cJSON *step) {
  t->info.byte_level = true;
  t->prefix = json_flag(step, "add_prefix_space", true) ? PREFIX_ALWAYS : PREFIX_NEVER;
  if (t->prefix == PREFIX_ALWAYS && t->split_count)
    refuse(j, "pre-tokenizer", step, " with add_prefix_space after another one");
  else if (json_flag(step, "use_regex", true))
    add_split(j, t, GPT2_SPLIT);
}

static void read_metaspace(json_work *j, moonlet_tokenizer *t, const cJSON *step) {
  slice scheme = json_slice(step, "prepend_scheme");
  if (!slice_is(json_slice(step, "replacement"), SPACE_SIGN) || t->split_count)
    refuse(j, "pre-tokenizer", step, ", except first and with " SPACE_SIGN);
  if (slice_is(scheme, "never") || !json_flag(step, "add_prefix_space", true))
    t->prefix = PREFIX_NEVER;
  else
    t->prefix = slice_is(scheme, "first") ? PREFIX_FIRST : PREFIX_ALWAYS;
  t->splits_at_signs = json_flag(step, "split", true);
  t->has_signs = true;
}

static void read_split(json_work *j, moonlet_tokenizer *t, const cJSON *step) {
  slice pattern = json_slice(json_find(step, "pattern"), "Regex");
  if (pattern.length && slice_is(json_slice(step, "behavior"), "Isolated"))
    add_split(j, t, pattern.text);
  else
    refuse(j, "pre-tokenizer", step, ", except with a Regex and the behavior Isolated");
}

static void read_pre_tokenizer(json_work *j, moonlet_tokenizer *t, const cJSON *step) {
  if (t->info.byte_level || t->splits_at_signs)
    refuse(j, "pre-tokenizer", step, " after ByteLevel or Metaspace");
  else if (is_type(step, "ByteLevel"))
    read_byte_level(j, t, step);
  else if (is_type(step, "Metaspace"))
    read_metaspace(j, t, step);
  else if (is_type(step, "Split"))
    read_split(j, t, step);
  else if (is_type(step, "Digits"))
    add_split(j, t, json_flag(step, "individual_digits", false) ? DIGIT_SPLIT : "\\p{N}+");
  else
    refuse(j, "pre-tokenizer", step, "");
}

/* Encoding adds nothing, so all that matters is the token that a text starts with. */
static void read_post_processor(json_work *j, moonlet_tokenizer *t, const cJSON *step) {
  (void)j;
  const cJSON *first = json_first(json_find(step, "single"));
  slice spelling = json_slice(first ? json_find(first, "SpecialToken") : NULL, "id");
  if (is_type(step, "TemplateProcessing") && spelling.length) {
    t->info.bos = vocabulary_find(&t->vocabulary, spelling);
    t->info.add_bos = true;
  }
}

void read_pipeline(json_work *j, moonlet_tokenizer *t, const cJSON *root) {
  read_steps(j, t, json_find(root, "normalizer"), "normalizers", read_normalizer);
  read_steps(j, t, json_find(root, "pre_tokenizer"), "pretokenizers", read_pre_tokenizer);
  read_steps(j, t, json_find(root, "post_processor"), "processors", read_post_processor);
  bool signs = t->has_signs;
  for (int i = 0; i < t->normalizer_count; i++)
    signs |= t->normalizers[i] == NORMALIZE_SPACES_TO_SIGNS;
  if (signs == t->info.byte_level)
    json_fail(j, "it must be either byte-level BPE or SentencePiece BPE");
}
