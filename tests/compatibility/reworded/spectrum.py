from numba import cuda


@cuda.jit("void(complex64[:, ::1], float32[::1])")
def damp(field, factor):
    row, column = cuda.grid(2)
    field[row, column] *= factor[column]
