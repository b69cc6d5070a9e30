/* Searches for a placement within a capacity, from the bottom up.
 *
 * Any placement can sink until each block rests on the ground or on another, so only those are
 * tried: in a valley of the skyline, a block either goes on the floor or must wait for a higher
 * one. Parts that no unplaced block joins are solved apart. Runs are short and start again with
 * other preferences, turning first to the sections where earlier runs failed. */
#include "base/list.h"
#include "kernels/counter_random.h"
#include "kernels/integers.h"
#include "memory/place_problem.h"

#include <math.h>

enum {
  MOST_BLOCKS = 4096, /* the search recurses once for each */
  FAILURES_IN_A_SHORT_RUN = 100,
  WORK_BETWEEN_CLOCKS = 1 << 18
};

typedef struct {
  int64_t floor; /* the lowest offset left to it */
  bool resting;  /* whether it may go there */
} prospect;

typedef struct {
  int block;
  prospect before;
} change;

typedef struct {
  int64_t floor, load; /* of its unplaced blocks: the lowest, and the total */
  int choices;         /* blocks that may go on that floor */
  bool joined;         /* to the next section, by an unplaced block */
} section;

typedef struct {
  const block *blocks;
  int64_t capacity;
  prospect *prospects;
  int64_t *offsets;
  double *urgencies; /* of blocks */
  double *troubles;  /* of sections */
  section *sections;
  int *order; /* each part is a range of it */
  int *spare;
  LIST(change) trail;
  place_effort effort;
  int64_t work, next_clock, failures_left;
  bool late, out_of_memory;
} search;

typedef struct {
  int *blocks;
  int count;
} part;

typedef struct {
  int first, last;
} range;

static bool is_spent(search *s) {
  if (s->work > s->effort.work && s->work >= s->next_clock) {
    s->next_clock = s->work + WORK_BETWEEN_CLOCKS;
    s->late = moonlet_clock() >= s->effort.deadline;
  }
  return s->late || s->out_of_memory;
}

static bool gave_up(search *s) {
  return s->failures_left < 0 || is_spent(s);
}

static void set_prospect(search *s, int index, prospect now) {
  if (LIST_PUSH(s->trail, (change){index, s->prospects[index]}))
    s->prospects[index] = now;
  else
    s->out_of_memory = true;
}

static void undo(search *s, int mark) {
  while (s->trail.count > mark) {
    const change *last = &s->trail.items[--s->trail.count];
    s->prospects[last->block] = last->before;
  }
}

static bool overlaps(const block *b, range r) {
  return b->first <= r.last && b->last >= r.first;
}

/* Highest floor first. They are nearly in that order already. */
static range sort_by_floor(search *s, part p) {
  range covered = {INT_MAX, 0};
  for (int i = 0; i < p.count; i++) {
    int moved = p.blocks[i], at = i;
    int64_t floor = s->prospects[moved].floor;
    for (; at > 0 && s->prospects[p.blocks[at - 1]].floor < floor; at--)
      p.blocks[at] = p.blocks[at - 1];
    p.blocks[at] = moved;
    s->work += i - at + 8;
    covered.first = (int)min64(covered.first, s->blocks[moved].first);
    covered.last = (int)max64(covered.last, s->blocks[moved].last);
  }
  return covered;
}

/* Fills in the sections. False if in one of them, the blocks above some floor cannot fit. */
static bool survey(search *s, part p, range covered) {
  for (int at = covered.first; at <= covered.last; at++)
    s->sections[at] = (section){.floor = INT64_MAX};
  for (int i = 0; i < p.count; i++) {
    const block b = s->blocks[p.blocks[i]];
    const prospect hope = s->prospects[p.blocks[i]];
    int64_t room = s->capacity - hope.floor;
    s->work += b.last - b.first + 1;
    for (int at = b.first; at <= b.last; at++) {
      section *here = &s->sections[at];
      here->choices = (here->floor == hope.floor ? here->choices : 0) + hope.resting;
      here->floor = hope.floor;
      here->joined |= at < b.last;
      if ((here->load += b.size) > room) {
        s->troubles[at]++;
        return false;
      }
    }
  }
  return true;
}

typedef struct {
  range valley;
  int section; /* NO_SECTION if no block can go on the valley's floor */
} focus;

enum { NO_SECTION = -1 };

/* The section with the fewest ways to go on, among those in a valley. */
static focus choose_focus(const search *s, range covered) {
  const section *all = s->sections;
  focus best = {covered, NO_SECTION};
  double least = INFINITY;
  for (range level = {covered.first}; level.first <= covered.last; level.first = level.last + 1) {
    int64_t floor = all[level.first].floor;
    for (level.last = level.first; all[level.last].joined && all[level.last + 1].floor == floor;)
      level.last++;
    if (floor == INT64_MAX || (all[level.last].joined && all[level.last + 1].floor < floor) ||
        (level.first > covered.first && all[level.first - 1].joined &&
         all[level.first - 1].floor < floor))
      continue;
    bool usable = false;
    for (int at = level.first; at <= level.last; at++) {
      if (!all[at].choices)
        continue;
      usable = true;
      bool may_stay_empty = floor + all[at].load < s->capacity;
      double ways = (all[at].choices + may_stay_empty) / (s->troubles[at] + 4);
      if (ways < least) {
        least = ways;
        best = (focus){level, at};
      }
    }
    if (!usable)
      return (focus){level, NO_SECTION};
  }
  return best;
}

/* The lowest block over an unusable valley lies at some other block's floor, or higher. */
static bool flood(search *s, part p, range valley) {
  int64_t floor = s->sections[valley.first].floor, next = INT64_MAX;
  for (int i = 0; i < p.count; i++) {
    int index = p.blocks[i];
    if (!overlaps(&s->blocks[index], valley))
      continue;
    if (s->prospects[index].floor > floor)
      next = s->prospects[index].floor;
    else if (next != INT64_MAX)
      set_prospect(s, index, (prospect){next, false});
  }
  return next != INT64_MAX;
}

/* Moves the blocks that are joined to a section to the front, and counts them. */
static int split(search *s, part p, range covered, int at) {
  range joined = {at, at};
  while (joined.first > covered.first && s->sections[joined.first - 1].joined)
    joined.first--;
  while (s->sections[joined.last].joined)
    joined.last++;
  if (joined.first == covered.first && joined.last == covered.last)
    return p.count;
  int inside = 0, outside = 0;
  for (int i = 0; i < p.count; i++) {
    if (overlaps(&s->blocks[p.blocks[i]], joined))
      p.blocks[inside++] = p.blocks[i];
    else
      s->spare[outside++] = p.blocks[i];
  }
  memcpy(p.blocks + inside, s->spare, (size_t)outside * sizeof(int));
  return inside;
}

/* Moves it to the end of the part. */
static int take_most_urgent(search *s, part p, int at) {
  int64_t floor = s->sections[at].floor;
  int best = -1;
  for (int i = p.count - 1; i >= 0 && s->prospects[p.blocks[i]].floor <= floor; i--) {
    int index = p.blocks[i];
    if (s->prospects[index].resting && overlaps(&s->blocks[index], (range){at, at}) &&
        (best < 0 || s->urgencies[index] > s->urgencies[p.blocks[best]]))
      best = i;
  }
  int chosen = p.blocks[best];
  memmove(p.blocks + best, p.blocks + best + 1, (size_t)(p.count - 1 - best) * sizeof(int));
  return p.blocks[p.count - 1] = chosen;
}

/* Gives the lowest top among the blocks that share its time, for it to wait for if this fails. */
static int64_t put(search *s, int chosen, part others) {
  const block *b = &s->blocks[chosen];
  s->offsets[chosen] = s->prospects[chosen].floor;
  int64_t top = s->offsets[chosen] + b->size, lowest_top = INT64_MAX;
  for (int i = 0; i < others.count; i++) {
    int index = others.blocks[i];
    const block *other = &s->blocks[index];
    if (!overlaps(other, (range){b->first, b->last}))
      continue;
    lowest_top = min64(lowest_top, s->prospects[index].floor + other->size);
    /* Two blocks of one lifetime can swap, so one of their orders is enough. */
    bool swappable = other->first == b->first && other->last == b->last &&
                     s->urgencies[index] > s->urgencies[chosen];
    if (s->prospects[index].floor <= top)
      set_prospect(s, index, (prospect){top, !swappable});
  }
  return lowest_top;
}

/* The caller undoes its changes if it fails. */
static bool solve(search *s, part p) {
  while (p.count && !gave_up(s)) {
    range covered = sort_by_floor(s, p);
    if (!survey(s, p, covered))
      break;
    focus next = choose_focus(s, covered);
    if (next.section == NO_SECTION) {
      if (!flood(s, p, next.valley))
        break;
      continue;
    }
    int joined = split(s, p, covered, next.section);
    if (joined < p.count) {
      if (!solve(s, (part){p.blocks, joined}))
        return false;
      p = (part){p.blocks + joined, p.count - joined};
      continue;
    }
    int chosen = take_most_urgent(s, p, next.section), mark = s->trail.count;
    part others = {p.blocks, p.count - 1};
    int64_t higher = put(s, chosen, others);
    if (solve(s, others))
      return true;
    undo(s, mark);
    if (higher == INT64_MAX)
      return false;
    set_prospect(s, chosen, (prospect){higher, false});
  }
  s->failures_left -= p.count > 0;
  return p.count == 0 && !s->out_of_memory;
}

static double uniform(uint64_t key, int position) {
  return (double)(random_at(key, (uint64_t)position) >> 11) * 0x1p-53;
}

/* 1, 1, 2, 1, 1, 2, 4, ...: Luby's lengths of runs. */
static int64_t run_length(uint64_t run) {
  for (uint64_t at = run + 1;; at -= (UINT64_C(1) << (63 - __builtin_clzll(at))) - 1)
    if ((at & (at + 1)) == 0)
      return (int64_t)(at + 1) / 2;
}

/* Long blocks go first; how much size and chance count differs from run to run. */
static bool attempt(search *s, const place_problem *p, uint64_t run) {
  uint64_t key = random_at(0, run);
  double by_size = uniform(key, -1) * uniform(key, -2), by_chance = uniform(key, -3);
  for (int i = 0; i < p->count; i++) {
    const block *b = &p->blocks[i];
    s->urgencies[i] =
        log(b->last - b->first + 1) + by_size * log((double)b->size) + by_chance * uniform(key, i);
    s->prospects[i] = (prospect){0, true};
    s->order[i] = i;
  }
  for (int at = 0; at < p->sections; at++)
    s->troubles[at] *= 0.9;
  s->trail.count = 0;
  s->failures_left = FAILURES_IN_A_SHORT_RUN * run_length(run / 2);
  return solve(s, (part){s->order, p->count});
}

/* Every other run aims at the least arena that may exist, and the rest anywhere below the best. */
static void improve(search *s, place_problem *p) {
  int64_t least = max64(p->bound, s->effort.enough);
  for (uint64_t run = 0; p->arena > least && !is_spent(s); run++) {
    double share = run % 2 ? uniform(run, 0) : 0;
    s->capacity = least + (int64_t)(share * (double)(p->arena - 1 - least));
    if (attempt(s, p, run))
      place_problem_offer(p, s->offsets);
    else if (!gave_up(s))
      least = s->capacity + 1;
  }
}

bool place_by_search(place_problem *problem, place_effort effort) {
  if (problem->count > MOST_BLOCKS)
    return true;
  search s = {problem->blocks,
              .prospects = NEW_ARRAY(prospect, problem->count),
              .offsets = NEW_ARRAY(int64_t, problem->count),
              .urgencies = NEW_ARRAY(double, problem->count),
              .troubles = NEW_ARRAY(double, problem->sections),
              .sections = NEW_ARRAY(section, problem->sections),
              .order = NEW_ARRAY(int, problem->count),
              .spare = NEW_ARRAY(int, problem->count),
              .effort = effort};
  void *arrays[] = {s.prospects, s.offsets, s.urgencies, s.troubles, s.sections, s.order, s.spare};
  for (int i = 0; i < COUNT_OF(arrays); i++)
    s.out_of_memory |= !arrays[i];
  if (!s.out_of_memory)
    improve(&s, problem);
  for (int i = 0; i < COUNT_OF(arrays); i++)
    free(arrays[i]);
  free(s.trail.items);
  return !s.out_of_memory;
}
