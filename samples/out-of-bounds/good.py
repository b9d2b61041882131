"""Takes the differences of a signal. The last element has no successor, so its thread stays idle."""

from numba import cuda


@cuda.jit("void(float32[::1], float32[::1])")
def differences(signal, out):
    i = cuda.grid(1)
    if i + 1 < signal.size:
        out[i] = signal[i + 1] - signal[i]
