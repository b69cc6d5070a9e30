#include "base/json.h"
#include "base/numbers.h"
#include "tests/c/runtime/checks.h"

typedef struct {
  int64_t units, axis, memory, rank;
  double rate, limit, decay;
  bool bias;
  int mode;
  char name[OPTION_TEXT_SIZE];
  int_list padding, axes;
} settings;

static const option_spec table[] = {
    {OPTION(INT, settings, units), .required = true, .min = 1},
    {OPTION(POSITION, settings, axis), .fallback = "-1"},
    {OPTION(BYTES, settings, memory), .fallback = "2KiB"},
    {"lora.rank", MOONLET_OPTION_INT, offsetof(settings, rank), .min = 1},
    {OPTION(NUMBER, settings, rate), .fallback = "0.25", .max = 1},
    {OPTION(NUMBER, settings, limit), .fallback = "-inf"},
    {OPTION(NUMBER, settings, decay), .fallback = "nan", .max = -1},
    {OPTION(BOOL, settings, bias), .fallback = "true"},
    {OPTION(CHOICE, settings, mode), .fallback = "linear",
     .choices = (const char *const[]){"nearest", "linear", NULL}},
    {OPTION(TEXT, settings, name)},
    {OPTION(INTS, settings, padding), .fallback = "{ 1, 20 }", .max = -1,
     .choices = (const char *const[]){"valid", "same", NULL}},
    {OPTION(POSITIONS, settings, axes)},
    {0}};

static settings s;

#define PARSE(...) options_parse(table, MOONLET_OPTIONS(__VA_ARGS__), &s, &error)
#define UNITS MOONLET_NUMBER("units", 3)

TEST(defaults_fill_every_field) {
  memset(&s, 0x55, sizeof s);
  assert_ok(PARSE(UNITS));
  assert_true(s.units == 3 && s.axis == -1 && s.memory == 2048 && s.rank == 0);
  assert_true(s.rate == 0.25 && s.limit == -INFINITY && isnan(s.decay) && s.bias && s.mode == 1);
  assert_string_equal(s.name, "");
  assert_true(s.padding.count == 2 && s.padding.items[0] == 1 && s.padding.items[1] == 20);
  assert_true(s.padding.choice == OPTION_NO_CHOICE && s.axes.count == 0);
}

TEST(positions_are_kept_from_zero) {
  assert_ok(PARSE(UNITS, MOONLET_NUMBER("axis", 1), MOONLET_LIST("axes", 3, -2)));
  assert_true(s.axis == 0 && s.axes.items[0] == 2 && s.axes.items[1] == -2);
  assert_refused(PARSE(UNITS, MOONLET_NUMBER("axis", 0)), "positions start at 1");
  assert_refused(PARSE(UNITS, MOONLET_LIST("axes", 1, 0)), "ids start at 0");
}

TEST(errors_name_the_option_and_the_value) {
  static const double many[OPTION_LIST_SIZE + 1];
  const struct {
    moonlet_option given;
    const char *message;
  } cases[] = {
      {MOONLET_NUMBER("unit", 3), "no option 'unit'; did you mean 'units'?"},
      {MOONLET_TEXT("padding_mode", "same"), "did you mean 'padding'?"},
      {MOONLET_NUMBER("units", 2.5), "option 'units' must be an integer from 1, got 2.5"},
      {MOONLET_NUMBER("units", 1e300), "got 1e+300"},
      {MOONLET_TEXT("units", "3"), "got '3'"},
      {MOONLET_NUMBER("rate", 2), "a number from 0 to 1, got 2"},
      {MOONLET_NUMBER("limit", NAN), "got nan"},
      {MOONLET_NUMBER("decay", INFINITY), "got inf"},
      {MOONLET_NUMBER("bias", 1), "true or false"},
      {MOONLET_TEXT("mode", "liner"), "did you mean 'linear'?"},
      {MOONLET_LIST("padding", 1, -1), "from 0, or 'valid', 'same', got {1, -1}"},
      {{"padding", MOONLET_GIVEN_LIST, .list = many, .count = COUNT_OF(many)}, "at most 16"},
      {MOONLET_TEXT("memory", "lots"), "option 'memory': 'lots' is not a size"},
      {MOONLET_NUMBER("memory", -1), "got -1"},
      {MOONLET_NUMBER("lora", 4), "must be a table, such as { rank = ... }"},
      {MOONLET_BOOL("bias", false), "option 'units' is required"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++)
    assert_refused(PARSE(cases[i].given), cases[i].message);
}

TEST(sizes_in_bytes) {
  const struct {
    const char *text;
    int64_t bytes;
  } good[] = {{"64MiB", 64 << 20}, {"1.5GB", 1500000000}, {"2 kib", 2048}, {"12", 12},
              {"7 B", 7},          {"1g", 1 << 30},       {"0.5 KB", 500}};
  int64_t bytes;
  for (int i = 0; i < COUNT_OF(good); i++) {
    assert_ok(moonlet_parse_bytes(good[i].text, &bytes, &error));
    assert_int_equal(bytes, good[i].bytes);
  }
  const char *bad[] = {"", "MiB", "-1KiB", "1,5GB", "0x10", "nan", "inf", "3 MiBs", "1e30", "4 iB"};
  for (int i = 0; i < COUNT_OF(bad); i++)
    assert_refused(moonlet_parse_bytes(bad[i], &bytes, &error), "size");
  assert_string_equal(BYTES_TEXT(1023), "1023 B");
  assert_string_equal(BYTES_TEXT(3 << 19), "1.5 MiB");
  assert_string_equal(BYTES_TEXT((1 << 20) - 1), "1.0 MiB");
}

TEST(json_keeps_every_bit) {
  for (int round = 0; round < 200; round++) {
    uint64_t bits = draw() & ~(UINT64_C(1) << 52);
    double limit = round ? 0 : INFINITY;
    if (round)
      memcpy(&limit, &bits, sizeof limit);
    memset(&s, 0, sizeof s);
    assert_ok(PARSE(UNITS, MOONLET_NUMBER("limit", limit), MOONLET_TEXT("padding", "same"),
                    MOONLET_LIST("axes", 1, -1), MOONLET_TEXT("name", "a \"b\"\n")));
    json_work j = {&error};
    cJSON *written = cJSON_CreateObject();
    json_put_options(&j, written, table, &s);
    char *text = cJSON_Print(written);
    cJSON *read = json_parse(&j, text, strlen(text));
    static settings back;
    json_get_settings(&j, read, table, &back);
    assert_ok(j.status);
    assert_memory_equal((void *)&back, (void *)&s, sizeof s);
    cJSON_Delete(written);
    cJSON_Delete(read);
    cJSON_free(text);
  }
}

TEST(json_refuses_to_write_what_it_could_not_read) {
  assert_ok(PARSE(UNITS));
  s.rate = 2;
  json_work j = {&error};
  cJSON *written = cJSON_CreateObject();
  json_put_options(&j, written, table, &s);
  assert_refused(j.status, "option 'rate'");
  cJSON_Delete(written);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(defaults_fill_every_field),
      cmocka_unit_test(positions_are_kept_from_zero),
      cmocka_unit_test(errors_name_the_option_and_the_value),
      cmocka_unit_test(sizes_in_bytes),
      cmocka_unit_test(json_keeps_every_bit),
      cmocka_unit_test(json_refuses_to_write_what_it_could_not_read),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
