"""Lets each temperature relax towards 20 degrees. With float32 literals, a step is one float32 instruction."""

from numba import cuda, float32


@cuda.jit("void(float32[::1], float32[::1], int32)")
def cool(before, after, steps):
    i = cuda.grid(1)
    if i < before.size:
        temperature = before[i]
        for _ in range(steps):
            temperature = float32(0.999) * temperature + float32(0.02)
        after[i] = temperature
