"""Sorts each row of 256 values by odd-even transposition."""

from numba import cuda, float32

WIDTH = 256


@cuda.jit("void(float32[:, ::1])")
def brick_sort(rows):
    row = cuda.shared.array(WIDTH, float32)
    t = cuda.threadIdx.x
    for k in range(t, WIDTH, cuda.blockDim.x):
        row[k] = rows[cuda.blockIdx.x, k]
    cuda.syncthreads()
    for phase in range(WIDTH):
        left = 2 * t + phase % 2
        if left + 1 < WIDTH:
            a = row[left]
            b = row[left + 1]
            if a > b:
                row[left] = b
                row[left + 1] = a
        cuda.syncthreads()
    for k in range(t, WIDTH, cuda.blockDim.x):
        rows[cuda.blockIdx.x, k] = row[k]
