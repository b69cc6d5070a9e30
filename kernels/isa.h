/* Picks, at run time, which build of the kernels runs. */
#ifndef KERNELS_ISA_H
#define KERNELS_ISA_H

#include <stdbool.h>
#include <stddef.h>

/* ISA_WIDE is plain C with 16 lanes: it tests AVX-512's tilings on any CPU. */
typedef enum { ISA_PLAIN, ISA_WIDE, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_COUNT } isa;

const char *isa_name(isa which);
/* Whether it was built and this CPU can run it. */
bool isa_available(isa which);
/* The one that MOONLET_ISA names, or else the best available. */
isa isa_current(void);
/* MOONLET_ISA's value if it names no available instruction set, else NULL. */
const char *isa_refused_request(void);

#ifdef HAVE_ISA_WIDE
#define IF_WIDE_BUILT(table) &table
#else
#define IF_WIDE_BUILT(table) NULL
#endif
#ifdef HAVE_ISA_AVX2
#define IF_AVX2_BUILT(table) &table
#else
#define IF_AVX2_BUILT(table) NULL
#endif
#ifdef HAVE_ISA_AVX512
#define IF_AVX512_BUILT(table) &table
#else
#define IF_AVX512_BUILT(table) NULL
#endif
#ifdef HAVE_ISA_NEON
#define IF_NEON_BUILT(table) &table
#else
#define IF_NEON_BUILT(table) NULL
#endif

/* Given a struct of function pointers `F_kernels`, declares each build's table and
 * `F_kernels_for(isa)`. A file in vector/ defines `const F_kernels PER_ISA(F_kernels)`. */
#define KERNEL_FAMILY(F)                                                                           \
  extern const F##_kernels F##_kernels_plain, F##_kernels_wide, F##_kernels_avx2,                  \
      F##_kernels_avx512, F##_kernels_neon;                                                        \
  static inline const F##_kernels *F##_kernels_for(isa which) {                                    \
    static const F##_kernels *const tables[ISA_COUNT] = {                                          \
        &F##_kernels_plain, IF_WIDE_BUILT(F##_kernels_wide), IF_AVX2_BUILT(F##_kernels_avx2),      \
        IF_AVX512_BUILT(F##_kernels_avx512), IF_NEON_BUILT(F##_kernels_neon)};                     \
    return tables[which];                                                                          \
  }

#define KERNELS(F) F##_kernels_for(isa_current())

#endif
