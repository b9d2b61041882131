"""Which literals, constants, integers and arguments make a float32 formula double, and the edit that fixes each."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.library.idioms import unconverted
from ptxlint.analysis.patterns.angles import becomes_an_angle
from ptxlint.analysis.patterns.promotions import Promotion
from ptxlint.core.language import Language
from ptxlint.core.phrases import listed
from ptxlint.core.remedy import UseFloat32
from ptxlint.ptx.model import Instruction
from ptxlint.rules.power_causes import power_causes, written_powers
from ptxlint.rules.rule import Advice, Decision
from ptxlint.rules.statements import C_LANGUAGES, Statement, statement_of
from ptxlint.rules.wording import parameter_text

_MOST_CONSTANTS = 3
"""More of them on one line are the coefficients of a math function."""
_MOST_NAMED = 8
_UNKNOWN = Advice(
    "keep the constants and the arithmetic in float32",
    cuda="declare the formula's variables and constants `float`, and call the float functions, such as `sqrtf`",
    numba="wrap each number in the formula that is no float32 in `float32(...)`",
    opencl="declare the formula's variables and constants `float`",
)


class _Found(NamedTuple):
    """Each list holds words for a message."""

    literals: list[str]
    constants: list[str]
    integers: list[str]
    sums: list[str]
    parameters: list[str]


class Promoters:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._is_python = kernel.language is Language.NUMBA
        self._statements: dict[object, Statement | None] = {}
        self._causes: dict[object, Decision] = {}

    def of(self, promotion: Promotion) -> tuple[Decision, list[tuple[Instruction, str]]]:
        """The cause, and a label for each statement that has a double literal."""
        by_statement: dict[Statement | None, list[Value]] = {}
        for step in promotion.arithmetic:
            by_statement.setdefault(self._statement(step), []).append(step)
        found, labels = _Found([], [], [], [], []), []
        for statement, steps in by_statement.items():
            literals, constants = self._numbers(statement, steps)
            found.literals.extend(literals)
            found.constants.extend(constants)
            if literals and steps[0].instruction is not None:
                labels.append((steps[0].instruction, _are_double([f"`{text}`" for text in literals])))
        found.parameters.extend(filter(None, map(self._parameter, promotion.parameters)))
        if self._is_python:
            integers = [self._integer(conversion) for conversion in promotion.integers]
            found.integers.extend(filter(None, integers) if all(integers) else ["each integer operand"])
            found.sums.extend(filter(None, map(self._sum, promotion.sums)))
        found = _Found(*(list(dict.fromkeys(words)) for words in found))
        if power := self._power_to_blame(promotion, found):
            return power, []
        at = labels[0][0] if labels else promotion.first.instruction
        sources = (unconverted(conversion.args[0]) for conversion in promotion.integers)
        parameters = (self._kernel.parameters.get(source.name) for source in sources if source.op == "param")
        remedy = UseFloat32(
            tuple(dict.fromkeys(parameter.name for parameter in parameters if parameter and parameter.name))
        )
        # A double argument, or a named constant in C, is declared somewhere else.
        is_local = not found.parameters and (self._is_python or not found.constants)
        cause = self._decision(found, at, remedy if is_local else None)
        if not (found.parameters or found.constants) or found.literals or found.integers or found.sums:
            return cause, labels
        # One argument or named constant may make many formulas double.
        return self._causes.setdefault(cause.message, cause._replace(key=cause.message)), labels

    def is_deliberate(self, promotion: Promotion) -> bool:
        """The author casts to double in the formula itself, or needs the digits for an angle that has an index."""
        if promotion.integers and becomes_an_angle(self._kernel, promotion.narrowing):
            return True
        statements = {self._statement(step) for step in promotion.arithmetic}
        return any(statement and statement.source.casts_to_double() for statement in statements)

    def _power_to_blame(self, promotion: Promotion, found: _Found) -> Decision | None:
        """Returns the cause of a slow power whose exponent is all that makes the formula double."""
        causes = self._kernel.once(power_causes)
        powers = [power for power in causes if power.exponent is not None and power.value in promotion.formula]
        if not powers or found.integers or found.sums or found.parameters:
            return None
        spellings = (written.exponent for power in powers for written in written_powers(self._kernel, power.value))
        exponents = {number.strip("-() ") for spelling in spellings for number in spelling.split("/")}
        sizes = {_constant_text(abs(float(power.exponent or 0))) for power in powers}
        is_all = set(found.literals) <= exponents and set(found.constants) <= sizes
        return causes[powers[0]] if is_all else None

    def _statement(self, step: Value) -> Statement | None:
        location = step.instruction and step.instruction.location
        if location not in self._statements:
            self._statements[location] = statement_of(self._kernel, step.instruction)
        return self._statements[location]

    def _numbers(self, statement: Statement | None, steps: list[Value]) -> tuple[list[str], list[str]]:
        """The statement's literals that are doubles, and its constants that no literal accounts for."""
        constants = [abs(real) for step in steps for argument in step.args if (real := argument.real(64))]
        constants += [2.0 for step in steps if step.op == "add" and step.args[0] is step.args[1]]
        constants += [1.0 for step in steps if step.op == "rcp"]
        numbers = statement.source.numbers() if statement else []
        literals = [
            number.text
            for number in numbers
            if not number.is_float32 and (not number.is_integer or _is_among(number.value, _with_inverses(constants)))
        ]
        values = [number.value for number in numbers]
        written = [*_folded(values[:_MOST_NAMED]), *values]
        named = [constant for constant in dict.fromkeys(constants) if not _is_among(constant, written)]
        is_plausible = len(named) <= _MOST_CONSTANTS and statement is not None
        phrases = [_constant_text(constant) for constant in named if is_plausible and constant != 2]
        return list(dict.fromkeys(literals)), phrases

    def _parameter(self, value: Value) -> str | None:
        parameter = self._kernel.parameters.get(value.name)
        if parameter is None:
            return None
        is_struct = self._kernel.variables[value.name].type == "b8"
        return f"the doubles in {parameter_text(parameter)}" if is_struct else parameter_text(parameter)

    def _integer(self, conversion: Value) -> str | None:
        source = unconverted(conversion.args[0])
        name = self._parameter(source) if source.op == "param" else None
        return f"the integer {name}" if name else None

    def _sum(self, step: Value) -> str | None:
        statement = self._statement(step)
        updated = statement.source.updated_variable() if statement else None
        if statement is None or updated is None or statement.source.starts_as_float32(updated):
            return None
        return f"the first value of `{updated}`"

    def _decision(self, found: _Found, at: Instruction | None, remedy: UseFloat32 | None) -> Decision:
        literals = [f"`{text}`" for text in found.literals]
        culprits = [*literals, *found.constants, *found.integers, *found.sums, *found.parameters]
        if not culprits:
            return Decision(at, "double", "this float32 formula is computed in double precision", _UNKNOWN, "in double")
        if self._is_python:
            edits = [("wrap {} in `float32(...)`", [*literals, *found.constants, *found.integers, *found.sums])]
            edits.append(("pass {} as float32", found.parameters))
        else:
            edits = [("write {}", [f"`{text}f`" for text in found.literals]), ("make {} `float`", found.constants)]
            is_c = self._kernel.language in C_LANGUAGES
            edits.append(("declare {} `float`" if is_c else "pass {} as float32", found.parameters))
        advice = "; ".join(edit.format(listed(words, most=len(words))) for edit, words in edits if words)
        message = f"{listed(culprits)} {'makes' if len(culprits) == 1 else 'make'} this float32 formula double"
        return Decision(at, "double", message, Advice(advice), "in double", remedy)


def _constant_text(constant: float) -> str:
    return f"the constant {constant:.6g}"


def _are_double(literals: Sequence[str]) -> str:
    return f"{listed(literals)} {'makes' if len(literals) == 1 else 'make'} this double"


def _is_among(number: float, others: Sequence[float]) -> bool:
    return any(math.isclose(number, other, rel_tol=1e-6) for other in others)


def _with_inverses(numbers: list[float]) -> list[float]:
    return [*numbers, *(1 / number for number in numbers)]


def _folded(literals: list[float]) -> Iterator[float]:
    """What a compiler may make of one or two literals."""
    for first, second in product([1.0, *literals], literals):
        yield from (first * second, first + second, abs(first - second), first / second if second else 0)
