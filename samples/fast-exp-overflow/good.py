"""A softmax over two classes. With the larger logit subtracted, neither exp passes 1."""

import math

from numba import cuda


@cuda.jit("void(float32[::1], float32[::1], float32[::1])", fastmath=True)
def two_class_softmax(yes, no, chance):
    i = cuda.grid(1)
    if i < chance.size:
        top = max(yes[i], no[i])
        a, b = math.exp(yes[i] - top), math.exp(no[i] - top)
        chance[i] = a / (a + b)
