/* Between the spellings in a vocabulary and the bytes that they stand for. */
#include "text/tokenizer.h"

#include <ctype.h>

/* A byte-level vocabulary spells printable Latin-1 as it is, and the other bytes, in their order,
 * as the characters from U+0100 on. */
enum { SHIFTED = 0x100, LOW_BYTES = 0x21, DELETE = 0x7F, NO_BREAK = 0xA0, SOFT_HYPHEN = 0xAD };
enum { LAST_SHIFTED = SHIFTED + LOW_BYTES + NO_BREAK - DELETE + 1 };

static int character_of_byte(int byte) {
  if (byte < LOW_BYTES)
    return SHIFTED + byte;
  if (byte >= DELETE && byte <= NO_BREAK)
    return SHIFTED + LOW_BYTES + byte - DELETE;
  return byte == SOFT_HYPHEN ? LAST_SHIFTED : byte;
}

static int byte_of_character(int code) {
  if (code < SHIFTED)
    return code;
  if (code < SHIFTED + LOW_BYTES)
    return code - SHIFTED;
  return code == LAST_SHIFTED ? SOFT_HYPHEN : code - SHIFTED - LOW_BYTES + DELETE;
}

size_t spell_bytes(slice bytes, char *spelling) {
  size_t length = 0;
  for (size_t i = 0; i < bytes.length; i++) {
    int code = character_of_byte((uint8_t)bytes.text[i]);
    if (code >= 0x80)
      spelling[length++] = (char)(0xC0 | code >> 6);
    spelling[length++] = (char)(code >= 0x80 ? 0x80 | (code & 0x3F) : code);
  }
  return length;
}

static size_t unspell_bytes(slice spelling, char *bytes) {
  size_t length = 0;
  for (size_t i = 0; i < spelling.length; i++) {
    int code = (uint8_t)spelling.text[i];
    if ((code & 0xE0) == 0xC0 && i + 1 < spelling.length) {
      int wide = (code & 0x1F) << 6 | (spelling.text[i + 1] & 0x3F);
      if (wide <= LAST_SHIFTED)
        code = byte_of_character(wide), i++;
    }
    bytes[length++] = (char)code;
  }
  return length;
}

static size_t signs_to_spaces(slice spelling, char *bytes) {
  size_t length = 0;
  for (size_t i = 0; i < spelling.length; length++) {
    bool sign = slice_starts(slice_part(spelling, i, spelling.length), slice_of(SPACE_SIGN));
    bytes[length] = (char)(sign ? ' ' : spelling.text[i]);
    i += sign ? strlen(SPACE_SIGN) : 1;
  }
  return length;
}

int byte_of_token(slice spelling) {
  const uint8_t *s = (const uint8_t *)spelling.text;
  bool is_byte = spelling.length == 6 && slice_starts(spelling, slice_of("<0x")) &&
                 isxdigit(s[3]) && isxdigit(s[4]) && s[5] == '>';
  return is_byte ? (int)strtol(spelling.text + 3, NULL, 16) : -1;
}

moonlet_token moonlet_tokenizer_token(const moonlet_tokenizer *tokenizer, int64_t id) {
  const vocabulary *v = &tokenizer->vocabulary;
  if (id < 0 || id >= v->tokens.count)
    return (moonlet_token){"", 0, MOONLET_TOKEN_UNUSED};
  slice spelling = vocabulary_spelling(v, (int32_t)id);
  moonlet_token_kind kind = v->tokens.items[id].kind;
  return (moonlet_token){spelling.text, spelling.length, kind,
                         kind == MOONLET_TOKEN_CONTROL || kind == MOONLET_TOKEN_UNKNOWN,
                         v->scores ? v->scores[id] : 0};
}

size_t moonlet_tokenizer_piece(const moonlet_tokenizer *tokenizer, int64_t id, char *bytes) {
  moonlet_token token = moonlet_tokenizer_token(tokenizer, id);
  slice spelling = {token.spelling, token.length};
  if (token.kind == MOONLET_TOKEN_UNUSED)
    return 0;
  if (token.kind == MOONLET_TOKEN_BYTE && byte_of_token(spelling) >= 0) {
    bytes[0] = (char)byte_of_token(spelling);
    return 1;
  }
  if (!tokenizer->info.byte_level && !token.special)
    return signs_to_spaces(spelling, bytes);
  if (token.kind == MOONLET_TOKEN_NORMAL)
    return unspell_bytes(spelling, bytes);
  memcpy(bytes, token.spelling, token.length);
  return token.length;
}

void moonlet_tokenizer_merge(const moonlet_tokenizer *tokenizer, int32_t rank, int32_t pair[2]) {
  pair[0] = tokenizer->vocabulary.merges.items[rank].left;
  pair[1] = tokenizer->vocabulary.merges.items[rank].right;
}
