"""Which code the cases so far have not reached, and which branches stand before it.

Code counts by its source line, since only some sizes reach each copy that unrolling made.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block, DominatedSums
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.ptx.model import Instruction

_FOR_AN_ACCESS, _FOR_COOPERATION = 10, 1000
"""What reaching one is worth, beside any other instruction."""
_LEAST_WORTH = 8


class Frontier(NamedTuple):
    """A branch that was reached, and its side that was not."""

    branch: Block
    side: int
    worth: float

    @property
    def start(self) -> Block:
        return self.branch.successors[self.side]


class Reach:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.blocks: set[Block] = set()
        self._lines: set[Hashable] = set()
        self._worth = kernel.once(_worth)
        self._places: set[Hashable] = set()

    def add(self, has_reached: Callable[[Instruction], bool]) -> set[Block]:
        """Takes in one more run, and returns the blocks that only it has reached."""
        new = set()
        for block, (ends, lines, places) in self._kernel.once(_outlines).items():
            if block not in self.blocks and any(map(has_reached, ends)):
                new.add(block)
                self._lines |= lines
                self._places |= places
        self.blocks |= new
        return new

    def has(self, instruction: Instruction) -> bool:
        """For an access or a barrier: true if any of its copies was reached."""
        return place_in_source(instruction) in self._places

    def frontiers(self) -> list[Frontier]:
        """The most valuable come first. The branches of the math library and of error checks are left out."""
        blocks = self._kernel.graph.blocks
        unreached = (() if block in self.blocks else block.instructions for block in blocks)
        worth = DominatedSums(blocks, (sum(map(self._worth_of, instructions)) for instructions in unreached))
        found = [
            Frontier(block, side, worth.under(start))
            for block in blocks
            if block in self.blocks and block.condition is not None
            for side, start in enumerate(block.successors)
            if self._is_unreached(start)
        ]
        wanted = (frontier for frontier in found if frontier.worth >= _LEAST_WORTH and self._is_the_users(frontier))
        return sorted(wanted, key=lambda frontier: -frontier.worth)

    def _is_unreached(self, block: Block) -> bool:
        while not (block.instructions or block.branch or block.jump) and block.successors:
            block = block.successors[0]
        return block not in self.blocks

    def _is_the_users(self, frontier: Frontier) -> bool:
        kernel = self._kernel
        arm = kernel.arms.of(frontier.branch)[frontier.side]
        is_error = kernel.gates.is_dead_end(frontier.start) or (arm.reports and arm.effects == arm.reports)
        return not is_error and not kernel.library.owns_branch(frontier.branch)

    def _worth_of(self, instruction: Instruction) -> int:
        if instruction in self._worth:
            return 0 if self.has(instruction) else self._worth[instruction]
        return _line(instruction) not in self._lines


def cooperation(kernel: Kernel) -> Iterator[Value]:
    """Yields the kernel's shared accesses and barriers."""
    yield from (access.value for access in kernel.accesses if access.space == "shared")
    yield from kernel.values_of("bar", "barrier")


def _outlines(kernel: Kernel) -> dict[Block, tuple[list[Instruction], set[Hashable], set[Hashable]]]:
    """For each block: its first and last instructions, its lines, and the places in it that are worth reaching."""
    worth, outlines = kernel.once(_worth), {}
    for block in kernel.graph.blocks:
        instructions = block.instructions or list(filter(None, (block.branch, block.jump)))
        places = {place_in_source(own) for own in block.instructions if own in worth}
        outlines[block] = instructions[:1] + instructions[-1:], set(map(_line, block.instructions)), places
    return outlines


def _worth(kernel: Kernel) -> dict[Instruction, int]:
    worth = {access.instruction: _FOR_AN_ACCESS for access in kernel.accesses}
    return worth | {value.instruction: _FOR_COOPERATION for value in cooperation(kernel) if value.instruction}


def place_in_source(instruction: Instruction) -> Hashable:
    """Equal for the copies that unrolling made of one operation."""
    if instruction.location and instruction.location.line:
        return instruction.location.lines, instruction.opcode.name, instruction.opcode.space
    return instruction


def _line(instruction: Instruction) -> Hashable:
    location = instruction.location
    return location and (location.file, location.line)
