"""Which phis of a loop's header are counters, and how each one steps.

A phi is linear if its next value is itself plus something that the loop does not change. The next value is written as
a sum over the header's phis and the loop's invariants, through any chain of additions and joins that agree:

    i = phi(0, k);  j = i + n;  k = j + 4         i steps by n + 4

Numba's `range` counts its remaining iterations down, and takes each step as `remaining > 0 ? step : 0`. Its index is a
second phi, which takes the counter's value. Such counters are linear in every iteration that the range yields, but
nothing here proves that the loop ends with the range, so they are not `is_exact`.

As in `memory.affine`, a conversion between 32 and 64 bits is taken to change nothing. A counter that moves only under a
condition, or in an inner loop, is not linear.
"""

from typing import NamedTuple

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.graph import Loop
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.ir.walk import walk
from ptxlint.ptx.integers import as_signed, is_plain_integer
from ptxlint.ptx.opcodes import Kind, opcode

_MOST_LINKS = 400
_MOST_TERMS = 8
_LARGEST_UNROLLING = 64


class Linear(NamedTuple):
    """A constant plus scaled values."""

    terms: frozenset[tuple[Value, int]] = frozenset()
    constant: int = 0

    def plus(self, other: "Linear", factor: int = 1) -> "Linear":
        scales = dict(self.terms)
        for value, scale in other.terms:
            scales[value] = scales.get(value, 0) + factor * scale
        return Linear(frozenset(term for term in scales.items() if term[1]), self.constant + factor * other.constant)


class Counter(NamedTuple):
    """A phi that gains `step` from each iteration to the next."""

    phi: Value
    first: Value
    next: Value
    step: Linear
    """The step's values are the same in every iteration, though the loop may compute them anew."""
    is_exact: bool
    """False for the counters of Numba's `range`, and for a phi that takes another counter's value.

    The latter steps evenly from its second iteration on, whatever its first value is.
    """


class LoopCounters(NamedTuple):
    linear: dict[Value, Counter]
    most_left_over: int | None
    """Where the loop is an unroller's remainder, the most iterations that it can have."""

    @property
    def is_remainder(self) -> bool:
        return self.most_left_over is not None

    @property
    def step_values(self) -> list[Value]:
        """The run-time values in the counters' steps."""
        return [value for counter in self.linear.values() for value, _ in counter.step.terms]


class Counters:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._loops: dict[Loop, LoopCounters] = {}

    def of(self, loop: Loop) -> LoopCounters:
        if loop not in self._loops:
            phis = [value for value in loop.header.values if value.op == "phi" and len(value.args) == 2]
            linear = _Steps(loop, phis, self._budget).counters()
            self._loops[loop] = LoopCounters(linear, _most_left_over(loop, linear))
        return self._loops[loop]

    def linear(self, value: Value) -> Counter | None:
        """None for any value but a linear phi."""
        loop = value.block.loop
        return self.of(loop).linear.get(value) if loop is not None and value.is_loop_phi else None


class _Form(NamedTuple):
    """A value of the loop, as a sum of invariants and phis of the header."""

    sum: Linear
    is_exact: bool = True


class _Steps:
    def __init__(self, loop: Loop, phis: list[Value], budget: Budget) -> None:
        self._loop = loop
        self._phis = phis
        self._budget = budget
        self._range_tests = {test for phi in phis for test in _countdown_tests(phi)}
        self._forms: dict[Value, _Form | None] = {phi: _Form(_alone(phi)) for phi in phis}
        self._changing = set(phis)

    def counters(self) -> dict[Value, Counter]:
        steps = {}
        for phi in self._phis:
            if form := self._form(phi.args[1]):
                moving = [term for term in form.sum.terms if term[0] in self._changing]
                if len(moving) == 1 and moving[0][1] == 1:
                    steps[phi] = moving[0][0], form
        counters = {}
        for phi, (leader, form) in steps.items():
            if leader in steps and steps[leader][0] is leader:
                step = steps[leader][1].sum.plus(_alone(leader), -1)
                counters[phi] = Counter(phi, phi.args[0], phi.args[1], step, form.is_exact and leader is phi)
        return counters

    def _form(self, goal: Value) -> _Form | None:
        links = list(walk([goal], self._links, _MOST_LINKS))
        self._budget.spend(len(links))
        for value in sorted(links, key=lambda value: value.order):
            if value not in self._forms:
                self._forms[value] = self._computed(value)
        return self._forms[goal]

    def _is_outside(self, value: Value) -> bool:
        return value.block not in self._loop

    def _links(self, value: Value) -> list[Value]:
        if value in self._forms or self._is_outside(value) or value.block.loop is not self._loop:
            return []
        if value.op == "selp" and value.args[2] in self._range_tests:
            return value.args[:1]
        return value.args if value.op == "phi" or _is_integer_arithmetic(value) else []

    def _computed(self, value: Value) -> _Form | None:
        if value.op == "const":
            return _Form(Linear(constant=value.number))
        if self._is_outside(value):
            return _Form(_alone(value))
        links = self._links(value)
        forms = [form for link in links if (form := self._forms.get(link))]
        if not links or len(forms) < len(links):
            return None
        if value.op == "selp" and len(links) == 1:
            return _Form(forms[0].sum, is_exact=False) if _is_constant(value.args[1], 0) else None
        if value.op == "phi":
            return forms[0] if len(set(forms)) == 1 else None
        sums, is_exact = [form.sum for form in forms], all(form.is_exact for form in forms)
        total = _combined(value, [_signed(part, value) for part in sums])
        if total is not None and len(total.terms) <= _MOST_TERMS:
            return _Form(total, is_exact)
        # What is no sum can still be invariant. Of a `mad`, the product alone has to be.
        moves = [any(term in self._changing for term, _ in part.terms) for part in sums]
        if value.op == "mad" and moves == [False, False, True] and _wraps_plainly(value):
            return _Form(sums[2].plus(_alone(_product(value))), is_exact)
        return None if any(moves) else _Form(_alone(value), is_exact)


def _product(mad: Value) -> Value:
    """The product within a `mad`, as a value that no block holds."""
    code = opcode(mad.opcode.text.replace("mad", "mul"))
    return Value("mul", mad.args[:2], mad.block, mad.order, code, mad.instruction)


def _alone(value: Value) -> Linear:
    return Linear(frozenset(((value, 1),)))


def _is_constant(value: Value, number: int) -> bool:
    return value.op == "const" and value.number == number


def _is_integer_arithmetic(value: Value) -> bool:
    return value.opcode.kind is Kind.PURE and value.op == value.opcode.name and not value.opcode.is_float


def _wraps_plainly(value: Value) -> bool:
    return is_plain_integer(value.opcode) and value.opcode.bits > 1 and "hi" not in value.opcode.qualifiers


def _signed(operand: Linear, user: Value) -> Linear:
    if operand.terms or not user.opcode.bits or "wide" in user.opcode.qualifiers:
        return operand
    return Linear(constant=as_signed(operand.constant, user.opcode.bits))


def _combined(value: Value, operands: list[Linear]) -> Linear | None:
    op, code = value.op, value.opcode
    if not _wraps_plainly(value):
        return None
    if op in ("add", "sub"):
        return operands[0].plus(operands[1], 1 if op == "add" else -1)
    if op == "cvta" or (op == "cvt" and min(code.bits, code.result_bits) >= 32 and len(operands) == 1):
        return operands[0]
    if op in ("mul", "mad") and not operands[1].terms and abs(operands[1].constant) >> 32 == 0:
        return (operands[2] if op == "mad" else Linear()).plus(operands[0], operands[1].constant)
    return None


def _countdown_tests(phi: Value) -> list[Value]:
    """The tests in a chain of `remaining += remaining > 0 ? -1 : 0` that leads from `phi` to its next value."""
    tests, value = [], phi.args[1]
    while value.op == "add":
        remaining, step = value.args if value.args[1].op == "selp" else value.args[::-1]
        if step.op != "selp" or not (_is_constant(step.args[0], -1) and _is_constant(step.args[1], 0)):
            return []
        test = step.args[2]
        is_positive_test = test.op == "setp" and test.opcode.comparison == "gt" and test.opcode.is_signed
        if not is_positive_test or test.args[0] is not remaining or not _is_constant(test.args[1], 0):
            return []
        tests.append(test)
        value = remaining
    return tests if value is phi else []


def _most_left_over(loop: Loop, linear: dict[Value, Counter]) -> int | None:
    """A remainder must not be unrolled again, and counts by one from `trips & 3` or its negative, or up to it."""
    if not loop.header.forbids_unrolling:
        return None
    exact = (counter for counter in linear.values() if counter.is_exact)
    counters = [counter for counter in exact if not counter.step.terms and abs(counter.step.constant) == 1]
    tests = [block.condition for block in loop.exits if block.condition is not None and block.condition.op == "setp"]
    for counter in counters:
        for test in tests:
            if test.opcode.comparison not in ("eq", "ne", "gt") or counter.next not in test.args:
                continue
            end = test.args[test.args[0] is counter.next]
            for count, zero in ((counter.first, end), (end, counter.first)):
                count = inside(count.args[0] if count.op == "neg" else count)
                if _is_constant(zero, 0) and count.op == "and" and count.args[1].op == "const":
                    mask = count.args[1].number
                    if 0 < mask < _LARGEST_UNROLLING and mask & (mask + 1) == 0:
                        return mask
    return None
