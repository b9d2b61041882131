"""Overwrites the few dead pixels of an image. Every healthy pixel is read and written back too."""

from numba import cuda


@cuda.jit("void(float32[::1], uint8[::1], float32)")
def blank_dead(image, dead, fill):
    i = cuda.grid(1)
    if i < image.size:
        image[i] = cuda.selp(dead[i] != 0, fill, image[i])  # expect: select-store
