"""Scales each run of 256 weights so that it sums to 1. Every thread reaches every barrier."""

from numba import cuda, float32

BLOCK = 256


@cuda.jit("void(float32[::1], float32[::1])", launch_bounds=BLOCK)
def normalise(weight, share):
    partial = cuda.shared.array(BLOCK, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    own = weight[i]
    partial[t] = own
    cuda.syncthreads()
    half = BLOCK // 2
    while half > 0:
        if t < half:
            partial[t] += partial[t + half]
        cuda.syncthreads()
        half //= 2
    share[i] = own / partial[0]
