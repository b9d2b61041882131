"""The cross-entropy loss of each row of logits, a block to a row."""

import math

from numba import cuda, float32

THREADS = 256


@cuda.jit("void(float32[:, ::1], int64[::1], float32[::1])")
def cross_entropy(logits, targets, loss):
    scratch = cuda.shared.array(THREADS, float32)
    row, tid = cuda.blockIdx.x, cuda.threadIdx.x
    top = float32(-math.inf)
    for c in range(tid, logits.shape[1], THREADS):
        top = max(top, logits[row, c])
    scratch[tid] = top
    cuda.syncthreads()
    active = cuda.blockDim.x // 2
    while active > 0:
        if tid < active:
            scratch[tid] = max(scratch[tid], scratch[tid + active])
        cuda.syncthreads()
        active //= 2
    top = scratch[0]
    cuda.syncthreads()
    total = float32(0)
    for c in range(tid, logits.shape[1], THREADS):
        total += math.exp(logits[row, c] - top)
    scratch[tid] = total
    cuda.syncthreads()
    active = cuda.blockDim.x // 2
    while active > 0:
        if tid < active:
            scratch[tid] += scratch[tid + active]
        cuda.syncthreads()
        active //= 2
    if tid == 0:
        loss[row] = math.log(scratch[0]) + top - logits[row, targets[row]]
