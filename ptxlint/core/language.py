"""The language that a kernel's author wrote, which decides how advice is worded."""

from enum import StrEnum


class Language(StrEnum):
    CUDA = "cuda"
    NUMBA = "numba"
    OPENCL = "opencl"
    TRITON = "triton"
    WARP = "warp"
    PTX = "ptx"
    OTHER = "other"
    """Fortran, Julia and the like: advice names no language's constructs."""
