/* A saved model under crashes, full disks, other writers and damage. */
#include "base/json.h"
#include "tests/c/runtime/checks.h"
#include "train/model.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define DESCRIPTION "m/model.json"

/* These stand in for the C library's calls, so that any one of them can be the last. */
static int calls_left = -1;
static bool kills;
static char calls[256];

static bool breaks(char call) {
  size_t count = strlen(calls);
  if (count + 1 < sizeof calls && (!count || calls[count - 1] != call))
    calls[count] = call;
  if (calls_left < 0 || calls_left-- > 0)
    return false;
  if (kills)
    raise(SIGKILL);
  errno = ENOSPC;
  return true;
}

ssize_t pwrite(int descriptor, const void *from, size_t size, off_t offset) {
  return breaks('w') ? -1 : syscall(SYS_pwrite64, descriptor, from, size, offset);
}

int fsync(int descriptor) {
  return breaks('s') || descriptor < 0 ? -1 : 0;
}

int rename(const char *from, const char *to) {
  return breaks('r') ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlinkat(int folder, const char *name, int flags) {
  return breaks('u') ? -1 : (int)syscall(SYS_unlinkat, folder, name, flags);
}

static moonlet_model *model_of(uint64_t seed) {
  moonlet_value *x;
  moonlet_layer *layer;
  moonlet_values y;
  moonlet_model *model;
  assert_ok(moonlet_input(MOONLET_F32, &MOONLET_SHAPE(3), &x, &error));
  assert_ok(moonlet_layer_new(
      "linear", MOONLET_OPTIONS(MOONLET_NUMBER("units", 2), MOONLET_TEXT("activation", "relu")),
      seed, &layer, &error));
  assert_ok(moonlet_layer_call(layer, &x, 1, &y, &error));
  assert_ok(moonlet_model_new(&x, 1, y.items, 1, NULL, seed, &model, &error));
  moonlet_value_release(x);
  moonlet_value_release(y.items[0]);
  moonlet_layer_release(layer);
  return model;
}

static moonlet_status save(uint64_t seed) {
  moonlet_model *model = model_of(seed);
  moonlet_status status = moonlet_model_save(model, "m", &error);
  moonlet_model_release(model);
  return status;
}

static moonlet_status try_load(void) {
  moonlet_model *model;
  moonlet_status status = moonlet_model_load("m", NULL, &model, &error);
  moonlet_model_release(model);
  return status;
}

static float first_weight(moonlet_model *model) {
  moonlet_tensor *weight;
  assert_ok(moonlet_model_get_weight(model, 0, &weight, &error));
  float first = *(float *)moonlet_tensor_data(weight);
  moonlet_tensor_release(weight);
  moonlet_model_release(model);
  return first;
}

/* Checks that the description and the weights are of one save. */
static uint64_t saved_seed(void) {
  moonlet_model *model;
  assert_ok(moonlet_model_load("m", NULL, &model, &error));
  uint64_t seed = model->seed;
  assert_true(first_weight(model) == first_weight(model_of(seed)));
  return seed;
}

/* Hidden ones too. Copies the first one's path if asked. */
static size_t count_files(const char *pattern, char *first) {
  glob_t found;
  glob(pattern, GLOB_PERIOD | GLOB_MARK, NULL, &found);
  size_t count = 0;
  for (size_t i = 0; i < found.gl_pathc; i++)
    count += found.gl_pathv[i][strlen(found.gl_pathv[i]) - 1] != '/';
  if (first)
    strcpy(first, found.gl_pathv[0]);
  globfree(&found);
  return count;
}

TEST(each_file_is_synced_before_and_after_it_is_renamed) {
  assert_ok(save(1));
  memset(calls, 0, sizeof calls);
  assert_ok(save(2));
  assert_string_equal(calls, "wsrswsrsu");
}

static bool survives_kill_at(int call) {
  pid_t child = fork();
  if (child == 0) {
    kills = true;
    calls_left = call;
    _exit(save(2));
  }
  int ending;
  waitpid(child, &ending, 0);
  return WIFEXITED(ending);
}

TEST(a_kill_at_any_point_leaves_one_whole_model) {
  int times_left[3] = {0};
  for (bool survived = false; !survived;) {
    assert_ok(save(1));
    assert_int_equal(count_files("m/*", NULL), 2);
    survived = survives_kill_at(times_left[1] + times_left[2]);
    times_left[saved_seed()]++;
  }
  assert_true(times_left[1] > 5 && times_left[2] > 1);
}

TEST(a_full_disk_at_any_point_leaves_one_whole_model) {
  for (int call = 0;; call++) {
    assert_ok(save(1));
    calls_left = call;
    if (save(2) == MOONLET_OK)
      break;
    assert_non_null(strstr(error.text, "No space left"));
    assert_in_range(saved_seed(), 1, 2);
    assert_int_equal(count_files("m/*tmp", NULL), 0);
  }
  assert_int_equal(saved_seed(), 2);
}

TEST(writers_take_turns_and_readers_see_whole_models) {
  enum { WRITERS = 2, ROUNDS = 30 };
  assert_ok(save(1));
  for (uint64_t writer = 1; writer <= WRITERS; writer++)
    if (fork() == 0) {
      moonlet_model *model = model_of(writer);
      for (int round = 0; round < ROUNDS; round++)
        if (moonlet_model_save(model, "m", &error) ||
            moonlet_model_save_weights(model, "weights", &error))
          _exit(1);
      _exit(0);
    }
  for (int round = 0; round < ROUNDS; round++)
    assert_in_range(saved_seed(), 1, WRITERS);
  for (int writer = 0, ending; writer < WRITERS; writer++)
    assert_true(wait(&ending) > 0 && ending == 0);
  assert_int_equal(count_files("m/*", NULL) + count_files("*", NULL), 3);
}

TEST(other_files_are_left_alone) {
  assert_ok(save(1));
  const char *others[] = {"m/notes.txt", "m/model.safetensors", "m/moonlet-best.safetensors"};
  for (int i = 0; i < COUNT_OF(others); i++)
    write_file(others[i], "mine", 4);
  assert_ok(save(2));
  assert_int_equal(count_files("m/*", NULL), 5);
  write_file(DESCRIPTION, "{\"format\": \"layers-model\"}", 26);
  assert_refused(save(1), "not a Moonlet model, so it will not be replaced");
  assert_refused(try_load(), "not a Moonlet model");
  assert_int_equal(count_files("m/*", NULL), 5);
}

TEST(a_half_updated_model_replaces_nothing) {
  assert_ok(save(1));
  moonlet_model *model = model_of(2);
  assert_ok(moonlet_model_save_weights(model, "weights", &error));
  model->half_updated = true;
  assert_refused(moonlet_model_save(model, "m", &error), "half updated");
  assert_refused(moonlet_model_save_weights(model, "weights", &error), "half updated");
  assert_int_equal(saved_seed(), 1);
  assert_ok(moonlet_model_save(model, "new/nested/", &error));
  assert_ok(moonlet_model_load_weights(model, "weights", NULL, &error));
  assert_ok(moonlet_model_save(model, "m", &error));
  moonlet_model_release(model);
}

TEST(any_flipped_or_missing_byte_is_found) {
  assert_ok(save(1));
  char paths[2][PATH_MAX] = {DESCRIPTION};
  count_files("m/*.safetensors", paths[1]);
  for (int file = 0; file < 2; file++) {
    size_t size;
    char *bytes = read_file(paths[file], &size);
    for (size_t at = 0; at < size; at++) {
      write_file(paths[file], bytes, at);
      assert_refused(try_load(), paths[file]);
      bytes[at] ^= 1;
      write_file(paths[file], bytes, size);
      assert_refused(try_load(), paths[file]);
      bytes[at] ^= 1;
    }
    write_file(paths[file], bytes, size);
    free(bytes);
  }
  assert_int_equal(saved_seed(), 1);
}

/* Replaces some text and sets the checksum to match, as another program might. */
static moonlet_status load_edited(const char *old, const char *new) {
  assert_ok(save(1));
  size_t size;
  char *text = read_file(DESCRIPTION, &size), *found = strstr(text, old), *edited, digits[17];
  assert_non_null(found);
  assert_true(asprintf(&edited, "%.*s%s%s", (int)(found - text), text, new, found + strlen(old)) >
              0);
  cJSON *root = cJSON_Parse(edited);
  cJSON_DeleteItemFromObject(root, "checksum");
  snprintf(digits, sizeof digits, "%016" PRIx64, json_checksum(root));
  cJSON_AddStringToObject(root, "checksum", digits);
  char *sealed = cJSON_PrintUnformatted(root);
  write_file(DESCRIPTION, sealed, strlen(sealed));
  cJSON_free(sealed);
  cJSON_Delete(root);
  free(edited);
  free(text);
  return try_load();
}

TEST(layers_nest_only_so_deep) {
  static char layers[32000] = "\"layers\":[{\"kind\":\"a\"},";
  for (int parent = 0; parent < 1000; parent++)
    sprintf(layers + strlen(layers), "{\"kind\":\"a\",\"parent\":%d},", parent);
  assert_refused(load_edited("\"layers\":\t[", layers), "nested more than 1000 deep");
}

TEST(a_sealed_description_is_still_checked) {
  const char *cases[][3] = {
      {"\"version\":\t1", "\"version\":2", "format version 2, from a newer Moonlet"},
      {"\"moonlet-", "\"../m/moonlet-", "not the name of a binary in its folder"},
      {"\"op\":\"clamp\"", "\"op\":\"system\"", "has no op 'system'"},
      {"\"in\":[", "\"in\":[99,", "no earlier node"},
      {"\"shape\":[-1,3]", "\"shape\":[-1,4]", "node "},
      {"\"shape\":[2,3]", "\"shape\":[2,4]", "is 2x3, not 2x4"},
      {"\"order\":[0]", "\"order\":[1]", "not a permutation"},
      {"\"layer\":0", "\"layer\":1", "'layer' cannot be 1"},
      {"\"parameter\":0", "\"parameter\":-1", "'parameter' cannot be -1"},
  };
  assert_ok(load_edited("\"steps\":\t0", "\"steps\":3"));
  for (int i = 0; i < COUNT_OF(cases); i++)
    assert_refused(load_edited(cases[i][0], cases[i][1]), cases[i][2]);
}

TEST(a_link_out_of_the_folder_is_not_followed) {
  assert_ok(save(1));
  char binary[PATH_MAX];
  count_files("m/*.safetensors", binary);
  assert_true(!rename(binary, "outside") && !symlink("../outside", binary));
  assert_refused(try_load(), "leads out of its folder");
}

static int reset_calls(void **state) {
  calls_left = -1;
  return enter_new_folder(state);
}

#define folder_test(test) cmocka_unit_test_setup_teardown(test, reset_calls, remove_folder)

int main(void) {
  const struct CMUnitTest tests[] = {
      folder_test(each_file_is_synced_before_and_after_it_is_renamed),
      folder_test(a_kill_at_any_point_leaves_one_whole_model),
      folder_test(a_full_disk_at_any_point_leaves_one_whole_model),
      folder_test(writers_take_turns_and_readers_see_whole_models),
      folder_test(other_files_are_left_alone),
      folder_test(a_half_updated_model_replaces_nothing),
      folder_test(any_flipped_or_missing_byte_is_found),
      folder_test(layers_nest_only_so_deep),
      folder_test(a_sealed_description_is_still_checked),
      folder_test(a_link_out_of_the_folder_is_not_followed),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
