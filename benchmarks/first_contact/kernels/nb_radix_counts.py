"""The counting pass of a radix sort. Each thread counts the 4-bit digits of its own run of keys."""

from numba import cuda, int32

THREADS, DIGITS, RUN = 128, 16, 32


@cuda.jit("void(uint32[::1], int32[:, ::1], int32)")
def radix_counts(keys, counts, shift):
    private = cuda.shared.array((THREADS, DIGITS), int32)
    t = cuda.threadIdx.x
    for digit in range(DIGITS):
        private[t, digit] = 0
    first = cuda.grid(1) * RUN
    for k in range(first, min(first + RUN, keys.size)):
        key = keys[k]
        private[t, (key >> shift) & (DIGITS - 1)] += 1
    cuda.syncthreads()
    if t < DIGITS:
        total = 0
        for owner in range(THREADS):
            total += private[owner, t]
        counts[t, cuda.blockIdx.x] = total
