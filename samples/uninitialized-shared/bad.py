"""Finds the largest of each run of 256 values. In the last block, the threads past the end store nothing."""

from numba import cuda, float32

BLOCK = 256


@cuda.jit("void(float32[::1], float32[::1])", launch_bounds=BLOCK)
def run_maxima(values, out):
    top = cuda.shared.array(BLOCK, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    if i < values.size:
        top[t] = values[i]
    cuda.syncthreads()
    half = BLOCK // 2
    while half > 0:
        if t < half:
            top[t] = max(top[t], top[t + half])  # expect: uninitialized-shared
        cuda.syncthreads()
        half //= 2
    if t == 0:
        out[cuda.blockIdx.x] = top[0]


def launch(values, out):
    run_maxima[(values.size + BLOCK - 1) // BLOCK, BLOCK](values, out)
