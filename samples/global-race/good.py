"""Adds each row's scores to one total for each column, atomically."""

from numba import cuda


@cuda.jit("void(float32[:, ::1], float32[::1])")
def column_sums(scores, total):
    row, column = cuda.blockIdx.x, cuda.threadIdx.x
    cuda.atomic.add(total, column, scores[row, column])


def launch(scores, total):
    column_sums[scores.shape[0], 256](scores, total)
