/* A folder from which a stopped training run goes on, to the same bits as an unbroken one. It holds
 * what training changes, and only checksums of the rest: the graph, frozen weights and data. */
#ifndef MOONLET_CHECKPOINT_H
#define MOONLET_CHECKPOINT_H

#include "moonlet/files.h"
#include "moonlet/run.h"

typedef struct moonlet_checkpoint moonlet_checkpoint;

/* Takes the folder, which it makes if need be, for the training that `run` is about to start. It
 * fails if the folder is in use, or holds a checkpoint of another model, data or settings. */
moonlet_status moonlet_checkpoint_open(const char *folder, moonlet_run *run,
                                       moonlet_checkpoint **checkpoint, moonlet_error *error);
void moonlet_checkpoint_close(moonlet_checkpoint *checkpoint);

/* The text that was saved with the checkpoint that the folder held, or NULL if it held none. It is
 * lent until the restore. */
const char *moonlet_checkpoint_note(const moonlet_checkpoint *checkpoint);
/* Puts the model, in place, and its new `run` where the saved ones were. If the model has reserved
 * a copy of its best weights, that is restored too. */
moonlet_status moonlet_checkpoint_restore(moonlet_checkpoint *checkpoint, moonlet_run *run,
                                          moonlet_error *error);
/* With the caller's own `note`. After a run that has ended, the next begins. */
moonlet_status moonlet_checkpoint_save(moonlet_checkpoint *checkpoint, const moonlet_run *run,
                                       const char *note, moonlet_error *error);

#endif
