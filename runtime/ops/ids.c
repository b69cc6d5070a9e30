#include "ops/ids.h"

moonlet_status check_id_range(const op_call *call, const operand *ids, int64_t limit,
                              const char *what, moonlet_error *error) {
  int64_t count = operand_count(ids);
  for (int64_t i = 0; i < count; i++) {
    int64_t id = element_id(ids->dtype, ids->data, i);
    if (id < 0 || id >= limit)
      return invalid(error, "sample %lld: %s %lld is outside 0 to %lld (ids start at 0)",
                     (long long)sample_number(call, ids, i), what, (long long)id,
                     (long long)limit - 1);
  }
  return MOONLET_OK;
}
