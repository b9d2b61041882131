r"""What lies on each side of a branch, and whether ptxas keeps the branch at all. None of it depends on the launch.

An arm is what one side alone runs: all that its first block dominates. A block that only the links of a short-circuit
chain lead to is an arm of each link.

      a?  --\            for `a || b`, X is an arm of both branches,
      |      X           and the block that tests `b` is a link
      b?  --/
"""

from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.control_dependence import Gates
from ptxlint.analysis.ir.graph import Block, DominatedSums, Graph
from ptxlint.analysis.ir.walk import walk
from ptxlint.ptx.model import Instruction
from ptxlint.ptx.opcodes import Kind
from ptxlint.toolchain.machine import MachineFunction

_LONGEST_PREDICATED_ARM = 5
_LONGEST_LINK = 16
_FREE = frozenset(("mov", "cvta"))
_EXPANDED = frozenset(("div", "rem", "sqrt", "rcp"))
_REPORTS_AN_ERROR = ("vprintf", "__assertfail", "__assert_fail")


class Lowering(Enum):
    PREDICATED = auto()
    EXIT = auto()
    """A predicated `EXIT`: the lanes that take it are simply gone."""
    BRANCH = auto()


class Arm(NamedTuple):
    """Counts of instructions, with those of nested arms."""

    size: int = 0
    loads: int = 0
    stores: int = 0
    effects: int = 0
    """Atomics, calls, barriers and all else that no select can stand in for."""
    loops: int = 0
    subroutines: int = 0
    """Exact divisions and roots, which ptxas expands to code that it cannot predicate."""
    reports: int = 0
    """Calls of `printf` and `assert`."""


class Arms:
    def __init__(self, graph: Graph, gates: Gates, budget: Budget) -> None:
        self._graph = graph
        self._gates = gates
        self._budget = budget
        self._arms: dict[Block, tuple[Arm, Arm]] = {}
        self._regions: dict[tuple[Block, Block], set[Block]] = {}

    def of(self, block: Block) -> tuple[Arm, Arm]:
        """Where the condition is true, and where it is false."""
        if block not in self._arms:
            self._arms[block] = self._arm(block, block.successors[0]), self._arm(block, block.successors[1])
        return self._arms[block]

    def next_link(self, block: Block) -> Block | None:
        """The successor that only tests the next operand of a `&&` or `||`."""
        for link, shared in (block.successors, block.successors[::-1]):
            is_link = link.condition is not None and len(link.predecessors) == 1
            if is_link and past_jumps(shared) in map(past_jumps, link.successors) and self.only_tests(link):
                return link
        return None

    def only_tests(self, block: Block) -> bool:
        """True if the block is short and changes nothing, as one that computes an operand of a condition is."""
        work = self.own(block)
        return work.size <= _LONGEST_LINK and not work.stores + work.effects

    def lowering(self, block: Block, machine: MachineFunction | None) -> Lowering:
        """From ptxas, or else estimated."""
        if machine is None:
            return self._estimated_lowering(block)
        lines = {instruction.line for instruction in _jumps(block)}
        if not lines.isdisjoint(machine.branch_lines):
            return Lowering.BRANCH
        return Lowering.PREDICATED if lines.isdisjoint(machine.exit_lines) else Lowering.EXIT

    def only_returns(self, block: Block) -> bool:
        return past_jumps(block) is self._graph.exit

    def is_error_check(self, block: Block) -> bool:
        return any(map(self._gates.is_dead_end, block.successors)) or any(
            arm.reports and not arm.loops for arm in self.of(block)
        )

    def region(self, block: Block, successor: Block) -> set[Block]:
        """The blocks that a thread may run from `successor` until the sides of `block` have surely met again."""
        if (block, successor) not in self._regions:
            end = block.post_dominator
            found = set(walk([successor], lambda member: () if member in (block, end) else member.successors)) - {end}
            self._budget.spend(len(found))
            self._regions[block, successor] = found
        return self._regions[block, successor]

    def _estimated_lowering(self, block: Block) -> Lowering:
        if any(map(self.only_returns, block.successors)):
            return Lowering.EXIT
        if block.is_loop_exit:
            return Lowering.BRANCH
        is_short = all(
            arm.size <= _LONGEST_PREDICATED_ARM + 2 * (arm.loads + arm.stores) and not arm.loops + arm.subroutines
            for arm in self.of(block)
        )
        return Lowering.PREDICATED if is_short else Lowering.BRANCH

    def _arm(self, block: Block, start: Block) -> Arm:
        start = past_jumps(start)
        if start is block.post_dominator or start.index <= block.index or start.dominator is None:
            return Arm()
        sources = [before_jumps(source) for source in start.predecessors if source.index < start.index]
        if len(sources) > 1 and (start is start.dominator.post_dominator or not all(s.condition for s in sources)):
            return Arm()
        return Arm(*(int(sums.under(start)) for sums in self._sums))

    @cached_property
    def _sums(self) -> list[DominatedSums]:
        """One for each field of an arm."""
        blocks = self._graph.blocks
        return [DominatedSums(blocks, column) for column in zip(*map(self.own, blocks), strict=True)]

    @staticmethod
    def own(block: Block) -> Arm:
        """Counts the instructions of one block."""
        size = loads = stores = effects = subroutines = reports = 0
        for instruction in block.instructions:
            code = instruction.opcode
            if code.kind is Kind.PURE:
                size += code.name not in _FREE
                subroutines += is_subroutine(instruction)
            elif code.space != "param":
                size += 1
                loads += code.kind is Kind.LOAD
                stores += code.kind is Kind.STORE
                effects += code.kind not in (Kind.LOAD, Kind.STORE)
                reports += code.kind is Kind.CALL and any(name in instruction.operands for name in _REPORTS_AN_ERROR)
        return Arm(size + (block.branch is not None), loads, stores, effects, block.is_header, subroutines, reports)


def is_subroutine(instruction: Instruction) -> bool:
    """True for an exact division or root."""
    return instruction.opcode.name in _EXPANDED and instruction.opcode.qualifiers.isdisjoint(("approx", "full"))


def past_jumps(block: Block) -> Block:
    """The first block from here on that does anything."""
    while not block.instructions and len(block.successors) == 1 and block.successors[0].index > block.index:
        block = block.successors[0]
    return block


def before_jumps(block: Block) -> Block:
    while not block.instructions and block.condition is None and len(block.predecessors) == 1:
        block = block.predecessors[0]
    return block


def _jumps(block: Block) -> list[Instruction]:
    """ptxas may give a conditional jump the line of the `bra.uni` that follows it."""
    following = [side.jump for side in block.successors if not side.instructions and len(side.predecessors) == 1]
    return [instruction for instruction in (block.branch, *following) if instruction is not None]
