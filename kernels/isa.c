#include "kernels/isa.h"

#include <pthread.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/auxv.h>

static isa chosen;
static const char *refused;
static pthread_once_t choice = PTHREAD_ONCE_INIT;

const char *isa_name(isa which) {
  static const char *const names[ISA_COUNT] = {"plain",       "wide", "avx2",    "avx512",
                                               "avx512_vnni", "neon", "neon_dot"};
  return names[which];
}

bool isa_available(isa which) {
  switch (which) {
#ifdef HAVE_ISA_AVX2
  case ISA_AVX2:
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
#ifdef HAVE_ISA_AVX512
  case ISA_AVX512:
  case ISA_AVX512_VNNI:
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
           (which == ISA_AVX512 || __builtin_cpu_supports("avx512vnni"));
#endif
#ifdef HAVE_ISA_NEON
  case ISA_NEON_DOT:
    return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  case ISA_NEON:
#endif
#ifdef HAVE_ISA_WIDE
  case ISA_WIDE:
#endif
  case ISA_PLAIN:
    return true;
  default:
    return false;
  }
}

static void choose(void) {
  const char *request = getenv("MOONLET_ISA");
  for (isa each = ISA_PLAIN; each < ISA_COUNT; each++) {
    if (!isa_available(each))
      continue;
    if (request && strcasecmp(request, isa_name(each)) == 0) {
      chosen = each;
      return;
    }
    if (each != ISA_WIDE)
      chosen = each;
  }
  refused = request && *request ? request : NULL;
}

isa isa_current(void) {
  pthread_once(&choice, choose);
  return chosen;
}

const char *isa_refused_request(void) {
  pthread_once(&choice, choose);
  return refused;
}
