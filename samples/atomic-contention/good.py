"""A dot product in which each warp sums its terms, and one lane adds that to the total."""

from numba import cuda, float32


@cuda.jit("void(float32[::1], float32[::1], float32[::1])")
def dot(a, b, total):
    i = cuda.grid(1)
    term = a[i] * b[i] if i < a.size else float32(0)
    for step in (16, 8, 4, 2, 1):
        term += cuda.shfl_down_sync(0xFFFFFFFF, term, step)
    if cuda.laneid == 0:
        cuda.atomic.add(total, 0, term)


def launch(a, b, total):
    dot[(a.size + 255) // 256, 256](a, b, total)
