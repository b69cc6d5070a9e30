/* The thin integer layer: each lane sums the products of its four weight bytes with four signed
 * input bytes. The first two inputs of a word add up to within ±128, and so do the last two.
 *
 * A weight is an unsigned byte less a `centre`. Most processors multiply the byte as it is, and the
 * sum starts from a correction that takes the centre off again.
 *
 * Without dot-product instructions it is faster to keep two 16-bit sums in a lane, one for the
 * first two bytes of each word and one for the last two. They may wrap on the way, but must end
 * within 16 bits. Where that cannot be promised, `full` asks for 32-bit sums.
 *
 *   dots_weights(bytes, centre)          weights in the form that dots_add takes
 *   dots_correction(inputs, n, centre)   for n words of inputs
 *   dots_start(all, less, times, full)   times * (all - less), both being corrections
 *   dots_add(sums, weights, inputs, full)
 *   dots_total(sums, full)
 *   dots_total_of_quads(start, quads, full)   for sums that started at 0, and lie as quads_load's
 */
#ifndef KERNELS_VECTOR_VEC_DOTS_H
#define KERNELS_VECTOR_VEC_DOTS_H

#include "kernels/vector/vec_words.h"

/* Files that use this layer are built once more for dot-product instructions. Their external names
 * go through PER_DOT_ISA, and what they call through PER_ISA is that of the build without them. */
#ifdef DOT_SUFFIX
#define PER_DOT_ISA(name) EXPAND_SUFFIX(name, DOT_SUFFIX)
#else
#define PER_DOT_ISA(name) PER_ISA(name)
#endif

/* Makes the compiler finish a vector here, and not put its computation off. */
#if defined(FOR_ISA_AVX2) || defined(FOR_ISA_AVX512)
#define SETTLE(v) __asm__ volatile("" : "+v"(v))
#elif defined(FOR_ISA_NEON)
#define SETTLE(v) __asm__ volatile("" : "+w"(v))
#else
#define SETTLE(v) (void)(v)
#endif

#define EACH_BYTE(value) (0x01010101U * (uint32_t)(value))

#if defined(FOR_ISA_NEON)
#include "kernels/vector/vec_dots_neon.h"
#elif defined(FOR_ISA_AVX512) && defined(DOT_SUFFIX)
#include "kernels/vector/vec_dots_vnni.h"
#else
#include "kernels/vector/vec_dots_pairs.h"
#endif

#endif
