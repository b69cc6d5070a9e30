/* NNTrainer's update rules and schedules, on one weight w whose loss is w^2. */
#include "nntrainer/properties.h"

#include "ml_train.h"

enum { STEPS = 6 };

static int give_one(float **input, float **label, bool *last, void *user_data) {
  (void)user_data;
  input[0][0] = 1;
  label[0][0] = 0;
  *last = true;
  return 0;
}

static ml_train_model_h one_weight(ml_train_optimizer_h optimizer) {
  ml_train_model_h model =
      new_model("input_shape=1", "unit=1 | disable_bias=true | weight_initializer=ones", optimizer);
  feed(model, give_one, NULL);
  return model;
}

static double step_to(ml_train_model_h model, int steps) {
  char epochs[32];
  snprintf(epochs, sizeof epochs, "epochs=%d", steps);
  assert_done(ml_train_model_run(model, epochs, "continue_train=true", NULL));
  return first_weight(model);
}

typedef struct {
  double rate, beta1, beta2, epsilon, decay;
  bool like_torch;
} adam;

static void assert_adam(ml_train_optimizer_type_e type, const char *properties, adam a) {
  ml_train_model_h model = one_weight(new_optimizer(type, properties));
  assert_done(ml_train_model_compile(model, "loss=mse", NULL));
  double w = 1, m = 0, v = 0;
  for (int t = 1; t <= STEPS; t++) {
    m = a.beta1 * m + (1 - a.beta1) * 2 * w;
    v = a.beta2 * v + (1 - a.beta2) * 4 * w * w;
    double root = sqrt(1 - pow(a.beta2, t));
    w = w * (1 - a.rate * a.decay) - a.rate * root / (1 - pow(a.beta1, t)) * m /
                                         (sqrt(v) + a.epsilon * (a.like_torch ? root : 1));
    assert_float_equal(step_to(model, t), w, 1e-6);
  }
  assert_done(ml_train_model_destroy(model));
}

TEST(adam_adds_epsilon_before_the_correction_unless_told_otherwise) {
  assert_adam(ML_TRAIN_OPTIMIZER_TYPE_ADAM, NULL, (adam){1e-3, 0.9, 0.999, 1e-7});
  assert_adam(ML_TRAIN_OPTIMIZER_TYPE_ADAM, "learning_rate=0.1|beta1=0.5|beta2=0.9|epsilon=0.3",
              (adam){0.1, 0.5, 0.9, 0.3});
  assert_adam(ML_TRAIN_OPTIMIZER_TYPE_ADAM, "learning_rate=0.1|epsilon=0.3|torch_ref=true",
              (adam){0.1, 0.9, 0.999, 0.3, 0, true});
  assert_adam(ML_TRAIN_OPTIMIZER_TYPE_ADAMW, "learning_rate=0.1", (adam){0.1, 0.9, 0.999, 1e-8});
  assert_adam(ML_TRAIN_OPTIMIZER_TYPE_ADAMW,
              "learning_rate=0.1|epsilon=0.3|weight_decay=0.5|torch_ref=true",
              (adam){0.1, 0.9, 0.999, 0.3, 0.5});
}

static ml_train_optimizer_h scheduled(const char *own, ml_train_lr_scheduler_type_e type,
                                      const char *properties) {
  ml_train_optimizer_h sgd = new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, NULL);
  ml_train_lr_scheduler_h scheduler;
  assert_done(ml_train_optimizer_set_property_with_single_param(sgd, own));
  assert_done(ml_train_lr_scheduler_create(&scheduler, type));
  assert_done(ml_train_optimizer_set_lr_scheduler(sgd, scheduler));
  assert_done(ml_train_lr_scheduler_set_property_with_single_param(scheduler, properties));
  return sgd;
}

static void assert_rates(ml_train_optimizer_h sgd, const double rates[STEPS]) {
  ml_train_model_h model = one_weight(sgd);
  assert_done(ml_train_model_compile(model, "loss=mse", NULL));
  double w = 1;
  for (int t = 0; t < STEPS; t++) {
    w -= rates[t] * 2 * w;
    assert_float_equal(step_to(model, t + 1), w, 3e-7);
  }
  assert_done(ml_train_model_destroy(model));
}

TEST(schedules_count_batches_across_epochs) {
  const double halving[] = {0.1, 0.1 * M_SQRT1_2, 0.05, 0.05 * M_SQRT1_2, 0.025, 0.025 * M_SQRT1_2};
  const char *decay = "learning_rate=0.1 | decay_rate=0.5 | decay_steps=2";
  assert_rates(new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, NULL),
               (double[]){1e-4, 1e-4, 1e-4, 1e-4, 1e-4, 1e-4});
  assert_rates(new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, "learning_rate=4e-7"),
               (double[]){4e-7, 4e-7, 4e-7, 4e-7, 4e-7, 4e-7});
  assert_rates(new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, decay), halving);
  assert_rates(scheduled(NULL, ML_TRAIN_LR_SCHEDULER_TYPE_EXPONENTIAL, decay), halving);
  assert_rates(
      scheduled("learning_rate=9", ML_TRAIN_LR_SCHEDULER_TYPE_CONSTANT, "learning_rate=.1"),
      (double[]){0.1, 0.1, 0.1, 0.1, 0.1, 0.1});
  assert_rates(scheduled(NULL, ML_TRAIN_LR_SCHEDULER_TYPE_STEP,
                         "learning_rate=0.1, 0.02, 0.05 | iteration=1, 3"),
               (double[]){0.1, 0.1, 0.02, 0.02, 0.05, 0.05});
  assert_rates(scheduled(NULL, ML_TRAIN_LR_SCHEDULER_TYPE_COSINE,
                         "max_learning_rate=0.05 | min_learning_rate=0.01 | decay_steps=3"),
               (double[]){0.05, 0.04, 0.02, 0.05, 0.04, 0.02});
}

TEST(a_step_schedule_may_be_as_long_as_a_list) {
  char rates[4 * NN_LIST_SIZE + 32] = "learning_rate=.01",
                                ends[4 * NN_LIST_SIZE + 32] = "iteration=";
  double w = 1 - 2 * 0.01;
  for (int t = 1; t < NN_LIST_SIZE; t++) {
    sprintf(strchr(rates, 0), ",%s", t % 8 == 7 ? ".01" : "0");
    sprintf(strchr(ends, 0), "%s%d", t > 1 ? "," : "", t - 1);
    w -= t % 8 == 7 ? 2 * 0.01 * w : 0;
  }
  char both[sizeof rates + sizeof ends];
  snprintf(both, sizeof both, "%s|%s", rates, ends);
  ml_train_model_h model = one_weight(scheduled(NULL, ML_TRAIN_LR_SCHEDULER_TYPE_STEP, both));
  assert_done(ml_train_model_compile(model, "loss=mse", NULL));
  assert_float_equal(step_to(model, NN_LIST_SIZE), w, 1e-5);
  assert_done(ml_train_model_destroy(model));
}

static void assert_does_not_compile(ml_train_optimizer_h optimizer, const char *words) {
  ml_train_model_h model = one_weight(optimizer);
  assert_invalid(ml_train_model_compile(model, "loss=mse", NULL), words);
  assert_done(ml_train_model_destroy(model));
}

TEST(incomplete_and_mistyped_schedules_are_refused) {
  const ml_train_lr_scheduler_type_e step = ML_TRAIN_LR_SCHEDULER_TYPE_STEP;
  assert_does_not_compile(scheduled(NULL, step, "learning_rate=1"), "'iteration' is required");
  assert_does_not_compile(scheduled(NULL, step, "learning_rate=1|iteration=5"), "needs 2 values");
  assert_does_not_compile(scheduled(NULL, step, "learning_rate=3,2,1|iteration=5,5"), "increase");
  assert_does_not_compile(scheduled("decay_rate=0.5", step, NULL), "beside a scheduler");
  assert_does_not_compile(new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, "decay_rate=0.5"),
                          "'decay_steps' is required");
  ml_train_lr_scheduler_h scheduler;
  assert_done(ml_train_lr_scheduler_create(&scheduler, step));
  assert_invalid(ml_train_lr_scheduler_set_property(scheduler, "iterations=5", NULL),
                 "did you mean 'iteration'");
  assert_done(ml_train_lr_scheduler_destroy(scheduler));
}

TEST(a_run_takes_the_present_properties_and_clips) {
  ml_train_optimizer_h sgd = new_optimizer(ML_TRAIN_OPTIMIZER_TYPE_SGD, NULL);
  ml_train_model_h model = one_weight(sgd);
  assert_done(ml_train_model_compile(model, "loss=mse", "clip_grad_by_norm=0.5", NULL));
  assert_invalid(ml_train_optimizer_set_property(sgd, "beta1=0.9", NULL), "no property 'beta1'");
  assert_done(ml_train_optimizer_set_property(sgd, "learning_rate=0.5", NULL));
  assert_float_equal(step_to(model, 1), 0.75, 1e-6);
  assert_done(ml_train_model_destroy(model));
}

TEST(a_run_without_continue_train_starts_the_optimizer_again) {
  ml_train_model_h model = one_weight(new_optimizer(
      ML_TRAIN_OPTIMIZER_TYPE_ADAM, "learning_rate=0.25 | decay_rate=0.1 | decay_steps=1"));
  assert_done(ml_train_model_compile(model, "loss=mse", NULL));
  /* Adam's first step is as long as the rate. */
  for (int run = 1; run <= 3; run++) {
    assert_done(ml_train_model_run(model, NULL));
    assert_float_equal(first_weight(model), 1 - 0.25 * run, 1e-5);
  }
  assert_done(ml_train_model_destroy(model));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(adam_adds_epsilon_before_the_correction_unless_told_otherwise),
      cmocka_unit_test(schedules_count_batches_across_epochs),
      cmocka_unit_test(a_step_schedule_may_be_as_long_as_a_list),
      cmocka_unit_test(incomplete_and_mistyped_schedules_are_refused),
      cmocka_unit_test(a_run_takes_the_present_properties_and_clips),
      cmocka_unit_test(a_run_without_continue_train_starts_the_optimizer_again),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
