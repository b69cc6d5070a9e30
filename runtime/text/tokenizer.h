/* A text passes through added tokens, the normalizer, the splits and then BPE. Each loader fills
 * in what its files declare. */
#ifndef TEXT_TOKENIZER_H
#define TEXT_TOKENIZER_H

#include "text/added.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MOST_SPLITS = 8, MOST_NORMALIZERS = 8 };
#define ESCAPE_MARK '\xFF'

typedef enum {
  NORMALIZE_NFC,
  NORMALIZE_NFD,
  NORMALIZE_NFKC,
  NORMALIZE_NFKD,
  NORMALIZE_PREPEND_SIGN,
  NORMALIZE_SPACES_TO_SIGNS,
} normalizer;

/* Which stretches between added tokens get a space before them, if they have none. */
typedef enum { PREFIX_NEVER, PREFIX_FIRST, PREFIX_ALWAYS } prefix_rule;

/* Matches become pieces, and so does what lies between them. */
typedef struct {
  char *pattern;
  pcre2_code *code;
} split_rule;

struct moonlet_tokenizer {
  moonlet_tokenizer_info info;
  vocabulary vocabulary;
  LIST(added_token) declared; /* while loading; they have no patterns yet */
  added_set added[2];         /* those matched before normalizing, and after */
  added_set special;          /* as they are spelled, for escaping */

  int normalizer_count, split_count;
  normalizer normalizers[MOST_NORMALIZERS];
  prefix_rule prefix;
  split_rule splits[MOST_SPLITS];
  bool has_signs;       /* the pre-tokenizer spells spaces as SPACE_SIGN */
  bool splits_at_signs; /* every SPACE_SIGN starts a word */
  bool signs_lead;      /* no token has one after another character, so words can be cut there */

  bool whole_words; /* a word that is a token needs no merges */
  bool fuses_unknown;
  int32_t fallback; /* for what has no token; NO_TOKEN drops it */
  int32_t byte_ids[256];
};

/* Each leaves the vocabulary empty if it finds no tokenizer. */
moonlet_status tokenizer_read_gguf(moonlet_tokenizer *t, const char *path, moonlet_error *error);
moonlet_status tokenizer_read_folder(moonlet_tokenizer *t, const char *path, moonlet_error *error);
moonlet_status tokenizer_read_sentencepiece(moonlet_tokenizer *t, slice file, moonlet_error *error);

moonlet_status tokenizer_declare(moonlet_tokenizer *t, added_token token, moonlet_error *error);
/* Declares every control, unknown and added token of the vocabulary. */
moonlet_status tokenizer_declare_by_kind(moonlet_tokenizer *t, moonlet_error *error);
/* Takes it as scored tokens, with or without a space before each stretch of text. */
moonlet_status tokenizer_use_sentencepiece(moonlet_tokenizer *t, bool prefix, moonlet_error *error);
void tokenizer_add_stop(moonlet_tokenizer *t, int64_t id);
moonlet_status tokenizer_set_template(moonlet_tokenizer *t, slice text, moonlet_error *error);

extern const char GPT2_SPLIT[], DIGIT_SPLIT[];
moonlet_status tokenizer_add_split(moonlet_tokenizer *t, const char *pattern, moonlet_error *error);
/* Sets up the byte-level tokenizer that GGUF knows by this name. */
moonlet_status tokenizer_use_family(moonlet_tokenizer *t, slice name, moonlet_error *error);
/* NULL if GGUF has no name for how it splits. */
const char *tokenizer_family(const moonlet_tokenizer *t);

/* Gives the text itself, or what it leaves in one of the buffers. */
moonlet_status tokenizer_normalize(const moonlet_tokenizer *t, slice *text, buffer room[2],
                                   moonlet_error *error);
bool add_with_signs(buffer *out, slice text);

/* How a byte-level vocabulary spells the bytes, in at most twice their number; gives the length. */
size_t spell_bytes(slice bytes, char *spelling);
/* The byte that SentencePiece's "<0x0A>" stands for, or -1. */
int byte_of_token(slice spelling);

#endif
