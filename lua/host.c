/* Passes models and tensors between a host and its scripts. */
#include "bindings/module.h"
#include "bindings/parts.h"

static const object *open_object(lua_State *L, int index, object_type type) {
  const object *self = test_object(L, index, type);
  return self && !self->closed ? self : NULL;
}

moonlet_model *moonlet_lua_to_model(lua_State *L, int index) {
  const object *self = open_object(L, index, TYPE_MODEL);
  return self ? self->model : NULL;
}

moonlet_tensor *moonlet_lua_to_tensor(lua_State *L, int index) {
  const object *self = open_object(L, index, TYPE_VALUE);
  return self ? moonlet_value_tensor(self->value) : NULL;
}

void moonlet_lua_push_model(lua_State *L, moonlet_model *model) {
  object *self = new_object(L, TYPE_MODEL);
  self->model = moonlet_model_retain(model);
  weigh_model(L, self);
}

void moonlet_lua_push_tensor(lua_State *L, moonlet_tensor *tensor) {
  moonlet_tensor *shared = moonlet_tensor_retain(tensor);
  push_tensors(L, &shared, 1);
}
