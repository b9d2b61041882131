"""Sums the squared radius of random points in a ball. Each point is drawn from a cube until one falls inside."""

from numba import cuda, float32, uint32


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
    for _ in range(points):
        while True:
            state, x = uniform(state)
            state, y = uniform(state)
            state, z = uniform(state)
            square = x * x + y * y + z * z
            if square < float32(1):  # expect: divergent-loop
                break
        total += square
    moment[i] = total
