/* Tokens by id and by spelling, and the merges that join them. */
#ifndef TEXT_VOCABULARY_H
#define TEXT_VOCABULARY_H

#include "base/file.h"
#include "moonlet/text.h"
#include "text/slice.h"

enum { NO_TOKEN = MOONLET_NO_TOKEN, NO_MERGE = -1 };
enum { LONGEST_TOKEN = 4096, MOST_MERGES = 1 << 22, LARGEST_TOKENIZER_FILE = 128 << 20 };

/* How SentencePiece spells a space. */
#define SPACE_SIGN "\xE2\x96\x81"

typedef struct {
  uint32_t offset;
  uint16_t length;
  uint8_t kind;
} token_entry;

typedef struct {
  int32_t left, right, result;
} merge_rule;

/* Open addressing; a slot holds an index, or -1. */
typedef struct {
  int32_t *slots;
  uint32_t size;
} index_table;

typedef struct {
  buffer spellings;
  LIST(token_entry) tokens;
  LIST(merge_rule) merges;
  index_table by_spelling, by_pair;
  float *scores;  /* by id; only SentencePiece has them */
  bool by_scores; /* they, not the order of the merges, decide what is joined first */
} vocabulary;

/* One is built in this order: tokens, their index, merges, their index. */
moonlet_status vocabulary_set(vocabulary *v, int64_t id, slice spelling, moonlet_token_kind kind,
                              moonlet_error *error);
moonlet_status vocabulary_index_tokens(vocabulary *v, moonlet_error *error);
moonlet_status vocabulary_add_merge(vocabulary *v, slice left, slice right, moonlet_error *error);
/* From both spellings with a space between them. */
moonlet_status vocabulary_add_merge_line(vocabulary *v, slice line, moonlet_error *error);
/* Adds every way to join two tokens into a third, ordered by `scores`. */
moonlet_status vocabulary_merges_from_scores(vocabulary *v, moonlet_error *error);
moonlet_status vocabulary_scores_from_merges(vocabulary *v, moonlet_error *error);
moonlet_status vocabulary_index_merges(vocabulary *v, moonlet_error *error);
int64_t vocabulary_bytes(const vocabulary *v);
void vocabulary_clear(vocabulary *v);

int32_t vocabulary_find(const vocabulary *v, slice spelling);
/* The merge's rank, or NO_MERGE. */
int32_t vocabulary_find_merge(const vocabulary *v, int32_t left, int32_t right);

static inline slice vocabulary_spelling(const vocabulary *v, int32_t id) {
  return (slice){v->spellings.text + v->tokens.items[id].offset, v->tokens.items[id].length};
}

#endif
