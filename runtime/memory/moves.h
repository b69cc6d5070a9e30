/* The ways in which a schedule can trade time for memory. */
#ifndef MEMORY_MOVES_H
#define MEMORY_MOVES_H

#include "memory/levels.h"
#include "memory/schedule.h"

typedef enum {
  MOVE_LEAN,
  MOVE_RECOMPUTE,
  MOVE_FORGET, /* recomputes a value as often as it is wanted during its wait */
  MOVE_SWAP
} move_kind;

typedef struct {
  move_kind kind;
  lifetime *life; /* NULL for MOVE_LEAN, whose node is at `reach.from` */
  interval reach; /* the positions that it may ever help */
  int64_t bytes;
  double seconds;
  bool taken;
  /* For the search: */
  bool kept;    /* it was taken before this trial */
  bool fitted;  /* it was taken when the schedule first fitted */
  int clash_at; /* changing it was last seen to add `rise` bytes at this position */
  int64_t rise;
} move;

typedef struct {
  bool recomputes, swaps, sends_parameters;
  bool look_ahead; /* as in schedule_rules */
} move_kinds;

typedef struct {
  lifetimes *all;
  LIST(move) list;  /* the cheapest for a byte first */
  int64_t sent;     /* bytes of parameters sent away */
  int64_t sendable; /* those, and the ones that could follow */
  uint8_t *chosen;  /* by lifetime: a bit for each kind of move that is taken */
  /* In the schedule that was last surveyed: */
  int *borrowed_at; /* by lifetime: where a recomputation first ends its wait, or NEVER */
  int *fullest_run; /* by position: where that node runs with the most live */
} moves;

/* Leaves out those that free too little beside `peak`. False if memory ran out; it has to be
 * cleared either way, which takes them all back. */
bool moves_find(moves *found, lifetimes *all, move_kinds kinds, int64_t peak);
void moves_clear(moves *ms);

/* Changes the choices in `ms->all`. */
void move_set(moves *ms, move *m, bool taken);
void moves_take_back(moves *ms, const lifetime *life);
/* Whether it can be taken, beside those that are. */
bool move_is_open(const move *m);

/* Notes what the two below need. `live` has the bytes at each position of `s`. */
void moves_survey(moves *ms, const schedule *s, const int64_t *live);
/* Where it frees its bytes, or would. What it adds elsewhere shows only in a new schedule. */
interval move_relief(const moves *ms, const move *m);
/* Whether it is why a value has been made again by this position, in its wait or as that ends. */
bool move_has_remade(const moves *ms, const move *m, int at);

/* Whether the backward pass could make this value again, in place of keeping it. */
bool is_recomputable(const lifetimes *all, const lifetime *life);

#endif
