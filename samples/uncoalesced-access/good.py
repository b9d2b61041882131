"""The sum of squares of each row. A warp shares one row, so neighbouring lanes read neighbouring floats."""

from numba import cuda, float32


@cuda.jit("void(float32[:, ::1], float32[::1])")
def row_energy(matrix, energy):
    row = cuda.grid(1) // 32
    lane = cuda.threadIdx.x % 32
    if row >= matrix.shape[0]:
        return
    total = float32(0)
    for k in range(lane, matrix.shape[1], 32):
        v = matrix[row, k]
        total += v * v
    for step in range(5):
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, 16 >> step)
    if lane == 0:
        energy[row] = total
