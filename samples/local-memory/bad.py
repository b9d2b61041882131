"""A weighted moving average of each column. The ring buffer is indexed at run time, so it cannot live in registers."""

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
        recent[t % WINDOW] = series[t, i]  # expect: local-memory
        total = float32(0)
        for age in range(WINDOW):
            total += float32(WINDOW - age) * recent[(t - age) % WINDOW]
        average[t, i] = total * SCALE
