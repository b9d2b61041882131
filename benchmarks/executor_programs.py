"""The Numba programs that `benchmarks.executor` runs. Each checks its result, and prints one number."""

import resource
import sys
import time

import numpy as np
from numba import cuda, float32

TILE = 16
BLOCK = 256


@cuda.jit
def tiled_product(a, b, out):
    left = cuda.shared.array((TILE, TILE), float32)
    right = cuda.shared.array((TILE, TILE), float32)
    column, row = cuda.grid(2)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        left[y, x] = a[row, start + x]
        right[y, x] = b[start + y, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    out[row, column] = total


@cuda.jit
def block_sums(values, sums):
    partial = cuda.shared.array(BLOCK, float32)
    thread = cuda.threadIdx.x
    partial[thread] = values[cuda.grid(1)]
    cuda.syncthreads()
    step = BLOCK // 2
    while step:
        if thread < step:
            partial[thread] += partial[thread + step]
        cuda.syncthreads()
        step //= 2
    if thread == 0:
        sums[cuda.blockIdx.x] = partial[0]


@cuda.jit
def read(values, seen):
    if values[cuda.grid(1)] == 1:
        seen[0] = 1


@cuda.jit
def update(values, seen):
    values[cuda.grid(1)] += 1


@cuda.jit
def write_then_read(values, seen):
    i = cuda.grid(1)
    values[i] = i
    cuda.syncthreads()
    if values[i ^ 1] != i ^ 1:
        seen[0] = 1


def seconds_of(launch, *arguments):
    started = time.process_time()
    launch(*arguments)
    cuda.synchronize()
    return time.process_time() - started


def time_product(size):
    a, b = np.random.default_rng(1).random((2, size, size), np.float32)
    out = cuda.device_array_like(a)
    seconds = seconds_of(tiled_product[(size // TILE,) * 2, (TILE, TILE)], cuda.to_device(a), cuda.to_device(b), out)
    np.testing.assert_allclose(out.copy_to_host(), a @ b, rtol=1e-4)
    return seconds


def time_reduction(size):
    values = np.random.default_rng(1).random(size, np.float32)
    sums = cuda.device_array(size // BLOCK, np.float32)
    seconds = seconds_of(block_sums[size // BLOCK, BLOCK], cuda.to_device(values), sums)
    np.testing.assert_allclose(sums.copy_to_host(), values.reshape(-1, BLOCK).sum(axis=1), rtol=1e-4)
    return seconds


def peak_bytes(kernel, size):
    """The host keeps no copy of the array."""
    values = cuda.device_array(size // 4, np.int32)
    cuda.driver.device_memset(values, 0, size)
    seen = cuda.to_device(np.zeros(1, np.int32))
    kernel[values.size // BLOCK, BLOCK](values, seen)
    assert seen[0] == 0
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


if __name__ == "__main__":
    work, size = sys.argv[1], int(sys.argv[2])
    if work in ("product", "reduction"):
        timed, smallest = (time_product, TILE) if work == "product" else (time_reduction, BLOCK)
        # This launch compiles and translates the kernel.
        timed(smallest)
        print(timed(size))
    else:
        print(peak_bytes(globals()[work], size))
