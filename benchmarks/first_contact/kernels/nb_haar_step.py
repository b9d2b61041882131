"""One level of the 2D Haar wavelet transform."""

from numba import cuda, float32


@cuda.jit("void(float32[:, ::1], float32[:, :, ::1])")
def haar_step(image, bands):
    x, y = cuda.grid(2)
    if y < bands.shape[1] and x < bands.shape[2]:
        a = image[2 * y, 2 * x]
        b = image[2 * y, 2 * x + 1]
        c = image[2 * y + 1, 2 * x]
        d = image[2 * y + 1, 2 * x + 1]
        half = float32(0.5)
        bands[0, y, x] = half * (a + b + c + d)
        bands[1, y, x] = half * (a - b + c - d)
        bands[2, y, x] = half * (a + b - c - d)
        bands[3, y, x] = half * (a - b - c + d)
