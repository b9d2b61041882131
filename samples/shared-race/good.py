"""Reverses each run of 256 values. The barrier makes each thread wait for the one that stores its value."""

from numba import cuda, float32

BLOCK = 256


@cuda.jit("void(float32[::1], float32[::1])", launch_bounds=BLOCK)
def reverse_runs(values, out):
    run = cuda.shared.array(BLOCK, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    run[t] = values[i]
    cuda.syncthreads()
    out[i] = run[BLOCK - 1 - t]


def launch(values, out):
    reverse_runs[values.size // BLOCK, BLOCK](values, out)
