"""Each value's term of the skewness. A small whole power is a product, which is right for either sign."""

from numba import cuda


@cuda.jit("void(float32[::1], float32[::1], float32)", fastmath=True)
def skew_terms(x, term, mean):
    i = cuda.grid(1)
    if i < x.size:
        deviation = x[i] - mean
        term[i] = deviation * deviation * deviation
