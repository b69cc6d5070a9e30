/* Registered kinds that are badly declared, badly used, or that fail. */
#include "custom_kinds.h"

#include <sys/wait.h>

#define KIND(...) (&(moonlet_custom_kind){__VA_ARGS__, .forward = cube_forward})
#define assert_unregistered(words, ...)                                                            \
  assert_refused(moonlet_register(KIND(__VA_ARGS__), &error), words)
#define assert_bad_row(words, size, ...)                                                           \
  assert_unregistered(words, "bad", .settings_size = (size),                                       \
                      .options = (const moonlet_option_spec[]){__VA_ARGS__, {0}})

TEST(a_bad_record_is_refused) {
  assert_refused(moonlet_register(NULL, &error), "no name");
  assert_refused(moonlet_register(&(moonlet_custom_kind){"bad"}, &error), "no forward function");
  assert_unregistered("register 'cube': the name is taken", "cube", .catalogue = MOONLET_LAYERS);
  assert_unregistered("the name is taken", "linear");
  assert_unregistered("the name is taken", "mse");
  assert_unregistered("reserved", "custom");
  assert_unregistered("letters, digits", "two words");
  assert_unregistered("letters, digits", "");
  assert_unregistered("1 to 8 inputs, not 3 to 2", "bad", .min_inputs = 3, .max_inputs = 2);
  assert_unregistered("1 to 4 outputs", "bad", .outputs = 5);
  assert_unregistered("none of the choices", "bad", .catalogue = 3);
  assert_unregistered("a loss takes one", "bad", .catalogue = MOONLET_LOSSES, .min_inputs = 2);
  assert_unregistered("would read 17", "bad", .min_inputs = 8, .outputs = 4,
                      .backward_reads_outputs = true);
  assert_unregistered("no option table", "bad", .settings_size = 8);
}

TEST(a_bad_option_table_is_refused) {
  static const char *const sides[] = {"left", "right", NULL};
  assert_bad_row("option 'a': its field of 8 bytes", 4, {"a", MOONLET_OPTION_INT});
  assert_bad_row("its field of 128 bytes", 8, {"a", MOONLET_OPTION_TEXT});
  assert_bad_row("option 'name': the name is taken", 8, {"name", MOONLET_OPTION_INT});
  assert_bad_row("option 'a': the name is taken", 8, {"a", MOONLET_OPTION_INT},
                 {"a", MOONLET_OPTION_INT});
  assert_bad_row("no choices", 8, {"a", MOONLET_OPTION_CHOICE});
  assert_bad_row("did you mean 'right'", 8,
                 {"a", MOONLET_OPTION_CHOICE, .fallback = "rigth", .choices = sides});
  assert_bad_row("its fallback", 8, {"a", MOONLET_OPTION_NUMBER, .fallback = "half"});
  assert_bad_row("its fallback", 8, {"a", MOONLET_OPTION_BOOL, .fallback = "yes"});
  moonlet_layer *layer;
  assert_refused(moonlet_layer_new("bad", NULL, 0, &layer, &error), "no layer 'bad'");
  assert_refused(moonlet_layer_new("wave", OPTIONS(NUMBER("nois", 1)), 0, &layer, &error),
                 "wave: no option 'nois'; did you mean 'noise'?");
}

typedef enum {
  SOUND,
  SETUP_FAILS,
  NEGATIVE_SIZE,
  TWIN_WEIGHTS,
  MANY_WEIGHTS,
  BATCH_WEIGHT,
  UNKNOWN_INIT,
  FORWARD_FAILS,
  FORWARD_IS_MUTE,
  FORWARD_NAN,
  HUGE_OUTPUT,
  BACKWARD_FAILS,
  BACKWARD_INFINITE
} fault;

static fault injected;

static moonlet_status faulty_setup(moonlet_setup *setup, moonlet_error *why) {
  setup->weight_count = injected == TWIN_WEIGHTS ? 2 : injected == MANY_WEIGHTS ? 8 : 1;
  setup->weights[0] = setup->weights[1] =
      (moonlet_weight_request){"w", MOONLET_SHAPE(setup->inputs->dims[injected != BATCH_WEIGHT]),
                               .init = injected == UNKNOWN_INIT ? "zero" : NULL};
  if (injected == NEGATIVE_SIZE)
    setup->outputs->dims[1] = -4;
  return injected == SETUP_FAILS ? moonlet_fail(why, "not for %d axes", setup->inputs->rank)
                                 : MOONLET_OK;
}

PASS(faulty_forward) {
  cube_forward(call, why);
  if (injected == FORWARD_NAN || injected == HUGE_OUTPUT)
    call->outputs->data[call->outputs->count - 1] = injected == FORWARD_NAN ? NAN : -1e30F;
  return injected == FORWARD_FAILS     ? moonlet_fail(why, "the sensor is off")
         : injected == FORWARD_IS_MUTE ? MOONLET_IO
                                       : MOONLET_OK;
}

PASS(faulty_backward) {
  *call->weight_gradients->data = injected == BACKWARD_INFINITE ? INFINITY : 0;
  return injected == BACKWARD_FAILS ? moonlet_fail(why, "no slope") : cube_backward(call, why);
}

static moonlet_status build_one(const char *kind) {
  moonlet_model *model;
  moonlet_status status =
      moonlet_model_sequential(MOONLET_F32, &MOONLET_SHAPE(FEATURES),
                               (const moonlet_layer_row[]){{kind}, {0}}, 1, &model, &error);
  moonlet_model_release(model);
  return status;
}

TEST(a_bad_answer_from_setup_is_refused) {
  static const char *const words[] = {[SETUP_FAILS] = "faulty: not for 2 axes",
                                      [NEGATIVE_SIZE] = "an output cannot have a size of -4",
                                      [TWIN_WEIGHTS] = "two weights are named 'w'",
                                      [MANY_WEIGHTS] = "up to 7 weights, not 8",
                                      [BATCH_WEIGHT] = "must not depend on the batch",
                                      [UNKNOWN_INIT] = "did you mean 'zeros'"};
  for (injected = SETUP_FAILS; injected <= UNKNOWN_INIT; injected++)
    assert_refused(build_one("faulty"), words[injected]);
  injected = SOUND;
  assert_ok(moonlet_register(KIND("weighted_function", .setup = faulty_setup), &error));
  assert_refused(build_one("weighted_function"), "only a kind in MOONLET_LAYERS can have weights");
}

static void check_failed_step(fault which, const moonlet_option *settings, moonlet_status status,
                              const char *words) {
  injected = SOUND;
  moonlet_model *model = stack_of("faulty", OPTIONS(TEXT("name", "mine")), 1, 4), *twin;
  moonlet_batch batch = batch_of(MOONLET_SHAPE(5, FEATURES));
  double loss;
  assert_ok(compile_with(model, "miss", "adam", settings));
  assert_ok(moonlet_model_clone(model, NULL, &twin, &error));
  injected = which;
  assert_refused(moonlet_model_step(model, &batch, &loss, &error), words);
  assert_int_equal(error.status, status);
  injected = SOUND;
  bool as_it_was = !strstr(error.text, "had updated some weights");
  assert_int_equal(step_on(model, &batch) == step_on(twin, &batch), as_it_was);
  if (as_it_was)
    assert_same_weights(model, twin, 0);
  release_batch(&batch);
  moonlet_model_release(model);
  moonlet_model_release(twin);
}

TEST(a_failure_names_the_layer_and_leaves_the_model) {
  const moonlet_option *clipped = OPTIONS(NUMBER("clip_norm", 1));
  check_failed_step(FORWARD_FAILS, NULL, MOONLET_INVALID,
                    "faulty 'mine': faulty.forward: the sensor is off");
  check_failed_step(FORWARD_IS_MUTE, NULL, MOONLET_IO,
                    "faulty.forward: it failed, and gave no message");
  check_failed_step(FORWARD_NAN, NULL, MOONLET_NOT_FINITE,
                    "faulty.forward: it gave NaN in output 1, for sample 5");
  check_failed_step(BACKWARD_FAILS, clipped, MOONLET_INVALID, "'mine': faulty.backward: no slope");
  check_failed_step(BACKWARD_INFINITE, clipped, MOONLET_NOT_FINITE,
                    "it gave an infinity in the gradient of 'w'");
  check_failed_step(BACKWARD_FAILS, NULL, MOONLET_INVALID,
                    "no slope; the step had updated some weights");
}

TEST(huge_numbers_and_bad_data_are_not_the_layers_fault) {
  injected = HUGE_OUTPUT;
  moonlet_model *model = stack_of("faulty", NULL, 1, 4);
  moonlet_batch batch = batch_of(MOONLET_SHAPE(5, FEATURES));
  moonlet_tensor *output;
  double loss;
  assert_ok(moonlet_model_predict(model, batch.inputs, 1, &output, &error));
  injected = SOUND;
  *(float *)moonlet_tensor_data(batch.inputs[0]) = NAN;
  assert_ok(compile_with(model, "miss", NULL, NULL));
  assert_refused(moonlet_model_step(model, &batch, &loss, &error), "the loss is NaN");
  moonlet_tensor_release(output);
  release_batch(&batch);
  moonlet_model_release(model);
}

static moonlet_status wants_pairs(moonlet_setup *setup, moonlet_error *why) {
  (void)why;
  setup->label.dims[1] = 2;
  return MOONLET_OK;
}

TEST(labels_must_be_as_the_kind_asks) {
  assert_ok(moonlet_register(
      KIND("paired", .catalogue = MOONLET_LOSSES, .setup = wants_pairs, .backward = cube_backward),
      &error));
  moonlet_model *model = stack_of("cube", NULL, 1, 4);
  moonlet_batch batch = batch_of(MOONLET_SHAPE(5, FEATURES)), floats = batch;
  double loss;
  floats.labels[0] = batch.inputs[0];
  assert_ok(compile_with(model, "paired", NULL, NULL));
  assert_refused(moonlet_model_step(model, &floats, &loss, &error),
                 "paired: the labels must be 5x2, got 5x3");
  assert_ok(compile_with(model, "miss", NULL, NULL));
  assert_refused(moonlet_model_step(model, &floats, &loss, &error), "must have an integer dtype");
  *(int32_t *)moonlet_tensor_data(batch.labels[0]) = 3;
  assert_refused(moonlet_model_step(model, &batch, &loss, &error),
                 "miss.forward: there is no class 3");
  release_batch(&batch);
  moonlet_model_release(model);
}

TEST(training_through_a_kind_without_backward_is_refused) {
  assert_ok(moonlet_register(KIND("one_way"), &error));
  moonlet_model *model = stack_of("one_way", NULL, 1, 4);
  assert_refused(compile_with(model, "miss", NULL, NULL), "one_way has no backward function");
  for (int i = 0; i < 2; i++)
    assert_ok(moonlet_model_freeze(model, i, true, &error));
  assert_ok(compile_with(model, "miss", NULL, NULL));
  moonlet_model_release(model);
}

static const moonlet_custom_kind far_op = {"far_op", .forward = cube_forward,
                                           .backward = cube_backward};
static const moonlet_custom_kind far_loss = {"far_loss", .catalogue = MOONLET_LOSSES,
                                             .forward = cube_forward, .backward = cube_backward};

static bool save_far_model(void) {
  if (moonlet_register(&far_op, &error) || moonlet_register(&far_loss, &error))
    return false;
  moonlet_model *model = stack_of("far_op", NULL, 1, 4);
  return !compile_with(model, "far_loss", NULL, NULL) &&
         !moonlet_model_save(model, "model", &error);
}

TEST(loading_names_each_kind_that_is_not_registered) {
  int status;
  pid_t child = fork();
  if (!child)
    _exit(!save_far_model());
  assert_true(waitpid(child, &status, 0) == child && status == 0);
  moonlet_model *model;
  assert_refused(moonlet_model_load("model", NULL, &model, &error), "uses 'far_op'");
  assert_int_equal(error.status, MOONLET_UNSUPPORTED);
  assert_ok(moonlet_register(&far_op, &error));
  assert_refused(moonlet_model_load("model", NULL, &model, &error), "uses 'far_loss'");
  assert_ok(moonlet_register(&far_loss, &error));
  assert_ok(moonlet_model_load("model", NULL, &model, &error));
  moonlet_model_release(model);
}

static char names[MOONLET_CUSTOM_MAX_KINDS][16];

/* Counts the names that it won, and could then use. */
static void *register_all(void *won) {
  moonlet_error own;
  for (int i = 0; i < MOONLET_CUSTOM_MAX_KINDS; i++) {
    moonlet_layer *layer = NULL;
    *(int *)won += !moonlet_register(KIND(names[i]), &own) &&
                   !moonlet_layer_new(names[i], NULL, 0, &layer, &own);
    moonlet_layer_release(layer);
  }
  return NULL;
}

TEST(threads_register_each_name_once_until_there_is_no_room) {
  pthread_t other;
  int won[2] = {0}, found = 0;
  const moonlet_kind *kind;
  for (int i = 0; i < MOONLET_CUSTOM_MAX_KINDS; i++)
    snprintf(names[i], sizeof names[i], "kind%d", i);
  assert_int_equal(pthread_create(&other, NULL, register_all, &won[0]), 0);
  register_all(&won[1]);
  pthread_join(other, NULL);
  for (int i = 0; i < MOONLET_CUSTOM_MAX_KINDS; i++)
    found += !moonlet_kind_find(MOONLET_FUNCTIONS, names[i], &kind, &error);
  assert_true(found > 200 && won[0] + won[1] == found);
  assert_unregistered("at most 256 kinds", "one_more");
}

static int register_faulty_too(void **state) {
  return register_kinds(state) ||
         moonlet_register(&(moonlet_custom_kind){"faulty", .catalogue = MOONLET_LAYERS,
                                                 .setup = faulty_setup, .forward = faulty_forward,
                                                 .backward = faulty_backward},
                          &error);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_bad_record_is_refused),
      cmocka_unit_test(a_bad_option_table_is_refused),
      cmocka_unit_test(a_bad_answer_from_setup_is_refused),
      cmocka_unit_test(a_failure_names_the_layer_and_leaves_the_model),
      cmocka_unit_test(huge_numbers_and_bad_data_are_not_the_layers_fault),
      cmocka_unit_test(labels_must_be_as_the_kind_asks),
      cmocka_unit_test(training_through_a_kind_without_backward_is_refused),
      in_new_folder(loading_names_each_kind_that_is_not_registered),
      cmocka_unit_test(threads_register_each_name_once_until_there_is_no_room),
  };
  return cmocka_run_group_tests(tests, register_faulty_too, NULL);
}
