"""A case: one choice of all that is not known of a launch."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.parameters import Role
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.core.block import BlockShape

_OF_THE_BLOCK = ("%tid", "%ntid", "%lane", "%warpid")
_OF_THE_GRID = ("%ctaid", "%nctaid")


class Sizing(Enum):
    """How large the open sizes are. Loaded indices stay below them."""

    LARGE = auto()
    """Far more than the blocks that are run, and different for each parameter."""
    FEW_BLOCKS = auto()
    ONE_BLOCK = auto()
    RAGGED = auto()
    """An odd size that ends within the second block."""
    SMALL = auto()
    TINY = auto()


class Pin(NamedTuple):
    """A number for a parameter, or for what a load finds, in place of the one that would be invented."""

    value: Value
    number: int | float
    is_everywhere: bool = True
    """False if only half of the array's elements hold it."""


class Case(NamedTuple):
    sizing: Sizing = Sizing.LARGE
    pins: tuple[Pin, ...] = ()
    blocks: tuple[BlockShape, ...] = ()
    """The indices of the blocks to run. If there are none, `grids` chooses."""
    real_scale: float = 1
    """Multiplies the floats in memory, which otherwise lie between -0.75 and 1.25."""
    most_values: int | None = None
    """How many different numbers an array holds at most, but for pointers and row starts. With few, threads meet."""
    is_counted: bool = False
    """True if the execution has counts and traffic, of its last block."""
    has_exact_arrays: bool = False
    """True if an array ends where its shape or its recorded buffer does. Otherwise it has no ends."""
    effort: int = 1
    """Multiplies the steps that the case may take, and the iterations of its loops."""
    whole_loops: frozenset[Loop] = frozenset()
    """If there are any, they run to their ends, and all other loops are kept as short as they can be."""


def syncs_the_grid(launched: Launched) -> bool:
    """True if the kernel reads `%envreg`, through which cooperative groups find the grid's barrier."""
    return any(name.startswith("%envreg") for name in launched.kernel.ssa.specials)


def is_invented(launched: Launched, source: Value) -> bool:
    """True if an input of the kernel, as `Dependence` names them, is not given by the launch.

    The block's shape counts as given, since a `Launched` has one. So does an array's address.
    """
    kernel, launch = launched.kernel, launched.launch
    if source.op == "special":
        register, _, axis = source.name.partition(".")
        if register in _OF_THE_GRID:
            return launch.grid["xyz".find(axis)] is None or syncs_the_grid(launched)
        if register == "%dynamic_smem_size":
            return launch.shared_bytes is None
        return not register.startswith(_OF_THE_BLOCK)
    parameter = kernel.parameters.get(source.name) if source.op == "param" else None
    if parameter is None:
        return True
    if parameter.role is Role.DATA or source in kernel.array_addresses:
        return False
    return bool(source.number) or launched.arguments.number(parameter) is None


def invented_inputs(launched: Launched, *nodes: Value | Block | None) -> list[Value]:
    """Returns the invented inputs that these values depend on, or that decide whether these blocks run."""
    return [source for source in launched.kernel.dependence.of(*nodes) if is_invented(launched, source)]


def invented_sources(launched: Launched, operations: Iterable[Value]) -> list[Value]:
    """Returns the invented inputs that decide whether these run, or at which addresses."""
    sources = (source for operation in operations for source in launched.kernel.dependence.of_effect(operation))
    return [source for source in dict.fromkeys(sources) if is_invented(launched, source)]


def tests_an_open_pointer(launched: Launched, operations: Iterable[Value]) -> bool:
    """A case gives every pointer an array, but a real one may be null unless its buffer is on record."""
    kernel, buffers = launched.kernel, dict(enumerate(launched.launch.buffers))
    sources = (source for operation in operations for source in kernel.dependence.of(operation.block, operation.guard))
    pointers = (kernel.parameters.get(source.name) for source in sources if source in kernel.array_addresses)
    return any(pointer and pointer.role is Role.SCALAR and not buffers.get(pointer.position) for pointer in pointers)
