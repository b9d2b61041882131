"""Which of a choice's two arms its author wrote first. Compilers invert tests and reorder blocks freely.

The lines of the arms' own instructions tell, seen from the function that holds the branch. Where both arms are on one
line they have one position too, and the test in the PTX is matched with the condition in the source.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.arms import past_jumps
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.predicates import without_negations
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.core.language import Language
from ptxlint.ptx.model import Location
from ptxlint.source.conditions import Condition, Form

_FORMS = {
    "eq": Form.EQUAL,
    "ne": Form.UNEQUAL,
    "and": Form.ALL,
    "or": Form.ANY,
    **dict.fromkeys(("lt", "le", "lo", "ls"), Form.BELOW),
    **dict.fromkeys(("gt", "ge", "hi", "hs"), Form.ABOVE),
}
_READ_LANGUAGES = (Language.CUDA, Language.OPENCL, Language.NUMBA)


class Edge(NamedTuple):
    source: Block
    side: int

    @property
    def target(self) -> Block:
        return past_jumps(self.source.successors[self.side])


def first_arm(kernel: Kernel, ways: tuple[Sequence[Edge], Sequence[Edge]]) -> int | None:
    """`ways` are the edges that lead to each arm: one each, or more after a `&&`. None if nothing tells."""
    branch = ways[0][0].source.branch
    starts = [edges[0].target for edges in ways]
    if branch is None or branch.location is None or not branch.location.line:
        first, second = (start.instructions[0].line if start.instructions else 0 for start in starts)
        return int(second < first)
    one, other = (set(_positions(start, branch.location)) for start in starts)
    # A part of the condition may have been moved into either arm.
    own = {(branch.location.line, branch.location.column)}
    later = one - other - own, other - one - own
    if all(later):
        return int(min(later[1]) < min(later[0]))
    written = written_condition(kernel, branch.location)
    if written and (way := _way_where_true(written, ways)) is not None:
        return way
    # An arm that stands on the line of its `if` has that position alone.
    return (one, other).index(own) if any(later) and own in (one, other) else None


def written_condition(kernel: Kernel, location: Location) -> Condition | None:
    line = kernel.source(location) if kernel.language in _READ_LANGUAGES else None
    return line.condition() if line else None


def _positions(start: Block, branch: Location) -> Iterator[tuple[int, int]]:
    """Inlined code counts at its call. What stands before the branch was only moved into the arm."""
    calls = [frame.position for frame in branch.chain()[1:]]
    for location in {instruction.location for block in _dominated(start) for instruction in block.instructions}:
        chain = location.chain() if location else []
        depth = len(chain) - len(calls) - 1
        if depth >= 0 and [frame.position for frame in chain[depth + 1 :]] == calls:
            frame = chain[depth]
            if frame.file == branch.file and frame.position >= branch.position:
                yield frame.line, frame.column


def _dominated(start: Block) -> set[Block]:
    return set(walk([start], lambda block: filter(start.dominates, block.successors)))


def _way_where_true(written: Condition, ways: tuple[Sequence[Edge], Sequence[Edge]]) -> int | None:
    counts = [len(edges) for edges in ways]
    if counts != [1, 1]:
        # One edge alone leads to where all of a `&&` holds, and to where none of a `||` does.
        if 1 not in counts or written.form not in (Form.ALL, Form.ANY):
            return None
        return counts.index(1) ^ (written.form is Form.ANY)
    block, side = ways[0][0]
    if block.condition is None:
        return None
    test, holds = without_negations(block.condition, side == 0)
    agrees = _has_same_sense(written, test)
    return None if agrees is None else int(agrees != holds)


def _has_same_sense(written: Condition, test: Value) -> bool | None:
    """False if `test` is the negation of what is written, and None if the compiler has made something else of it."""
    form = _FORMS.get(test.opcode.comparison if test.op == "setp" else test.op)
    if form not in (written.form, written.form.opposite):
        return None
    is_same = form is written.form
    if form in (Form.ALL, Form.ANY):
        return is_same
    left, right = map(inside, test.args)
    if written.number is None or right.op != "const":
        # The operands of `<` may have changed places, and a named constant may be either value of a bit.
        return is_same if form in (Form.EQUAL, Form.UNEQUAL) and not _is_one_bit(left) else None
    if form in (Form.BELOW, Form.ABOVE):
        return is_same if abs(right.number - written.number) <= 1 else None
    if _is_one_bit(left):
        return is_same == (bool(right.number) == bool(written.number))
    return is_same if right.number == written.number else None


def _is_one_bit(value: Value) -> bool:
    return value.op == "and" and any(mask.op == "const" and mask.number.bit_count() == 1 for mask in value.args)
