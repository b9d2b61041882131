"""How close each size is to a list of references: the sum of the smaller over the larger."""

from numba import cuda, float32


@cuda.jit("void(float32[::1], float32[::1], float32[::1])")
def closeness(size, reference, score):
    i = cuda.grid(1)
    if i >= size.size:
        return
    own = size[i]
    total = float32(0)
    for k in range(reference.size):
        other = reference[k]
        if own < other:  # expect: missed-predication
            total += own / other
        else:
            total += other / own
    score[i] = total
