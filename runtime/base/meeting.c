#include "base/meeting.h"

#include "base/list.h"
#include "moonlet/ranks.h"

#include <math.h>
#include <xxhash.h>

/* Rank 0 does not wait for the others to hear of a save, so a few rounds may be under way. */
enum { ROUNDS = 8, NOBODY = -1 };

typedef struct {
  ballot own, *all;
  pending gathering;
} voting;

static voting rounds[ROUNDS];
static unsigned rounds_begun;
static bool has_failed; /* so it will not be back */

static const char *const doings[] = {
    [MEET_STEP] = "takes a step",
    [MEET_AVERAGE] = "averages weights",
    [MEET_WEIGHTS] = "compares weights",
    [MEET_PASS] = "starts an epoch",
    [MEET_RESULTS] = "ends an evaluation",
    [MEET_CHECKPOINT] = "uses a checkpoint",
    [MEET_QUESTION] = "asks what the others have",
    [MEET_LEAVING] = "has ended",
};

moonlet_status meeting_prepare(moonlet_error *error) {
  for (int i = 0; i < ROUNDS; i++)
    if (!(rounds[i].all = NEW_ARRAY(ballot, ranks_count())))
      return out_of_memory(error);
  return MOONLET_OK;
}

static voting *begin_round(const ballot *own) {
  voting *round = &rounds[rounds_begun++ % ROUNDS];
  ranks_await(&round->gathering, INFINITY);
  round->own = *own;
  round->gathering = ranks_transport()->begin_gather(&round->own, round->all, sizeof *own);
  return round;
}

static int first_at(const ballot *all, meeting_topic least, meeting_topic most) {
  for (int rank = 0; rank < ranks_count(); rank++)
    if (all[rank].topic >= least && all[rank].topic <= most)
      return rank;
  return NOBODY;
}

static int first_elsewhere(const ballot *all) {
  for (int rank = 1; rank < ranks_count(); rank++)
    if (all[rank].topic != all[0].topic)
      return rank;
  return NOBODY;
}

/* A failed save is heard by all, whatever they came for. `heard` gets its message. */
static const ballot *hold_round(const ballot *own, moonlet_error *heard, double seconds) {
  voting *round = begin_round(own);
  if (!ranks_await(&round->gathering, seconds))
    return NULL;
  if (round->all[0].topic == MEET_SAVE && round->all[0].status != MOONLET_OK)
    ranks_broadcast(heard, sizeof *heard);
  return round->all;
}

static moonlet_status share_failure(const ballot *all, moonlet_error *error) {
  int first = NOBODY, failures = 0;
  for (int rank = ranks_count() - 1; rank >= 0; rank--)
    if (all[rank].status != MOONLET_OK) {
      first = rank;
      failures++;
    }
  if (!failures)
    return MOONLET_OK;
  moonlet_error told = first == ranks_self() ? *error : (moonlet_error){0};
  ranks_transport()->broadcast(&told, sizeof told, first);
  error_set(error, all[first].status, "%s", told.text);
  return failures < ranks_count() ? error_within(error, "rank %d", first) : error->status;
}

moonlet_status ranks_meet(const ballot *own, const ballot **all, moonlet_error *error) {
  const ballot *cast, *unwanted;
  all = all ? all : &unwanted;
  *all = NULL;
  do {
    cast = hold_round(own, &(moonlet_error){0}, INFINITY);
    if (first_elsewhere(cast) == NOBODY) {
      *all = cast;
      return share_failure(cast, error);
    }
    /* One that saves alone may be on its way to this evaluation. */
    if (own->topic == MEET_EVALUATION && first_at(cast, MEET_SAVE, MEET_SAVE) == NOBODY)
      return own->status;
    /* One that is failing is about to end the job, with a better message than any from here. */
  } while (first_at(cast, MEET_FAILING, MEET_SAVE) != NOBODY);
  int other = first_elsewhere(cast);
  return invalid(error, "the ranks are out of step: rank 0 %s, but rank %d %s",
                 doings[cast[0].topic], other, doings[cast[other].topic]);
}

moonlet_status ranks_agree(meeting_topic topic, moonlet_status status, moonlet_error *error) {
  return ranks_count() > 1 ? ranks_meet(&(ballot){topic, status}, NULL, error) : status;
}

void meeting_leave(void) {
  while (!has_failed && ranks_agree(MEET_LEAVING, MOONLET_OK, &(moonlet_error){0}) != MOONLET_OK)
    continue;
  for (int i = 0; i < ROUNDS && !has_failed; i++)
    ranks_await(&rounds[i].gathering, INFINITY);
}

int ballots_dissenter(const ballot *all, int mark) {
  for (int rank = 1; rank < ranks_count(); rank++)
    if (all[rank].marks[mark] != all[0].marks[mark])
      return rank;
  return 0;
}

double ballots_sum(const ballot *all, int number) {
  double sum = 0;
  for (int rank = 0; rank < ranks_count(); rank++)
    sum += all[rank].numbers[number];
  return sum;
}

double ballots_most(const ballot *all, int number) {
  double most = -INFINITY;
  for (int rank = 0; rank < ranks_count(); rank++)
    most = fmax(most, all[rank].numbers[number]);
  return most;
}

static ballot ballot_about(meeting_topic topic, moonlet_status status, const char *text) {
  return (ballot){topic, status, {XXH3_64bits(text, strlen(text))}};
}

static bool agrees_with_rank_0(const ballot *own, const ballot *all) {
  return all && all[0].topic == own->topic && all[0].marks[0] == own->marks[0];
}

bool ranks_await_save(const char *path, moonlet_error *error) {
  if (ranks_join(error) != MOONLET_OK)
    return true;
  if (ranks_count() == 1 || ranks_self() == 0)
    return false;
  ballot own = ballot_about(MEET_SAVE, MOONLET_OK, path);
  moonlet_error heard = {0};
  if (!agrees_with_rank_0(&own, hold_round(&own, &heard, INFINITY)))
    return false;
  if ((error->status = heard.status) != MOONLET_OK)
    error_adopt(error, &heard);
  return true;
}

moonlet_status ranks_announce_save(const char *path, moonlet_status status, moonlet_error *error) {
  if (ranks_count() == 1 || ranks_self() != 0)
    return status;
  ballot own = ballot_about(MEET_SAVE, status, path);
  if (status == MOONLET_OK)
    ranks_await(&begin_round(&own)->gathering, 0);
  else
    hold_round(&own, error, INFINITY);
  return status;
}

moonlet_status moonlet_ranks_first(uint64_t *value, moonlet_error *error) {
  const ballot *all = NULL;
  TRY(ranks_join(error));
  if (ranks_count() > 1)
    TRY(ranks_meet(&(ballot){MEET_QUESTION, .marks = {*value}}, &all, error));
  *value = all ? all[0].marks[0] : *value;
  return MOONLET_OK;
}

moonlet_status moonlet_ranks_any(bool *flag, moonlet_error *error) {
  const ballot *all = NULL;
  TRY(ranks_join(error));
  if (ranks_count() > 1)
    TRY(ranks_meet(&(ballot){MEET_QUESTION, .numbers = {*flag}}, &all, error));
  *flag = all ? ballots_most(all, 0) > 0 : *flag;
  return MOONLET_OK;
}

bool moonlet_ranks_failing(const char *message) {
  const double patience = 2;
  if (ranks_count() == 1 || has_failed)
    return false;
  has_failed = true;
  ballot own = ballot_about(MEET_FAILING, MOONLET_OK, message);
  return agrees_with_rank_0(&own, hold_round(&own, &(moonlet_error){0}, patience));
}
