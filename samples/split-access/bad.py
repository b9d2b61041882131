"""Moving sums of a complex signal. Numba aligns complex64 to 4 bytes, so each element moves as two separate floats."""

from numba import complex64, cuda, uint64

WINDOW = 8


@cuda.jit("void(complex64[::1], complex64[::1])")
def moving_sum(signal, sums):
    i = cuda.grid(1)
    if i >= sums.size:
        return
    total = complex64(0)
    for k in range(WINDOW):
        total += signal[uint64(i + k)]  # expect: split-access
    sums[i] = total  # expect: split-access
