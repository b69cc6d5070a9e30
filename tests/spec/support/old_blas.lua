-- Run with an OPENBLAS_CORETYPE older than the CPU: Moonlet must say so, and use its own kernels.
local ml = require "moonlet"

local blas = ml.info().blas
assert(blas:find "core, older than this CPU, bypassed by own kernels$", blas)

-- OpenBLAS never gets as few as 127 rows, and it adds in another order.
ml.threads(1)
ml.seed(1)
local a, b = ml.randn { 128, 1000 }, ml.randn { 1000, 128 }
assert(a:matmul(b):slice(1, 1, 127):tobytes() == a:slice(1, 1, 127):matmul(b):tobytes())
