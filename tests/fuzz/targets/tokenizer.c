/* An input is a GGUF file, or a part for each file of a folder. */
#include "moonlet/text.h"
#include "tests/fuzz/harness.h"

static const char *write_files(slice input) {
  static const char *const names[] = {
      "tokenizer.json",        "vocab.json",         "merges.txt",
      "tokenizer.model",       "config.json",        "special_tokens_map.json",
      "tokenizer_config.json", "chat_template.jinja"};
  if (slice_starts(input, slice_of("GGUF")))
    return scratch_write("input", input);
  for (int i = 0; i < COUNT_OF(names); i++) {
    slice part = take_part(&input);
    if (part.length)
      scratch_write(names[i], part);
    else
      scratch_remove(names[i]);
  }
  return scratch_folder();
}

/* Each piece gets exactly the room that it is promised. */
static void add_piece(const moonlet_tokenizer *t, int32_t id, buffer *text) {
  size_t room = moonlet_tokenizer_token(t, id).length;
  char *piece = malloc(room + !room);
  REQUIRE(piece && buffer_add(text, (slice){piece, moonlet_tokenizer_piece(t, id, piece)}));
  free(piece);
}

static moonlet_status encode_and_decode(const moonlet_tokenizer *t, slice text,
                                        moonlet_special special, moonlet_error *error) {
  int32_t *ids;
  size_t count;
  buffer decoded = {0};
  TRY(moonlet_tokenizer_encode(t, text.text, text.length, special, &ids, &count, error));
  for (size_t i = 0; i < count; i++) {
    REQUIRE(ids[i] >= 0 && ids[i] < moonlet_tokenizer_get_info(t)->size);
    add_piece(t, ids[i], &decoded);
  }
  free(decoded.text);
  free(ids);
  return MOONLET_OK;
}

static moonlet_status use_text(const moonlet_tokenizer *t, slice text, moonlet_error *error) {
  TRY(encode_and_decode(t, text, MOONLET_SPECIAL_AS_ID, error));
  TRY(encode_and_decode(t, text, MOONLET_SPECIAL_AS_TEXT, error));
  char *escaped = malloc(2 * text.length + 1);
  REQUIRE(escaped);
  text = (slice){escaped, moonlet_tokenizer_escape(t, text.text, text.length, escaped)};
  moonlet_status status = encode_and_decode(t, text, MOONLET_SPECIAL_UNLESS_ESCAPED, error);
  free(escaped);
  return status;
}

static moonlet_status use_tokenizer(const moonlet_tokenizer *t, moonlet_error *error) {
  enum { MOST_PIECES = 64 };
  const moonlet_tokenizer_info *info = moonlet_tokenizer_get_info(t);
  REQUIRE(info->bos < info->size && info->eos < info->size && info->padding < info->size);
  buffer own = {0};
  for (int32_t id = 0; id < info->size && id < MOST_PIECES; id++)
    add_piece(t, id, &own);
  use_text(t, buffer_slice(&own), error);
  free(own.text);
  return use_text(t, slice_of(" hi  hih's 1234<s>e\xcc\x81\n\n\xef\xac\x81 <x> i</s>"), error);
}

moonlet_status fuzz_target(slice input, moonlet_error *error) {
  moonlet_tokenizer *t;
  TRY(moonlet_tokenizer_load(write_files(input), &t, error));
  moonlet_status status = t ? use_tokenizer(t, error) : bad_file(error, "it has no tokenizer");
  moonlet_tokenizer_release(t);
  return status;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  return mutate_json(data, size, room, seed);
}
