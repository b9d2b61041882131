"""The least and greatest number that an integer can be, whatever the block's shape.

Intervals flow forward over SSA form. Each operand is narrowed by the guards where it is read, a select's sides by its
condition and a phi's arguments by their edges. A cycle is widened to the bound of its guards, else of its type.

It assumes that index arithmetic does not overflow: sums and products of thread and block indices, Numba's extents,
counters and constants up to 65,536, or one step that combines such an index with a number that small. All else wraps.
It also assumes that no divisor is zero, and that no unwritten register is read.

Imprecise: it keeps no relation between two values (`n - i` where `i < n`), and follows nothing through memory.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import prod

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.ir.solver import Solver
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.ranges import spans
from ptxlint.analysis.ranges.counters import Counters
from ptxlint.analysis.ranges.guards import Guards, Place, Relation
from ptxlint.analysis.ranges.spans import Span, anything
from ptxlint.core.block import MAX_BLOCK_SHAPE, MAX_BLOCK_THREADS
from ptxlint.core.gpu import MAX_GRID
from ptxlint.ptx.integers import Semantics, as_signed, semantics
from ptxlint.ptx.model import Function
from ptxlint.ptx.opcodes import Kind

_GUARDED_WIDENINGS = 3


class IntegerRanges(Solver[Span]):
    def __init__(
        self, kernel: Function, parameters: Mapping[str, Parameter], guards: Guards, counters: Counters, budget: Budget
    ) -> None:
        super().__init__(budget)
        self._specials = _special_registers(kernel)
        self._parameters = parameters
        self._guards = guards
        self._counters = counters
        self._widenings: dict[Value, int] = defaultdict(int)

    def at(self, value: Value, block: Block | None, bits: int = 0) -> Span:
        span = self.of(value)
        bits, place = bits or span.bits, Place(block)
        if not bits:
            return span
        for source in self._sources(value, place):
            self.of(source)
        return self._read(value, bits, place)

    def inputs(self, value: Value) -> Sequence[Value]:
        if value.op == "exit":
            return value.args
        if value.op not in ("phi", "selp") and _operation(value) is None:
            return ()
        places = self._guards.places(value)
        return [source for pair in zip(value.args, places, strict=True) for source in self._sources(*pair)]

    def transfer(self, value: Value) -> Span:
        op = value.op
        if op == "const":
            return Span(value.number, value.number, 0, abs(value.number) <= spans.SMALL)
        if operation := _operation(value):
            return self._computed(value, operation)
        if op == "exit":
            return self.facts[value.args[0]]
        if op == "phi":
            return self._phi(value)
        return self._select(value) if op == "selp" else self._leaf(value)

    def _computed(self, value: Value, operation: Semantics) -> Span:
        place = Place(value.block)
        types = operation.operand_types
        operands = [self._read(operand, type.bits, place) for operand, type in zip(value.args, types, strict=True)]
        span = spans.OPERATIONS[value.op](value.opcode, *operands)
        if span.is_constant or not all(operand.is_constant for operand in operands):
            return span
        number = operation.evaluate([operand.low for operand in operands])
        return span if number is None else spans.wrapped(number, number, span.bits, span.is_index)

    def _leaf(self, value: Value) -> Span:
        op, code = value.op, value.opcode
        if op == "special":
            return self._specials.get(value.name) or anything(64)
        if op == "param" and value.name in self._parameters:
            role = self._parameters[value.name].role
            if role in (Role.EXTENT, Role.ITEMSIZE) and code.bits == 64:
                return Span(0, anything(64).high, 64, True)
        if op in ("popc", "clz"):
            return Span(0, code.bits, 32)
        if code.kind is Kind.LOAD and code.bits == 8:
            return spans.in_register(anything(8), code.type)
        return anything(0 if op in ("part", "pack") and code.kind is not Kind.LOAD else code.result_bits)

    def _select(self, value: Value) -> Span:
        condition = self._read(value.args[2], 1, Place(value.block))
        sides = list(zip(value.args[:2], self._guards.places(value), strict=False))
        bits = value.opcode.bits or max(self.facts[inside(side)].bits for side, _ in sides)
        if condition.is_constant:
            del sides[condition.low]
        return spans.hull([self._read(side, bits, place) for side, place in sides])

    def _phi(self, phi: Value) -> Span:
        edges = [
            (argument, place)
            for argument, place in zip(phi.args, self._guards.places(phi), strict=True)
            if argument.op != "undefined" and all(source in self.facts for source in self._sources(argument, place))
        ]
        old = self.facts.get(phi)
        if not edges:
            return anything(0)
        bits = max(old.bits if old else 0, *(self.facts[inside(argument)].bits for argument, _ in edges))
        arriving = [self._read(argument, bits, place) for argument, place in edges]
        if old is None:
            return spans.hull(arriving)
        if counted := self._counted(phi, bits):
            return counted
        old = _fitted(old, bits, phi)
        new = spans.hull([old, *arriving])
        if new[:2] == old[:2] or not (phi.block.is_header or phi.block.is_irreducible):
            return new
        self._widenings[phi] += 1
        low, high = new[:2]
        for (argument, place), span in zip(edges, arriving, strict=True):
            limit = anything(bits)
            if self._widenings[phi] <= _GUARDED_WIDENINGS:
                limit = self._narrow(inside(argument), limit, place, from_anything=True)
            low = min(low, limit.low) if span.low < old.low else low
            high = max(high, limit.high) if span.high > old.high else high
        return Span(low, high, bits, new.is_index)

    def _counted(self, phi: Value, bits: int) -> Span | None:
        """A counter that steps from one constant until it equals another."""
        counter = self._counters.linear(phi)
        if counter is None or not counter.is_exact or counter.first.op != "const" or counter.step.terms:
            return None
        first = as_signed(counter.first.number, bits or 64)
        step = as_signed(counter.step.constant, bits or 64)
        latch = self._guards.edge(phi.block.predecessors[1], phi.block)
        for relation in self._relations(phi.args[1], bits, latch):
            if relation.comparison == "ne" and relation.other.op == "const" and step:
                last = as_signed(relation.other.number, bits or 64) - step
                if (last - first) % step == 0 and (last - first) // step >= 0:
                    return Span(min(first, last), max(first, last), bits, True)
        return None

    def _relations(self, value: Value, bits: int, place: Place) -> list[Relation]:
        relations = self._guards.on(value, place)
        of_integers = (relation for relation in relations if not relation.test.opcode.is_float)
        return [relation for relation in of_integers if relation.test.opcode.bits == bits]

    def _sources(self, value: Value, place: Place) -> list[Value]:
        """The values whose facts `_read` needs."""
        value = inside(value)
        sources = [value]
        if value.op != "const":
            sources += [relation.other for relation in self._guards.on(value, place)]
            if (base := _stepped(value)) and (relations := self._guards.on(base, place)):
                sources += [base, *(relation.other for relation in relations)]
        return sources

    def _read(self, value: Value, bits: int, place: Place) -> Span:
        value = inside(value)
        span = self.facts[value]
        if span.bits > bits:
            span = self._narrow(value, span, place)
        if span.bits != bits:
            span = _fitted(span, bits, value)
        return span if span.low == span.high else self._narrow(value, span, place)

    def _narrow(self, value: Value, span: Span, place: Place, from_anything: bool = False) -> Span:
        """By the guards on `value`, and on the `x` of `x + constant`."""
        bits = span.bits
        span = self._apply(span, self._relations(value, bits, place))
        base = _stepped(value)
        if base and value.opcode.bits == bits and (relations := self._relations(base, bits, place)):
            start = _fitted(self.facts[base], bits, base)
            if from_anything:
                start = anything(bits)._replace(is_index=start.is_index)
            step = spans.wrapped(value.args[1].number, value.args[1].number, bits)
            moved = spans.add(value.opcode, self._apply(start, relations), step)
            span = spans.clipped(span, moved.low, moved.high)
        return span

    def _apply(self, span: Span, relations: list[Relation]) -> Span:
        for _, comparison, other, test in relations:
            span = spans.narrowed(span, comparison, _fitted(self.facts[other], span.bits, other), test.opcode.is_signed)
        return span


def _stepped(value: Value) -> Value | None:
    """The `x` of `x + constant`."""
    if value.op == "add" and value.args[1].op == "const" and _operation(value) is not None:
        return inside(value.args[0])
    return None


def _fitted(span: Span, bits: int, value: Value) -> Span:
    """Read at another width. A load or a conversion may fill a register that is wider than its type."""
    if bits == span.bits:
        return span
    if bits == 1:
        return Span(int(span.low > 0 or span.high < 0), int(span[:2] != (0, 0)), 1)
    if 0 < span.bits < bits and span.low < 0:
        if value.op in ("phi", "selp"):
            span = spans.hull([span, spans.unsigned(span)])
        elif not value.opcode.result_type.startswith("s"):
            span = spans.unsigned(span)
    return spans.wrapped(span.low, span.high, bits, span.is_index)


def _operation(value: Value) -> Semantics | None:
    """Returns None for a value that has no interval arithmetic."""
    operation = semantics(value.opcode) if value.op in spans.OPERATIONS else None
    return operation if operation and len(operation.operand_types) == len(value.args) else None


def _special_registers(kernel: Function) -> dict[str, Span]:
    required, bound = kernel.directives.get("reqntid"), kernel.directives.get("maxntid")
    limits = {"%laneid": (0, 31), "%warpid": (0, 63), "%nwarpid": (1, 64)}
    for index, axis in enumerate("xyz"):
        fewest, most = 1, min(MAX_BLOCK_SHAPE[index], prod(bound) if bound else MAX_BLOCK_THREADS)
        if required:
            fewest = most = required[index] if index < len(required) else 1
        limits[f"%tid.{axis}"], limits[f"%ntid.{axis}"] = (0, most - 1), (fewest, most)
        limits[f"%ctaid.{axis}"], limits[f"%nctaid.{axis}"] = (0, MAX_GRID[index] - 1), (1, MAX_GRID[index])
    return {name: Span(low, high, 32, True) for name, (low, high) in limits.items()}
