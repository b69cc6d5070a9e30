/* What only a model that is loaded twice can show of .bin files. */
#include "nntrainer/bin.h"
#include "nntrainer/compile.h"
#include "nntrainer/ini.h"
#undef fail /* cmocka has its own */

#include "checks.h"

#include <math.h>

static const char text[] = "[Model]\nloss = mse\n[Optimizer]\n"
                           "[gru]\ntype = gru\ninput_shape = 2:3\nunit = 2\n";
enum { WEIGHT_FLOATS = 3 * 6 + 2 * 6 + 6 + 6 };

typedef struct {
  float weights[WEIGHT_FLOATS];
  char tag[4];
  float moments[2 * WEIGHT_FLOATS];
  nn_position position;
} contents;

static contents counting_from(float first) {
  contents file = {.tag = {'a', 'd', 'a', 'm'}, .position = {2, 9}};
  for (int i = 0; i < WEIGHT_FLOATS; i++)
    file.weights[i] = first + (float)i;
  for (int i = 0; i < 2 * WEIGHT_FLOATS; i++)
    file.moments[i] = first + 100 + (float)i;
  return file;
}

static moonlet_status read_back(const nn_network *network, const contents *file, size_t size) {
  write_file("in.bin", file, size);
  return nn_bin_read(network, "in.bin", &(nn_position){0}, &error);
}

static nn_network *loaded_network(const contents *file) {
  nn_description description = {0};
  nn_network *network;
  write_file("model.ini", text, strlen(text));
  assert_ok(nn_ini_read("model.ini", &description, &error));
  assert_ok(nn_network_new(&description, 1, &network, &error));
  assert_ok(nn_compile(&description, network, NULL, &error));
  nn_description_free(&description);
  assert_ok(read_back(network, file, sizeof *file));
  return network;
}

static void assert_writes(const nn_network *network, const contents *file, size_t expected) {
  size_t size;
  assert_ok(nn_bin_write(network, "out.bin", file->position, true, &error));
  char *bytes = read_file("out.bin", &size);
  assert_int_equal(size, expected + sizeof file->position);
  assert_memory_equal(bytes, file, expected);
  free(bytes);
}

TEST(a_refused_file_changes_nothing) {
  contents first = counting_from(1), second = counting_from(500);
  nn_network *network = loaded_network(&first);
  assert_refused(read_back(network, &second, sizeof second.weights - 4), "cut off");
  assert_refused(read_back(network, &second, sizeof second - 12), "cut off");
  second.moments[2 * WEIGHT_FLOATS - 1] = INFINITY;
  assert_refused(read_back(network, &second, sizeof second), "not all finite");
  assert_writes(network, &first, offsetof(contents, position));
  assert_int_equal(moonlet_optimizer_updates(moonlet_model_optimizer(network->model)), 9);
  nn_network_free(network);
}

TEST(weights_without_state_leave_none_of_the_old) {
  contents first = counting_from(1), second = counting_from(500);
  nn_network *network = loaded_network(&first);
  assert_ok(read_back(network, &second, sizeof second.weights));
  assert_writes(network, &second, offsetof(contents, moments));
  assert_int_equal(moonlet_optimizer_updates(moonlet_model_optimizer(network->model)), 0);
  nn_network_free(network);
}

int main(void) {
  const struct CMUnitTest tests[] = {in_new_folder(a_refused_file_changes_nothing),
                                     in_new_folder(weights_without_state_leave_none_of_the_old)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
