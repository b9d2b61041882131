"""A Hill curve of order 4 over molecule counts. The counts are scaled first, which keeps the divisor small."""

from numba import cuda, float32


@cuda.jit("void(uint32[::1], float32[::1])", fastmath=True)
def saturation(count, bound):
    i = cuda.grid(1)
    if i < count.size:
        x = float32(count[i]) * float32(1e-8)
        fourth = (x * x) * (x * x)
        bound[i] = fourth / (float32(1) + fourth)
