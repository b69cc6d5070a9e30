/* Drives the program's prompt through a terminal, as a person would. */
#include "../process.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <poll.h>
#include <pty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define UP "\033[A"
#define LEFT "\033[D"
#define CTRL_C "\003"
#define CTRL_D "\004"
#define CTRL_R "\022"

/* Only a failing test waits this long. */
enum { PATIENCE_MS = 60000 };

static char history_path[] = "/tmp/moonlet-history-XXXXXX";
static int terminal;
static pid_t program;
static char screen[1 << 20];
static size_t written, matched;

/* Waits for text after that which was last found. */
static void expect(const char *text) {
  const char *found;
  while (!(found = strstr(screen + matched, text))) {
    struct pollfd ready = {.fd = terminal, .events = POLLIN};
    ssize_t count = poll(&ready, 1, PATIENCE_MS) == 1
                        ? read(terminal, screen + written, sizeof screen - 1 - written)
                        : 0;
    if (count <= 0)
      fail_msg("expected '%s' in '%s'", text, screen + matched);
    written += count > 0 ? count : 0;
    screen[written] = 0;
  }
  matched = found - screen + strlen(text);
}

/* Keys that come before the editor has taken over the terminal would be read as plain input. */
static void expect_editor(const char *prompt) {
  expect(prompt);
  struct termios modes;
  for (int ms = 0; ms < PATIENCE_MS && !tcgetattr(terminal, &modes) && modes.c_lflag & ICANON; ms++)
    usleep(1000);
}

/* A signal that comes between the editor's echo and its next read would not end that read. */
static void expect_waiting(void) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/stat", (int)program);
  for (int ms = 0, asleep = 0; ms < PATIENCE_MS && asleep < 5; ms++) {
    asleep = is_asleep(path) ? asleep + 1 : 0;
    usleep(1000);
  }
}

static void press(const char *keys) {
  assert_int_equal(write(terminal, keys, strlen(keys)), strlen(keys));
}

static void enter(const char *keys, const char *answer) {
  press(keys);
  press("\r");
  expect("\n");
  expect(answer);
  expect_editor("> ");
}

static void start(const char *no_color) {
  screen[written = matched = 0] = 0;
  program = forkpty(&terminal, NULL, NULL, &(struct winsize){.ws_row = 24, .ws_col = 200});
  assert_true(program >= 0);
  if (program == 0) {
    setenv("TERM", "xterm", 1);
    setenv("LC_ALL", "C.UTF-8", 1);
    setenv("EDITRC", "/dev/null", 1);
    setenv("NO_COLOR", no_color, 1);
    setenv("MOONLET_HISTORY", history_path, 1);
    execl(PROGRAM_PATH, PROGRAM_PATH, "-E", NULL);
    _exit(127);
  }
  expect("help()");
  expect_editor("> ");
}

static void leave(void) {
  int status;
  press(CTRL_D);
  expect("\n");
  assert_int_equal(waitpid(program, &status, 0), program);
  assert_int_equal(status, 0);
  close(terminal);
}

static void edits_lines_and_keeps_locals(void **state) {
  (void)state;
  start("");
  enter("local n = 13" LEFT "2", "");
  enter("local function twice()", "");
  enter("\treturn 2 * n", "");
  enter("end", "");
  enter("twice()", "246");
  enter("utf8.len 'h\303\251' + 700", "702");
  leave();
}

static void keeps_a_private_history(void **state) {
  (void)state;
  unlink(history_path);
  start("");
  enter("6 * 7", "42");
  enter("9 * 9", "81");
  leave();
  start("");
  enter(UP, "81");
  press(CTRL_R "6 *\r");
  expect("42\r\n");
  expect_editor("> ");
  leave();
  struct stat file;
  assert_int_equal(stat(history_path, &file), 0);
  assert_int_equal(file.st_mode & 077, 0);
}

static void completes_names_methods_and_options(void **state) {
  (void)state;
  start("");
  enter("nn.max_pool2\t { siz\t2 }", "max_pool2d layer");
  enter("local ones = ml.ones { 2, 3 }", "");
  enter("one\t:nby\t()", "24");
  press("nn.conv2d { \t");
  expect("filters");
  expect_editor("> ");
  enter("fil\t4, ker\t3, padding = 'sa\t }", "conv2d layer");
  leave();
}

static void survives_ctrl_c(void **state) {
  (void)state;
  start("");
  enter("if true then", "");
  press("half a line");
  expect("half a line");
  expect_waiting();
  press(CTRL_C);
  expect_editor("\n> ");
  enter("local model = ml.model { input = { 1 }, nn.linear { units = 1 } }", "");
  enter("model:compile { loss = 'mse', optimizer = ml.optim.sgd(), batch = 1 }", "weights");
  enter("local data = ml.data.tensors(ml.rand { 1000, 1 }, ml.rand { 1000, 1 })", "");
  press("model:fit(data, { epochs = 1e9 })\r");
  expect("epoch 2/");
  press(CTRL_C);
  expect("interrupted");
  expect_editor("> ");
  enter("#model:fit(data, { epochs = 2, quiet = true }) + 700", "702");
  leave();
}

static void honours_no_color(void **state) {
  (void)state;
  start("");
  enter("error 'boom'", "\033[31mstdin:1: boom");
  leave();
  start("1");
  enter("error 'boom'", "stdin:1: boom");
  enter("help(nn.linear)", "units");
  assert_null(strstr(screen, "\033[0m"));
  leave();
}

static void draws_a_sparkline_and_images(void **state) {
  (void)state;
  start("");
  enter("model = ml.model { input = { 1 }, nn.linear { units = 1 } }", "");
  enter("model:compile { loss = 'mse', optimizer = ml.optim.sgd(), batch = 1 }", "weights");
  enter("function nap() local stop = ml.clock() + 0.02 repeat until ml.clock() > stop end", "");
  enter("data = ml.data.tensors(ml.ones { 20, 1 }, ml.full({ 20, 1 }, 9))", "");
  enter("#model:fit(data, { on_step = nap })", "\u2581");
  enter("ml.image(ml.ones { 2, 1 })", "m\u2580\033[0m");
  leave();
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(edits_lines_and_keeps_locals),
                                     cmocka_unit_test(keeps_a_private_history),
                                     cmocka_unit_test(completes_names_methods_and_options),
                                     cmocka_unit_test(survives_ctrl_c),
                                     cmocka_unit_test(honours_no_color),
                                     cmocka_unit_test(draws_a_sparkline_and_images)};
  close(mkstemp(history_path));
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  unlink(history_path);
  return failures;
}
