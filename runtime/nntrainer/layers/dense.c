/* Layers whose weights are plain matrices or tables. */
#include "nntrainer/layers/families.h"

#include <stdio.h>

static moonlet_value *build_fully_connected(nn_call *call) {
  const nn_properties *p = call->properties;
  int64_t rank = nn_int(p, "lora_rank", 0);
  nn_note_weight(call, (nn_weight_note){"weight", "weight", NN_MATRIX, .swapped = true});
  if (nn_has_bias(call))
    nn_note_weight(call, (nn_weight_note){"bias", "bias", NN_BIAS, .activation_dtype = true});
  if (rank) {
    nn_note_weight(call, (nn_weight_note){"loraA", "lora_A.weight", NN_MATRIX, "zeros",
                                          .swapped = true, .never_integers = true});
    nn_note_weight(call, (nn_weight_note){"loraB", "lora_B.weight", NN_MATRIX, "lecun_normal",
                                          .swapped = true, .never_integers = true});
  }
  double alpha = rank ? nn_number(p, "lora_alpha", 0) : 0;
  return nn_main(call, "linear",
                 MOONLET_OPTIONS(MOONLET_NUMBER("units", nn_int(p, "unit", 0)),
                                 MOONLET_BOOL("bias", nn_has_bias(call)),
                                 MOONLET_NUMBER("lora.rank", rank),
                                 MOONLET_NUMBER(alpha ? "lora.alpha" : NULL, alpha)),
                 call->in.items[0]);
}

static moonlet_value *build_embedding(nn_call *call) {
  moonlet_value *x = call->in.items[0];
  nn_expect(call, x, "the input", "1:1:steps", (nn_shape){.channels = 1, .height = 1});
  nn_note_weight(call, (nn_weight_note){"Embedding", "weight", NN_MATRIX});
  x = nn_reshape(call, x, 1, nn_dim(x, WIDTH));
  return nn_main(call, "embedding",
                 MOONLET_OPTIONS(MOONLET_NUMBER("vocab", nn_int(call->properties, "in_dim", 0)),
                                 MOONLET_NUMBER("units", nn_int(call->properties, "out_dim", 0))),
                 nn_apply(call, "to", MOONLET_OPTIONS(MOONLET_TEXT("dtype", "i32")), x));
}

static moonlet_value *compose_weight(nn_call *call) {
  nn_shape s;
  if (!nn_shapes(call->properties, "dim", &s, 1) &&
      !nn_shapes(call->properties, "input_shape", &s, 1))
    return nn_refuse(call, "the property 'dim' is required");
  nn_weight_note note = {"", "weight", NN_MATRIX};
  snprintf(note.name, sizeof note.name, "%s", nn_word(call, "weight_name", "weight"));
  return nn_own_weight(call, note, MOONLET_SHAPE(s.batch, s.channels, s.height, s.width));
}

const nn_layer_type nn_dense_layers[] = {
    {NN_KIND("fully_connected",
             NN_RULES({NN_SIZE("unit"), .required = true}, {NN_SIZE("lora_rank")},
                      {NN_AMOUNT("lora_alpha")}),
             nn_weight_rules),
     1, 1, build_fully_connected},
    {NN_KIND(
         "embedding",
         NN_RULES({NN_SIZE("in_dim"), .required = true}, {NN_SIZE("out_dim"), .required = true}),
         nn_weight_rules),
     1, 1, build_embedding},
    {NN_KIND("weight",
             NN_RULES({"dim", NN_SHAPES, .count = 1}, {"weight_name", NN_NAME},
                      {NN_ONE_OF("tensor_dtype", nn_dtypes)}),
             nn_weight_rules),
     0, 0, .compose = compose_weight},
    {{0}},
};
