"""A dot product in which every thread adds its own term to the total."""

from numba import cuda, float32


@cuda.jit("void(float32[::1], float32[::1], float32[::1])")
def dot(a, b, total):
    i = cuda.grid(1)
    term = a[i] * b[i] if i < a.size else float32(0)
    cuda.atomic.add(total, 0, term)  # expect: atomic-contention


def launch(a, b, total):
    dot[(a.size + 255) // 256, 256](a, b, total)
