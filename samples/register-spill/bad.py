"""The first 32 power sums of each column. Asking for 8 blocks of 256 threads an SM leaves a thread 32 registers."""

from numba import cuda, float32

ORDERS = 32


@cuda.jit("void(float32[:, ::1], float32[:, ::1])", launch_bounds=(256, 8))
def power_sums(series, sums):  # expect: register-spill
    i = cuda.grid(1)
    if i >= series.shape[1]:
        return
    total = cuda.local.array(ORDERS, float32)
    for k in range(ORDERS):
        total[k] = 0
    for t in range(series.shape[0]):
        x, power = series[t, i], float32(1)
        for k in range(ORDERS):
            power *= x
            total[k] += power
    for k in range(ORDERS):
        sums[k, i] = total[k]
