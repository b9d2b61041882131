"""What the lanes that skip a branch's one arm are there for, which decides the edit that would put them to work."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from ptxlint.analysis.cost.branches import LONG_ARM, DivergentBranch
from ptxlint.analysis.cost.pairs import exchanges_a_pair, has_xor_partner
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.ptx.opcodes import Kind

_FEWEST_ELEMENTS = 8
"""This many loads are taken to be an unrolled loop."""


class Halo(NamedTuple):
    """The rim of a tile in shared memory, which the threads at each edge compute in a branch of their own."""

    first_side: DivergentBranch
    cost: float


def idles_partners(kernel: Kernel, branch: DivergentBranch) -> bool:
    """True if one thread of each pair does the pair's work, as in a butterfly or a bitonic sort."""
    if branch.split.is_by_data or branch.is_two_sided:
        return False
    return branch.split.halves_any_launch or has_xor_partner(kernel, branch.condition)


def idles_one_parity(kernel: Kernel, branch: DivergentBranch) -> bool:
    """True if every second lane skips the kernel's whole job, or the exchange of a pair in an odd-even sort."""
    if branch.split.is_by_data or not branch.takes_every_second_lane:
        return False
    return branch.is_whole_job or exchanges_a_pair(kernel, branch.block)


def has_needless_threads(kernel: Kernel, branch: DivergentBranch) -> bool:
    """True if the same lanes of every warp skip the kernel's whole job, so that they need not be launched.

    A test against an argument is a bounds guard, which idles many lanes only at toy sizes. One column of the block is
    a leader, whose work is serial as it is written.
    """
    split, (width, height, depth) = branch.split, branch.split.run.launched.shape
    if not branch.is_whole_job or split.share < 1 or width * height * depth <= WARP_SIZE:
        return False
    columns = {lane % width for lane in branch.working_lanes}
    tests = (kernel.dependence.of(test) for test in comparisons(branch.condition))
    return len(columns) > 1 and any(all(source.op == "special" for source in sources) for sources in tests)


def computed_halos(kernel: Kernel, branches: Iterable[DivergentBranch]) -> dict[Block, Halo]:
    """Returns the halo that each branch computes a side or a corner of.

    One that is only loaded is left out: its loads are short and overlap, so one loop over the tile would gain nothing.
    """
    by_tile: dict[Hashable, list[DivergentBranch]] = defaultdict(list)
    for branch in branches:
        if tile := _tile_extended_by(kernel, branch):
            by_tile[tile].append(branch)
    halos: dict[Block, Halo] = {}
    for parts in by_tile.values():
        sides = [part for part in parts if part.outer is None and part.longest >= LONG_ARM]
        if len(sides) > 1:
            halo = Halo(sides[0], sum(side.cost for side in sides))
            blocks = {side.block for side in sides}
            halos |= {part.block: halo for part in parts if (part.outer or part.block) in blocks}
    return halos


def _tile_extended_by(kernel: Kernel, branch: DivergentBranch) -> Hashable | None:
    """Returns the shared array whose interior all threads have filled, and to which the branch's one arm adds."""
    arm = branch.arms[branch.body]
    if branch.split.is_by_data or branch.is_two_sided or arm.loads + arm.effects:
        return None
    added = set(map(kernel.aliasing.identities, _shared(kernel.accesses_under(branch.body_start), Kind.STORE)))
    if len(added) != 1:
        return None
    earlier = (store for store in _shared(kernel.accesses, Kind.STORE) if store.value.block.dominates(branch.block))
    tile = added.pop()
    return tile if tile in map(kernel.aliasing.identities, earlier) else None


def _shared(accesses: Iterable[Access], kind: Kind) -> Iterator[Access]:
    return (access for access in accesses if access.kind is kind and access.space == "shared")


def walks_a_shared_array(kernel: Kernel, branch: DivergentBranch) -> bool:
    """True if the arm loads many elements of shared memory, as a leader does that sums what the block computed."""
    start = branch.body_start
    loads = [access.value for access in _shared(kernel.accesses_under(start), Kind.LOAD)]
    in_a_loop = any(load.block.loop is not start.loop for load in loads)
    return in_a_loop or sum(load.opcode.vector for load in loads) >= _FEWEST_ELEMENTS
