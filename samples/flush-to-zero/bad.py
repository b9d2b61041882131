"""The cosine of a gradient's direction. The guard is subnormal, so fastmath flushes it and a flat spot gives NaN."""

import math

from numba import cuda, float32


@cuda.jit("void(float32[::1], float32[::1], float32[::1])", fastmath=True)
def direction(dx, dy, cosine):
    i = cuda.grid(1)
    if i < cosine.size:
        x, y = dx[i], dy[i]
        cosine[i] = x / math.sqrt(x * x + y * y + float32(1e-40))  # expect: flush-to-zero
