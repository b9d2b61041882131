"""How close each size is to a list of references. The operands are selected, and all lanes share one division."""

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
        smaller = cuda.selp(own < other, own, other)
        larger = cuda.selp(own < other, other, own)
        total += smaller / larger
    score[i] = total
