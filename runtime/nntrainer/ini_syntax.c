#include "nntrainer/ini_syntax.h"

#include "base/file.h"
#include "nntrainer/properties.h"

#include <search.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define COMMENTS "#;"

static int compare_names(const void *a, const void *b) {
  return strcmp(((const ini_section *)a)->name, ((const ini_section *)b)->name);
}

const ini_section *ini_find_section(const ini_file *file, const char *name) {
  ini_section **found = tfind(&(ini_section){name}, &file->by_name, compare_names);
  return found ? *found : NULL;
}

const ini_entry *ini_find(const ini_section *section, const char *key) {
  for (int i = 0; i < section->entries.count; i++)
    if (!strcmp(section->entries.items[i].key, key))
      return &section->entries.items[i];
  return NULL;
}

moonlet_status ini_locate(const ini_file *file, const ini_section *section, const ini_entry *entry,
                          moonlet_error *error) {
  if (section)
    error_within(error, "[%.130s]", section->name);
  if (section || entry)
    error_within(error, "line %d", entry ? entry->line : section->line);
  return error_within(error, "%.400s", file->path);
}

static bool is_blank(const char *text) {
  text += strspn(text, NN_SPACES);
  return !*text || strchr(COMMENTS, *text);
}

/* Ends the line at `*cursor` where it lies, joined to the next ones while it ends with `\`. */
static char *take_line(char **cursor, int *lines) {
  char *start = *cursor, *end = start;
  for (bool goes_on = true; goes_on && **cursor; ++*lines) {
    char *from = *cursor;
    size_t length = strcspn(from, "\r\n");
    *cursor += length + (from[length] ? 1 + !strncmp(from + length, "\r\n", 2) : 0);
    while (length && strchr(NN_SPACES, from[length - 1]))
      length--;
    goes_on = length && from[length - 1] == '\\';
    memmove(end, from, length - goes_on);
    end += length - goes_on;
  }
  *end = 0;
  return nn_trim(start);
}

static moonlet_status enter_section(ini_file *file, char *line, int number, ini_section **section,
                                    moonlet_error *error) {
  char *end = strchr(line, ']');
  *section = NULL;
  if (!end || !is_blank(end + 1))
    return bad_file(error, "'%.80s' is not a heading such as [Model]", line);
  *end = 0;
  const char *name = nn_lower(nn_trim(line + 1));
  if ((*section = (ini_section *)ini_find_section(file, name)))
    return MOONLET_OK;
  if (file->sections.count == INI_MAX_SECTIONS)
    return bad_file(error, "a file may have at most %d sections", INI_MAX_SECTIONS);
  ini_section *made = malloc(sizeof *made);
  if (!made || !LIST_PUSH(file->sections, made)) {
    free(made);
    return out_of_memory(error);
  }
  *made = (ini_section){name, number};
  *section = made;
  return tsearch(made, &file->by_name, compare_names) ? MOONLET_OK : out_of_memory(error);
}

static moonlet_status take_value(char *text, ini_entry *entry, moonlet_error *error) {
  if (*text == '"' || *text == '\'') {
    char *end = strchr(text + 1, *text);
    if (!end)
      return bad_file(error, "%.80s: its quote is never closed", entry->key);
    if (!is_blank(end + 1))
      return bad_file(error, "%.80s: '%.80s' follows its closing quote", entry->key, end + 1);
    *end = 0;
    entry->value = text + 1;
  } else {
    text[strcspn(text, COMMENTS)] = 0;
    entry->value = nn_trim(text);
  }
  return *entry->value ? MOONLET_OK : bad_file(error, "%.80s: has no value", entry->key);
}

static moonlet_status add_entry(ini_section *section, char *line, int number,
                                moonlet_error *error) {
  char *equals = line + strcspn(line, "=" COMMENTS);
  if (*equals != '=' || equals == line)
    return bad_file(error, "'%.80s' is not of the form key = value", line);
  if (!section)
    return bad_file(error, "'%.80s' comes before any heading such as [Model]", line);
  *equals = 0;
  ini_entry entry = {.key = nn_lower(nn_trim(line)), .line = number};
  TRY(take_value(nn_trim(equals + 1), &entry, error));
  ini_entry *earlier = (ini_entry *)ini_find(section, entry.key);
  if (earlier)
    *earlier = entry;
  else if (section->entries.count == INI_MAX_KEYS)
    return bad_file(error, "a section may have at most %d keys", INI_MAX_KEYS);
  else if (!LIST_PUSH(section->entries, entry))
    return out_of_memory(error);
  return MOONLET_OK;
}

static moonlet_status parse(ini_file *file, moonlet_error *error) {
  size_t mark = strlen(BYTE_ORDER_MARK);
  char *cursor = file->text + (strncmp(file->text, BYTE_ORDER_MARK, mark) ? 0 : mark);
  ini_section *section = NULL;
  for (int next = 1; *cursor;) {
    int number = next;
    char *line = take_line(&cursor, &next);
    if (!is_blank(line) && (*line == '[' ? enter_section(file, line, number, &section, error)
                                         : add_entry(section, line, number, error)))
      return ini_locate(file, section, &(ini_entry){.line = number}, error);
  }
  return MOONLET_OK;
}

moonlet_status ini_open(const char *path, int64_t *allowance, ini_file *file,
                        moonlet_error *error) {
  input_file input;
  *file = (ini_file){path};
  TRY(input_file_open(path, &input, error));
  moonlet_status status =
      input.size > *allowance
          ? bad_file(error, "%s: it has %s, and only %s more of INI text can be read", path,
                     BYTES_TEXT(input.size), BYTES_TEXT(*allowance))
          : input_file_text(&input, 0, input.size, &file->text, error);
  input_file_close(&input);
  TRY(status);
  *allowance -= input.size;
  if ((int64_t)strlen(file->text) < input.size)
    return bad_file(error, "%s: it is UTF-16, or not text at all; save it as UTF-8", path);
  return parse(file, error);
}

void ini_close(ini_file *file) {
  for (int i = 0; i < file->sections.count; i++) {
    tdelete(file->sections.items[i], &file->by_name, compare_names);
    free(file->sections.items[i]->entries.items);
    free(file->sections.items[i]);
  }
  free(file->sections.items);
  free(file->text);
}
