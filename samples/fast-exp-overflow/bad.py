"""A softmax over two classes. A logit above 88.7 makes exp infinite, and infinity over infinity is NaN."""

import math

from numba import cuda


@cuda.jit("void(float32[::1], float32[::1], float32[::1])", fastmath=True)
def two_class_softmax(yes, no, chance):
    i = cuda.grid(1)
    if i < chance.size:
        a, b = math.exp(yes[i]), math.exp(no[i])
        chance[i] = a / (a + b)  # expect: fast-exp-overflow
