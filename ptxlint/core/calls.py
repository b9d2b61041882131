"""How Python code calls a kernel: what it passes, and whether it launches the kernel at all."""

from enum import StrEnum
from typing import NamedTuple

from ptxlint.core.finding import Frame


class Convention(StrEnum):
    CUPY = "cupy"
    """The driver reads each parameter from the start of its own argument."""
    PYCUDA = "pycuda"
    """The arguments are packed into one buffer, each aligned to its own size."""
    PYCUDA_FORMAT = "pycuda-format"
    """The arguments are the types that are given to `prepare`, and are packed likewise."""
    PYCUDA_PREPARED = "pycuda-prepared"
    """The format converts each argument."""
    NUMBA = "numba"
    """Numba converts numbers to the signature's types, but not arrays."""
    NO_LAUNCH = "no-launch"
    """The kernel is called like a function."""


class Holder(StrEnum):
    """What kind of object an argument is."""

    UNKNOWN = ""
    PYTHON_NUMBER = "python-number"
    NUMPY_NUMBER = "numpy-number"
    HOST_ARRAY = "host-array"
    DEVICE_ARRAY = "device-array"
    TYPED = "typed"
    """A NumPy number or an array, so that it has a dtype. Which of them is not known."""


class Passed(NamedTuple):
    """What is certain of one argument."""

    holder: Holder = Holder.UNKNOWN
    dtype: str = ""
    """Such as `float32` or `boolean`. A Python number has that of 64 bits."""
    spelling: str = ""
    number: int | float | None = None
    elements: int | None = None
    is_annotated: bool = False
    """Only an annotation gives the type, and a caller that is out of sight may pass another."""


class Call(NamedTuple):
    frame: Frame | None
    convention: Convention
    arguments: tuple[Passed, ...] = ()


class Declared(NamedTuple):
    """The type of a kernel's parameter. Numba's arrays count as pointers."""

    spelling: str = ""
    dtype: str = ""
    """Of the number that it is or points to, as `Passed` has it. It is empty for any other type, and if unknown."""
    is_pointer: bool = False
    is_cast: bool = False
    """The kernel casts the pointer to another type."""
