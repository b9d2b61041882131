"""Logistic growth by two methods, whose difference estimates the error. Each thread runs both, so no lane waits."""

from numba import cuda, float32

HALF, ONE = float32(0.5), float32(1)


@cuda.jit("void(float32[::1], float32[::1], float32[::1], float32, int32)")
def grow(start, euler, midpoint, dt, steps):
    i = cuda.grid(1)
    if i >= start.size:
        return
    first = start[i]
    y = first
    for _ in range(2 * steps):
        y += HALF * dt * y * (ONE - y)
    euler[i] = y
    y = first
    for _ in range(steps):
        half = y + HALF * dt * y * (ONE - y)
        y += dt * half * (ONE - half)
    midpoint[i] = y
