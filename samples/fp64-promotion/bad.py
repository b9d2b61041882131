"""Lets each temperature relax towards 20 degrees. Python's literals are float64, so every step is computed in it."""

from numba import cuda


@cuda.jit("void(float32[::1], float32[::1], int32)")
def cool(before, after, steps):
    i = cuda.grid(1)
    if i < before.size:
        temperature = before[i]
        for _ in range(steps):
            temperature = 0.999 * temperature + 0.02  # expect: fp64-promotion
        after[i] = temperature
