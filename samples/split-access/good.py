"""Moving sums of a complex signal. The caller passes each array's `.view(np.uint64)`, so an element moves whole."""

from numba import cuda, float32, uint32, uint64

WINDOW = 8


@cuda.jit("void(uint64[::1], uint64[::1])")
def moving_sum(signal, sums):
    i = cuda.grid(1)
    if i >= sums.size:
        return
    real = imag = float32(0)
    for k in range(WINDOW):
        bits = signal[uint64(i + k)]
        real += uint32(bits).view(float32)
        imag += uint32(bits >> 32).view(float32)
    sums[i] = uint64(float32(imag).view(uint32)) << 32 | uint64(float32(real).view(uint32))
