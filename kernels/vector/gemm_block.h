/* The product that other kernels build on. */
#ifndef KERNELS_VECTOR_GEMM_BLOCK_H
#define KERNELS_VECTOR_GEMM_BLOCK_H

#include "kernels/gemm.h"
#include "kernels/vector/vec.h"

/* One register tile. Products are fastest in multiples of it. */
#define TILE_ROWS 6
#define TILE_VECS (REGISTERS / 8)
#define TILE_COLS (TILE_VECS * LANES)

/* A product of any size on the calling thread, straight from its operands: no packing, blocking
 * or scratch, so the caller keeps them in cache. b.col_stride is 1; `a` has any strides. */
#define gemm_block PER_ISA(gemm_block)
void gemm_block(const gemm *product);

/* Copies b (depth x cols, either layout) into panels of TILE_COLS columns, each depth x TILE_COLS
 * and the last padded with zeros: depth * round_up(cols, TILE_COLS) floats. */
#define gemm_pack PER_ISA(gemm_pack)
void gemm_pack(matrix b, int64_t depth, int64_t cols, float *panels);

/* Like gemm_block, with b.data pointing at such panels; b's strides are ignored. */
#define gemm_block_packed PER_ISA(gemm_block_packed)
void gemm_block_packed(const gemm *product);

/* Either of the two, taking a step of both lookaheads in `ahead` for each tile. */
struct lookahead;
#define gemm_block_ahead PER_ISA(gemm_block_ahead)
void gemm_block_ahead(const gemm *product, bool packed, struct lookahead *ahead);

#endif
