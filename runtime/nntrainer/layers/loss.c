/* Layers that take a label. Each gives the model an output, and a loss for it. */
#include "nntrainer/layers/families.h"

static void set_loss(nn_call *call, const char *kind, const moonlet_option *options) {
  if (!call->status)
    nn_check(call, moonlet_loss_new(kind, options, NULL, &call->loss, call->error));
}

static moonlet_value *compose_mse(nn_call *call) {
  set_loss(call, "mse", NULL);
  return call->in.items[0];
}

static moonlet_value *compose_cross_sigmoid(nn_call *call) {
  set_loss(call, "sigmoid_cross_entropy", MOONLET_OPTIONS(MOONLET_BOOL("probabilities", true)));
  return nn_activate(call, "sigmoid", call->in.items[0]);
}

/* Moonlet's loss is a mean over all rows, and this one a sum over each sample's. */
static moonlet_value *compose_cross_softmax(nn_call *call) {
  moonlet_value *x = call->in.items[0];
  if (nn_dim(x, WIDTH) == 1)
    return nn_refuse(
        call,
        "softmax works along the width, so on %s it always gives 1; flatten the input, "
        "or use sigmoid for one class",
        NN_SAMPLE_TEXT(x));
  set_loss(call, "cross_entropy",
           MOONLET_OPTIONS(MOONLET_BOOL("probabilities", true),
                           MOONLET_NUMBER("weight", nn_dim(x, CHANNELS) * nn_dim(x, HEIGHT))));
  return nn_activate(call, "softmax", x);
}

/* The loss whose gradient is all ones is the output's sum. */
static moonlet_value *build_constant_derivative(nn_call *call) {
  moonlet_value *x = call->in.items[0], *output_and_label[2] = {0};
  moonlet_shape sample = MOONLET_SHAPE(nn_dim(x, CHANNELS), nn_dim(x, HEIGHT), nn_dim(x, WIDTH));
  for (int i = 0; i < 2 && !call->status; i++)
    if (nn_check(call, moonlet_input(MOONLET_F32, &sample, &output_and_label[i], call->error)))
      nn_hold(call, output_and_label[i]);
  moonlet_value *sum = nn_apply(call, "sum", NULL, output_and_label[0]);
  if (!call->status)
    nn_check(call,
             moonlet_loss_new_custom(output_and_label, 2, 1, sum, NULL, &call->loss, call->error));
  return nn_main(call, "identity", NULL, x);
}

/* It learns from the labels alone. A loss that counts for nothing brings them in. */
static moonlet_value *build_centroid_knn(nn_call *call) {
  int64_t classes = nn_int(call->properties, "num_class", 0);
  nn_note_weight(call, (nn_weight_note){"map", "centroids", NN_STATISTIC, "zeros"});
  nn_note_weight(call, (nn_weight_note){"num_samples", "counts", NN_STATISTIC, "zeros"});
  set_loss(call, "cross_entropy", MOONLET_OPTIONS(MOONLET_NUMBER("weight", 0)));
  moonlet_value *scores = nn_main(
      call, "centroid_knn", MOONLET_OPTIONS(MOONLET_NUMBER("classes", classes)), call->in.items[0]);
  return nn_reshape(call, scores, 1, 1, classes);
}

const nn_layer_type nn_loss_layers[] = {
    {NN_PLAIN("mse"), 1, 1, .compose = compose_mse, .takes_label = true},
    {NN_PLAIN("cross_sigmoid"), 1, 1, .compose = compose_cross_sigmoid, .takes_label = true},
    {NN_PLAIN("cross_softmax"), 1, 1, .compose = compose_cross_softmax, .takes_label = true},
    {NN_PLAIN("constant_derivative"), 1, 1, build_constant_derivative, .takes_label = true},
    {NN_KIND("centroid_knn", NN_RULES({NN_SIZE("num_class"), .required = true})), 1, 1,
     build_centroid_knn, .takes_label = true},
    {{0}},
};
