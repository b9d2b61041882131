"""Finds the largest of each run of 256 values. In the last block, the threads past the end repeat the last value."""

from numba import cuda, float32

BLOCK = 256


@cuda.jit("void(float32[::1], float32[::1])", launch_bounds=BLOCK)
def run_maxima(values, out):
    top = cuda.shared.array(BLOCK, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    top[t] = values[min(i, values.size - 1)]
    cuda.syncthreads()
    half = BLOCK // 2
    while half > 0:
        if t < half:
            top[t] = max(top[t], top[t + half])
        cuda.syncthreads()
        half //= 2
    if t == 0:
        out[cuda.blockIdx.x] = top[0]


def launch(values, out):
    run_maxima[(values.size + BLOCK - 1) // BLOCK, BLOCK](values, out)
