"""An inclusive scan of each block, by doubling, with two buffers."""

from numba import cuda, float32

BLOCK = 256


@cuda.jit("void(float32[::1], float32[::1], float32[::1])")
def running_total(values, running, block_totals):
    buffers = cuda.shared.array((2, BLOCK), float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    buffers[0, t] = values[i] if i < values.size else float32(0)
    cuda.syncthreads()
    current, reach = 0, 1
    while reach < BLOCK:
        total = buffers[current, t]
        if t >= reach:
            total += buffers[current, t - reach]
        buffers[1 - current, t] = total
        cuda.syncthreads()
        current = 1 - current
        reach *= 2
    if i < values.size:
        running[i] = buffers[current, t]
    if t == BLOCK - 1:
        block_totals[cuda.blockIdx.x] = buffers[current, t]
