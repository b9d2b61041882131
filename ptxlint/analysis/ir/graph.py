"""Blocks and loops: the data that `cfg` builds and every other analysis walks."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from ptxlint.ptx.model import Instruction, Negated

if TYPE_CHECKING:
    from ptxlint.analysis.ir.values import Value


class Block:
    """With two successors, `branch` decides: the first is taken where `condition` is true, the second where false."""

    __slots__ = (
        "branch",
        "condition",
        "dominator",
        "entered",
        "forbids_unrolling",
        "index",
        "instructions",
        "is_irreducible",
        "jump",
        "left",
        "loop",
        "post_dominator",
        "predecessors",
        "successors",
        "values",
    )

    def __init__(self) -> None:
        self.index = -1
        """The block's place in `Graph.blocks`."""
        self.instructions: list[Instruction] = []
        """Without the closing branch or jump."""
        self.branch: Instruction | None = None
        self.jump: Instruction | None = None
        """An unconditional `bra`, `ret`, `exit` or `trap` that ends it."""
        self.successors: list[Block] = []
        self.predecessors: list[Block] = []
        self.dominator: Block | None = None
        self.post_dominator: Block | None = None
        """None for the exit, and where every path traps. Paths that trap are left out of post-dominance."""
        self.loop: Loop | None = None
        """The innermost."""
        self.is_irreducible = False
        """True for one entry of a cycle that has several. Such a cycle is no `Loop`."""
        self.forbids_unrolling = False
        self.entered = self.left = 0
        """When a walk of the dominator tree enters and leaves it."""
        self.condition: Value | None = None
        self.values: list[Value] = []
        """The block's phis and what its instructions compute or do, in order. Copies leave no value."""

    def dominates(self, other: "Block") -> bool:
        return self.entered <= other.entered <= self.left

    def loops(self) -> list["Loop"]:
        """Returns the loops around the block, innermost first."""
        loops, loop = [], self.loop
        while loop is not None:
            loops.append(loop)
            loop = loop.parent
        return loops

    @property
    def is_header(self) -> bool:
        return self.loop is not None and self.loop.header is self

    @property
    def jumping_side(self) -> int:
        """The successor of the lanes that jump at the branch."""
        return int(self.branch is not None and isinstance(self.branch.guard, Negated))

    @property
    def is_loop_exit(self) -> bool:
        return self.loop is not None and self in self.loop.exits

    def __repr__(self) -> str:
        return f"B{self.index}"


class Loop:
    """A natural loop. Its header has two predecessors: the block before the loop, then the one latch."""

    __slots__ = ("blocks", "depth", "exits", "header", "parent")

    def __init__(self, header: Block) -> None:
        self.header = header
        self.parent: Loop | None = None
        self.depth = 1
        self.blocks: list[Block] = []
        """In order, with those of inner loops. They are contiguous in `Graph.blocks`."""
        self.exits: list[Block] = []
        """The blocks that have a successor outside."""

    @property
    def preheader(self) -> Block:
        """The one block outside the loop that leads to its header."""
        return self.header.predecessors[0]

    def __contains__(self, block: Block) -> bool:
        return self.header.index <= block.index < self.header.index + len(self.blocks)

    def __repr__(self) -> str:
        return f"loop at {self.header}"


class Graph:
    def __init__(self, blocks: list[Block], loops: list[Loop], exit_block: Block) -> None:
        self.blocks = blocks
        """The reachable ones, entry first. Every edge leads to a later block, unless it closes a cycle."""
        self.loops = loops
        """Outer before inner."""
        self.exit = exit_block
        """An empty block that every `ret` and `exit` leads to."""


class DominatedSums:
    """Sums a number for each block over all that one block dominates, in constant time."""

    def __init__(self, blocks: Sequence[Block], numbers: Iterable[float]) -> None:
        in_tree_order: list[float] = [0] * (blocks[0].left + 1)
        for block, number in zip(blocks, numbers, strict=True):
            in_tree_order[block.entered] = number
        self._totals = list(accumulate(in_tree_order, initial=0))

    def under(self, start: Block) -> float:
        return self._totals[start.left + 1] - self._totals[start.entered]
