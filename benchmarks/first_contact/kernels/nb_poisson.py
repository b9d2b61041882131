"""One Jacobi sweep for Poisson's equation."""

from numba import cuda


@cuda.jit("void(float64[:, :], float64[:, :], float64[:, :], float64)")
def poisson(phi, source, updated, spacing):
    i, j = cuda.grid(2)
    if 0 < i < phi.shape[0] - 1 and 0 < j < phi.shape[1] - 1:
        vertical = phi[i - 1, j] + phi[i + 1, j]
        horizontal = phi[i, j - 1] + phi[i, j + 1]
        forcing = spacing * spacing * source[i, j]
        updated[i, j] = 0.25 * (vertical + horizontal - forcing)
