import math
import numpy as np
from numba import cuda
@cuda.jit('void(float32[::1], float32[::1])')
def k(a, b):
    i = cuda.grid(1)
    if i < b.size:
        a[0] += b[i]
    a[i] = 0
def run(a, b, n):
    k[(n + 255) // 256, 256](np.zeros(512, np.float32), np.zeros(5000, np.float32))
