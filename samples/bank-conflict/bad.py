"""Transposes a batch of 32 x 32 matrices, one a block. A column of the tile lies in a single bank."""

from numba import cuda, float32


@cuda.jit("void(float32[:, :, ::1], float32[:, :, ::1])", launch_bounds=256)
def transpose(batch, flipped):
    tile = cuda.shared.array((32, 32), float32)
    matrix, warp, lane = cuda.blockIdx.x, cuda.threadIdx.x // 32, cuda.threadIdx.x % 32
    for k in range(0, 32, 8):
        tile[warp + k, lane] = batch[matrix, warp + k, lane]
    cuda.syncthreads()
    for k in range(0, 32, 8):
        flipped[matrix, warp + k, lane] = tile[lane, warp + k]  # expect: bank-conflict
