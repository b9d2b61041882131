"""Brightens an image. A block has 256 threads."""

import numpy as np
from numba import cuda

BLOCK = 32, 8


@cuda.jit("void(float32[:, ::1])")
def brighten(image):
    x, y = cuda.grid(2)
    image[y, x] += np.float32(1)


if __name__ == "__main__":
    image = cuda.to_device(np.zeros((256, 512), np.float32))
    brighten[(512 // BLOCK[0], 256 // BLOCK[1]), BLOCK](image)
    assert image.copy_to_host().all()
