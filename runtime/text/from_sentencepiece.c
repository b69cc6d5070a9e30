/* SentencePiece's tokenizer.model, which is a protocol buffer. */
#include "text/tokenizer.h"

enum { WIRE_INTEGER = 0, WIRE_8_BYTES = 1, WIRE_SIZED = 2, WIRE_4_BYTES = 5 };
enum { MODEL_PIECE = 1, MODEL_TRAINER = 2, MODEL_NORMALIZER = 3 };
enum { PIECE_TEXT = 1, PIECE_SCORE = 2, PIECE_KIND = 3 };
enum { TRAINER_TYPE = 3, TRAINER_SPACE_LAST = 24, TRAINER_BOS = 41, TRAINER_EOS = 42, BPE = 2 };
enum { RULES_NAME = 1, RULES_TABLE = 2, RULES_PREFIX = 3, RULES_SQUEEZE = 4 };

typedef struct {
  uint64_t number, integer;
  slice bytes;
} field;

static bool take_integer(slice *rest, uint64_t *integer) {
  *integer = 0;
  for (size_t i = 0; i < rest->length && i < 10; i++) {
    *integer |= (uint64_t)(rest->text[i] & 0x7F) << 7 * i;
    if (!(rest->text[i] & 0x80)) {
      *rest = slice_part(*rest, i + 1, rest->length);
      return true;
    }
  }
  return false;
}

/* False at the end, and at a damaged field, which it leaves in `rest`. */
static bool take_field(slice *rest, field *f) {
  slice after = *rest;
  uint64_t key, size = 0;
  *f = (field){0};
  if (!take_integer(&after, &key))
    return false;
  uint64_t wire = key & 7;
  if (wire == WIRE_4_BYTES || wire == WIRE_8_BYTES)
    size = wire == WIRE_4_BYTES ? 4 : 8;
  else if ((wire != WIRE_INTEGER && wire != WIRE_SIZED) ||
           !take_integer(&after, wire == WIRE_SIZED ? &size : &f->integer))
    return false;
  if (size > after.length)
    return false;
  f->number = key >> 3;
  f->bytes = slice_part(after, 0, size);
  *rest = slice_part(after, size, after.length);
  return true;
}

static field find_field(slice message, uint64_t number, uint64_t fallback) {
  field found = {.integer = fallback, .bytes = slice_of("")};
  for (field f; take_field(&message, &f);)
    if (f.number == number)
      found = f;
  return found;
}

static moonlet_status read_pieces(vocabulary *v, slice file, moonlet_error *error) {
  slice rest = file;
  int count = 0;
  field f;
  while (count <= MOONLET_MOST_TOKENS && take_field(&rest, &f))
    count += f.number == MODEL_PIECE;
  if (count > MOONLET_MOST_TOKENS)
    return bad_file(error, "it has more than %d tokens", MOONLET_MOST_TOKENS);
  if (rest.length || !count)
    return bad_file(error, "it is cut off, or is not a SentencePiece model");
  v->scores = NEW_ARRAY(float, count);
  if (!v->scores)
    return out_of_memory(error);
  for (int id = 0; take_field(&file, &f);) {
    if (f.number != MODEL_PIECE)
      continue;
    slice score = find_field(f.bytes, PIECE_SCORE, 0).bytes;
    uint64_t kind = find_field(f.bytes, PIECE_KIND, MOONLET_TOKEN_NORMAL).integer;
    if (kind < MOONLET_TOKEN_NORMAL || kind > MOONLET_TOKEN_BYTE)
      return bad_file(error, "token %d is of an unknown type", id);
    if (score.length == sizeof(float))
      memcpy(&v->scores[id], score.text, sizeof(float));
    TRY(vocabulary_set(v, id++, find_field(f.bytes, PIECE_TEXT, 0).bytes, kind, error));
  }
  return vocabulary_index_tokens(v, error);
}

static int32_t id_of(const moonlet_tokenizer *t, slice trainer, uint64_t number,
                     uint64_t fallback) {
  uint64_t id = find_field(trainer, number, fallback).integer;
  return id < (uint64_t)t->vocabulary.tokens.count ? (int32_t)id : NO_TOKEN;
}

moonlet_status tokenizer_read_sentencepiece(moonlet_tokenizer *t, slice file,
                                            moonlet_error *error) {
  TRY(read_pieces(&t->vocabulary, file, error));
  slice trainer = find_field(file, MODEL_TRAINER, 0).bytes;
  slice rules = find_field(file, MODEL_NORMALIZER, 0).bytes;
  slice name = find_field(rules, RULES_NAME, 0).bytes;
  if (find_field(trainer, TRAINER_TYPE, 0).integer != BPE)
    return bad_file(error, "it is a unigram, word or character model; only BPE is supported");
  if (find_field(rules, RULES_TABLE, 0).bytes.length)
    return bad_file(error, "the normalizer '%.*s' is not supported", SLICE_SHOWN(name));
  if (find_field(rules, RULES_SQUEEZE, true).integer)
    return bad_file(error, "remove_extra_whitespaces is not supported");
  if (find_field(trainer, TRAINER_SPACE_LAST, false).integer)
    return bad_file(error, "treat_whitespace_as_suffix is not supported");
  t->info.bos = id_of(t, trainer, TRAINER_BOS, 1);
  t->info.eos = id_of(t, trainer, TRAINER_EOS, 2);
  TRY(tokenizer_use_sentencepiece(t, find_field(rules, RULES_PREFIX, true).integer, error));
  return tokenizer_declare_by_kind(t, error);
}
