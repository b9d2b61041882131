"""The language that a kernel's author wrote, which decides how advice is worded."""

from enum import StrEnum


class Language(StrEnum):
    CUDA = "cuda"
    NUMBA = "numba"
    OPENCL = "opencl"
    PTX = "ptx"
    OTHER = "other"
    """Triton, Warp, Fortran and the like: advice names no language's constructs."""
