"""Brightens an image. A block of 64 x 64 has 4,096 threads, so the launch fails."""

import numpy as np
from numba import cuda

BLOCK = 64, 64


@cuda.jit("void(float32[:, ::1])")
def brighten(image):
    x, y = cuda.grid(2)
    image[y, x] += np.float32(1)


if __name__ == "__main__":
    image = cuda.to_device(np.zeros((256, 512), np.float32))
    brighten[(512 // BLOCK[0], 256 // BLOCK[1]), BLOCK](image)  # expect: launch-limit
    assert image.copy_to_host().all()
