"""The horizontal pass of a separable Gaussian blur."""

from numba import cuda, float32

BLOCK, RADIUS = 128, 8
SPAN = BLOCK + 2 * RADIUS


@cuda.jit("void(float32[:, ::1], float32[::1], float32[:, ::1])")
def blur_rows(image, taps, blurred):
    line = cuda.shared.array(SPAN, float32)
    t, y = cuda.threadIdx.x, cuda.blockIdx.y
    left = cuda.blockIdx.x * BLOCK
    for k in range(t, SPAN, BLOCK):
        source = min(max(left + k - RADIUS, 0), image.shape[1] - 1)
        line[k] = image[y, source]
    cuda.syncthreads()
    if left + t < image.shape[1]:
        total = float32(0)
        for k in range(2 * RADIUS + 1):
            tap = taps[k]
            total += tap * line[t + k]
        blurred[y, left + t] = total
