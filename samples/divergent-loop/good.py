"""Sums the squared radius of random points in a ball. A lane whose point falls inside goes on to its next at once."""

from numba import cuda, float32, int32, uint32


@cuda.jit(device=True)
def uniform(state):
    state = uint32(state * uint32(1664525) + uint32(1013904223))
    return state, float32(uint32(state >> 24)) / float32(256)


@cuda.jit("void(uint32[::1], float32[::1], int32)")
def ball_moment(seeds, moment, points):
    i = cuda.grid(1)
    if i >= seeds.size:
        return
    state = seeds[i]
    total = float32(0)
    point = int32(0)
    while point < points:
        state, x = uniform(state)
        state, y = uniform(state)
        state, z = uniform(state)
        square = x * x + y * y + z * z
        is_inside = square < float32(1)
        total += cuda.selp(is_inside, square, float32(0))
        point = int32(point + is_inside)
    moment[i] = total
