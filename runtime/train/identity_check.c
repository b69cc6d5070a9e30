/* Compares the identities of two runs. */
#include "train/identity.h"
#include "train/saving.h"

static bool same_member(const cJSON *a, const cJSON *b, const char *key) {
  const cJSON *first = json_find(a, key), *second = json_find(b, key);
  return first && second ? json_checksum(first) == json_checksum(second) : first == second;
}

/* The key of a member that differs or that only one has, or NULL. */
static const char *find_difference(const cJSON *a, const cJSON *b) {
  for (const cJSON *item = json_first(a); item; item = item->next)
    if (!same_member(a, b, item->string))
      return item->string;
  for (const cJSON *item = json_first(b); item; item = item->next)
    if (!json_find(a, item->string))
      return item->string;
  return NULL;
}

static moonlet_status fail_setting(const cJSON *saved, const cJSON *now, const char *key,
                                   const char *name, moonlet_error *error) {
  char *was = cJSON_PrintUnformatted(json_find(saved, key));
  char *is = cJSON_PrintUnformatted(json_find(now, key));
  error_set(error, MOONLET_INVALID, "its run had %s = %s, but this one has %s", name,
            was ? was : "none", is ? is : "none");
  cJSON_free(was);
  cJSON_free(is);
  return MOONLET_INVALID;
}

static moonlet_status check_settings(const cJSON *saved, const cJSON *now, const char *group,
                                     moonlet_error *error) {
  saved = json_find(saved, group);
  now = json_find(now, group);
  const char *key = find_difference(saved, now);
  return key ? fail_setting(saved, now, key, key, error) : MOONLET_OK;
}

static moonlet_status compare_optimizers(const cJSON *saved, const cJSON *now,
                                         moonlet_error *error) {
  if (!same_member(saved, now, "kind"))
    return fail_setting(saved, now, "kind", "optimizer", error);
  if (!same_member(saved, now, "schedule"))
    return fail_setting(saved, now, "schedule", "the lr schedule", error);
  return check_settings(saved, now, "options", error);
}

/* As this release would have saved it, with the options that have been added since. */
static cJSON *with_defaults(json_work *j, const cJSON *saved) {
  moonlet_optimizer *optimizer = optimizer_settings_from_json(j, saved);
  if (!optimizer)
    return NULL;
  cJSON *written = cJSON_CreateObject();
  optimizer_settings_to_json(j, written, optimizer);
  moonlet_optimizer_release(optimizer);
  char *text = json_print(j, written);
  cJSON *read = text ? json_parse(j, text, strlen(text)) : NULL;
  cJSON_free(text);
  cJSON_Delete(written);
  return read;
}

static moonlet_status check_optimizer(const cJSON *saved, const cJSON *now, moonlet_error *error) {
  json_work j = {error};
  cJSON *complete = with_defaults(&j, saved);
  moonlet_status status =
      j.status == MOONLET_OK ? compare_optimizers(complete, now, error) : j.status;
  cJSON_Delete(complete);
  return status;
}

/* A run may change its optimizer. Restoring brings back the options, but no kind or function. */
static moonlet_status check_either_optimizer(const cJSON *first, const cJSON *latest,
                                             const cJSON *now, moonlet_error *error) {
  moonlet_status status = check_optimizer(latest, now, error);
  if (status != MOONLET_INVALID || !same_member(latest, now, "kind"))
    return status;
  if (schedule_json_has_function(json_find(latest, "schedule")) &&
      !schedule_json_has_function(json_find(now, "schedule")))
    return invalid(error, "its run had a function as its learning rate, but this one has none");
  return check_optimizer(first, now, error);
}

static moonlet_status check_computation(const cJSON *saved, const cJSON *now,
                                        moonlet_error *error) {
  bool same_graph = same_member(saved, now, "graph"), same_loss = same_member(saved, now, "loss");
  bool may_be_rebuilt = !same_member(saved, now, "release") && same_member(saved, now, "outline");
  if (may_be_rebuilt && !(same_graph && same_loss))
    return MOONLET_OK;
  if (!same_graph)
    return invalid(error, "it is for another model: the layers or their sizes differ");
  if (!same_loss)
    return invalid(error, "its run had another loss");
  if (!same_member(saved, now, "constants"))
    return invalid(error, "it is for another model: a constant in its graph or loss differs, such "
                          "as a LoRA alpha or the class weights");
  return MOONLET_OK;
}

static moonlet_status check_fixed(const cJSON *saved, const cJSON *now, moonlet_error *error) {
  const char *name = find_difference(saved, now);
  if (!name)
    return MOONLET_OK;
  if (!json_find(saved, name) || !json_find(now, name))
    return invalid(error, "'%s' was %s in its run, but not in this one", name,
                   json_find(now, name) ? "trained" : "frozen");
  return invalid(error,
                 "it is for another model: '%s', which is not trained, has other values (random "
                 "ones need the same seed)",
                 name);
}

/* Values that this run has loaded must not give way to those of a run that never had them. */
static moonlet_status check_origins(const cJSON *saved, const cJSON *now, moonlet_error *error) {
  for (const cJSON *item = json_first(now); item; item = item->next)
    if (!same_member(saved, now, item->string))
      return invalid(error, "it is for another model: its run started from other values of '%s'",
                     item->string);
  return MOONLET_OK;
}

static moonlet_status compare(const cJSON *saved, const cJSON *latest, const cJSON *now,
                              moonlet_error *error) {
  TRY(check_computation(saved, now, error));
  TRY(check_fixed(json_find(saved, "fixed"), json_find(now, "fixed"), error));
  TRY(check_origins(json_find(saved, "origins"), json_find(now, "origins"), error));
  const char *name =
      find_difference(json_find(saved, "own_settings"), json_find(now, "own_settings"));
  if (name)
    return invalid(error, "its run had other settings for '%s', such as lr_scale or weight_decay",
                   name);
  TRY(check_settings(latest, now, "settings", error));
  if (!same_member(saved, now, "data"))
    return invalid(error, "its run had other data");
  return check_either_optimizer(json_find(saved, "optimizer"), json_find(latest, "optimizer"),
                                json_find(now, "optimizer"), error);
}

moonlet_status identity_check(const char *saved, const cJSON *latest, const char *now,
                              moonlet_error *error) {
  json_work j = {error};
  cJSON *first = json_parse(&j, saved, strlen(saved)), *second = json_parse(&j, now, strlen(now));
  moonlet_status status = j.status == MOONLET_OK ? compare(first, latest, second, error) : j.status;
  cJSON_Delete(first);
  cJSON_Delete(second);
  return status;
}
