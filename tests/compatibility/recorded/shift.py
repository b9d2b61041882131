from numba import cuda


@cuda.jit
def shift(source, target):
    i = cuda.grid(1)
    if i < target.size:
        target[i] = source[2 * i]


def start(source, target, threads):
    shift[(target.size + threads - 1) // threads, threads](source, target)
