"""Which code the compiler or a math library wrote, and not the user, who can do nothing about it.

nvcc and Numba inline libdevice under the user's own line, and much PTX has no lines at all. So a branch is a library's:

- if its line is in one of the toolkit's math headers or Numba's lowering, or it lies in an un-inlined math function;
- if its source line calls a math function and has no conditional or loop of its own. This holds for every toolkit.
  The tests below serve where the source is not at hand, or the line has both;
- if its comparison gives it away (`idioms`), alone or beside a coefficient of the routine that it opens;
- if it lies in the *region* of such a branch: the blocks up to its post-dominator.

A region that stores, synchronises or loops over memory holds the user's code too, so it claims nothing inside it. Nor
does it claim what has another source line. In doubt the code is the library's, since that costs only a finding.
"""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ptxlint.analysis.facts import Facts
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.library import idioms
from ptxlint.analysis.library.idioms import Hint
from ptxlint.core.language import Language
from ptxlint.ptx import libraries
from ptxlint.ptx.model import Instruction, Location
from ptxlint.ptx.names import is_numba_name
from ptxlint.ptx.opcodes import Kind

_HARMLESS = frozenset(("madc", "addc", "subc"))
_MOST_BLOCKS = 400
_FEW_VALUES, _DIVISION_VALUES = 24, 80
_BLOCKS_BEFORE = 6
_POLYNOMIAL = "a polynomial"


class _Summary(NamedTuple):
    has_effect: bool
    loads: bool
    marks: dict[int | str, set[int]]
    """The code's constants and callees, and `_POLYNOMIAL` if it evaluates one, with the source lines that use each."""
    lines: set[int]


class Library:
    def __init__(self, kernel: Facts) -> None:
        self._kernel = kernel
        self._is_numba = kernel.language is Language.NUMBA or is_numba_name(kernel.function.name)
        self._summaries: dict[Block, _Summary] = {}
        self._claimed: dict[Block, int] = {}
        """Blocks inside a library's region, with the source line of the call."""

    def owns(self, value: Value) -> bool:
        """False for a routine's straight-line arithmetic: `approximations` knows its `.approx` steps."""
        instruction = value.instruction
        if instruction is None:
            return False
        if self.is_in_library_source(instruction):
            return not self._moves_an_operand(value, instruction.location)
        if value.opcode.kind is Kind.LOAD and value.op != "part" and value.args and self._reads_table(value):
            return True
        if value.op == "st" and idioms.is_quadrant(value.args[1]) and self._is_local(value):
            return self.owns_branch(value.block)
        return bool(self._branches) and self._is_claimed(value.block, instruction)

    def _moves_an_operand(self, value: Value, location: Location | None) -> bool:
        """In `a[i] += x` on halves, the accesses lie in the header's operator, but their address is the user's."""
        if value not in self._kernel.accesses_of or location is None or self._is_local(value):
            return False
        return libraries.is_number_type_file(self._kernel.module.files.get(location.file, ""))

    def owns_branch(self, block: Block) -> bool:
        """The conditional branch that ends `block`, which may be a loop's exit."""
        return block in self._branches

    @cached_property
    def _branches(self) -> set[Block]:
        owned = set()
        for block in self._kernel.graph.blocks:
            if block.branch is None or block.condition is None:
                continue
            self._kernel.budgets["math-library code"].spend(10)
            if (
                self._is_claimed(block, block.branch)
                or self._recognise(block, comparisons(block.condition))
                or self.is_in_library_source(block.branch)
            ):
                owned.add(block)
        return owned

    def _is_claimed(self, block: Block, instruction: Instruction) -> bool:
        return block in self._claimed and _may_be_one_line(self._claimed[block], _line(instruction))

    def _recognise(self, block: Block, tests: list[Value]) -> bool:
        """Whether the branch is a library's by its own look. If so it claims its region, where that is safe."""
        if self._is_inside_math_call(block, tests):
            self._claim(block, self._region(block))
            return True
        hint = max(map(idioms.library_hint, tests), default=Hint.NOTHING)
        if hint is Hint.PROOF or idioms.is_division_bypass(block):
            self._claim(block, self._region(block))
            return True
        if self._is_numba and (self._guards_division(block, tests) or self._is_in_power_loop(block)):
            self._claim(block, self._region(block, _DIVISION_VALUES))
            return True
        if (
            self._opens_routine(block, tests, hint)
            or self._picks_approximation(block, tests)
            or self._is_one_opencl_call(block)
        ):
            self._claim(block, self._region(block))
            return True
        if hint is Hint.NOTHING:
            return False
        small = self._region(block, _FEW_VALUES * (2 if hint is Hint.SPECIAL_VALUE else 1))
        if small is not None and not any(_is_approximate(value) for member in small for value in member.values):
            self._claim(block, small)
        return small is not None or (hint is Hint.SPECIAL_VALUE and self._region(block) is not None)

    def _is_inside_math_call(self, block: Block, tests: list[Value]) -> bool:
        line = _line(block.branch)
        if not (line and block.branch and block.branch.location):
            return False
        source = self._kernel.source(block.branch.location)
        if source is None or not any(map(libraries.is_math_function, source.calls())) or source.has_condition():
            return False
        return all(_line(test.instruction) in (0, line) for test in tests) and self._is_one_line_of_arithmetic(block)

    def _is_one_line_of_arithmetic(self, block: Block) -> bool:
        region = self._region(block)
        return region is not None and not any(
            summary.loads or summary.lines - {_line(block.branch)} for summary in map(self._summary, region)
        )

    def _claim(self, block: Block, region: list[Block] | None) -> None:
        self._claimed.update(dict.fromkeys(region or (), _line(block.branch)))

    def _region(self, block: Block, most_values: int = 1 << 30) -> list[Block] | None:
        """None if it is too large, or does what no math function does."""
        end = block.post_dominator
        if end is None:
            return None
        seen = {end, block}
        region = [block]
        for member in region:
            for successor in member.successors:
                if successor in seen:
                    continue
                summary = self._summary(successor)
                most_values -= len(successor.values)
                if most_values < 0 or len(region) > _MOST_BLOCKS:
                    return None
                if summary.has_effect or (summary.loads and successor.loop is not block.loop):
                    return None
                self._kernel.budgets["math-library code"].spend(1)
                seen.add(successor)
                if block.dominates(successor):
                    region.append(successor)
        return region[1:]

    def _summary(self, block: Block) -> _Summary:
        if block not in self._summaries:
            self._kernel.budgets["math-library code"].spend(len(block.values))
            has_effect = loads = False
            marks: dict[int | str, set[int]] = {}
            for value in block.values:
                kind = value.opcode.kind
                for argument in value.args:
                    if argument.op == "const":
                        marks.setdefault(idioms.unsigned_pattern(argument), set()).add(_line(value.instruction))
                if idioms.ends_polynomial(value):
                    marks.setdefault(_POLYNOMIAL, set()).add(_line(value.instruction))
                if kind is Kind.PURE or value.op in ("phi", "selp", "part") or value.op in _HARMLESS:
                    continue
                if value.op == "call" and libraries.is_math_symbol(value.name):
                    marks.setdefault(value.name, set()).add(_line(value.instruction))
                elif kind is Kind.LOAD:
                    loads = loads or not (self._is_local(value) or self._reads_table(value))
                else:
                    has_effect = has_effect or kind is not Kind.STORE or not self._is_local(value)
            lines = {_line(instruction) for instruction in block.instructions} - {0}
            self._summaries[block] = _Summary(has_effect, loads, marks, lines)
        return self._summaries[block]

    def _opens_routine(self, block: Block, tests: list[Value], hint: Hint) -> bool:
        spelt = [idioms.spellings(test, block) for test in tests]
        marks = [
            mark
            for routine in idioms.ROUTINES
            if hint is not Hint.NOTHING or (spelt and not any(ways.isdisjoint(routine.tests) for ways in spelt))
            for mark in routine.marks
        ]
        return bool(marks) and self._has_mark_near(block, marks)

    def _picks_approximation(self, block: Block, tests: list[Value]) -> bool:
        """Routines split their domain by the argument's size, and approximate each piece."""
        if not tests or not all(
            idioms.tests_magnitude(test) or self._tests_sign_of_argument(test, block) for test in tests
        ):
            return False
        if not self._is_one_line_of_arithmetic(block):
            return False
        if not _line(block.branch):
            return any(_POLYNOMIAL in self._summary(member).marks for member in self._region(block) or ())
        return self._has_mark_near(block, [_POLYNOMIAL])

    def _tests_sign_of_argument(self, test: Value, block: Block) -> bool:
        """A routine that has worked on `|x|` finishes by the sign of `x`."""
        line = _line(block.branch)
        return (
            bool(line)
            and idioms.tests_sign(test)
            and any(
                user.op == "abs" and user.block.dominates(block) and _line(user.instruction) == line
                for user in self._kernel.users[test.args[0]]
            )
        )

    def _has_mark_near(self, block: Block, marks: Sequence[int | str]) -> bool:
        region = self._region(block)
        if region is None or block.post_dominator is None:
            return False
        near = [*self._kernel.graph.blocks[max(block.index - _BLOCKS_BEFORE, 0) : block.index + 1], *region]
        near.append(block.post_dominator)
        line = _line(block.branch)
        for found in (self._summary(neighbour).marks for neighbour in near):
            if any(_may_be_one_line(line, other) for mark in marks if mark in found for other in found[mark]):
                return True
        return False

    def _guards_division(self, block: Block, tests: list[Value]) -> bool:
        """Numba tests the operands of `//`, `%` and of the division that counts a `range`."""
        following = self._kernel.graph.blocks[block.index + 1 : block.index + 6]
        near = block.values[-12:] + [value for later in following for value in later.values[:12]]
        for division in filter(idioms.is_division, near):
            if (
                tests
                and block.dominates(division.block)
                and _may_be_one_line(_line(block.branch), _line(division.instruction))
                and all(idioms.tests_operands_of(test, division) for test in tests)
            ):
                is_equality = all(test.opcode.comparison[:2] in ("eq", "ne") for test in tests)
                return is_equality or (not division.opcode.is_float and bool(self._region(block, _FEW_VALUES)))
        return False

    def _is_in_power_loop(self, block: Block) -> bool:
        """`math.pow` with an integer exponent, or the test of that exponent's sign which follows it."""
        before = block.dominator
        loop = block.loop if block.loop is not None and len(block.loop.blocks) <= 6 else None
        loop = loop or (before.loop if before else None)
        if loop is None or len(loop.blocks) > 6 or not idioms.is_squaring_loop(loop.blocks):
            return False
        lines = {_line(value.instruction) for member in loop.blocks for value in member.values} | {_line(block.branch)}
        return len(lines - {0}) == 1

    def _is_one_opencl_call(self, block: Block) -> bool:
        """clang gives each operator its own column, so a branch shares one with its sides only inside a call."""
        if self._kernel.language is not Language.OPENCL or not (region := self._region(block)):
            return False
        instructions = [block.branch, *(instruction for member in region for instruction in member.instructions)]
        instructions.append(block.condition.instruction if block.condition else None)
        places = {
            (instruction.location.line, instruction.location.column)
            for instruction in instructions
            if instruction and instruction.location and instruction.location.line
        }
        return len(places) == 1

    def _is_local(self, access: Value) -> bool:
        return self._kernel.pointers.space_of(access) in ("local", "param")

    def _reads_table(self, load: Value) -> bool:
        if not self._has_tables:
            return False
        variable = self._kernel.pointers.variable(load.args[0])
        return variable is not None and libraries.is_math_table(variable.name)

    @cached_property
    def _has_tables(self) -> bool:
        return any(map(libraries.is_math_table, self._kernel.module.variables))

    def is_in_library_source(self, instruction: Instruction) -> bool:
        location = instruction.location
        if location is not None and location.line and location.file in self._files:
            return True
        spans = self._function_lines
        index = bisect_right(spans, instruction.line, key=lambda span: span[0]) - 1
        return index >= 0 and instruction.line <= spans[index][1]

    @cached_property
    def _files(self) -> set[int]:
        return {index for index, path in self._kernel.module.files.items() if libraries.is_math_file(path)}

    @cached_property
    def _function_lines(self) -> list[tuple[int, int]]:
        names = filter(libraries.is_math_symbol, self._kernel.callees)
        functions = [self._kernel.module.functions[name] for name in names]
        return sorted((function.line, function.end_line) for function in functions)


def _line(instruction: Instruction | None) -> int:
    """One number for a file and a line; 0 for none."""
    location: Location | None = instruction.location if instruction else None
    return location.file << 32 | location.line if location and location.line else 0


def _may_be_one_line(first: int, second: int) -> bool:
    return first == second or not first or not second


def _is_approximate(value: Value) -> bool:
    return "approx" in value.opcode.qualifiers and value.op not in ("rcp", "rsqrt")
