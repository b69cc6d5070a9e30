#include "memory/place.h"
#include "tests/c/runtime/checks.h"

enum { MOST = 2000 };
static moonlet_buffer buffers[MOST];

static bool meet(const moonlet_buffer *a, const moonlet_buffer *b) {
  return a->first <= b->last && b->first <= a->last && a->size && b->size;
}

static bool collide(const moonlet_buffer *a, const moonlet_buffer *b) {
  return meet(a, b) && a->offset < b->offset + b->size && b->offset < a->offset + a->size;
}

static int64_t checked_arena(int count, double seconds) {
  int64_t arena, top = 0;
  assert_ok(moonlet_place(buffers, (size_t)count, seconds, &arena, &error));
  for (int i = 0; i < count; i++) {
    assert_true(buffers[i].offset >= 0 && buffers[i].offset % CACHE_LINE == 0);
    top = max64(top, buffers[i].offset + buffers[i].size);
    for (int j = 0; j < i; j++)
      if (collide(&buffers[i], &buffers[j]))
        fail_msg("buffers %d and %d overlap", i, j);
  }
  assert_int_equal(arena, top);
  return arena;
}

static int64_t bound_of(int count) {
  int64_t bound;
  assert_ok(place_lower_bound(buffers, (size_t)count, &bound, &error));
  return bound;
}

static void draw_buffers(int count, int64_t steps, int64_t longest, int64_t largest) {
  for (int i = 0; i < count; i++) {
    int64_t first = draw_between(-steps / 2, steps / 2);
    buffers[i] = (moonlet_buffer){first, first + draw_between(0, longest),
                                  draw_between(0, largest) * CACHE_LINE, -1};
  }
}

TEST(random_buffers_never_overlap) {
  for (int round = 0; round < 150; round++) {
    int count = round < 5 ? round : (int)draw_between(1, 80);
    draw_buffers(count, draw_between(1, 60), draw_between(0, 20), draw_between(1, 300));
    int64_t most_live = 0;
    for (int i = 0; i < count; i++) {
      int64_t live = 0;
      for (int j = 0; j < count; j++)
        live += meet(&(moonlet_buffer){buffers[i].first, buffers[i].first, 1}, &buffers[j])
                    ? buffers[j].size
                    : 0;
      most_live = max64(most_live, live);
    }
    assert_int_equal(bound_of(count), most_live);
    assert_in_range(checked_arena(count, 0), most_live, most_live + most_live / 10);
  }
}

TEST(without_time_the_result_never_varies) {
  static moonlet_buffer first[MOST];
  draw_buffers(400, 400, 120, 1000);
  checked_arena(400, 0);
  memcpy(first, buffers, sizeof first);
  checked_arena(400, 0);
  assert_memory_equal(first, buffers, sizeof first);
}

/* Activations kept for the way back, with gradients and scratch that live briefly. */
TEST(training_steps_come_close_to_the_bound) {
  for (int64_t layers = 3; layers < MOST / 4; layers *= 2) {
    int count = 0;
    for (int64_t i = 0, back = 3 * layers; i < layers; i++, back -= 2) {
      int64_t size = draw_between(1, 6) * (4096 >> (3 * i / layers)) * CACHE_LINE;
      buffers[count++] = (moonlet_buffer){i, draw() % 4 ? back + draw_between(-2, 1) : i + 1, size};
      buffers[count++] = (moonlet_buffer){back - 2, back + (draw() % 4 ? 1 : 7), size};
      buffers[count++] = (moonlet_buffer){i, i, draw_between(0, 4000) * CACHE_LINE};
      buffers[count++] = (moonlet_buffer){back, back + 1, draw_between(0, 9000) * CACHE_LINE};
    }
    assert_true((double)checked_arena(count, 0) <= 1.02 * (double)bound_of(count));
  }
}

/* Cuts a rectangle of time and memory into buffers, so a perfect placement exists. */
static int cut(moonlet_buffer whole, int depth, int count) {
  moonlet_buffer rest = whole;
  if (depth % 2 && whole.last > whole.first) {
    whole.last = draw_between(whole.first, whole.last - 1);
    rest.first = whole.last + 1;
  } else if (depth && whole.size > CACHE_LINE) {
    whole.size = draw_between(1, whole.size / CACHE_LINE - 1) * CACHE_LINE;
    rest.size -= whole.size;
  } else {
    buffers[count] = whole;
    return count + 1;
  }
  return cut(rest, depth - 1, cut(whole, depth - 1, count));
}

TEST(the_search_finds_perfect_placements) {
  for (int round = 0; round < 20; round++) {
    int count = cut((moonlet_buffer){0, 999, 1 << 20}, 6, 0);
    assert_int_equal(checked_arena(count, 1000), 1 << 20);
  }
}

/* Each order of placing buffers on top of those before; one of them is the best there is. */
static int64_t least_arena(int count, int placed, int64_t reached, int64_t best) {
  if (placed == count)
    return reached;
  for (int next = placed; next < count; next++) {
    moonlet_buffer chosen = buffers[next], other = buffers[placed];
    chosen.offset = 0;
    for (int i = 0; i < placed; i++)
      if (meet(&buffers[i], &chosen))
        chosen.offset = max64(chosen.offset, buffers[i].offset + buffers[i].size);
    int64_t top = max64(reached, chosen.offset + chosen.size);
    if (top >= best || (placed && chosen.offset < buffers[placed - 1].offset))
      continue;
    buffers[next] = other;
    buffers[placed] = chosen;
    best = least_arena(count, placed + 1, top, best);
    buffers[placed] = other;
    buffers[next] = chosen;
  }
  return best;
}

TEST(the_search_ends_on_proving_that_the_bound_is_out_of_reach) {
  static const int64_t rows[][3] = {{0, 0, 2}, {0, 1, 2}, {1, 2, 1}, {1, 3, 1},
                                    {2, 3, 1}, {3, 4, 2}, {4, 4, 2}, {2, 2, 1}};
  for (int i = 0; i < COUNT_OF(rows); i++)
    buffers[i] = (moonlet_buffer){rows[i][0], rows[i][1], rows[i][2] * CACHE_LINE};
  assert_int_equal(bound_of(COUNT_OF(rows)), 4 * CACHE_LINE);
  assert_int_equal(checked_arena(COUNT_OF(rows), 1000), 5 * CACHE_LINE);
  for (int round = 0; round < 300; round++) {
    draw_buffers(8, 6, 2, 4);
    int64_t arena = checked_arena(8, 1000);
    assert_int_equal(least_arena(8, 0, 0, arena + 1), arena);
  }
}

TEST(bad_buffers_are_named) {
  int64_t arena;
  buffers[0] = (moonlet_buffer){INT64_MIN, INT64_MAX, 64};
  buffers[1] = (moonlet_buffer){3, 2, 64};
  assert_refused(moonlet_place(buffers, 2, 0, &arena, &error), "buffer 2: its last step");
  buffers[1] = (moonlet_buffer){2, 3, -1};
  assert_refused(moonlet_place(buffers, 2, 0, &arena, &error), "negative");
  buffers[1].size = INT64_MAX;
  assert_refused(moonlet_place(buffers, 2, 0, &arena, &error), "add up");
  assert_refused(moonlet_place(buffers, 1, NAN, &arena, &error), "seconds");
  assert_int_equal(checked_arena(1, 0), 64);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(random_buffers_never_overlap),
      cmocka_unit_test(without_time_the_result_never_varies),
      cmocka_unit_test(training_steps_come_close_to_the_bound),
      cmocka_unit_test(the_search_finds_perfect_placements),
      cmocka_unit_test(the_search_ends_on_proving_that_the_bound_is_out_of_reach),
      cmocka_unit_test(bad_buffers_are_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
