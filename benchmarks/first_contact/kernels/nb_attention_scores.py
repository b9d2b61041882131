"""Causally masked attention scores, Q times K transposed, in 32 x 32 tiles."""

import math

from numba import cuda, float32

TILE = 32


@cuda.jit("void(float32[:, :, ::1], float32[:, :, ::1], float32[:, :, ::1], float32)")
def attention_scores(q, k, scores, scale):
    q_tile = cuda.shared.array((TILE, TILE), float32)
    k_tile = cuda.shared.array((TILE, TILE), float32)
    tx, ty, head = cuda.threadIdx.x, cuda.threadIdx.y, cuda.blockIdx.z
    query = cuda.blockIdx.y * TILE + ty
    first_key = cuda.blockIdx.x * TILE
    total = float32(0)
    for start in range(0, q.shape[2], TILE):
        q_tile[ty, tx] = q[head, query, start + tx]
        k_tile[ty, tx] = k[head, first_key + ty, start + tx]
        cuda.syncthreads()
        for d in range(TILE):
            mine = q_tile[ty, d]
            total += mine * k_tile[tx, d]
        cuda.syncthreads()
    if first_key + tx > query:
        scores[head, query, first_key + tx] = -math.inf
    else:
        scores[head, query, first_key + tx] = total * scale
