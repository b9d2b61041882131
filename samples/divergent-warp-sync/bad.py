"""Running sums over each run of 32 values. The shuffle's mask names all lanes, but the lowest ones skip it."""

from numba import cuda


@cuda.jit("void(float32[::1], float32[::1])")
def warp_scan(value, running):
    i = cuda.grid(1)
    lane = cuda.threadIdx.x % 32
    total = value[i]
    for step in range(5):
        offset = 1 << step
        if lane >= offset:
            total += cuda.shfl_up_sync(0xFFFFFFFF, total, offset)  # expect: divergent-warp-sync
    running[i] = total
