"""A dense layer with bias and ReLU, as a tiled matrix product."""

from numba import cuda, float32

TILE = 16


@cuda.jit("void(float32[:, ::1], float32[:, ::1], float32[::1], float32[:, ::1])")
def dense_layer(x, weights, bias, y):
    x_tile = cuda.shared.array((TILE, TILE), float32)
    w_tile = cuda.shared.array((TILE, TILE), float32)
    col, row = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, x.shape[1], TILE):
        x_tile[ty, tx] = 0
        w_tile[ty, tx] = 0
        if row < x.shape[0] and start + tx < x.shape[1]:
            x_tile[ty, tx] = x[row, start + tx]
        if col < weights.shape[1] and start + ty < weights.shape[0]:
            w_tile[ty, tx] = weights[start + ty, col]
        cuda.syncthreads()
        for k in range(TILE):
            total += x_tile[ty, k] * w_tile[k, tx]
        cuda.syncthreads()
    if row < y.shape[0] and col < y.shape[1]:
        total += bias[col]
        y[row, col] = total if total > 0 else float32(0)
