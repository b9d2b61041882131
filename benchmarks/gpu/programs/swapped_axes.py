"""Thread x picks the row, so the lanes are a row apart. Prints the share of wrong outputs, and microseconds."""

import math
import statistics

import numpy as np
from numba import cuda, float32

ROWS, COLUMNS, LAUNCHES = 6001, 10007, 31


@cuda.jit("void(float32[:, ::1], float32[:, ::1])")
def ramp(values, out):
    row, column = cuda.grid(2)
    if row < out.shape[0] and column < out.shape[1]:
        out[row, column] = values[row, column] + float32(row)


def main():
    host = (np.arange(ROWS * COLUMNS, dtype=np.int32) % 1013).astype(np.float32).reshape(ROWS, COLUMNS)
    values, out = cuda.to_device(host), cuda.device_array_like(host)
    block = (16, 32)
    grid = (math.ceil(ROWS / block[0]), math.ceil(COLUMNS / block[1]))
    events = [cuda.event() for _ in range(LAUNCHES + 1)]
    events[0].record()
    for event in events[1:]:
        ramp[grid, block](values, out)
        event.record()
    events[-1].synchronize()
    times = map(cuda.event_elapsed_time, events, events[1:])
    print(np.mean(out.copy_to_host() != host + np.arange(ROWS)[:, None]), 1000 * statistics.median(times))


if __name__ == "__main__":
    main()
