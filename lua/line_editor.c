/* Line editing through libedit. It is loaded when the prompt opens, so that scripts do not pay for
 * it and the three libraries that it needs. */
#include "line_editor.h"

#include <dlfcn.h>
#include <histedit.h>
#include <lauxlib.h>
#include <locale.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { HISTORY_LINES = 2000 };

#define LIBEDIT_FUNCTIONS(X)                                                                       \
  X(el_init)                                                                                       \
  X(el_set)                                                                                        \
  X(el_source)                                                                                     \
  X(el_resize)                                                                                     \
  X(el_gets)                                                                                       \
  X(el_line)                                                                                       \
  X(el_insertstr)                                                                                  \
  X(history_init)                                                                                  \
  X(history_end)                                                                                   \
  X(history)

#define DECLARE(name) __typeof__(name) *(name);
static struct { LIBEDIT_FUNCTIONS(DECLARE) } libedit;

static struct {
  EditLine *line;
  History *history;
  char *history_path; /* may be NULL */
  const char *prompt;
  lua_State *L;
  int complete;
} editor;

static bool load_libedit(void) {
  static const char *const names[] = {"libedit.so.2", "libedit.so.0", "libedit.so"};
  void *library = NULL;
  for (size_t i = 0; !library && i < sizeof names / sizeof *names; i++)
    library = dlopen(names[i], RTLD_NOW);
  bool whole = library;
#define LOAD(name) whole = whole && (libedit.name = (__typeof__(name) *)dlsym(library, #name));
  LIBEDIT_FUNCTIONS(LOAD)
  return whole;
}

/* With what the file holds now; NULL if memory ran out. */
static History *read_history(void) {
  HistEvent event;
  History *lines = libedit.history_init();
  if (!lines)
    return NULL;
  libedit.history(lines, &event, H_SETSIZE, HISTORY_LINES);
  libedit.history(lines, &event, H_SETUNIQUE, 1);
  if (editor.history_path)
    libedit.history(lines, &event, H_LOAD, editor.history_path);
  return lines;
}

/* The file is read again for each line, so that two prompts keep each other's lines. */
static void remember(const char *line) {
  HistEvent event;
  libedit.history(editor.history, &event, H_ENTER, line);
  History *saved = editor.history_path ? read_history() : NULL;
  if (!saved)
    return;
  libedit.history(saved, &event, H_ENTER, line);
  libedit.history(saved, &event, H_SAVE, editor.history_path);
  libedit.history_end(saved);
}

static const char *give_prompt(EditLine *line) {
  (void)line;
  return editor.prompt;
}

static int call_completer(lua_State *L) {
  const LineInfo *line = libedit.el_line(editor.line);
  lua_pushlstring(L, line->buffer, line->cursor - line->buffer);
  lua_call(L, 1, 2);
  return 2;
}

static unsigned char on_tab(EditLine *line, int key) {
  (void)key;
  lua_State *L = editor.L;
  int top = lua_gettop(L);
  unsigned char outcome = CC_ERROR;
  lua_pushcfunction(L, call_completer);
  lua_pushvalue(L, editor.complete);
  if (lua_pcall(L, 1, 2, 0) == LUA_OK) {
    if (lua_type(L, -2) == LUA_TSTRING && libedit.el_insertstr(line, lua_tostring(L, -2)) == 0)
      outcome = CC_REFRESH;
    if (lua_type(L, -1) == LUA_TSTRING && printf("\n%s\n", lua_tostring(L, -1)) > 0)
      outcome = CC_REDISPLAY;
  }
  lua_settop(L, top);
  return outcome;
}

static void configure(EditLine *line) {
  static const char *const keys[][2] = {{"^I", "complete"},
                                        {"^R", "em-inc-search-prev"},
                                        {"^W", "ed-delete-prev-word"},
                                        {"\\e[3~", "ed-delete-next-char"},
                                        {"\\e[1~", "ed-move-to-beg"},
                                        {"\\e[4~", "ed-move-to-end"},
                                        {"\\e[1;5C", "em-next-word"},
                                        {"\\e[1;5D", "ed-prev-word"}};
  libedit.el_set(line, EL_EDITOR, "emacs");
  libedit.el_set(line, EL_SIGNAL, 1);
  libedit.el_set(line, EL_PROMPT, give_prompt);
  libedit.el_set(line, EL_HIST, libedit.history, editor.history);
  libedit.el_set(line, EL_ADDFN, "complete", "Complete a name", on_tab);
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
    libedit.el_set(line, EL_BIND, keys[i][0], keys[i][1], NULL);
  libedit.el_source(line, NULL);
}

int open_editor(lua_State *L) {
  const char *path = luaL_optstring(L, 1, NULL);
  if (!editor.line && load_libedit()) {
    /* In the C locale, libedit drops every character beyond ASCII. */
    if (!setlocale(LC_CTYPE, "") || strcmp(setlocale(LC_CTYPE, NULL), "C") == 0)
      setlocale(LC_CTYPE, "C.UTF-8");
    editor.history_path = path ? strdup(path) : NULL;
    editor.history = read_history();
    editor.line = editor.history ? libedit.el_init("moonlet", stdin, stdout, stderr) : NULL;
    if (editor.line)
      configure(editor.line);
  }
  lua_pushboolean(L, editor.line != NULL);
  return 1;
}

void edit_line(lua_State *L, const char *prompt, int complete) {
  editor.prompt = prompt;
  editor.L = L;
  editor.complete = complete;
  libedit.el_resize(editor.line);
  int count;
  const char *line = libedit.el_gets(editor.line, &count);
  if (!line || count <= 0) {
    lua_pushnil(L);
    return;
  }
  line = lua_pushlstring(L, line, strlen(line) - (line[strlen(line) - 1] == '\n'));
  if (line[strspn(line, " \t")])
    remember(line);
}
