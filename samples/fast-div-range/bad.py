"""A Hill curve of order 4 over molecule counts. Above 3.04e9 the divisor passes 2^126, and the result drops to 0."""

from numba import cuda, float32


@cuda.jit("void(uint32[::1], float32[::1])", fastmath=True)
def saturation(count, bound):
    i = cuda.grid(1)
    if i < count.size:
        x = float32(count[i])
        fourth = (x * x) * (x * x)
        bound[i] = fourth / (float32(1e32) + fourth)  # expect: fast-div-range
