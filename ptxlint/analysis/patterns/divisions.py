"""Integer divisions by a run-time value that the user wrote, grouped by the edit that removes them.

The compiler writes some too: to count the trips of a loop that it unrolls, or of a Numba `range` with a step.
"""

from collections.abc import Hashable, Iterator
from enum import Enum, auto
from itertools import combinations
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value, is_arithmetic, is_special, location_of
from ptxlint.analysis.ir.walk import behind, data_of, walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.library.idioms import is_division, is_division_bypass, unconverted
from ptxlint.analysis.ranges.counters import Linear
from ptxlint.core.language import Language
from ptxlint.ptx.model import Instruction
from ptxlint.ptx.opcodes import Kind

_MOST_VISITED = 64
_MOST_BEHIND_A_TEST = 32
_SHORT_STEP = 16
"""An unrolled loop's counter steps by up to this much."""


class Divisor(Enum):
    POWER_OF_TWO = auto()
    """It is one in every launch, as a stride that doubles from 1 is."""
    PART_OF_BLOCK = auto()
    """It is a power of two if the block's size is."""
    FIXED = auto()
    """The launch and its arguments give it, so it could be a constant."""
    VARYING = auto()


class SlowDivision(NamedTuple):
    value: Value
    start: Block
    """Runs once for each division. A 64-bit one begins with a test of whether 32 bits will do."""
    kind: Divisor
    sources: tuple[Value, ...]
    """The parameters, launch sizes and constant-memory loads that a fixed divisor is computed from."""

    @property
    def usual_path(self) -> Value:
        """The 32-bit division that stands in for a 64-bit one whose operands fit, or else the division itself."""
        sides = self.start.successors if self.start is not self.value.block else []
        narrow = (value for side in sides for value in side.values if is_division(value) and value.opcode.bits == 32)
        return next(narrow, self.value)

    @property
    def written(self) -> Value:
        """A value that has the division's source line, which may be only on the join of its two paths."""
        join = self.start.post_dominator if self.start is not self.value.block else None
        values = (self.value, self.usual_path, self.start.condition, *(join.values if join else ()))
        return next((value for value in values if value and location_of(value)), self.value)

    @property
    def dividend(self) -> Value:
        return unconverted(self.value.args[0])

    @property
    def divisor(self) -> Value:
        return unconverted(self.value.args[1])


def find_divisions(kernel: Kernel) -> list[list[SlowDivision]]:
    """Returns the groups that one edit removes: the divisions by one value, and those that split one flat index."""
    divisions = [_described(kernel, value) for value in _written_divisions(kernel)]
    fixed = {division.value: division for division in divisions if division.kind is Divisor.FIXED}
    links = {division: list(_links(kernel, division, fixed)) for division in divisions}
    linked: dict[Hashable, list[SlowDivision]] = {}
    for division, keys in links.items():
        for key in keys:
            linked.setdefault(key, []).append(division)

    def neighbours(division: SlowDivision) -> list[SlowDivision]:
        return [other for key in links[division] for other in linked.pop(key, ())]

    groups, grouped = [], set[SlowDivision]()
    for division in divisions:
        if division not in grouped:
            groups.append(sorted(walk([division], neighbours), key=lambda member: member.value.order))
            grouped.update(groups[-1])
    return groups


def is_repeated(group: list[SlowDivision]) -> bool:
    """True if one thread may run several of them. The quotient and the remainder of two numbers are one division."""
    if any(division.start.loop for division in group):
        return True
    return any(
        first.start.dominates(second.start) and (first.dividend, first.divisor) != (second.dividend, second.divisor)
        for first, second in combinations(group[:_MOST_VISITED], 2)
    )


def steps_in_its_loop(kernel: Kernel, division: SlowDivision, *, by_little: bool = False) -> bool:
    """True if the dividend counts along with the loop, while the divisor stays the same.

    `by_little` asks for a small constant step, which a grid-stride loop lacks.
    """
    loop = division.start.loop
    if loop is None or (division.kind is not Divisor.FIXED and division.divisor.block in loop):
        return False
    terms = behind(division.dividend, lambda value: value.op in ("add", "sub", "cvt", "selp"), _MOST_VISITED)
    counters = [counter for term in terms if term.block.loop is loop and (counter := kernel.counters.linear(term))]
    return any(not by_little or _is_short(counter.step) for counter in counters)


def is_in_a_long_loop(kernel: Kernel, division: SlowDivision) -> bool:
    """False for a grid-stride loop and for one that may end early, which mostly run once or twice in a thread."""
    loop = division.start.loop
    if loop is None or len(loop.exits) > 1:
        return False
    return any(_is_short(counter.step) for counter in kernel.counters.of(loop).linear.values())


def _is_short(step: Linear) -> bool:
    return not step.terms and abs(step.constant) <= _SHORT_STEP


def wraps_a_neighbour(division: SlowDivision) -> bool:
    """True for `(i + 1) % n` and `(i - k + n) % n`, whose dividend is seldom twice the divisor."""
    dividend = division.dividend
    if division.value.op != "rem" or dividend.op not in ("add", "sub"):
        return False
    terms = behind(dividend, lambda value: value.op in ("add", "sub", "cvt"), _MOST_VISITED)
    return division.divisor in terms or dividend.args[1].op == "const"


def allows_a_mask(kernel: Kernel, division: SlowDivision) -> bool:
    """True for a remainder by a power of two, unless the dividend's sign may matter. In Python it never does."""
    value = division.value
    if value.op != "rem" or division.kind is not Divisor.POWER_OF_TWO:
        return False
    if kernel.language is Language.NUMBA or not value.opcode.is_signed:
        return True
    return kernel.ranges.integer(value.args[0], value.block).low >= 0 or all(map(_tests_for_zero, kernel.users[value]))


def _tests_for_zero(test: Value) -> bool:
    is_equality = test.op == "setp" and test.opcode.comparison in ("eq", "ne")
    return is_equality and test.args[1].op == "const" and test.args[1].number == 0


def picks_threads(kernel: Kernel, division: SlowDivision) -> bool:
    """True for `tid % stride == 0`."""
    if division.value.op != "rem" or division.dividend.name != "%tid.x":
        return False
    users = walk([division.value], lambda value: kernel.users[value] if value.op != "setp" else (), _MOST_VISITED)
    return any(user.op == "setp" and user.opcode.comparison in ("eq", "ne") for user in users)


def remainder_that_picks_threads(kernel: Kernel, condition: Value) -> Value | None:
    """Returns the `tid % stride` that a condition tests, if it is a slow division."""
    sources = set(behind(condition, is_arithmetic, _MOST_BEHIND_A_TEST))
    divisions = (division for group in kernel.once(find_divisions) for division in group if division.value in sources)
    return next((division.value for division in divisions if picks_threads(kernel, division)), None)


def _written_divisions(kernel: Kernel) -> Iterator[Value]:
    divisions = [
        value for value in kernel.values_of("div", "rem") if not value.opcode.is_float and len(value.args) == 2
    ]
    divisions = [division for division in divisions if unconverted(division.args[1]).op != "const"]
    counting = {_operands(division) for division in divisions if _counts_trips(kernel, division)}
    for division in divisions:
        is_the_compilers = _operands(division) in counting or _is_fast_path(division)
        if not is_the_compilers and division.instruction is not None and _is_the_users(kernel, division.instruction):
            yield division


def _described(kernel: Kernel, division: Value) -> SlowDivision:
    start, divisor = _bypass(division) or division.block, division.args[1]
    kernel.budgets["divisions"].spend(_MOST_VISITED // 8)
    if kind := _power_of_two(divisor):
        return SlowDivision(division, start, kind, ())
    sources = _fixed_sources(kernel, divisor)
    return SlowDivision(division, start, Divisor.FIXED if sources else Divisor.VARYING, sources)


def _power_of_two(divisor: Value) -> Divisor | None:
    """A shift may also make it zero, which the division does not allow either."""

    def factors(value: Value) -> list[Value]:
        if value.op in ("shl", "shr", "exit") or (value.op == "cvt" and not value.opcode.is_float):
            return value.args[:1]
        is_doubling = value.op == "add" and value.args[0] is value.args[1]
        is_product = value.op == "mul" and "hi" not in value.opcode.qualifiers
        return list(data_of(value)) if is_doubling or is_product or value.op in ("phi", "selp") else []

    found = list(walk([divisor], factors, _MOST_VISITED))
    leaves = [value for value in found if not factors(value)]
    others = [leaf for leaf in leaves if not (leaf.op == "const" and leaf.number > 0 and leaf.number.bit_count() == 1)]
    if len(found) >= _MOST_VISITED or not all(other.name.startswith("%ntid") for other in others):
        return None
    return Divisor.PART_OF_BLOCK if others else Divisor.POWER_OF_TWO


def _fixed_sources(kernel: Kernel, divisor: Value) -> tuple[Value, ...]:
    """Returns nothing if the divisor may differ between threads or iterations."""

    def is_computed(value: Value) -> bool:
        return is_arithmetic(value) and bool(value.args) and not value.is_loop_phi

    def is_fixed(value: Value) -> bool:
        if value.opcode.kind is Kind.LOAD and value.opcode.space == "const":
            return kernel.dependence.of(*value.args) == [] and value.block.loop is None
        return value.op == "param" or is_special(value, "%ntid", "%nctaid")

    found = list(behind(divisor, is_computed, _MOST_VISITED))
    sources = tuple(value for value in found if not is_computed(value) and value.op != "const")
    return sources if len(found) < _MOST_VISITED and all(map(is_fixed, sources)) else ()


def _links(kernel: Kernel, division: SlowDivision, fixed: dict[Value, SlowDivision]) -> Iterator[Hashable]:
    """Yields keys. Divisions that share one are in one group."""
    if division.kind is not Divisor.FIXED:
        yield division.divisor
        # Each unrolled copy of a line has a divisor of its own.
        if (instruction := division.written.instruction) and location_of(division.written):
            yield instruction.position, division.kind
        return
    # The fields of a struct share their parameter's name.
    yield from (source.name or source for source in division.sources)
    yield division.value
    yield "dividend", division.dividend
    earlier = list(
        behind(division.dividend, lambda value: is_arithmetic(value) and not value.is_loop_phi, _MOST_VISITED)
    )
    kernel.budgets["divisions"].spend(len(earlier) // 8)
    yield from (value for value in earlier if value in fixed)


def _is_the_users(kernel: Kernel, division: Instruction) -> bool:
    """CuPy's `CIndexer` and `CArray` divide to index an array that is not contiguous."""
    path = kernel.module.files.get(division.location.file, "") if division.location else ""
    return not (kernel.library.is_in_library_source(division) or path.endswith("cupy/carray.cuh"))


def _operands(division: Value) -> tuple[Value, ...]:
    return tuple(map(unconverted, division.args))


def _bypass(division: Value) -> Block | None:
    before = division.block.dominator
    return before if before is not None and is_division_bypass(before) else None


def _is_fast_path(division: Value) -> bool:
    return division.opcode.bits == 32 and _bypass(division) is not None


def _counts_trips(kernel: Kernel, division: Value) -> bool:
    """True if the division leads to nothing but conditions, and one of them ends a later loop."""

    def users(value: Value) -> list[Value]:
        is_later_test = value.op == "setp" and value.block.loop is not division.block.loop
        return kernel.users[value] if is_arithmetic(value) and not is_later_test else []

    found = list(walk([division], users, _MOST_VISITED))
    kernel.budgets["divisions"].spend(len(found))
    ends_loop = (value.op == "setp" and (loop := value.block.loop) and division.block not in loop for value in found)
    return all(map(is_arithmetic, found)) and any(ends_loop)
