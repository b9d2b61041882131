"""Running sums over each run of 32 values. All lanes shuffle, and only the addition is conditional."""

from numba import cuda


@cuda.jit("void(float32[::1], float32[::1])")
def warp_scan(value, running):
    i = cuda.grid(1)
    lane = cuda.threadIdx.x % 32
    total = value[i]
    for step in range(5):
        offset = 1 << step
        below = cuda.shfl_up_sync(0xFFFFFFFF, total, offset)
        if lane >= offset:
            total += below
    running[i] = total
