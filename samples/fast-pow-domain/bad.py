"""Each value's term of the skewness. Fast pow takes the logarithm of its base, so values under the mean give NaN."""

from numba import cuda, float32


@cuda.jit("void(float32[::1], float32[::1], float32)", fastmath=True)
def skew_terms(x, term, mean):
    i = cuda.grid(1)
    if i < x.size:
        deviation = x[i] - mean
        term[i] = deviation ** float32(3)  # expect: fast-pow-domain
