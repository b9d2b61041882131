"""The fixers for Numba kernels."""
