/* NNTrainer's weights, for the network that the first byte chooses. They are tried as data too. */
#include "nntrainer/bin.h"
#include "nntrainer/compile.h"
#include "nntrainer/dat.h"
#include "nntrainer/ini.h"
#include "tests/fuzz/harness.h"

enum { NETWORKS = 4 };

static nn_network *load_network(int number) {
  char path[32];
  snprintf(path, sizeof path, "networks/%d.ini", number);
  nn_description description = {0};
  nn_network *network;
  moonlet_error error;
  REQUIRE(!nn_ini_read(path, &description, &error) &&
          !nn_network_new(&description, 1, &network, &error) &&
          !nn_compile(&description, network, NULL, &error));
  nn_description_free(&description);
  return network;
}

moonlet_status fuzz_target(slice input, moonlet_error *error) {
  static nn_network *networks[NETWORKS];
  if (!input.length)
    return MOONLET_OK;
  int number = (uint8_t)input.text[0] % NETWORKS;
  nn_network *network = networks[number] =
      networks[number] ? networks[number] : load_network(number);
  const char *path = scratch_write("input", slice_part(input, 1, input.length));
  moonlet_dataset *data;
  if (nn_dat_open(network, path, &data, error) == MOONLET_OK)
    use_and_release_data(data, error);
  TRY(nn_bin_read(network, path, &(nn_position){0}, error));
  return use_model(network->model, error);
}
