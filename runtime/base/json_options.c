/* Option tables to and from JSON. */
#include "base/json.h"

static void put_option(json_work *j, cJSON *parent, const moonlet_option *option) {
  if (option->given == MOONLET_GIVEN_BOOL) {
    json_put_bool(j, parent, option->name, option->number != 0);
  } else if (option->given == MOONLET_GIVEN_NUMBER) {
    json_put_number(j, parent, option->name, option->number);
  } else if (option->given == MOONLET_GIVEN_TEXT) {
    json_put_text(j, parent, option->name, option->text);
  } else {
    cJSON *list = json_put_list(j, parent, option->name);
    for (size_t i = 0; i < option->count; i++)
      json_put_number(j, list, NULL, option->list[i]);
  }
}

void json_put_options(json_work *j, cJSON *parent, const option_spec *table, const void *settings) {
  if (!table || !table->name)
    return;
  cJSON *options = json_put_object(j, parent, "options");
  for (const option_spec *spec = table; spec->name && j->status == MOONLET_OK; spec++) {
    double list[OPTION_LIST_SIZE];
    moonlet_option option = options_get(spec, settings, list);
    /* A value that loading would refuse must fail now, while the model still exists. */
    if (!options_is_unset(spec, settings) && json_check(j, options_check(spec, &option, j->error)))
      put_option(j, options, &option);
  }
}

void json_options_add(json_work *j, json_options *storage, moonlet_option option) {
  if (storage->count == JSON_MOST_OPTIONS) {
    json_fail(j, "there are more than %d options", JSON_MOST_OPTIONS);
    return;
  }
  storage->items[storage->count++] = option;
  storage->items[storage->count].name = NULL;
}

static moonlet_option get_option(json_work *j, const cJSON *item, double *list) {
  if (cJSON_IsBool(item))
    return (moonlet_option)MOONLET_BOOL(item->string, cJSON_IsTrue(item));
  if (cJSON_IsString(item))
    return (moonlet_option)MOONLET_TEXT(item->string, item->valuestring);
  if (!cJSON_IsArray(item))
    return (moonlet_option)MOONLET_NUMBER(item->string, json_number(j, item, NULL));
  moonlet_option option = {item->string, MOONLET_GIVEN_LIST, .list = list};
  JSON_EACH (j, entry, json_list(j, item, NULL, OPTION_LIST_SIZE))
    list[option.count++] = json_number(j, entry, NULL);
  return option;
}

const moonlet_option *json_get_options(json_work *j, const cJSON *from, json_options *storage) {
  storage->count = 0;
  storage->items[0].name = NULL;
  if (json_find(from, "options"))
    JSON_EACH (j, item, json_object(j, from, "options"))
      json_options_add(j, storage,
                       get_option(j, item, storage->lists[storage->count % JSON_MOST_OPTIONS]));
  return storage->items;
}

void json_get_settings(json_work *j, const cJSON *from, const option_spec *table, void *settings) {
  json_options storage;
  const moonlet_option *given = json_get_options(j, from, &storage);
  if (j->status == MOONLET_OK)
    json_check(j, options_parse(table, given, settings, j->error));
}
