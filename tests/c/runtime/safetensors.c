#include "formats/safetensors.h"
#include "tests/c/runtime/checks.h"

#include <sys/stat.h>

#define PATH "t.safetensors"
#define ENTRY(name, dtype, shape, offsets)                                                         \
  "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

static moonlet_named_tensors got;

static moonlet_status read_back(void) {
  moonlet_named_tensors_clear(&got);
  return moonlet_read(PATH, &got, &error);
}

static moonlet_status read_crafted(const char *header, const void *data, size_t size) {
  char bytes[1024];
  uint64_t length = strlen(header);
  memcpy(bytes, &length, 8);
  memcpy(stpcpy(bytes + 8, header), data, size);
  write_file(PATH, bytes, 8 + length + size);
  return read_back();
}

static moonlet_status write_one(const char *path, const char *name, moonlet_tensor *tensor) {
  return moonlet_write(path, &name, &tensor, 1, &error);
}

static void assert_same(const moonlet_tensor *read, const moonlet_tensor *written) {
  moonlet_tensor *packed;
  assert_ok(moonlet_tensor_clone(written, written->dtype, &packed, &error));
  assert_int_equal(read->dtype, written->dtype);
  assert_true(moonlet_shape_equal(&read->layout.shape, &written->layout.shape));
  assert_true(!memcmp(read->base, packed->base, moonlet_tensor_bytes(packed)));
  moonlet_tensor_release(packed);
}

TEST(every_dtype_and_shape_comes_back) {
  const char *names[] = {"", "a.b", "c \"d\"", "e", "f", "\xc3\xa9"};
  const moonlet_shape shapes[] = {{0},      {2, {3, 1}}, {2, {0, 4}},
                                  {1, {5}}, {1, {1}},    {8, {1, 2, 1, 3, 1, 1, 1, 1}}};
  moonlet_tensor *tensors[MOONLET_U8 + 1];
  for (moonlet_dtype i = 0; i < MOONLET_U8 + 1; i++)
    tensors[i] = counting_tensor(i, shapes[i]);
  assert_ok(moonlet_write(PATH, names, tensors, MOONLET_U8 + 1, &error));
  assert_ok(read_back());
  assert_int_equal(got.count, MOONLET_U8 + 1);
  for (int i = 0; i < got.count; i++) {
    assert_string_equal(got.names[i], names[i]);
    assert_same(got.tensors[i], tensors[i]);
    moonlet_tensor_release(tensors[i]);
  }
  assert_ok(moonlet_write(PATH, NULL, NULL, 0, &error));
  assert_ok(read_back());
  assert_int_equal(got.count, 0);
}

TEST(permuted_tensors_stream_in_pieces) {
  enum { PIECE = STREAM_PIECE_SIZE / sizeof(float) };
  const int64_t row_lengths[] = {700, PIECE / 2 + 1, PIECE + 3};
  for (int i = 0; i < COUNT_OF(row_lengths); i++) {
    int64_t columns = row_lengths[i], rows = 2 * PIECE / columns + 1;
    moonlet_tensor *stored = counting_tensor(MOONLET_F32, MOONLET_SHAPE(columns, rows));
    layout flipped = {MOONLET_SHAPE(rows, columns), {1, rows}};
    moonlet_tensor view = tensor_over(MOONLET_F32, &flipped, stored->base);
    assert_ok(write_one(PATH, "w", &view));
    moonlet_tensor_fill(stored, 0);
    weights_source *source;
    assert_ok(weights_source_open(PATH, &source, &error));
    assert_ok(weights_source_read(source, weights_source_find(source, "w"), &view, &error));
    weights_source_release(source);
    assert_ok(read_back());
    assert_same(got.tensors[0], &view);
    for (int64_t at = 0; at < rows * columns; at++)
      if (((float *)stored->base)[at] != (float)at)
        fail_msg("element %d is wrong", (int)at);
    moonlet_tensor_release(stored);
  }
}

TEST(metadata_may_be_absent_empty_or_filled) {
#define ONE ENTRY("a", "U8", "1", "0,1")
  const char *headers[] = {"{" ONE "}", "{\"__metadata__\":{}," ONE "}   ",
                           "{\"__metadata__\":null," ONE "}",
                           "{" ONE ",\"__metadata__\":{\"k\":\"v\"}}"};
  for (int i = 0; i < COUNT_OF(headers); i++) {
    assert_ok(read_crafted(headers[i], "\7", 1));
    assert_true(got.count == 1 && *(uint8_t *)got.tensors[0]->base == 7);
  }
}

TEST(other_types_are_converted) {
  assert_ok(read_crafted("{" ENTRY("a", "F64", "2", "0,16") "}", (double[]){0.5, -3}, 16));
  assert_memory_equal(got.tensors[0]->base, ((float[]){0.5F, -3}), 8);
  assert_ok(read_crafted("{" ENTRY("a", "I16", "2", "0,4") "}", (int16_t[]){-300, 2}, 4));
  assert_memory_equal(got.tensors[0]->base, ((int32_t[]){-300, 2}), 8);
  assert_ok(read_crafted("{" ENTRY("a", "I8", "2", "0,2") "}", (int8_t[]){-3, 2}, 2));
  assert_memory_equal(got.tensors[0]->base, ((int32_t[]){-3, 2}), 8);
  assert_ok(read_crafted("{" ENTRY("a", "BOOL", "2", "0,2") "}", "\0\1", 2));
  assert_memory_equal(got.tensors[0]->base, "\0\1", 2);
}

TEST(bad_headers_name_the_file_and_the_tensor) {
  const char *cases[][2] = {
      {"{" ENTRY("a", "F32", "2", "0,4") "}", "'a': 2 F32 takes 8 bytes"},
      {"{" ENTRY("a", "F32", "2", "0,8") "}", "cut off"},
      {"{" ENTRY("a", "U8", "2", "0,2") "}", "its tensors end at byte"},
      {"{" ENTRY("a", "U8", "2", "2,4") "}", "'a' has unused bytes before it"},
      {"{" ENTRY("a", "U8", "4", "4,0") "}", "span -4"},
      {"{" ENTRY("a", "U8", "4", "-4,0") "}", "'data_offsets' must hold integers from 0"},
      {"{" ENTRY("a", "U8", "4", "0") "}", "two numbers"},
      {"{" ENTRY("a", "U8", "1.5", "0,4") "}", "'shape' must hold integers"},
      {"{" ENTRY("a", "U8", "4294967296,4294967296", "0,0") "}", "too large"},
      {"{" ENTRY("a", "U8", "1,1,1,1,1,1,1,1,4", "0,4") "}", "at most 8"},
      {"{" ENTRY("a", "F8_E5M2", "4", "0,4") "}", "'a': its dtype F8_E5M2 is not supported"},
      {"{" ENTRY("a", "U8", "3", "0,3") "," ENTRY("b", "U8", "2", "2,4") "}", "'b' overlaps"},
      {"{" ENTRY("a", "U8", "2", "0,2") "," ENTRY("a", "U8", "2", "2,4") "}", "two tensors"},
      {"{\"a\":3}", "must be an object"},
      {"{\"a\":", "JSON"},
      {"{}x", "JSON"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    assert_refused(read_crafted(cases[i][0], "1234", 4), cases[i][1]);
    assert_true(error.status == MOONLET_BAD_FILE && strstr(error.text, PATH) && !got.tensors);
  }
}

TEST(a_file_cut_anywhere_is_refused) {
  assert_ok(read_crafted("{" ENTRY("a", "F32", "2", "0,8") "}", "12345678", 8));
  size_t size;
  char *whole = read_file(PATH, &size);
  for (size_t kept = 0; kept < size; kept++) {
    write_file(PATH, whole, kept);
    assert_refused(read_back(), kept > 8 ? "cut off" : "not a safetensors file");
  }
  free(whole);
}

TEST(foreign_files_are_named_for_what_they_are) {
  const char *cases[][2] = {
      {"PK\3\4 archive/data.pkl", "torch.save"},
      {"\x80\2\x8a\nl\xfc\x9c", "pickle"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"<!DOCTYPE html>", "web page"},
      {"", "empty"},
  };
  assert_refused(read_back(), PATH ": cannot open: No such file");
  for (int i = 0; i < COUNT_OF(cases); i++) {
    write_file(PATH, cases[i][0], strlen(cases[i][0]));
    assert_refused(read_back(), cases[i][1]);
  }
  assert_refused(moonlet_read(".", &got, &error), "a folder");
}

TEST(writing_keeps_modes_and_links_and_refuses_bad_names) {
  moonlet_tensor *t = counting_tensor(MOONLET_F32, MOONLET_SHAPE(2));
  assert_ok(write_one(PATH, "old", t));
  assert_true(!chmod(PATH, 0600) && !symlink(PATH, "link") && !mkfifo("pipe", 0600));
  assert_ok(write_one("link", "new", t));
  assert_refused(write_one(PATH, "__metadata__", t), "keeps the name");
  assert_refused(write_one(PATH, "caf\xe9", t), "UTF-8");
  assert_refused(
      moonlet_write(PATH, (const char *[]){"a", "a"}, (moonlet_tensor *[]){t, t}, 2, &error),
      "two tensors");
  assert_refused(write_one("pipe", "a", t), "not a regular file");
  assert_refused(write_one("nowhere/t", "a", t), "nowhere/t: cannot write");
  struct stat about;
  assert_true(!stat(PATH, &about) && (about.st_mode & 0777) == 0600);
  assert_ok(read_back());
  assert_string_equal(got.names[0], "new");
  moonlet_tensor_release(t);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      in_new_folder(every_dtype_and_shape_comes_back),
      in_new_folder(permuted_tensors_stream_in_pieces),
      in_new_folder(metadata_may_be_absent_empty_or_filled),
      in_new_folder(other_types_are_converted),
      in_new_folder(bad_headers_name_the_file_and_the_tensor),
      in_new_folder(a_file_cut_anywhere_is_refused),
      in_new_folder(foreign_files_are_named_for_what_they_are),
      in_new_folder(writing_keeps_modes_and_links_and_refuses_bad_names),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
