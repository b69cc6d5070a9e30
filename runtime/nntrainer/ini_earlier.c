/* Spellings from NNTrainer's earlier releases, each of which has just one meaning today. */
#include "base/letters.h"
#include "nntrainer/ini.h"

/* A file that has both is refused for the earlier one. */
static void rename_key(const ini_section *section, const char *earlier, const char *present) {
  ini_entry *entry = (ini_entry *)ini_find(section, earlier);
  if (entry && !ini_find(section, present))
    entry->key = present;
}

static void respell_layer(const ini_section *section) {
  ini_entry *type = (ini_entry *)ini_find(section, "type");
  if (type && same_letters(type->value, "output"))
    type->value = "multiout";
  const ini_entry *decay = ini_find(section, "weight_decay"); /* now a number */
  if (decay && same_letters(decay->value, "l2norm")) {
    rename_key(section, "weight_decay", "weight_regularizer");
    rename_key(section, "weight_decay_lambda", "weight_regularizer_constant");
  }
}

void ini_respell(ini_file *file) {
  for (int i = 0; i < file->sections.count; i++)
    if (!ini_is_reserved(file->sections.items[i]->name))
      respell_layer(file->sections.items[i]);
  const ini_section *model = ini_find_section(file, "model");
  if (!model)
    return;
  rename_key(model, "memory_swap", "fsu");
  rename_key(model, "memory_swap_path", "fsu_path");
  rename_key(model, "memory_swap_lookahead", "fsu_lookahead");
}
