"""Doubles 16 million numbers, in blocks of 8 threads."""

import numpy as np
from numba import cuda

COUNT, BLOCK = 1 << 24, 8


@cuda.jit("void(float32[::1])")
def twice(x):
    x[cuda.grid(1)] *= np.float32(2)


if __name__ == "__main__":
    x = cuda.to_device(np.ones(COUNT, np.float32))
    twice[COUNT // BLOCK, BLOCK](x)  # expect: block-size
    assert (x.copy_to_host() == 2).all()
