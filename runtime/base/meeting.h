/* All that ranks do together starts with a meeting, at which each says what it is about to do and
 * how it has fared. So a rank that has failed, ended or gone another way is an error on the others,
 * and never a wait without end. */
#ifndef BASE_MEETING_H
#define BASE_MEETING_H

#include "base/ranks.h"

typedef enum {
  MEET_STEP,
  MEET_AVERAGE,
  MEET_WEIGHTS,
  MEET_PASS,
  MEET_RESULTS,
  MEET_CHECKPOINT,
  MEET_QUESTION,
  MEET_LEAVING,
  MEET_FAILING,
  /* Some ranks may do these alone, while the others wait or go on: */
  MEET_EVALUATION,
  MEET_SAVE,
} meeting_topic;

enum { BALLOT_MARKS = 4, BALLOT_NUMBERS = 36 };

typedef struct {
  meeting_topic topic;
  moonlet_status status;
  uint64_t marks[BALLOT_MARKS]; /* digests of what should be the same on each rank */
  double numbers[BALLOT_NUMBERS];
} ballot;

/* Fails on every rank if one has a status, with that rank's error. `all`, which may be NULL, gets
 * each rank's ballot until the next meeting, or NULL if this rank is to go on alone. */
moonlet_status ranks_meet(const ballot *own, const ballot **all, moonlet_error *error);
/* A meeting about nothing but the status, which a process that is alone gets back. */
moonlet_status ranks_agree(meeting_topic topic, moonlet_status status, moonlet_error *error);

/* The first rank whose mark is not that of rank 0, or 0 if there is none. */
int ballots_dissenter(const ballot *all, int mark);
double ballots_sum(const ballot *all, int number);
double ballots_most(const ballot *all, int number);

/* Runs `call`, which writes `path`, on rank 0. Another rank waits for that and gets its status,
 * unless rank 0 is not saving there: then it runs the call itself. */
#define SAVE_ONCE(path, error, call)                                                               \
  (ranks_await_save(path, error) ? (error)->status : ranks_announce_save(path, call, error))
bool ranks_await_save(const char *path, moonlet_error *error);
moonlet_status ranks_announce_save(const char *path, moonlet_status status, moonlet_error *error);

/* For ranks.c: before the first meeting, and as the last. */
moonlet_status meeting_prepare(moonlet_error *error);
void meeting_leave(void);

#endif
