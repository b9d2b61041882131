"""Moves particles under gravity and drag inside a box with springy walls."""

import math

from numba import cuda, float32


@cuda.jit("void(float32[::1], float32[::1], float32[::1], float32[::1], float32, float32, int32)")
def bouncing_particles(xs, ys, vxs, vys, side, dt, steps):
    i = cuda.grid(1)
    if i >= xs.size:
        return
    x, y = xs[i], ys[i]
    vx, vy = vxs[i], vys[i]
    for _ in range(steps):
        drag = float32(1) - float32(0.01) * dt * math.sqrt(vx * vx + vy * vy)
        vx *= drag
        vy = vy * drag - float32(9.81) * dt
        x += vx * dt
        y += vy * dt
        if x < 0 or x > side:
            vx = -vx
            x = min(max(x, float32(0)), side)
        if y < 0:
            y = -y
            vy *= float32(-0.9)
    xs[i], ys[i] = x, y
    vxs[i], vys[i] = vx, vy
