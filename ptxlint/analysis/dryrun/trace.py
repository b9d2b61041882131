"""What a dry run yields: events in the order that they happened, each with the threads that took part.

A vector has an item for each lane of the block's warps, so `reshape(-1, 32)` gives a row for each warp. Lanes past the
block's last thread are in no mask. A vector holds numbers for idle lanes too: mostly those that they would have had.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptxlint.analysis.dryrun.inputs import Inputs
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.threads.vectors import WARP_SIZE
from ptxlint.ptx.model import Variable

Vector = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(slots=True, eq=False)
class Round:
    """One iteration of a loop; or, with no loop, the kernel as a whole."""

    loop: Loop | None = None
    parent: "Round | None" = None
    number: int = 0
    """Counted from 0, with the rounds that were left out."""
    repeats: float = 1
    """How many rounds it stands for. A count that rests on something made up is capped at a modest one."""

    @property
    def weight(self) -> float:
        return self.repeats * self.parent.weight if self.parent else self.repeats


@dataclass(slots=True, eq=False)
class Visit:
    """One execution of a block."""

    block: Block
    mask: Mask
    may: Mask
    """The threads that would be here too, had their own data decided otherwise."""
    control: int
    """The taint of the conditions that led here."""
    round: Round
    detour: int = 0
    """Not 0 on a side of a branch that no thread took with these inputs, but that other inputs could lead to.

    Such a side is run once, by the threads that reached the branch, and changes no memory. Its visits share a number.
    Where the branch would have picked a few threads by their index, `control` has UNKNOWN: the mask is too full.
    """


@dataclass(slots=True, eq=False)
class Event:
    visit: Visit
    mask: Mask
    control: int
    """Those of the visit, narrowed by the instruction's own guard."""


@dataclass(slots=True, eq=False)
class Touch(Event):
    """A load, store or atomic. Each thread's address is `bases + access.offset`."""

    access: Access
    space: str
    may: Mask
    bases: Vector
    """Unrolled copies share this very object, so `id` serves as a key."""
    taint: int
    data: tuple[Vector, ...] = ()
    """What a store writes, one vector for each field. It is empty unless a later load or `with_data` needs it."""
    data_taint: int = 0
    unchanged: Mask | None = None
    """With `with_data`: the threads that store to shared memory the very data that is there."""


@dataclass(slots=True, eq=False)
class Branch(Event):
    """The conditional branch that ends a visit."""

    taken: Mask
    """Where the condition holds, which leads to `successors[0]`."""
    taint: int


@dataclass(slots=True, eq=False)
class Sync(Event):
    """A barrier, a warp-wide instruction, a fence, or any other effect that is no plain access."""

    value: Value
    operands: tuple[Vector, ...]
    taints: tuple[int, ...]


@dataclass(slots=True, eq=False)
class Gap(Event):
    """Rounds of a loop were left out here, and with them their events."""

    loop: Loop


@dataclass(slots=True, eq=False)
class LoopRun:
    """One execution of a loop, from its entry until every thread has left."""

    loop: Loop
    entry: Visit
    trips: Vector
    """How often each thread ran the header, with the rounds that were left out, where a counter gives their number."""
    taint: int = 0
    """Of the conditions by which threads could leave."""
    is_counted: bool = True
    """False if threads were made to leave with no telling how long they would have stayed."""


class Placed(NamedTuple):
    variable: Variable
    address: int


@dataclass(slots=True, eq=False)
class Trace:
    inputs: Inputs
    variables: Mapping[str, Placed]
    """By the name of its symbol."""
    visits: list[Visit] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    loops: list[LoopRun] = field(default_factory=list)
    forks: dict[int, tuple[int, int]] = field(default_factory=dict)
    """For each detour, the one that it left (0 for none), and how many events there had been by then."""
    data_detours: set[int] = field(default_factory=set)
    """The detours that each lane's own data could take while the other threads go on as they did."""
    is_complete: bool = True
    """False if the budget left a loop only one round, or threads were dropped in a cycle that has several entries."""
    values: dict[Value, tuple[Vector, int]] = field(default_factory=dict)
    """The last vector and taint of each value that an address or a condition needed. One item means uniform."""


def varies_in_a_warp(vector: Vector) -> bool:
    if vector.size == 1:
        return False
    if vector[0] != vector[1]:
        return True
    return vector[::WARP_SIZE].repeat(WARP_SIZE).tobytes() != vector.tobytes()
