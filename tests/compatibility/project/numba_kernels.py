import sys

import numpy as np
from numba import cuda


@cuda.jit
def pick(a):
    a[cuda.grid(1) * 32] = 1


if __name__ == "__main__":
    pick[1, int(sys.argv[1])](np.zeros(4096, np.float32))
