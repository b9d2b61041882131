"""Filters a periodic signal. Each tap wraps its index with a 64-bit remainder, which the GPU has no instruction for."""

from numba import cuda, float32


@cuda.jit("void(float32[::1], float32[::1], float32[::1])")
def circular_filter(signal, weight, filtered):
    i, n = cuda.grid(1), signal.size
    if i >= n:
        return
    total = float32(0)
    for k in range(weight.size):
        j = (i + k) % n  # expect: slow-int-division
        total += weight[k] * signal[j]
    filtered[i] = total
