"""Turns growth in parts per million into a continuous rate. Near 1, fast log's error is as large as a small result."""

import math

from numba import cuda, float32


@cuda.jit("void(uint8[::1], float32[::1])", fastmath=True)
def continuous_rate(ppm, rate):
    i = cuda.grid(1)
    if i < ppm.size:
        growth = float32(ppm[i]) * float32(1e-6)
        rate[i] = math.log(float32(1) + growth)  # expect: fast-log-accuracy
