#include "kernels/counter_random.h"
#include "moonlet/base.h"

uint64_t moonlet_random_next(moonlet_random *random) {
  return random_at(random->seed, random->drawn++);
}
