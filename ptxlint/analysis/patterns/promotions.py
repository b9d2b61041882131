"""Float32 data that is widened to double, computed on, and narrowed again."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptxlint.analysis.ir.solver import Solver
from ptxlint.analysis.ir.values import Op, Value, inside
from ptxlint.analysis.ir.walk import behind, walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.ranges.floats import whole_rounding
from ptxlint.core.language import Language
from ptxlint.ptx.opcodes import Kind

_ARITHMETIC: frozenset[Op] = frozenset(("add", "sub", "mul", "fma", "mad"))
_SUBROUTINES: frozenset[Op] = frozenset(("div", "rcp", "sqrt", "rsqrt", "call"))
_COMPUTATIONS: frozenset[Op] = _ARITHMETIC | _SUBROUTINES | {"min", "max"}
MANY_STEPS = 3
_LARGEST_FORMULA, _MOST_STARTS = 400, 32


class Double(NamedTuple):
    """What went into a double."""

    first: Value | None = None
    """The earliest arithmetic on widened data, or else the widening itself."""
    steps: int = 0
    """The longest chain of that arithmetic, counted as far as MANY_STEPS, which a division or a root reaches alone."""
    is_meant: bool = False
    """True if it holds doubles from memory, reduces a range, or sums in a variable that was declared double."""


class Promotion(NamedTuple):
    narrowing: Value
    first: Value
    steps: int
    formula: list[Value]
    """The doubles that the narrowed value is computed from, in order."""

    @property
    def arithmetic(self) -> list[Value]:
        return [it for it in self.formula if it.op == "call" or (it.opcode.type == "f64" and it.op in _COMPUTATIONS)]

    @property
    def parameters(self) -> list[Value]:
        return [it for it in self.formula if it.op == "param" and it.opcode.bits == 64]

    @property
    def integers(self) -> list[Value]:
        """The conversions from an integer."""
        return [it for it in self.formula if it.op == "cvt" and not it.opcode.is_float]

    @property
    def sums(self) -> list[Value]:
        """The steps that add to a variable which starts from a double constant."""
        started = {it for it in self.formula if it.is_loop_phi and _starts_from_constant(it)}
        started |= {it for it in self.formula if it.op == "const" and it.number == 0}
        steps = (step for step in self.arithmetic if step.op not in ("min", "max"))
        return [step for step in steps if not started.isdisjoint(map(inside, step.args))]


def _starts_from_constant(phi: Value) -> bool:
    """The constant may come through an outer loop, or through the join before an unrolled loop's remainder."""
    starts = behind(phi.args[0], lambda it: it.op == "phi", _MOST_STARTS)
    return any(start.op == "const" for start in starts)


def find_promotions(kernel: Kernel) -> Iterator[Promotion]:
    conversions = kernel.values_of("cvt")
    if not any(map(_is_widening, conversions)):
        return
    doubles = _Doubles(kernel)
    stores = [it for it in kernel.accesses if it.kind is not Kind.LOAD and it.value.opcode.bits == 64]
    kept = {doubles.of(data).first for store in stores if store.space != "local" for data in store.data}
    for narrowing in conversions:
        if narrowing.opcode.type == "f64" and narrowing.opcode.result_type == "f32":
            first, steps, is_meant = doubles.of(narrowing.args[0])
            if first and steps and not is_meant and first not in kept and not kernel.library.owns(narrowing):
                formula = sorted(walk(narrowing.args[:1], doubles.inputs, _LARGEST_FORMULA), key=lambda it: it.order)
                kernel.budgets["doubles"].spend(len(formula) // 8)
                yield Promotion(narrowing, first, steps, formula)


def _is_widening(value: Value) -> bool:
    return value.op == "cvt" and value.opcode.type == "f32" and value.opcode.result_type == "f64"


class _Doubles(Solver[Double]):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel.budgets["doubles"])
        self._kernel = kernel

    def inputs(self, value: Value) -> Sequence[Value]:
        code = value.opcode
        if value.op in ("selp", "shfl"):
            return value.args[: 2 if value.op == "selp" else 1]
        if value.op in ("phi", "exit", "part", "pack", "unpack", "call") or code.type == "f64":
            return value.args if code.kind is not Kind.LOAD or value.op == "part" else ()
        # Library functions work on the two halves of a double.
        return value.args if value.op in ("and", "or", "xor", "add") and not code.is_float else ()

    def transfer(self, value: Value) -> Double:
        code = value.opcode
        if _is_widening(value):
            return Double(value)
        if value.op == "param":
            return Double()
        if code.kind in (Kind.LOAD, Kind.ATOMIC) and value.op != "part":
            return Double(is_meant=code.bits == 64 and not self._kernel.library.owns(value))
        known = [self.facts[source] for source in (value, *self.inputs(value)) if source in self.facts]
        widened = [(not it.steps, not self._has_line(it.first), it.first.order, it.first) for it in known if it.first]
        first = min(widened, key=lambda each: each[:3])[3] if widened else None
        steps = max((self.facts[source].steps for source in self.inputs(value) if source in self.facts), default=0)
        if first and (code.type == "f64" or value.op == "call") and value.op in _ARITHMETIC | _SUBROUTINES:
            first = first if steps and self._has_line(first) else value
            steps = min(steps + 1, MANY_STEPS) if value.op in _ARITHMETIC else MANY_STEPS
        if first and value.op == "phi":
            steps = max(each.steps for each in known)
        return Double(first, steps, any(each.is_meant for each in known) or self._is_deliberate(value))

    def _has_line(self, value: Value) -> bool:
        """Numba gives what it moves the line of the kernel's `def`."""
        place, start = value.instruction and value.instruction.location, self._kernel.body.first_location
        return bool(place and start and place.line not in (0, start.line))

    def _is_deliberate(self, value: Value) -> bool:
        if value.is_loop_phi:
            # In Python, `total = 0.0` is a double by accident.
            return self._kernel.language is not Language.NUMBA and value.args[1].opcode.result_type == "f64"
        if value.op not in ("sub", "fma") or value.opcode.type != "f64":
            return False
        terms = [inside(term) for term in value.args]
        terms += [inside(factor) for term in terms if term.op in ("mul", "neg") for factor in term.args]
        return any(map(whole_rounding, terms))
