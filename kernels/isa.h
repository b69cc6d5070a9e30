/* Picks, at run time, which build of the kernels runs. */
#ifndef KERNELS_ISA_H
#define KERNELS_ISA_H

#include <stdbool.h>
#include <stddef.h>

/* ISA_WIDE is plain C with 16 lanes: it tests AVX-512's tilings on any CPU.
 * The two with dot-product instructions have builds of their own for vector/quant/ alone. */
typedef enum {
  ISA_PLAIN,
  ISA_WIDE,
  ISA_AVX2,
  ISA_AVX512,
  ISA_AVX512_VNNI,
  ISA_NEON,
  ISA_NEON_DOT,
  ISA_COUNT
} isa;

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

#define FAMILY_OF_TABLES(T, vnni, dot)                                                             \
  extern const T T##_plain, T##_wide, T##_avx2, T##_avx512, T##_avx512_vnni, T##_neon,             \
      T##_neon_dot;                                                                                \
  static inline const T *T##_for(isa which) {                                                      \
    static const T *const tables[ISA_COUNT] = {&T##_plain,                                         \
                                               IF_WIDE_BUILT(T##_wide),                            \
                                               IF_AVX2_BUILT(T##_avx2),                            \
                                               IF_AVX512_BUILT(T##_avx512),                        \
                                               IF_AVX512_BUILT(T##_##vnni),                        \
                                               IF_NEON_BUILT(T##_neon),                            \
                                               IF_NEON_BUILT(T##_##dot)};                          \
    return tables[which];                                                                          \
  }

/* Given a struct of function pointers `F_kernels`, declares each build's table and
 * `F_kernels_for(isa)`. A file in vector/ defines `const F_kernels PER_ISA(F_kernels)`. */
#define KERNEL_FAMILY(F) FAMILY_OF_TABLES(F##_kernels, avx512, neon)
/* The same for a file in vector/quant/, which uses PER_DOT_ISA. */
#define DOT_KERNEL_FAMILY(F) FAMILY_OF_TABLES(F##_kernels, avx512_vnni, neon_dot)

#define KERNELS(F) F##_kernels_for(isa_current())

#endif
