"""What is known of one launch of a kernel. None always means "not known", never a default."""

from collections.abc import Iterable
from enum import StrEnum
from math import lcm
from typing import NamedTuple

from ptxlint.core.finding import Frame
from ptxlint.core.formulas import HostSizes

Extent = tuple[int | None, int | None, int | None]
UNKNOWN_EXTENT: Extent = (None, None, None)


class Part(StrEnum):
    """Numba passes an array as several parameters."""

    SCALAR = "scalar"
    DATA = "data"
    SIZE = "size"
    ITEMSIZE = "itemsize"
    SHAPE = "shape"
    STRIDE = "stride"
    """In bytes."""
    ITEM_STRIDE = "item-stride"
    """In elements."""
    OFFSET = "offset"
    HIDDEN = "hidden"


class Slot(NamedTuple):
    """What one parameter of the PTX holds."""

    argument: int
    """The position among the source's parameters."""
    part: Part
    axis: int = 0
    item_bytes: int = 0
    """Of an array's elements, where known."""
    layout: str = ""
    """Of an array: C, F, or A for any strides."""
    member: str = ""
    """The way into a tuple or a complex number: `[0]`, `.real`."""
    field_bytes: int = 0
    """Of the widest number in an array's records. 0 for other elements."""
    is_aligned: bool = True
    """False for records whose dtype lacks `align=True`."""


class Multiple(NamedTuple):
    """A size that is not known, but that the host pads, or asserts, to be a multiple of `factor`."""

    argument: int
    """The position among the source's parameters."""
    factor: int
    axis: int | None = None
    """Of a Numba array's shape. None for a scalar."""


class Buffer(NamedTuple):
    """The allocation that a pointer is in. Both are in bytes."""

    size: int
    offset: int


class Unclamped(NamedTuple):
    """A problem's size that is known only at run time, and that reaches a launch with nothing to bound it.

    The launch asks for about `size * factor / divisor`. A block size that the caller chooses is no problem's size.
    """

    name: str
    """As the host code spells it: `rows`, `image.shape[0]`."""
    divisor: int = 1
    factor: int = 1
    most: int | None = None
    """What the launch can ask for at the most, where a clamp or a narrow type leaves it over CUDA's limit."""
    may_be_chosen: bool = False
    """True if little shows it to be a problem's size, and not a size that the caller picks to suit the GPU."""
    by_default: int | None = None
    """What the launch asks for where the program takes its own defaults for its inputs."""


UnclampedExtent = tuple[Unclamped | None, Unclamped | None, Unclamped | None]


class Launch(NamedTuple):
    """An illegal launch is kept as it was written, so that it can be reported."""

    block: Extent = UNKNOWN_EXTENT
    grid: Extent = UNKNOWN_EXTENT
    shared_bytes: int | None = None
    """Of dynamic shared memory."""
    may_opt_in: bool = True
    """False only if the program certainly never raises this kernel's limit on dynamic shared memory."""
    arguments: tuple[int | float | None, ...] = ()
    """The scalars, by position among the source's parameters: a Numba array or a struct takes one position."""
    shapes: tuple[tuple[int | None, ...] | None, ...] = ()
    """The shapes of Numba's arrays, by the same positions."""
    elements: int | None = None
    """The count given to Numba's `forall`, which picks the block itself."""
    is_rounded_up: bool = False
    """The grid is a size divided by the block's and rounded up, so the last block may have spare threads."""
    frame: Frame | None = None
    """The launch's own line, with an absolute path."""
    block_line: int | None = None
    """The line of the same file that assigns the block's variable, which several launches may share."""
    multiples: tuple[Multiple, ...] = ()
    is_unread: bool = False
    """True if this stands for whatever launches lie in host code that a limit kept ptxlint from reading."""
    exact_axes: tuple[int, ...] = ()
    """The grid's axes that have no spare threads, as where the host asserts that the block divides the size."""
    padded_axes: tuple[tuple[int, ...], ...] = ()
    """For each argument, the grid's axes along which the host has padded that array for the spare threads."""
    may_oversize: bool = True
    """False where the whole program is in sight, and never allows oversized shared memory (sm_107)."""
    buffers: tuple[Buffer | None, ...] = ()
    """By position among the source's parameters."""
    host_sizes: tuple[HostSizes, ...] = ()
    """The formulas of each site that makes this launch. They do not tell launches apart."""
    is_recorded: bool = False
    """True if some of it comes from `ptxlint-launches.json`, which may be stale."""
    is_observed: bool = False
    """True if `ptxlint run` saw it made."""
    unclamped_block: UnclampedExtent = (None, None, None)
    unclamped_grid: UnclampedExtent = (None, None, None)
    unclamped_shared: Unclamped | None = None
    """What the bytes of dynamic shared memory grow with."""
    opted_in_bytes: int | None = None
    """The most dynamic shared memory that the program can have opted in to for this kernel, where it does opt in."""
    int_arguments: tuple[int, ...] = ()
    """The positions of the 64-bit scalars that the host has held in 32 bits, and which are therefore small."""
    opt_in_frame: Frame | None = None
    """The line that opts in to `opted_in_bytes`."""
    exceeds_opt_in: bool = False
    """True if the launch and `opt_in_frame` compute their bytes from the same run-time sizes, and it gets more."""

    @property
    def is_bare(self) -> bool:
        """True if nothing is known of it, not even that it is made."""
        return self._replace(is_unread=False, may_oversize=True, host_sizes=()) == Launch()

    @property
    def without_limits(self) -> "Launch":
        """The launch without the facts that only say whether it is refused."""
        launch = self._replace(unclamped_block=(None, None, None), unclamped_grid=(None, None, None))
        return launch._replace(unclamped_shared=None, opted_in_bytes=None, opt_in_frame=None, exceeds_opt_in=False)

    def factor_of(self, argument: int, axis: int | None = None) -> int:
        """A number that the scalar, or the array's extent, is a multiple of. It is 1 if no other is known."""
        return lcm(*(each.factor for each in self.multiples if (each.argument, each.axis) == (argument, axis)))


def with_pooled_sizes(launches: Iterable[Launch]) -> tuple[Launch, ...]:
    """Launches that differ only in their line and their formulas become the first, with the formulas of them all."""
    firsts: dict[Launch, Launch] = {}
    for launch in launches:
        key = launch._replace(frame=None, host_sizes=())
        first = firsts.get(key, launch)
        firsts[key] = first._replace(host_sizes=tuple(dict.fromkeys((*first.host_sizes, *launch.host_sizes))))
    return tuple(firsts.values())


def launch_text(launch: Launch) -> str:
    """Such as "the grid is 64x?x1 and a block is 8x1x1". An extent is left out if no size but 1 is known of it."""
    parts = [
        f"{name} is {'x'.join('?' if size is None else str(size) for size in extent)}"
        for name, extent in (("the grid", launch.grid), ("a block", launch.block))
        if None not in extent or not set(extent) <= {None, 1}
    ]
    return " and ".join(parts) or "the kernel's own declaration gives the block"
