"""Labels each point with its closest centre. The points are stored one feature to a row."""

import math

from numba import cuda, float32

CENTRES, FEATURES = 16, 8


@cuda.jit("void(float32[:, ::1], float32[:, ::1], int32[::1])")
def kmeans_assign(features, centres, labels):
    cached = cuda.shared.array((CENTRES, FEATURES), float32)
    for flat in range(cuda.threadIdx.x, CENTRES * FEATURES, cuda.blockDim.x):
        c, f = divmod(flat, FEATURES)
        cached[c, f] = centres[c, f]
    cuda.syncthreads()
    for i in range(cuda.grid(1), labels.size, cuda.gridsize(1)):
        closest, label = float32(math.inf), 0
        for c in range(CENTRES):
            distance = float32(0)
            for f in range(FEATURES):
                gap = features[f, i] - cached[c, f]
                distance += gap * gap
            if distance < closest:
                closest, label = distance, c
        labels[i] = label
