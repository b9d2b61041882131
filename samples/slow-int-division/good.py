"""Filters a periodic signal. With no more taps than samples an index wraps at most once, so a subtraction does it."""

from numba import cuda, float32


@cuda.jit("void(float32[::1], float32[::1], float32[::1])")
def circular_filter(signal, weight, filtered):
    i, n = cuda.grid(1), signal.size
    if i >= n:
        return
    total = float32(0)
    for k in range(weight.size):
        j = i + k if i + k < n else i + k - n
        total += weight[k] * signal[j]
    filtered[i] = total
