/* What a network says about its layers and weights, and the core's calls that it rests on. */
#include "nntrainer/network.h"
#undef fail /* cmocka has its own */

#include "checks.h"

/* `layers` has a keyword and then the properties of each. */
static nn_network *build(const char *key, const char *value, const char *const *layers) {
  nn_description description = {0};
  nn_network *network;
  assert_ok(nn_description_set(&description, key, value, &error));
  for (; *layers; layers += 2) {
    const nn_kind *kind;
    nn_part *layer;
    assert_ok(nn_layer_kind(layers[0], &kind, &error));
    assert_ok(nn_part_new(kind, &layer, &error));
    assert_ok(nn_properties_parse(&layer->properties, kind->tables, layers[1], &error));
    assert_ok(nn_description_add(&description, layer, &error));
  }
  assert_ok(nn_network_new(&description, 1, &network, &error));
  nn_description_free(&description);
  return network;
}

#define BUILD(key, value, ...) build(key, value, (const char *const[]){__VA_ARGS__, NULL})

static void assert_shape(const moonlet_shape *shape, const char *expected) {
  char text[MOONLET_SHAPE_TEXT_SIZE];
  assert_string_equal(moonlet_shape_format(shape, text), expected);
}

TEST(lists_implied_layers_in_graph_order) {
  nn_network *n = BUILD(
      "loss", "cross", "Conv2D",
      "name=c | input_shape=9:1:4:4 | filters=2 | kernel_size=3,3 | activation=relu | flatten=true",
      "fully_connected", "name=a | unit=3 | activation=softmax", "fully_connected",
      "name=b | input_layers=c | unit=1 | activation=sigmoid");
  const char *const expected[][3] = {{"c", "conv2d", "?x2x2x2"},
                                     {"c/activation_realized", "activation", "?x2x2x2"},
                                     {"c/flatten_realized", "flatten", "?x1x1x8"},
                                     {"c/generated_out_0", "multiout", "?x1x1x8"},
                                     {"b", "fully_connected", "?x1x1x1"},
                                     {"cross_sigmoid0", "cross_sigmoid", "?x1x1x1"},
                                     {"a", "fully_connected", "?x1x1x3"},
                                     {"cross_softmax0", "cross_softmax", "?x1x1x3"}};
  assert_int_equal(n->layers.count, sizeof expected / sizeof *expected);
  for (int i = 0; i < n->layers.count; i++) {
    assert_string_equal(n->layers.items[i].name, expected[i][0]);
    assert_string_equal(n->layers.items[i].keyword, expected[i][1]);
    assert_shape(n->layers.items[i].outputs, expected[i][2]);
  }
  assert_int_equal(nn_network_find(n, "B")->declared, 2);
  assert_int_equal(nn_network_find(n, "c/generated_out_0")->output_count, 2);
  assert_shape(&n->inputs[0].shape, "?x1x4x4");
  assert_shape(&n->labels[0].shape, "?x1x1x1");
  assert_shape(&n->labels[1].shape, "?x1x1x3");
  nn_network_free(n);
}

TEST(describes_weights_as_files_hold_them) {
  nn_network *n = BUILD(
      "model_tensor_type", "QINT8-FP16", "conv2dtranspose",
      "name=up | input_shape=2:1:1 | filters=1 | kernel_size=3,4 | weight_dtype=fp32", "gru",
      "name=g | unit=2 | integrate_bias=true | packed=false | trainable=false", "fully_connected",
      "name=user | unit=2 | shared_from=owner", "fully_connected", "name=owner | unit=2");
  const struct {
    const char *name, *shape;
    moonlet_dtype dtype;
    bool has_gradient, shared;
  } expected[] = {{"up:filter", "1x2x3x4", MOONLET_F32, true},
                  {"up:bias", "1x1x1x1", MOONLET_F32, true},
                  {"g:weight_ih", "1x1x4x6", MOONLET_F16},
                  {"g:weight_hh", "1x1x2x6", MOONLET_F16},
                  {"g:bias_h", "1x1x1x6", MOONLET_F16},
                  {"owner:weight", "1x1x2x2", MOONLET_INT8},
                  {"owner:bias", "1x1x1x2", MOONLET_F16, true},
                  {"owner:weight", "1x1x2x2", MOONLET_INT8, false, true},
                  {"owner:bias", "1x1x1x2", MOONLET_F16, true, true}};
  assert_int_equal(n->weights.count, sizeof expected / sizeof *expected);
  for (int i = 0; i < n->weights.count; i++) {
    const nn_weight *weight = &n->weights.items[i];
    assert_string_equal(weight->name, expected[i].name);
    assert_shape(&weight->shape, expected[i].shape);
    assert_int_equal(weight->dtype, expected[i].dtype);
    assert_int_equal(weight->has_gradient, expected[i].has_gradient);
    assert_int_equal(weight->shared, expected[i].shared);
    assert_int_equal(moonlet_model_weight(n->model, weight->index).trained, weight->has_gradient);
  }
  assert_int_equal(n->weights.items[5].index, n->weights.items[7].index);
  nn_network_free(n);
}

TEST(translates_a_weight_both_ways) {
  nn_network *n = BUILD("loss", "mse", "gru", "input_shape=2 | unit=1");
  const nn_weight *weight = n->weights.items;
  float theirs[] = {1, 2, 3, 4, 5, 6}, ours[] = {2, 5, 1, 4, 3, 6};
  moonlet_tensor *given, *inside, *back;
  assert_ok(moonlet_tensor_wrap(MOONLET_F32, &weight->shape, theirs, &given, &error));
  assert_ok(nn_weight_set(n, weight, given, &error));
  assert_ok(moonlet_model_get_weight(n->model, weight->index, &inside, &error));
  assert_ok(nn_weight_get(n, weight, &back, &error));
  assert_memory_equal(moonlet_tensor_data(inside), ours, sizeof ours);
  assert_memory_equal(moonlet_tensor_data(back), theirs, sizeof theirs);
  assert_refused(nn_weight_set(n, weight, inside, &error), "the shape of 'gru0:weight_ih'");
  moonlet_tensor_release(given);
  moonlet_tensor_release(inside);
  moonlet_tensor_release(back);
  nn_network_free(n);
}

TEST(configures_a_weight_only_before_its_use) {
  nn_network *n = BUILD("loss", "mse", "fully_connected", "input_shape=1 | unit=1");
  const moonlet_option *fill =
      MOONLET_OPTIONS(MOONLET_TEXT("fill", "constant"), MOONLET_NUMBER("amount", -3));
  moonlet_tensor *values;
  assert_refused(moonlet_model_configure_weight(n->model, 0, fill + 1, &error), "go together");
  assert_ok(moonlet_model_configure_weight(n->model, 0, fill, &error));
  assert_ok(moonlet_model_get_weight(n->model, 0, &values, &error));
  assert_true(*(float *)moonlet_tensor_data(values) == -3);
  assert_refused(moonlet_model_configure_weight(n->model, 0, fill, &error),
                 "has its values already");
  assert_ok(moonlet_model_compile(n->model, &(moonlet_compilation){0}, &error));
  assert_refused(moonlet_model_configure_weight(n->model, 0, NULL, &error),
                 "before the model is compiled");
  moonlet_tensor_release(values);
  nn_network_free(n);
}

TEST(shares_weights_only_with_a_layer_that_has_none) {
  moonlet_layer *owner, *user;
  moonlet_value *weight;
  assert_ok(moonlet_layer_new_custom("owner", NULL, 0, &owner, &error));
  assert_ok(moonlet_layer_new_custom("user", NULL, 0, &user, &error));
  assert_ok(moonlet_layer_weight(owner, "w", &MOONLET_SHAPE(2), NULL, &weight, &error));
  moonlet_value_release(weight);
  assert_ok(moonlet_layer_share(user, owner, &error));
  assert_refused(moonlet_layer_share(user, owner, &error), "weights of its own");
  moonlet_layer_release(owner);
  assert_refused(moonlet_layer_weight(user, "w", &MOONLET_SHAPE(3), NULL, &weight, &error),
                 "'w' is 2");
  moonlet_layer_release(user);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(lists_implied_layers_in_graph_order),
      cmocka_unit_test(describes_weights_as_files_hold_them),
      cmocka_unit_test(translates_a_weight_both_ways),
      cmocka_unit_test(configures_a_weight_only_before_its_use),
      cmocka_unit_test(shares_weights_only_with_a_layer_that_has_none),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
