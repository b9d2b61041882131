"""Squared distances from points to centres. Each store might overwrite the point, so it is loaded for every centre."""

from numba import cuda, float32

AXES = 16


@cuda.jit("void(float32[:, ::1], float32[:, ::1], float32[:, ::1])")
def distances(point, centre, distance):
    i = cuda.grid(1)
    if i >= point.shape[1]:
        return
    for c in range(centre.shape[0]):
        total = float32(0)
        for axis in range(AXES):
            own = point[axis, i]  # expect: redundant-load
            gap = own - centre[c, axis]
            total += gap * gap
        distance[c, i] = total
