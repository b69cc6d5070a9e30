/* The vector form of an epilogue. */
#ifndef KERNELS_VECTOR_VEC_EPILOGUE_H
#define KERNELS_VECTOR_VEC_EPILOGUE_H

#include "kernels/epilogue.h"
#include "kernels/vector/vec.h"

/* Finishes the results that start at `column`, and `place` floats into the output. It reads no
 * more than `left` floats of each part. */
INLINE vec vec_finish(const epilogue *finish, vec v, int64_t column, int64_t place, int64_t left) {
  if (finish->scale)
    v *= vec_load_upto(finish->scale + column, left);
  if (finish->bias)
    v += vec_load_upto(finish->bias + column, left);
  if (finish->residual)
    v += vec_load_upto(finish->residual + place, left);
  return finish->clamps ? vec_clamp(v, vec_splat(finish->low), vec_splat(finish->high)) : v;
}

#endif
