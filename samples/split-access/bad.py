"""Amplifies a complex signal. Numba aligns complex64 to 4 bytes, so each element moves as two separate floats."""

from numba import complex64, cuda


@cuda.jit("void(complex64[::1], complex64[::1], float32)")
def amplify(signal, louder, gain):
    i = cuda.grid(1)
    if i < signal.size:
        z = signal[i]  # expect: split-access
        louder[i] = complex64(complex(z.real * gain, z.imag * gain))  # expect: split-access
