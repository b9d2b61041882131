"""Sums each value's squared distances to some centres. A square is one product."""

from numba import cuda, float32


@cuda.jit("void(float32[::1], float32[::1], float32[::1])")
def squared_distances(x, centre, spread):
    i = cuda.grid(1)
    if i >= x.size:
        return
    total = float32(0)
    for k in range(centre.size):
        distance = x[i] - centre[k]
        total += distance * distance
    spread[i] = total
