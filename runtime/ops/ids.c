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

moonlet_status check_lengths(const op_call *call, const operand *lengths, int64_t steps,
                             moonlet_error *error) {
  for (int64_t i = 0; i < operand_count(lengths); i++) {
    int64_t length = element_id(lengths->dtype, lengths->data, i);
    if (length < 1 || length > steps)
      return invalid(error, "sample %lld has length %lld, outside 1 to %lld",
                     (long long)sample_number(call, lengths, i), (long long)length,
                     (long long)steps);
  }
  return MOONLET_OK;
}
