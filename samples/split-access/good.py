"""Amplifies a complex signal. The caller passes `.view(np.uint64)` of each array, so an element moves in one access."""

from numba import cuda, float32, uint32, uint64


@cuda.jit("void(uint64[::1], uint64[::1], float32)")
def amplify(signal, louder, gain):
    i = cuda.grid(1)
    if i < signal.size:
        bits = signal[i]
        real = float32(uint32(bits).view(float32) * gain)
        imag = float32(uint32(bits >> 32).view(float32) * gain)
        louder[i] = uint64(imag.view(uint32)) << 32 | uint64(real.view(uint32))
