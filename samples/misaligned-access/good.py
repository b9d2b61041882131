"""Differences within each run of 512 samples, copied in pairs. The halo is padded to 8 bytes, the size of a pair."""

from numba import cuda, float32, uint64

BLOCK, HALO = 256, 2
TILE = HALO + 2 * BLOCK


@cuda.jit("void(uint64[::1], float32[::1])", launch_bounds=BLOCK)
def differences(samples, delta):
    tile = cuda.shared.array(TILE, float32, alignment=8)
    pairs = tile[HALO:].view(uint64)
    t = cuda.threadIdx.x
    if t == 0:
        tile[HALO - 1] = 0
    pairs[t] = samples[cuda.grid(1)]
    cuda.syncthreads()
    for part in range(2):
        k = part * BLOCK + t
        delta[cuda.blockIdx.x * 2 * BLOCK + k] = tile[HALO + k] - tile[HALO + k - 1]
