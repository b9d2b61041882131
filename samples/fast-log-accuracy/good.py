"""Turns growth in parts per million into a continuous rate. log1p never forms 1 + growth, so no digit is lost."""

import math

from numba import cuda, float32


@cuda.jit("void(uint8[::1], float32[::1])", fastmath=True)
def continuous_rate(ppm, rate):
    i = cuda.grid(1)
    if i < ppm.size:
        growth = float32(ppm[i]) * float32(1e-6)
        rate[i] = math.log1p(growth)
