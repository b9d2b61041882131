"""Lennard-Jones forces from a neighbour list, in a periodic box."""

import math

from numba import cuda, float32


@cuda.jit(device=True)
def nearest_image(gap, box):
    return gap - box * float32(math.floor(gap / box + float32(0.5)))


@cuda.jit("void(float32[:, ::1], int32[:, ::1], int32[::1], float32[:, ::1], float32, float32)")
def lennard_jones(position, neighbours, counts, force, box, cutoff):
    i = cuda.grid(1)
    if i >= position.shape[0]:
        return
    x, y, z = position[i, 0], position[i, 1], position[i, 2]
    fx = fy = fz = float32(0)
    for slot in range(counts[i]):
        j = neighbours[i, slot]
        dx = nearest_image(x - position[j, 0], box)
        dy = nearest_image(y - position[j, 1], box)
        dz = nearest_image(z - position[j, 2], box)
        r2 = dx * dx + dy * dy + dz * dz
        if r2 < cutoff * cutoff:
            inverse = float32(1) / r2
            sixth = inverse * inverse * inverse
            push = float32(48) * inverse * sixth * (sixth - float32(0.5))
            fx += push * dx
            fy += push * dy
            fz += push * dz
    force[i, 0] = fx
    force[i, 1] = fy
    force[i, 2] = fz
