/* The patterns that cut text into words, and GGUF's names for them. */
#include "text/tokenizer.h"

#define SPLIT_WITH_NUMBERS(numbers)                                                                \
  "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" numbers                            \
  "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

const char GPT2_SPLIT[] =
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";
const char DIGIT_SPLIT[] = "\\p{N}";

enum { FAMILY_NAMES = 4, FAMILY_SPLITS = 2 };

typedef struct {
  const char *names[FAMILY_NAMES]; /* the first is the one that is written */
  const char *splits[FAMILY_SPLITS];
  bool composes, whole_words, add_bos;
} family;

static const family families[] = {
    {{"gpt-2", "phi-2"}, {GPT2_SPLIT}},
    {{"smollm", "starcoder", "refact"}, {DIGIT_SPLIT, GPT2_SPLIT}},
    {{"llama-bpe", "llama3", "llama-v3"},
     {SPLIT_WITH_NUMBERS("\\p{N}{1,3}")},
     .whole_words = true,
     .add_bos = true},
    {{"dbrx", "smaug-bpe"}, {SPLIT_WITH_NUMBERS("\\p{N}{1,3}")}},
    {{"qwen2", "deepseek-r1-qwen"}, {SPLIT_WITH_NUMBERS("\\p{N}")}, .composes = true},
};
enum { FAMILY_COUNT = sizeof families / sizeof *families };

/* PCRE2's \s also takes U+180E, which Unicode no longer counts as a space. */
static bool translate(const char *pattern, buffer *out) {
  bool fits = buffer_reserve(out, 0);
  for (const char *at = pattern; *at && fits;) {
    slice part = {at, at[0] == '\\' && at[1] ? 2 : 1};
    at += part.length;
    if (PCRE2_MINOR >= 40 && (slice_is(part, "\\s") || slice_is(part, "\\S")))
      part = slice_of(part.text[1] == 's' ? "\\p{White_Space}" : "\\P{White_Space}");
    fits = buffer_add(out, part);
  }
  return fits;
}

moonlet_status tokenizer_add_split(moonlet_tokenizer *t, const char *pattern,
                                   moonlet_error *error) {
  if (t->split_count == MOST_SPLITS)
    return bad_file(error, "there are more than %d pre-tokenizers", MOST_SPLITS);
  split_rule *split = &t->splits[t->split_count++];
  buffer own = {0};
  split->pattern = strdup(pattern);
  if (!split->pattern || !translate(pattern, &own)) {
    free(own.text);
    return out_of_memory(error);
  }
  int problem;
  size_t offset;
  uint32_t flags = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  split->code = pcre2_compile((PCRE2_SPTR)own.text, own.length, flags, &problem, &offset, NULL);
  free(own.text);
  if (!split->code && problem == PCRE2_ERROR_HEAP_FAILED)
    return out_of_memory(error);
  if (!split->code) {
    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(problem, reason, sizeof reason);
    return bad_file(error, "the pre-tokenizer's pattern '%s' is not valid: %s", pattern, reason);
  }
  /* Where code cannot be generated, matching is only slower. */
  pcre2_jit_compile(split->code, PCRE2_JIT_COMPLETE);
  return MOONLET_OK;
}

static const family *find_family(slice name) {
  for (const family *f = families; f < families + FAMILY_COUNT; f++)
    for (int i = 0; i < FAMILY_NAMES && f->names[i]; i++)
      if (slice_is(name, f->names[i]))
        return f;
  return NULL;
}

moonlet_status tokenizer_use_family(moonlet_tokenizer *t, slice name, moonlet_error *error) {
  const family *f = find_family(name);
  if (!f) {
    error_set(error, MOONLET_BAD_FILE,
              "the pre-tokenizer '%.*s' is not supported; these are:", SLICE_SHOWN(name));
    for (int i = 0; i < FAMILY_COUNT; i++)
      error_append(error, "%s %s", i ? "," : "", families[i].names[0]);
    return MOONLET_BAD_FILE;
  }
  t->info.byte_level = true;
  t->info.add_bos = f->add_bos;
  t->whole_words = f->whole_words;
  if (f->composes)
    t->normalizers[t->normalizer_count++] = NORMALIZE_NFC;
  for (int i = 0; i < FAMILY_SPLITS && f->splits[i]; i++)
    TRY(tokenizer_add_split(t, f->splits[i], error));
  return MOONLET_OK;
}

static bool splits_like(const moonlet_tokenizer *t, const family *f) {
  int count = 0;
  for (; count < FAMILY_SPLITS && f->splits[count]; count++)
    if (count == t->split_count || strcmp(t->splits[count].pattern, f->splits[count]) != 0)
      return false;
  return count == t->split_count && f->whole_words == t->whole_words;
}

const char *tokenizer_family(const moonlet_tokenizer *t) {
  for (int i = 0; i < t->normalizer_count; i++)
    if (t->normalizers[i] > NORMALIZE_NFC && t->normalizers[i] <= NORMALIZE_NFKD)
      return NULL;
  if (!t->info.byte_level)
    return t->split_count || t->whole_words ? NULL : "default";
  for (const family *f = families; f < families + FAMILY_COUNT; f++)
    if (splits_like(t, f) && !t->info.space_prefix)
      return f->names[0];
  return NULL;
}
