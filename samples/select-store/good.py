"""Overwrites the few dead pixels of an image, and touches no other."""

from numba import cuda


@cuda.jit("void(float32[::1], uint8[::1], float32)")
def blank_dead(image, dead, fill):
    i = cuda.grid(1)
    if i < image.size and dead[i] != 0:
        image[i] = fill
