"""Squared distances from points to centres. The point is read once, before the first store."""

from numba import cuda, float32

AXES = 16


@cuda.jit("void(float32[:, ::1], float32[:, ::1], float32[:, ::1])")
def distances(point, centre, distance):
    i = cuda.grid(1)
    if i >= point.shape[1]:
        return
    own = cuda.local.array(AXES, float32)
    for axis in range(AXES):
        own[axis] = point[axis, i]
    for c in range(centre.shape[0]):
        total = float32(0)
        for axis in range(AXES):
            gap = own[axis] - centre[c, axis]
            total += gap * gap
        distance[c, i] = total
