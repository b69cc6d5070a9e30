#include "moonlet/checkpoint.h"

#include "base/meeting.h"
#include "kernels/counter_random.h"
#include "moonlet/ranks.h"
#include "train/best.h"
#include "train/folder_copy.h"
#include "train/identity.h"
#include "train/splitting.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

static const folder_format format = {"moonlet checkpoint", "checkpoint", "checkpoint.json",
                                     "checkpoint-"};

struct moonlet_checkpoint {
  int claim;          /* a locked file: the folder's own lock is for one save at a time */
  char *identity;     /* of the run as it began */
  cJSON *found;       /* the folder's description, until it is restored */
  uint64_t stamp;     /* of federated ranks' last save, or 0 */
  char own[PATH_MAX]; /* the folder in which this rank found a state of its own, if it did */
  folder_copy copy;   /* what it restores from otherwise */
  moonlet_model *model;
  uint64_t *edits; /* of each weight, at the open */
  char folder[];
};

static moonlet_status claim_folder(moonlet_checkpoint *c, moonlet_error *error) {
  char path[PATH_MAX];
  TRY(folder_make(c->folder, error));
  TRY(path_join(path, c->folder, ".checkpoint.lock", error));
  c->claim = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  /* Now, and not once there is an epoch to lose. */
  if (c->claim < 0 || access(c->folder, W_OK) != 0)
    return fail_file(error, c->folder, "write");
  /* A run that was killed a moment ago keeps its lock until its last write returns. */
  enum { TRIES = 100, PAUSE_MICROSECONDS = 10000 };
  for (int tries = 1; flock(c->claim, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; tries++) {
    if (tries == TRIES)
      return invalid(error, "%s: another run is using this checkpoint", c->folder);
    usleep(PAUSE_MICROSECONDS);
  }
  return MOONLET_OK;
}

/* Rank 0 has the folder itself. Any other federated rank has two within it and uses them by turns,
 * so the one with rank 0's stamp stays whole until rank 0 has saved the next. */
static moonlet_status own_folder(char path[PATH_MAX], const moonlet_checkpoint *c, uint64_t stamp,
                                 moonlet_error *error) {
  char name[32];
  snprintf(name, sizeof name, "rank-%d%c", ranks_self(), stamp & 1 ? 'a' : 'b');
  return ranks_self() ? path_join(path, c->folder, name, error)
                      : path_join(path, "", c->folder, error);
}

static moonlet_status find_saved(moonlet_checkpoint *c, moonlet_error *error) {
  char folder[PATH_MAX], path[PATH_MAX];
  TRY(own_folder(folder, c, c->stamp, error));
  TRY(path_join(path, folder, format.description, error));
  if (access(path, F_OK) != 0 && errno == ENOENT)
    return MOONLET_OK;
  json_work j = {error};
  c->found = folder_read(&j, &format, folder);
  json_text(&j, c->found, "note");
  const char *began = json_text(&j, c->found, "identity");
  uint64_t stamp = json_find(c->found, "stamp") ? json_bits(&j, c->found, "stamp") : 0;
  TRY(folder_blame(&j, &format, folder));
  if (ranks_self() && (!stamp || stamp != c->stamp)) { /* the others have gone on without it */
    cJSON_Delete(c->found);
    c->found = NULL;
    return MOONLET_OK;
  }
  c->stamp = stamp;
  memcpy(c->own, folder, sizeof folder);
  if (identity_check(began, c->found, c->identity, error)) {
    error_append(error, "; give another folder to start anew");
    return error_within(error, "%s: cannot resume this checkpoint", folder);
  }
  free(c->identity);
  c->identity = strdup(began);
  return c->identity ? MOONLET_OK : out_of_memory(error);
}

static moonlet_status check_run(const moonlet_checkpoint *c, const moonlet_run *run,
                                moonlet_error *error) {
  if (run->model != c->model)
    return invalid(error, "%s: this checkpoint was opened for another model", c->folder);
  if (run->mode != MOONLET_TRAIN || !run->model->optimizer)
    return invalid(error, "the model has no optimizer: give one to compile");
  return MOONLET_OK;
}

static moonlet_status identify(moonlet_checkpoint *c, moonlet_run *run, moonlet_error *error) {
  json_work j = {error};
  c->identity = identity_of(&j, run);
  TRY(j.status);
  return find_saved(c, error);
}

static moonlet_status prepare(moonlet_checkpoint *c, moonlet_run *run, moonlet_error *error) {
  TRY(check_run(c, run, error));
  TRY(claim_folder(c, error));
  TRY(identify(c, run, error));
  return folder_tidy(&format, c->folder, error); /* a finished run will not save again */
}

static moonlet_status note_edits(moonlet_checkpoint *c, moonlet_error *error) {
  const graph *g = c->model->graph;
  if (!(c->edits = NEW_ARRAY(uint64_t, g->weights.count)))
    return out_of_memory(error);
  for (int i = 0; i < g->weights.count; i++)
    c->edits[i] = g->weights.items[i].parameter->edits;
  return MOONLET_OK;
}

/* Rank 0 has checked its folder for all that have its data, or no state of their own. */
static moonlet_status prepare_ranks(moonlet_checkpoint *c, moonlet_run *run, moonlet_error *error) {
  moonlet_status status = note_edits(c, error);
  TRY(ranks_agree(MEET_CHECKPOINT, status || ranks_self() ? status : prepare(c, run, error),
                  error));
  if (ranks_count() == 1)
    return MOONLET_OK;
  if (model_federates(run->model)) {
    ranks_broadcast(&c->stamp, sizeof c->stamp);
    TRY(ranks_agree(MEET_CHECKPOINT, ranks_self() ? identify(c, run, error) : MOONLET_OK, error));
  }
  bool wanted = !c->found;
  TRY(moonlet_ranks_any(&wanted, error));
  if (wanted)
    TRY(folder_share(&format, c->folder, c->found, &c->copy, error));
  json_work j = {error};
  if (!c->found && *c->copy.path)
    c->found = folder_read(&j, &format, c->copy.path);
  return ranks_agree(MEET_CHECKPOINT, folder_blame(&j, &format, c->copy.path), error);
}

moonlet_status moonlet_checkpoint_open(const char *folder, moonlet_run *run,
                                       moonlet_checkpoint **checkpoint, moonlet_error *error) {
  *checkpoint = calloc(1, sizeof **checkpoint + strlen(folder) + 1);
  if (!*checkpoint)
    return out_of_memory(error);
  (*checkpoint)->claim = -1;
  (*checkpoint)->model = moonlet_model_retain(run->model);
  memcpy((*checkpoint)->folder, folder, strlen(folder) + 1);
  moonlet_status status = prepare_ranks(*checkpoint, run, error);
  if (status != MOONLET_OK) {
    moonlet_checkpoint_close(*checkpoint);
    *checkpoint = NULL;
  }
  return status;
}

void moonlet_checkpoint_close(moonlet_checkpoint *checkpoint) {
  if (!checkpoint)
    return;
  if (checkpoint->claim >= 0)
    close(checkpoint->claim);
  folder_copy_drop(&format, &checkpoint->copy);
  free(checkpoint->identity);
  free(checkpoint->edits);
  moonlet_model_release(checkpoint->model);
  cJSON_Delete(checkpoint->found);
  free(checkpoint);
}

const char *moonlet_checkpoint_note(const moonlet_checkpoint *checkpoint) {
  return cJSON_GetStringValue(json_find(checkpoint->found, "note"));
}

typedef struct {
  const moonlet_checkpoint *checkpoint;
  const moonlet_run *run;
  const char *note;
  uint64_t stamp;
  moonlet_tensor *states; /* room for a view of each */
} snapshot;

/* A frozen weight may have been updated before it was frozen, or set by the caller. */
static bool may_have_changed(const moonlet_checkpoint *c, int index) {
  const moonlet_model *model = c->model;
  const parameter *p = model->graph->weights.items[index].parameter;
  const optimizer_slot *slot = optimizer_find_slot(model->optimizer, p);
  return p->role == PARAMETER_STATISTIC || model_trains(model, index) || (slot && slot->updates) ||
         p->edits != c->edits[index];
}

static void put_weights(graph_writer *w, cJSON *root, const moonlet_checkpoint *c) {
  json_work *j = w->j;
  const moonlet_model *model = c->model;
  cJSON *saved = json_put_list(j, root, "weights"), *frozen = json_put_list(j, root, "frozen");
  for (int i = 0; i < model->graph->weights.count; i++) {
    const graph_weight *weight = &model->graph->weights.items[i];
    if (may_have_changed(c, i))
      json_put_text(
          j, saved, NULL,
          archive_add(j, &w->tensors, (archive_item){weight->parameter}, "%s", weight->name));
    json_put_bool(j, frozen, NULL, weight->parameter->frozen);
  }
  json_fold(j, root, saved);
  json_fold(j, root, frozen);
}

static void get_weights(graph_reader *r, const cJSON *root, const moonlet_model *model) {
  json_work *j = r->j;
  const graph *g = model->graph;
  const graph_weight *next = g->weights.items;
  JSON_EACH (j, item, json_list(j, root, "frozen", g->weights.count))
    next++->parameter->frozen = cJSON_IsTrue(item);
  JSON_EACH (j, item, json_list(j, root, "weights", g->weights.count)) {
    const char *name = json_text(j, item, NULL);
    int index = model_find_weight(model, name);
    if (index == NOT_FOUND)
      json_fail(j, "the model has no weight '%s'", name);
    else
      archive_get_parameter(j, r->tensors, name, g->weights.items[index].parameter);
  }
}

static void put_best(graph_writer *w, cJSON *to, const moonlet_model *model) {
  for (int i = 0; model->best && i < model->graph->weights.count; i++) {
    const char *name = model->graph->weights.items[i].name;
    if (model->best->copies[i])
      json_put_text(w->j, to, name,
                    archive_add(w->j, &w->tensors, (archive_item){model->best->copies[i]},
                                ARCHIVE_PRIVATE "best/%s", name));
  }
}

static void get_best(graph_reader *r, const cJSON *from, moonlet_model *model) {
  json_work *j = r->j;
  JSON_EACH (j, item, from) {
    int index = 0;
    parameter *copy = NULL;
    if (json_check(j, moonlet_model_find_weight(model, item->string, &index, j->error)) &&
        json_check(j, model_best_copy(model, index, &copy, j->error)))
      archive_get_parameter(j, r->tensors, json_text(j, item, NULL), copy);
  }
}

static moonlet_tensor state_rows(const parameter *state, int64_t copies) {
  layout rows = layout_contiguous(&MOONLET_SHAPE(copies, moonlet_shape_count(&state->shape)));
  return tensor_over(MOONLET_F32, &rows, state->data);
}

static void put_states(graph_writer *w, cJSON *to, const graph *g, moonlet_tensor *views) {
  for (int i = 0; i < g->states.count && w->j->status == MOONLET_OK; i++) {
    parameter *state = g->states.items[i].parameter;
    json_check(w->j, parameter_load(state, w->j->error));
    views[i] = state_rows(state, state->copies);
    graph_put_constant(w, to, NULL, &views[i]);
  }
}

static void get_state(graph_reader *r, const char *name, parameter *state) {
  json_work *j = r->j;
  moonlet_tensor *saved = archive_get_tensor(j, r->tensors, name);
  int64_t copies = saved && saved->layout.shape.rank ? saved->layout.shape.dims[0] : 0;
  if (saved && saved->layout.shape.dims[1] != moonlet_shape_count(&state->shape))
    json_fail(j, "tensor '%s' does not fit the state '%s'", name, state->name);
  moonlet_tensor_release(saved);
  if (j->status != MOONLET_OK || !json_check(j, parameter_grow(state, copies, j->error)) ||
      !json_check(j, parameter_load(state, j->error)))
    return;
  moonlet_tensor rows = state_rows(state, copies);
  archive_fill_tensor(j, r->tensors, name, &rows);
}

static void put_position(json_work *j, cJSON *to, const moonlet_run *run) {
  bool ended = run->progress.samples == run->progress.sample_count;
  json_put_integer(j, to, "batches", ended ? 0 : run->progress.batches);
  json_put_integer(j, to, "samples", ended ? 0 : run->progress.samples);
  cJSON *losses = json_put_list(j, to, "losses");
  for (int i = 0; i < model_loss_part_count(run->model) && !ended; i++) {
    cJSON *item = json_put_object(j, losses, NULL);
    json_put_number(j, item, "sum", run->sums[i]);
    json_put_number(j, item, "count", run->counts[i]);
  }
}

static void get_position(json_work *j, const cJSON *from, moonlet_run *run) {
  moonlet_progress *p = &run->progress;
  run_resume(run);
  if (run->model->settings.average_every &&
      json_integer(j, from, "samples", 0, INT64_MAX) >= p->sample_count)
    return; /* the ranks with that much data have left, so the epoch starts again */
  p->samples = json_integer(j, from, "samples", 0, p->sample_count - 1);
  p->batches = json_integer(j, from, "batches", 0, p->samples);
  int i = 0;
  JSON_EACH (j, item, json_list(j, from, "losses", MOONLET_MAX_FIELDS)) {
    run->sums[i] = json_number(j, item, "sum");
    run->counts[i++] = json_number(j, item, "count");
  }
}

static void put_snapshot(graph_writer *w, cJSON *root, const folder_contents *contents) {
  json_work *j = w->j;
  const snapshot *s = contents->context;
  json_put_text(j, root, "note", s->note);
  json_put_text(j, root, "identity", s->checkpoint->identity);
  if (s->stamp) {
    json_put_bits(j, root, "stamp", s->stamp);
    json_put_integer(j, root, "unaveraged", contents->model->joint.unaveraged_samples);
  }
  identity_put_settings(j, root, s->run);
  put_position(j, json_put_object(j, root, "position"), s->run);
  put_weights(w, root, s->checkpoint);
  put_states(w, json_put_list(j, root, "states"), contents->model->graph, s->states);
  training_to_json(w, root, contents->model);
  put_best(w, json_put_object(j, root, "best"), contents->model);
}

static moonlet_status save(snapshot s, moonlet_error *error) {
  char folder[PATH_MAX];
  moonlet_model *model = s.run->model;
  TRY(check_run(s.checkpoint, s.run, error));
  TRY(own_folder(folder, s.checkpoint, s.stamp, error));
  if (!(s.states = NEW_ARRAY(moonlet_tensor, model->graph->states.count)))
    return out_of_memory(error);
  moonlet_status status =
      folder_save(&(folder_contents){&format, model, put_snapshot, &s}, folder, error);
  free(s.states);
  return status;
}

/* Never 0, odd and even by turns, and unlike any that an earlier run has left. */
static uint64_t next_stamp(uint64_t last) {
  return random_at(last, (uint64_t)(moonlet_clock() * 1e9)) << 2 | 2 | (~last & 1);
}

moonlet_status moonlet_checkpoint_save(moonlet_checkpoint *checkpoint, const moonlet_run *run,
                                       const char *note, moonlet_error *error) {
  snapshot s = {checkpoint, run, note};
  if (model_federates(run->model)) {
    s.stamp = next_stamp(checkpoint->stamp);
    TRY(moonlet_ranks_first(&s.stamp, error));
    TRY(ranks_agree(MEET_CHECKPOINT, ranks_self() ? save(s, error) : MOONLET_OK, error));
  }
  TRY(ranks_agree(MEET_CHECKPOINT, ranks_self() ? MOONLET_OK : save(s, error), error));
  checkpoint->stamp = s.stamp;
  return MOONLET_OK;
}

static void get_snapshot(graph_reader *r, const cJSON *root, moonlet_run *run) {
  json_work *j = r->j;
  moonlet_model *model = run->model;
  const graph_weight *state = model->graph->states.items;
  model_make_room(model);
  if (model->best)
    get_best(r, json_object(j, root, "best"), model);
  get_weights(r, root, model);
  moonlet_model_reset_state(model);
  JSON_EACH (j, item, json_list(j, root, "states", model->graph->states.count))
    get_state(r, json_text(j, item, NULL), state++->parameter);
  training_from_json(r, root, model);
  get_position(j, json_object(j, root, "position"), run);
  model->half_updated |= j->status != MOONLET_OK;
}

moonlet_status moonlet_checkpoint_restore(moonlet_checkpoint *checkpoint, moonlet_run *run,
                                          moonlet_error *error) {
  cJSON *root = checkpoint->found;
  TRY(check_run(checkpoint, run, error));
  if (!root)
    return invalid(error, "%s: there is no checkpoint to restore", checkpoint->folder);
  json_work j = {error};
  archive tensors;
  const char *folder = *checkpoint->own ? checkpoint->own : checkpoint->copy.path;
  if (folder_open_binary(&j, &format, folder, root, false, &tensors)) {
    graph_reader r = {&j, &tensors};
    tensors.in_place = true;
    get_snapshot(&r, root, run);
    bool apart = model_federates(run->model) && *checkpoint->own && checkpoint->stamp;
    run->model->joint.unaveraged_samples =
        apart ? json_integer(&j, root, "unaveraged", 0, INT64_MAX) : 0;
    archive_close(&tensors);
  }
  cJSON_Delete(root);
  checkpoint->found = NULL;
  folder_copy_drop(&format, &checkpoint->copy);
  return ranks_agree(MEET_CHECKPOINT, folder_blame(&j, &format, folder), error);
}
