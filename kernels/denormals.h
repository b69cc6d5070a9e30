/* Denormals cost up to a hundred cycles each, so kernels run with them flushed to zero. */
#ifndef KERNELS_DENORMALS_H
#define KERNELS_DENORMALS_H

#include <stdint.h>

/* The thread's floating-point controls and sticky flags, as they were found. */
typedef struct {
  uint64_t control, status;
} float_mode;

#if defined(__x86_64__)
#include <xmmintrin.h>

static inline float_mode denormals_flush(void) {
  enum { FLUSH_TO_ZERO = 0x8000, MASK_ALL_TRAPS = 0x1f80, DENORMALS_ARE_ZERO = 0x40 };
  float_mode saved = {_mm_getcsr(), 0};
  _mm_setcsr(FLUSH_TO_ZERO | MASK_ALL_TRAPS | DENORMALS_ARE_ZERO);
  return saved;
}

static inline void denormals_restore(float_mode saved) {
  _mm_setcsr((unsigned)saved.control);
}
#elif defined(__aarch64__)
static inline float_mode denormals_flush(void) {
  const uint64_t flush_to_zero = 1U << 24;
  float_mode saved;
  __asm__ volatile("mrs %0, fpcr\n mrs %1, fpsr" : "=r"(saved.control), "=r"(saved.status));
  __asm__ volatile("msr fpcr, %0" : : "r"(flush_to_zero) : "memory");
  return saved;
}

static inline void denormals_restore(float_mode saved) {
  __asm__ volatile("msr fpcr, %0\n msr fpsr, %1"
                   :
                   : "r"(saved.control), "r"(saved.status)
                   : "memory");
}
#else
static inline float_mode denormals_flush(void) {
  return (float_mode){0, 0};
}

static inline void denormals_restore(float_mode saved) {
  (void)saved;
}
#endif

#endif
