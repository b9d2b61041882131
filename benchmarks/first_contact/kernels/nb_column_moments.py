"""The mean and variance of each column, with the rows shared among the block's second dimension."""

from numba import cuda, float32

COLUMNS, ROWS = 32, 8


@cuda.jit("void(float32[:, :], float32[:], float32[:])")
def column_moments(table, mean, variance):
    sums = cuda.shared.array((ROWS, COLUMNS), float32)
    squares = cuda.shared.array((ROWS, COLUMNS), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    col = cuda.blockIdx.x * COLUMNS + tx
    total = total_squares = float32(0)
    if col < table.shape[1]:
        for row in range(ty, table.shape[0], ROWS):
            value = table[row, col]
            total += value
            total_squares += value * value
    sums[ty, tx] = total
    squares[ty, tx] = total_squares
    cuda.syncthreads()
    if ty == 0 and col < table.shape[1]:
        for part in range(1, ROWS):
            total += sums[part, tx]
            total_squares += squares[part, tx]
        count = float32(table.shape[0])
        mean[col] = total / count
        variance[col] = total_squares / count - (total / count) ** 2
