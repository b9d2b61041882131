"""Logistic growth by two methods, whose difference estimates the error. Two threads share each start value."""

from numba import cuda, float32

HALF, ONE = float32(0.5), float32(1)


@cuda.jit("void(float32[::1], float32[::1], float32[::1], float32, int32)")
def grow(start, euler, midpoint, dt, steps):
    thread = cuda.grid(1)
    i = thread // 2
    if i >= start.size:
        return
    y = start[i]
    if thread % 2 == 0:  # expect: divergent-branch
        for _ in range(2 * steps):
            y += HALF * dt * y * (ONE - y)
        euler[i] = y
    else:
        for _ in range(steps):
            half = y + HALF * dt * y * (ONE - y)
            y += dt * half * (ONE - half)
        midpoint[i] = y
