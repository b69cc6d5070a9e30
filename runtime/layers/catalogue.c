#include "layers/families.h"
#include "layers/registered.h"

#define LIST_KINDS(family) family,
static const layer_kind *const *const catalogues[] = {
    [MOONLET_FUNCTIONS] = (const layer_kind *const[]){FUNCTION_FAMILIES(LIST_KINDS) NULL},
    [MOONLET_LAYERS] = (const layer_kind *const[]){LAYER_FAMILIES(LIST_KINDS) NULL},
    [MOONLET_LOSSES] = (const layer_kind *const[]){LOSS_FAMILIES(LIST_KINDS) NULL},
};

static bool is_sought(const layer_kind *kind, const char *name, int *index) {
  return name ? strcmp(kind->about.name, name) == 0 : (*index)-- == 0;
}

/* The kind with that name or, if `name` is NULL, the one at `index`. */
static const moonlet_kind *scan(moonlet_catalogue catalogue, const char *name, int index) {
  for (const layer_kind *const *family = catalogues[catalogue]; *family; family++)
    for (const layer_kind *kind = *family; kind->about.name; kind++)
      if (is_sought(kind, name, &index))
        return &kind->about;
  const layer_kind *kind;
  for (int i = 0; (kind = registered_kind(catalogue, i)); i++)
    if (is_sought(kind, name, &index))
      return &kind->about;
  return NULL;
}

const moonlet_kind *moonlet_kind_at(moonlet_catalogue catalogue, int index) {
  return scan(catalogue, NULL, index);
}

moonlet_status moonlet_kind_find(moonlet_catalogue catalogue, const char *name,
                                 const moonlet_kind **kind, moonlet_error *error) {
  static const char *const nouns[] = {"function", "layer", "loss"};
  /* Any function can serve as a layer. */
  const moonlet_catalogue searched[] = {catalogue, MOONLET_FUNCTIONS};
  int count = catalogue == MOONLET_LAYERS ? 2 : 1;
  for (int i = 0; i < count; i++)
    if ((*kind = scan(searched[i], name, 0)))
      return MOONLET_OK;

  LIST(const char *) names = {0};
  const moonlet_kind *each;
  for (int i = 0; i < count; i++)
    for (int at = 0; (each = moonlet_kind_at(searched[i], at)) && LIST_PUSH(names, each->name);)
      at++;
  fail_unknown(error, nouns[catalogue], name, names.items, (size_t)names.count);
  free(names.items);
  return MOONLET_INVALID;
}
