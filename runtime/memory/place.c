#include "memory/place.h"

#include "base/numbers.h"
#include "memory/place_problem.h"

moonlet_status place_lower_bound(const moonlet_buffer *buffers, size_t count, int64_t *bound,
                                 moonlet_error *error) {
  place_problem problem;
  moonlet_status status = place_problem_new(buffers, count, &problem, error);
  *bound = problem.bound;
  place_problem_free(&problem);
  return status;
}

/* Without time to spend, the search gets a fixed amount of work, so its result never varies. */
enum { FREE_WORK = 3 << 20, WORK_TO_FIT = 64 << 20, NEGLIGIBLE_SHARE = 512 };

static bool solve(place_problem *problem, place_effort effort) {
  if (!place_greedily(problem))
    return false;
  bool casual = !effort.enough && !isfinite(effort.deadline);
  int64_t negligible = casual ? problem->bound / NEGLIGIBLE_SHARE : 0;
  return problem->arena - problem->bound <= negligible || place_by_search(problem, effort);
}

static moonlet_status place(moonlet_buffer *buffers, size_t count, place_effort effort,
                            int64_t *arena, moonlet_error *error) {
  place_problem problem;
  moonlet_status status = place_problem_new(buffers, count, &problem, error);
  if (status == MOONLET_OK && !solve(&problem, effort))
    status = out_of_memory(error);
  if (status == MOONLET_OK) {
    for (size_t i = 0; i < count; i++)
      buffers[i].offset = 0;
    for (int i = 0; i < problem.count; i++)
      buffers[problem.blocks[i].source].offset = problem.offsets[i];
    *arena = problem.arena;
  }
  place_problem_free(&problem);
  return status;
}

moonlet_status moonlet_place(moonlet_buffer *buffers, size_t count, double seconds, int64_t *arena,
                             moonlet_error *error) {
  if (!(seconds >= 0 && isfinite(seconds)))
    return invalid(error, "seconds must be a number from 0, got %s", NUMBER_TEXT(seconds));
  double deadline = seconds > 0 ? moonlet_clock() + seconds : -INFINITY;
  return place(buffers, count, (place_effort){FREE_WORK, deadline}, arena, error);
}

moonlet_status place_within(moonlet_buffer *buffers, size_t count, int64_t room, int64_t *arena,
                            moonlet_error *error) {
  return place(buffers, count, (place_effort){WORK_TO_FIT, -INFINITY, room}, arena, error);
}
