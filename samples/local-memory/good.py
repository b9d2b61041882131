"""A weighted moving average of each column. The window is shifted, so every index is a constant once unrolled."""

from numba import cuda, float32

WINDOW = 32
SCALE = float32(2 / (WINDOW * (WINDOW + 1)))


@cuda.jit("void(float32[:, ::1], float32[:, ::1])")
def moving_average(series, average):
    i = cuda.grid(1)
    if i >= series.shape[1]:
        return
    recent = cuda.local.array(WINDOW, float32)
    for age in range(WINDOW):
        recent[age] = 0
    for t in range(series.shape[0]):
        for age in range(WINDOW - 1, 0, -1):
            recent[age] = recent[age - 1]
        recent[0] = series[t, i]
        total = float32(0)
        for age in range(WINDOW):
            total += float32(WINDOW - age) * recent[age]
        average[t, i] = total * SCALE
