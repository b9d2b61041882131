"""Marks the start of each row of a 3 GB table. The row's offset is cut to 32 bits."""

import numpy as np
from numba import cuda

ROWS, WIDTH = 3072, 1 << 20


@cuda.jit("void(uint8[::1], int32)")
def mark_rows(table, width):
    start = np.int32(cuda.blockIdx.x * width)  # expect: index-overflow
    table[start + cuda.threadIdx.x] = 1


if __name__ == "__main__":
    table = cuda.to_device(np.zeros(ROWS * WIDTH, np.uint8))
    mark_rows[ROWS, 256](table, WIDTH)
    assert table[(ROWS - 1) * WIDTH] == 1
