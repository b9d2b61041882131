"""The eight nearest points to each query, kept sorted by insertion."""

import math

from numba import cuda, float32, int32

K = 8


@cuda.jit("void(float32[:, ::1], float32[:, ::1], int32[:, ::1])")
def nearest_neighbours(queries, points, nearest):
    q = cuda.grid(1)
    if q >= queries.shape[0]:
        return
    best = cuda.local.array(K, float32)
    who = cuda.local.array(K, int32)
    for slot in range(K):
        best[slot] = math.inf
        who[slot] = -1
    for p in range(points.shape[0]):
        distance = float32(0)
        for d in range(points.shape[1]):
            gap = queries[q, d]
            gap -= points[p, d]
            distance += gap * gap
        if distance < best[K - 1]:
            slot = K - 1
            while slot > 0 and best[slot - 1] > distance:
                best[slot] = best[slot - 1]
                who[slot] = who[slot - 1]
                slot -= 1
            best[slot] = distance
            who[slot] = p
    for slot in range(K):
        nearest[q, slot] = who[slot]
