/* Losses, for moonlet.losses to build on. */
#include "bindings/lists.h"
#include "bindings/options.h"
#include "bindings/parts.h"

/* loss(name, options) */
static int new_loss(lua_State *L) {
  const moonlet_kind *kind;
  moonlet_error error;
  check(L, moonlet_kind_find(MOONLET_LOSSES, check_text(L, 1, "loss"), &kind, &error), &error);
  lua_settop(L, 2);
  check_keys(L, 2, kind->name, (const char *const[]){"class_weights", "weight", NULL},
             kind->options);
  option_list options;
  start_options(&options, kind->name);
  add_named_options(L, &options, 2, "class_weights");
  const moonlet_tensor *class_weights = push_field(L, 2, "class_weights") == LUA_TNIL
                                            ? NULL
                                            : push_as_tensor(L, -1, MOONLET_F32, "class_weights");
  object *self = new_object(L, TYPE_LOSS);
  check(L, moonlet_loss_new(kind->name, options.items, class_weights, &self->loss, &error), &error);
  return 1;
}

/* custom_loss(options, output_count, result, inputs) */
static int new_custom_loss(lua_State *L) {
  option_list options;
  read_options(L, &options, 1, "loss");
  int output_count = (int)check_integer(L, 2, "loss");
  moonlet_value *result = check_value(L, 3, "the result of the loss function");
  input_list inputs;
  read_inputs(L, &inputs, 4, "loss");
  object *self = new_object(L, TYPE_LOSS);
  moonlet_error error;
  check(L,
        moonlet_loss_new_custom(inputs.items, inputs.count, output_count, result, options.items,
                                &self->loss, &error),
        &error);
  return 1;
}

void open_losses(lua_State *L) {
  define_type(L, TYPE_LOSS, NULL, NULL);
  add_functions(L, CORE,
                (const luaL_Reg[]){{"loss", new_loss}, {"custom_loss", new_custom_loss}, {0}});
  lua_newtable(L);
  const moonlet_kind *kind;
  for (int i = 0; (kind = moonlet_kind_at(MOONLET_LOSSES, i)); i++) {
    lua_pushstring(L, kind->name);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, CORE, "loss_names");
}
