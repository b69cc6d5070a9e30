/* Tokenizers: byte-level BPE and SentencePiece BPE. Once loaded, one may serve several threads. */
#ifndef MOONLET_TEXT_H
#define MOONLET_TEXT_H

#include "moonlet/base.h"

typedef struct moonlet_tokenizer moonlet_tokenizer;

/* From a GGUF file or a Hugging Face folder. Gives NULL, and no error, if that holds none. */
moonlet_status moonlet_tokenizer_load(const char *path, moonlet_tokenizer **tokenizer,
                                      moonlet_error *error);
void moonlet_tokenizer_release(moonlet_tokenizer *tokenizer);

enum { MOONLET_NO_TOKEN = -1, MOONLET_MOST_TOKENS = 1 << 22, MOONLET_MOST_STOPS = 16 };

typedef struct {
  int32_t size, merge_count;
  int32_t bos, eos, unknown, padding;            /* or MOONLET_NO_TOKEN */
  int32_t stop_count, stops[MOONLET_MOST_STOPS]; /* the ids that its files say end a text */
  bool add_bos;                                  /* the model expects `bos` before a text */
  bool byte_level;                               /* else SentencePiece */
  bool space_prefix;                             /* a space is put before a text */
  const char *family;                            /* GGUF's name for its pre-tokenizer, or NULL */
  const char *chat_template;                     /* or NULL */
  int64_t bytes;                                 /* of memory that it holds */
} moonlet_tokenizer_info;

const moonlet_tokenizer_info *moonlet_tokenizer_get_info(const moonlet_tokenizer *tokenizer);

/* What becomes of the spelling of a special token. */
typedef enum {
  MOONLET_SPECIAL_AS_ID,
  MOONLET_SPECIAL_AS_TEXT,
  MOONLET_SPECIAL_UNLESS_ESCAPED, /* the text may hold parts from moonlet_tokenizer_escape */
} moonlet_special;

/* Adds no token of its own, and refuses invalid UTF-8. The caller frees the ids. */
moonlet_status moonlet_tokenizer_encode(const moonlet_tokenizer *tokenizer, const char *text,
                                        size_t length, moonlet_special special, int32_t **ids,
                                        size_t *count, moonlet_error *error);
/* Breaks each special token's spelling with a byte that UTF-8 never uses. `escaped` has room for
 * twice the length; gives how much is used. */
size_t moonlet_tokenizer_escape(const moonlet_tokenizer *tokenizer, const char *text, size_t length,
                                char *escaped);

/* Numbered as in GGUF. */
typedef enum {
  MOONLET_TOKEN_NORMAL = 1,
  MOONLET_TOKEN_UNKNOWN,
  MOONLET_TOKEN_CONTROL,
  MOONLET_TOKEN_ADDED,
  MOONLET_TOKEN_UNUSED,
  MOONLET_TOKEN_BYTE,
} moonlet_token_kind;

typedef struct {
  const char *spelling; /* as in the vocabulary, with no 0 after it */
  size_t length;
  moonlet_token_kind kind;
  bool special;
  float score; /* of two merges, the one whose result scores higher comes first */
} moonlet_token;

/* An id outside the vocabulary is unused and empty, since models pad theirs. */
moonlet_token moonlet_tokenizer_token(const moonlet_tokenizer *tokenizer, int64_t id);
/* Writes the bytes that the token stands for, at most its `length`, and gives their number. */
size_t moonlet_tokenizer_piece(const moonlet_tokenizer *tokenizer, int64_t id, char *bytes);
/* The two ids that a merge joins; `rank` is below `merge_count`. */
void moonlet_tokenizer_merge(const moonlet_tokenizer *tokenizer, int32_t rank, int32_t pair[2]);

#endif
