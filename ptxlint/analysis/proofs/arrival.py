"""Whether a new barrier would be reached by all the threads that it waits for. This is a proof, and never a guess."""

from collections.abc import Iterator
from math import prod

from ptxlint.analysis.kernel import Launched
from ptxlint.core.block import MAX_BLOCK_SHAPE, MAX_BLOCK_THREADS, padded
from ptxlint.ptx.model import Instruction


def all_arrive(launched: Launched, before: Instruction, *, in_one_warp: bool) -> bool:
    """For a barrier before the statement of a shared access or a branch. A thread that returns does not arrive."""
    kernel = launched.kernel
    blocks = [access.value.block for access in kernel.accesses if access.instruction is before]
    is_branch = not blocks
    blocks += [block for block in kernel.graph.blocks if block.branch is before]
    conditions = [
        branch.condition
        for branch in kernel.gates.all_controllers(blocks)
        # The barrier stands before the whole of a loop or an `if`.
        if branch.condition is not None and not (is_branch and _is_same_line(branch.branch, before))
    ]
    spreads = (wide.facts.lanes.of(condition) for condition in conditions for wide in launched.once(_widest))
    return all(spread.is_warp_uniform if in_one_warp else spread.is_block_uniform for spread in spreads)


def _widest(launched: Launched) -> list[Launched]:
    """`t < 256` holds in all of a guessed block, and not in a larger one. So each unknown axis is stretched too."""

    def stretched() -> Iterator[Launched]:
        known = [extent or 1 for extent in launched.launch.block]
        bound = prod(launched.kernel.function.directives.get("maxntid", (MAX_BLOCK_THREADS,)))
        for axis, extent in enumerate(launched.launch.block):
            if extent is None:
                most = max(min(bound // prod(known), MAX_BLOCK_SHAPE[axis]), 1)
                yield Launched(launched.kernel, launched.launch, padded([*known[:axis], most, *known[axis + 1 :]]))

    return [launched, *stretched()]


def _is_same_line(one: Instruction | None, other: Instruction) -> bool:
    if one is None or one.location is None or other.location is None:
        return False
    return one.location.lines == other.location.lines
