"""What `ptxlint run` saw of one launch of a kernel."""

from typing import NamedTuple

from ptxlint.core.calls import Call
from ptxlint.core.finding import Frame
from ptxlint.core.launch import Launch
from ptxlint.execute.results import Execution, Site


class Pointer(NamedTuple):
    """Eight bytes of a launch's parameters that point into an allocation."""

    parameter: int
    """The position among the PTX's parameters."""
    at: int
    """Bytes into that parameter, which may be a struct."""
    allocation: int
    """Its address, as a fault's `Region` has it."""
    offset: int
    size: int
    """Of the whole allocation."""


class Observed(NamedTuple):
    launch: Launch
    """With the grid, the block, the shared bytes, the scalars and the shapes, and the line where that is known."""
    parameters: tuple[bytes, ...]
    """One for each of the PTX's."""
    pointers: tuple[Pointer, ...]
    number: int
    """Counts this kernel's launches in its process, from 1."""
    test: str = ""
    """The test that made it, such as pytest's `tests/test_a.py::test_b`."""
    execution: Execution | None = None
    """None if the launch was refused, was skipped or went to a GPU. A fault that an earlier launch had is left out."""
    refusal: str = ""
    """Why a GPU would refuse it, such as "the grid has 0 blocks in x"."""
    frames_elsewhere: tuple[tuple[Site, Frame], ...] = ()
    """The source lines of the faults that lie in the other modules which the kernel's is linked with."""
    call: Call | None = None
    """What a launch of CuPy's passed."""
