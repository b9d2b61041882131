from numba import cuda, float32


@cuda.jit(device=True, inline="always")
def staged(value):
    stage = cuda.shared.array(1, float32)
    stage[0] = value
    return stage


@cuda.jit(device=True, inline="always")
def put(values, i):
    values[i] = 1  # expect: out-of-bounds
