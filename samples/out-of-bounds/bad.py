"""Takes the differences of a signal. The last thread reads past its end."""

from numba import cuda


@cuda.jit("void(float32[::1], float32[::1])")
def differences(signal, out):
    i = cuda.grid(1)
    if i < signal.size:
        out[i] = signal[i + 1] - signal[i]  # expect: out-of-bounds
