#include "text/vocabulary.h"

#include <inttypes.h>
#include <xxhash.h>

moonlet_status vocabulary_set(vocabulary *v, int64_t id, slice spelling, moonlet_token_kind kind,
                              moonlet_error *error) {
  if (id < 0 || id >= MOONLET_MOST_TOKENS)
    return bad_file(error, "token id %" PRId64 " is outside 0 to %d", id, MOONLET_MOST_TOKENS - 1);
  if (spelling.length > LONGEST_TOKEN)
    return bad_file(error, "token %" PRId64 " is longer than %d bytes", id, LONGEST_TOKEN);
  if (v->spellings.length > LARGEST_TOKENIZER_FILE)
    return bad_file(error, "its tokens take more than %s", BYTES_TEXT(LARGEST_TOKENIZER_FILE));
  while (v->tokens.count <= id)
    if (!LIST_PUSH(v->tokens, (token_entry){.kind = MOONLET_TOKEN_UNUSED}))
      return out_of_memory(error);
  v->tokens.items[id] =
      (token_entry){(uint32_t)v->spellings.length, (uint16_t)spelling.length, (uint8_t)kind};
  return buffer_add(&v->spellings, spelling) ? MOONLET_OK : out_of_memory(error);
}

static moonlet_status table_new(index_table *table, int count, moonlet_error *error) {
  free(table->slots);
  table->size = 2 * (uint32_t)count + 1;
  table->slots = malloc(table->size * sizeof *table->slots);
  if (!table->slots)
    return out_of_memory(error);
  memset(table->slots, 0xFF, table->size * sizeof *table->slots);
  return MOONLET_OK;
}

static int32_t *first_slot(const index_table *table, uint64_t hash) {
  return table->slots + ((hash >> 32) * table->size >> 32);
}

static int32_t *next_slot(const index_table *table, int32_t *slot) {
  return slot + 1 == table->slots + table->size ? table->slots : slot + 1;
}

static int32_t *spelling_slot(const vocabulary *v, slice spelling) {
  int32_t *slot = first_slot(&v->by_spelling, XXH3_64bits(spelling.text, spelling.length));
  while (*slot != NO_TOKEN && !slice_equal(vocabulary_spelling(v, *slot), spelling))
    slot = next_slot(&v->by_spelling, slot);
  return slot;
}

static int32_t *pair_slot(const vocabulary *v, int32_t left, int32_t right) {
  uint64_t hash = ((uint64_t)left << 22 | (uint64_t)right) * 0x9E3779B97F4A7C15U;
  int32_t *slot = first_slot(&v->by_pair, (hash ^ hash >> 29) * 0xBF58476D1CE4E5B9U);
  while (*slot != NO_MERGE &&
         (v->merges.items[*slot].left != left || v->merges.items[*slot].right != right))
    slot = next_slot(&v->by_pair, slot);
  return slot;
}

int32_t vocabulary_find(const vocabulary *v, slice spelling) {
  return *spelling_slot(v, spelling);
}

int32_t vocabulary_find_merge(const vocabulary *v, int32_t left, int32_t right) {
  return *pair_slot(v, left, right);
}

moonlet_status vocabulary_index_tokens(vocabulary *v, moonlet_error *error) {
  if (!v->tokens.count)
    return bad_file(error, "the vocabulary is empty");
  TRY(table_new(&v->by_spelling, v->tokens.count, error));
  /* Of two tokens with one spelling, the first is found. */
  for (int32_t id = v->tokens.count - 1; id >= 0; id--)
    if (v->tokens.items[id].length)
      *spelling_slot(v, vocabulary_spelling(v, id)) = id;
  return MOONLET_OK;
}

moonlet_status vocabulary_index_merges(vocabulary *v, moonlet_error *error) {
  TRY(table_new(&v->by_pair, v->merges.count, error));
  for (int32_t rank = 0; rank < v->merges.count; rank++)
    *pair_slot(v, v->merges.items[rank].left, v->merges.items[rank].right) = rank;
  return MOONLET_OK;
}

static moonlet_status add_rule(vocabulary *v, merge_rule rule, moonlet_error *error) {
  if (v->merges.count == MOST_MERGES)
    return bad_file(error, "it has more than %d merges", MOST_MERGES);
  return LIST_PUSH(v->merges, rule) ? MOONLET_OK : out_of_memory(error);
}

moonlet_status vocabulary_add_merge(vocabulary *v, slice left, slice right, moonlet_error *error) {
  size_t end = v->spellings.length;
  if (!buffer_add(&v->spellings, left) || !buffer_add(&v->spellings, right))
    return out_of_memory(error);
  slice joined = slice_part(buffer_slice(&v->spellings), end, v->spellings.length);
  v->spellings.length = end;
  merge_rule rule = {vocabulary_find(v, left), vocabulary_find(v, right),
                     vocabulary_find(v, joined)};
  if (rule.left == NO_TOKEN || rule.right == NO_TOKEN || rule.result == NO_TOKEN)
    return bad_file(error, "merge %d, of '%.*s' and '%.*s', needs a token that is missing",
                    v->merges.count + 1, SLICE_SHOWN(left), SLICE_SHOWN(right));
  return add_rule(v, rule, error);
}

moonlet_status vocabulary_add_merge_line(vocabulary *v, slice line, moonlet_error *error) {
  const char *space = memchr(line.text, ' ', line.length);
  if (!space)
    return bad_file(error, "merge %d, '%.*s', is not two tokens", v->merges.count + 1,
                    SLICE_SHOWN(line));
  size_t at = (size_t)(space - line.text);
  return vocabulary_add_merge(v, slice_part(line, 0, at), slice_part(line, at + 1, line.length),
                              error);
}

moonlet_status vocabulary_merges_from_scores(vocabulary *v, moonlet_error *error) {
  v->by_scores = true;
  for (int32_t id = 0; id < v->tokens.count; id++) {
    slice whole = vocabulary_spelling(v, id);
    if (v->tokens.items[id].kind != MOONLET_TOKEN_NORMAL)
      continue;
    for (size_t at = character_end(whole, 0); at < whole.length; at = character_end(whole, at)) {
      int32_t left = vocabulary_find(v, slice_part(whole, 0, at));
      int32_t right = left < 0 ? left : vocabulary_find(v, slice_part(whole, at, whole.length));
      if (right != NO_TOKEN)
        TRY(add_rule(v, (merge_rule){left, right, id}, error));
    }
  }
  return MOONLET_OK;
}

moonlet_status vocabulary_scores_from_merges(vocabulary *v, moonlet_error *error) {
  v->scores = NEW_ARRAY(float, v->tokens.count);
  if (!v->scores)
    return out_of_memory(error);
  for (int32_t id = 0; id < v->tokens.count; id++)
    v->scores[id] = -(float)v->merges.count;
  for (int32_t rank = v->merges.count - 1; rank >= 0; rank--)
    v->scores[v->merges.items[rank].result] = (float)-rank;
  return MOONLET_OK;
}

int64_t vocabulary_bytes(const vocabulary *v) {
  size_t per_token = sizeof(token_entry) + (v->scores ? sizeof(float) : 0);
  return (int64_t)(v->spellings.length + (size_t)v->tokens.count * per_token +
                   (size_t)v->merges.count * sizeof(merge_rule) +
                   ((size_t)v->by_spelling.size + v->by_pair.size) * sizeof(int32_t));
}

void vocabulary_clear(vocabulary *v) {
  free(v->spellings.text);
  free(v->tokens.items);
  free(v->merges.items);
  free(v->by_spelling.slots);
  free(v->by_pair.slots);
  free(v->scores);
}
