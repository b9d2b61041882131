"""The sum of squares of each row. Each thread walks its own row, so neighbouring lanes read a whole row apart."""

from numba import cuda, float32


@cuda.jit("void(float32[:, ::1], float32[::1])")
def row_energy(matrix, energy):
    row = cuda.grid(1)
    if row >= matrix.shape[0]:
        return
    total = float32(0)
    for k in range(matrix.shape[1]):
        v = matrix[row, k]  # expect: uncoalesced-access
        total += v * v
    energy[row] = total
