/* Tokenizers and data sets of tokens, for the modules in moonlet.lm to wrap. */
#include "bindings/parts.h"

static const moonlet_tokenizer *check_tokenizer(lua_State *L, const char *what) {
  return check_object(L, 1, TYPE_TOKENIZER, what)->tokenizer;
}

static const char *check_bytes(lua_State *L, int index, const char *what, size_t *length) {
  if (lua_type(L, index) != LUA_TSTRING)
    raise_expected(L, index, what, "a string");
  return lua_tolstring(L, index, length);
}

static void set_id(lua_State *L, const char *name, int32_t id) {
  if (id != MOONLET_NO_TOKEN)
    set_integer(L, name, id);
}

static void push_ids(lua_State *L, const int32_t *ids, size_t count) {
  lua_createtable(L, (int)count, 0);
  for (size_t i = 0; i < count; i++) {
    lua_pushinteger(L, ids[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
}

/* load_tokenizer(path) gives it and a table of its facts, or nothing. */
static int load(lua_State *L) {
  const char *path = check_text(L, 1, "tokenizer");
  object *self = new_object(L, TYPE_TOKENIZER);
  moonlet_error error;
  check(L, moonlet_tokenizer_load(path, &self->tokenizer, &error), &error);
  if (!self->tokenizer)
    return 0;
  const moonlet_tokenizer_info *info = moonlet_tokenizer_get_info(self->tokenizer);
  weigh(L, self, info->bytes);
  lua_newtable(L);
  set_integer(L, "size", info->size);
  set_integer(L, "bytes", info->bytes);
  set_id(L, "bos", info->bos);
  set_id(L, "eos", info->eos);
  set_id(L, "unknown", info->unknown);
  set_id(L, "padding", info->padding);
  set_boolean(L, "add_bos", info->add_bos);
  set_boolean(L, "byte_level", info->byte_level);
  set_boolean(L, "space_prefix", info->space_prefix);
  if (info->family)
    set_text(L, "family", info->family);
  if (info->chat_template)
    set_text(L, "template", info->chat_template);
  push_ids(L, info->stops, (size_t)info->stop_count);
  lua_setfield(L, -2, "declared_stops");
  return 2;
}

static int encode(lua_State *L) {
  static const char *const modes[] = {"ids", "text", "escaped", NULL};
  const moonlet_tokenizer *tokenizer = check_tokenizer(L, "encode");
  size_t length, count;
  const char *text = check_bytes(L, 2, "encode", &length);
  moonlet_special special = luaL_checkoption(L, 3, NULL, modes);
  object *owner = new_object(L, TYPE_TEXT);
  int32_t *ids;
  moonlet_error error;
  if (moonlet_tokenizer_encode(tokenizer, text, length, special, &ids, &count, &error) !=
      MOONLET_OK)
    raise_error(L, "encode: %s", error.text);
  owner->handle = ids;
  push_ids(L, ids, count);
  close_object(L, owner);
  return 1;
}

static int escape(lua_State *L) {
  const moonlet_tokenizer *tokenizer = check_tokenizer(L, "escape");
  size_t length;
  const char *text = check_bytes(L, 2, "escape", &length);
  luaL_Buffer out;
  char *room = luaL_buffinitsize(L, &out, 2 * length);
  luaL_pushresultsize(&out, moonlet_tokenizer_escape(tokenizer, text, length, room));
  return 1;
}

/* pieces(ids, with_special) joins the bytes of a list of ids. */
static int pieces(lua_State *L) {
  const moonlet_tokenizer *tokenizer = check_tokenizer(L, "decode");
  check_table(L, 2, "decode");
  bool with_special = lua_toboolean(L, 3);
  luaL_Buffer out;
  luaL_buffinit(L, &out);
  for (lua_Integer i = 1, count = (lua_Integer)lua_rawlen(L, 2); i <= count; i++) {
    lua_rawgeti(L, 2, i);
    lua_Integer id = check_integer(L, lua_gettop(L), "decode: each id");
    lua_pop(L, 1);
    if (id < 0)
      raise_error(L, "decode: item %lld is %lld, but ids start at 0", i, id);
    moonlet_token token = moonlet_tokenizer_token(tokenizer, id);
    if (token.special && !with_special)
      continue;
    size_t length = moonlet_tokenizer_piece(tokenizer, id, luaL_prepbuffsize(&out, token.length));
    luaL_addsize(&out, length);
  }
  luaL_pushresult(&out);
  return 1;
}

/* token(id) gives its spelling, its kind as GGUF numbers it, and its score. */
static int token(lua_State *L) {
  moonlet_token found =
      moonlet_tokenizer_token(check_tokenizer(L, "token"), check_integer(L, 2, "token"));
  lua_pushlstring(L, found.spelling, found.length);
  lua_pushinteger(L, found.kind);
  lua_pushnumber(L, found.score);
  return 3;
}

/* merge(rank) gives its two ids, or nothing after the last. */
static int merge(lua_State *L) {
  const moonlet_tokenizer *tokenizer = check_tokenizer(L, "merge");
  lua_Integer rank = check_integer(L, 2, "merge");
  if (rank < 0 || rank >= moonlet_tokenizer_get_info(tokenizer)->merge_count)
    return 0;
  int32_t pair[2];
  moonlet_tokenizer_merge(tokenizer, (int32_t)rank, pair);
  lua_pushinteger(L, pair[0]);
  lua_pushinteger(L, pair[1]);
  return 2;
}

static int token_data(lua_State *L) {
  lua_Integer context = check_integer(L, 1, "dataset: context");
  object *self = new_object(L, TYPE_DATA);
  moonlet_error error;
  check(L, moonlet_dataset_tokens(context, &self->data, &error), &error);
  return 1;
}

/* add_tokens(data, ids, mask, count) adds a sample from the start of both lists. */
static int add_tokens(lua_State *L) {
  lua_Integer count = check_integer(L, 4, "add_tokens");
  check_table(L, 2, "add_tokens");
  check_table(L, 3, "add_tokens");
  luaL_argcheck(L, (lua_Unsigned)count <= lua_rawlen(L, 2), 4, "not within the list");
  int32_t *ids = lua_newuserdatauv(L, (size_t)count * (sizeof(int32_t) + sizeof(bool)), 0);
  bool *trained = (bool *)(ids + count);
  for (lua_Integer i = 0; i < count; i++) {
    lua_rawgeti(L, 2, i + 1);
    lua_geti(L, 3, i + 1);
    ids[i] = (int32_t)lua_tointeger(L, -2);
    trained[i] = lua_toboolean(L, -1);
    lua_pop(L, 2);
  }
  /* Only now, since the mask's __index may have closed it. */
  object *self = check_object(L, 1, TYPE_DATA, "add_tokens");
  moonlet_error error;
  check(L, moonlet_dataset_add_tokens(self->data, ids, trained, count, &error), &error);
  weigh(L, self, moonlet_dataset_bytes(self->data));
  return 0;
}

void open_tokenizers(lua_State *L) {
  static const luaL_Reg methods[] = {{"encode", encode}, {"escape", escape}, {"pieces", pieces},
                                     {"token", token},   {"merge", merge},   {0}};
  static const luaL_Reg functions[] = {
      {"load_tokenizer", load}, {"token_data", token_data}, {"add_tokens", add_tokens}, {0}};
  define_type(L, TYPE_TOKENIZER, NULL, methods);
  add_functions(L, CORE, functions);
}
