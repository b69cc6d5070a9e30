#include "base/ranks.h"
#include "kernels/blas.h"
#include "kernels/threads.h"

#include <inttypes.h>

static moonlet_status refuse_isa(const char *request, moonlet_error *error) {
  error_set(error, MOONLET_INVALID, "MOONLET_ISA is '%s', which cannot run here; choose from",
            request);
  for (isa each = ISA_PLAIN; each < ISA_COUNT; each++)
    if (isa_available(each))
      error_append(error, "%s %s", each == ISA_PLAIN ? "" : ",", isa_name(each));
  return MOONLET_INVALID;
}

moonlet_status moonlet_get_info(moonlet_info *info, moonlet_error *error) {
  if (isa_refused_request())
    return refuse_isa(isa_refused_request(), error);
  TRY(ranks_join(error)); /* which decides the threads */
  *info = (moonlet_info){.version = MOONLET_VERSION,
                         .isa = isa_name(isa_current()),
                         .blas = blas_description(),
                         .threads = threads_count()};
  return MOONLET_OK;
}

moonlet_status moonlet_set_threads(int64_t count, moonlet_error *error) {
  if (count < 1 || count > THREADS_MAX)
    return invalid(error, "the number of threads must be from 1 to %d, not %" PRId64, THREADS_MAX,
                   count);
  TRY(ranks_join(error)); /* or it would undo this later */
  threads_set_count((int)count);
  return MOONLET_OK;
}
