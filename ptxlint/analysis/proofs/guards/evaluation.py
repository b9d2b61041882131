"""Evaluates the expressions of a kernel's source to polynomials and conditions, and records their accesses and tests.

A value carries the loads that it comes from, each with the conditions under which it does. That shows which loads are
thrown away when a test fails. What is not understood becomes a computed symbol, which matches no other index.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.proofs.guards.conditions import (
    TRUE,
    Comparison,
    Condition,
    Flaw,
    Path,
    compared,
    comparisons_in,
    conjuncts,
    either,
    joined,
    negated,
    size_of,
)
from ptxlint.analysis.proofs.guards.symbols import Origin, Symbol
from ptxlint.analysis.proofs.guards.trace import Action, Replacement, SourcePlace, Trace, WrittenAccess, WrittenTest
from ptxlint.core.language import Language
from ptxlint.source.queries.routine import Expression, Type, Variable, Written

Load = tuple[WrittenAccess, Path]

PYTHON = (Language.NUMBA, Language.TRITON, Language.WARP)
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BUILT_INS = {
    "threadIdx": Origin.THREAD,
    "blockIdx": Origin.BLOCK,
    "blockDim": Origin.BLOCK_SIZE,
    "gridDim": Origin.GRID_SIZE,
}
_AXES = ("x", "y", "z")
_MOST_LOADS = 32
"""A value that comes from more counts as using them all."""
_LARGEST_CONDITION = 1000
"""Each `if (ok && ...) ok = false` triples the size of `ok`."""
_SIGNED_ZERO_TESTS = {("<", 1), (">=", 1), (">", 0), ("<=", 0)}
"""The comparisons that ask whether a number is below 0, each with the side on which the 0 stands."""


class Evaluated(NamedTuple):
    """The value of an expression."""

    number: Sum
    loads: tuple[Load, ...] = ()
    type: Type = Type.OTHER
    condition: Condition | None = None
    items: tuple["Evaluated", ...] = ()
    """Of a tuple."""
    is_unset: bool = False
    """True for a variable that is declared and not yet assigned."""
    element: WrittenAccess | None = None
    """The load that gave it, in Numba. It is no load after all if the value is a row's view or a record."""

    @property
    def truth(self) -> Condition:
        if self.condition is not None:
            return self.condition
        if not self.number.terms:
            return TRUE if self.number.constant else negated(TRUE)
        return Comparison(self.number, "!=")

    def only_if(self, path: Path) -> tuple[Load, ...]:
        return tuple((load, (*conditions, *path)) for load, conditions in self.loads)


class Evaluator(ABC):
    def __init__(self, file: int, language: Language) -> None:
        self.trace = Trace()
        self.symbols = self.trace.symbols
        self.is_python = language in PYTHON
        self._has_views = language is Language.NUMBA
        self.values: dict[str, Evaluated] = {}
        self.declared: dict[str, Variable] = {}
        self.extents: dict[Sum, tuple[Sum, ...]] = {}
        self.path: Path = ()
        self.file = file
        self.caller: SourcePlace | None = None
        self._condition: Written | None = None
        self._order = count()
        self.views: set[WrittenAccess] = set()
        self._stores: Counter[Sum] = Counter()

    @abstractmethod
    def call(self, call: Expression) -> Evaluated:
        """Returns the value of a call."""

    def evaluate(self, expression: Expression) -> Evaluated:
        op, operands = expression.op, expression.operands
        match op:
            case "number":
                return Evaluated(Sum((), expression.number))
            case "name":
                name = expression.name
                return self.values.get(name) or Evaluated(self.symbols.named(name, Symbol(Origin.CONSTANT, name)))
            case "member":
                return self._member(expression)
            case "element":
                return self._element(expression)
            case "address":
                return self._address(operands[0])
            case "call":
                return self.call(expression)
            case "keyword":
                return self.evaluate(operands[0])
            case "tuple":
                return self.tuple_of([self.evaluate(item) for item in operands])
            case "cast":
                return self._cast(self.evaluate(operands[0]), expression.type)
            case "select":
                return self._select(*operands)
            case "=":
                return self.assign(operands[0], self.evaluate(operands[1]))
            case "postfix":
                before = self.evaluate(operands[0].operands[0])
                self.evaluate(operands[0])
                return before
            case "&&" | "||":
                return self._short_circuit(expression)
        if op in _COMPARISONS:
            return self._comparison(expression)
        return self._arithmetic(expression, [self.evaluate(operand) for operand in operands])

    def assign(self, target: Expression, value: Evaluated) -> Evaluated:
        if target.op == "name":
            if value.items and value.number == value.items[0].number:
                value = value.items[0]
            if (old := self.values.get(target.name)) is not None:
                self.trace.replacements.append(Replacement(old.number, value.number, self.path))
            declared = self.declared.get(target.name)
            is_typed = declared is not None and declared.type is not Type.OTHER
            self.values[target.name] = value._replace(type=declared.type) if declared and is_typed else value
        elif target.op == "tuple":
            for position, item in enumerate(target.operands):
                self.assign(item, self._item(value, position))
        elif target.op == "element":
            array, *subscripts = map(self.evaluate, target.operands)
            self.write("store", target.written, array, subscripts, [value])
        elif target.op == "member" and target.operands[0].op == "name":
            owner = self.evaluate(target.operands[0])
            self._as_view(owner)
            if self._is_in_an_element(target, owner):
                self.write("store", target.written, owner, [Evaluated(Sum())], [value])
            else:
                self.assign(target.operands[0], self.opaque(None, [owner, value]))
        elif target.op == "member":
            self.assign(target.operands[0], value)
        else:
            self.use(value)
        return value

    def place(self, written: Written) -> SourcePlace:
        return SourcePlace(written, self.file, self.caller)

    def use(self, *values: Evaluated) -> None:
        for load, conditions in (load for value in values for load in value.loads):
            load.uses.append((*self.path, *conditions))

    def opaque(self, operation: object, operands: Sequence[Evaluated]) -> Evaluated:
        """Equal operations on equal operands give one symbol. An operation of None is like no other."""
        numbers = tuple(operand.number for operand in operands)
        key = None if operation is None else (operation, numbers)
        return Evaluated(self.symbols.computed(key, numbers), self.loads_of(operands))

    def loads_of(self, values: Iterable[Evaluated]) -> tuple[Load, ...]:
        loads = tuple({id(load): load for value in values for load in value.loads}.values())
        if len(loads) <= _MOST_LOADS:
            return loads
        self.use(Evaluated(Sum(), loads))
        return ()

    def tuple_of(self, items: Sequence[Evaluated]) -> Evaluated:
        return self.opaque("tuple", items)._replace(items=tuple(items))

    def choice(self, test: Condition, then: Evaluated, otherwise: Evaluated) -> Evaluated:
        if then is otherwise:
            return then
        if isinstance(test, Comparison) and test.outcome is not None:
            return then if test.outcome else otherwise
        common = [load for load in then.loads if any(load is other for other in otherwise.loads)]
        shared = set(map(id, common))
        arms = [Evaluated(Sum(), tuple(common))]
        for arm, condition in ((then, test), (otherwise, negated(test))):
            own = arm._replace(loads=tuple(load for load in arm.loads if id(load) not in shared))
            arms.append(own._replace(loads=own.only_if(conjuncts(condition))))
        if then.number == otherwise.number:
            return then._replace(loads=self.loads_of(arms))
        chosen = self.opaque(None, arms)._replace(type=then.type)
        if then.condition is None and otherwise.condition is None and (then.number.terms or otherwise.number.terms):
            return chosen
        return chosen._replace(condition=self._capped(either((test, then.truth), (negated(test), otherwise.truth))))

    def read(self, written: Written, array: Evaluated, subscripts: Sequence[Evaluated]) -> Evaluated:
        access = self._access("load", written, array, subscripts)
        varies = any(self.symbols.varying(number) for number in (access.array, *access.subscripts))
        key = access.array, access.subscripts, self._stores[access.array]
        number = self.symbols.named(key, Symbol(Origin.LOADED, varies=varies))
        loads = (access, ()), *self.loads_of([array, *subscripts])
        return Evaluated(number, loads, element=access if self._has_views else None)

    def write(
        self,
        action: Action,
        written: Written,
        array: Evaluated,
        subscripts: Sequence[Evaluated],
        values: Sequence[Evaluated],
    ) -> None:
        access = self._access(action, written, array, subscripts)
        access.stores_a_constant = not any(value.loads or self.symbols.varying(value.number) for value in values)
        self._stores[access.array] += 1
        self.use(array, *subscripts)
        for load, conditions in self.loads_of(values):
            load.stores.append((access, conditions))

    def test(self, comparison: Comparison, written: Written, *, is_clamp: bool = False) -> None:
        if self.symbols.varying(comparison.difference):
            place, order = self.place(written), next(self._order)
            self.trace.tests.append(WrittenTest(comparison, place, self.path, order, self._condition, is_clamp))

    def extent(self, array: Evaluated, axis: int | None) -> Evaluated:
        symbol = self.symbols.alone(array.number) or Symbol(Origin.COMPUTED)
        extent = Symbol(Origin.EXTENT, symbol.name, axis, symbol.position)
        return Evaluated(self.symbols.extent(array.number, extent))

    def _capped(self, condition: Condition) -> Condition:
        """Replaces a huge condition with a test of a computed symbol, which may limit any index that it mentions."""
        if size_of(condition) <= _LARGEST_CONDITION:
            return condition
        differences = (comparison.difference for comparison in comparisons_in([condition]))
        return Comparison(self.symbols.computed(None, differences), "!=")

    def _access(
        self, action: Action, written: Written, array: Evaluated, subscripts: Sequence[Evaluated]
    ) -> WrittenAccess:
        numbers = [item.number for subscript in subscripts for item in subscript.items or (subscript,)]
        if view := self._as_view(array):
            base, numbers = view.array, [*view.subscripts, *numbers]
        else:
            base = self._base(array.number)
            numbers[0] = numbers[0].plus(array.number.plus(base, -1))
        place, order, extents = self.place(written), next(self._order), self.extents.get(base, ())
        access = WrittenAccess(action, base, tuple(numbers), extents, place, self.path, order, self._condition)
        self.trace.accesses.append(access)
        return access

    def _as_view(self, value: Evaluated) -> WrittenAccess | None:
        """Notes that the subscripting which gave this value touched no memory."""
        if value.element is not None:
            self.views.add(value.element)
        return value.element

    def _base(self, pointer: Sum) -> Sum:
        """Returns the array that a pointer is an offset from. Triton declares no pointers, and lists them first."""
        atoms = [atoms[0] for atoms, scale in pointer.terms if len(atoms) == 1 and scale == 1]
        arrays = [atom for atom in atoms if self.symbols[atom].is_pointer]
        if self.is_python:
            arrays = [atom for atom in atoms if self.symbols[atom].origin is Origin.PARAMETER]
        return Sum((((min(arrays),), 1),)) if arrays else pointer

    def _element(self, element: Expression) -> Evaluated:
        owner = element.operands[0]
        if self.is_python and owner.op == "element":
            return self._element(element._replace(operands=(*owner.operands, *element.operands[1:])))
        array, *subscripts = map(self.evaluate, element.operands)
        if not subscripts:
            return array
        if array.items and not subscripts[0].number.terms:
            return self._item(array, subscripts[0].number.constant)
        return self.read(element.written, array, subscripts)

    def _item(self, values: Evaluated, position: int) -> Evaluated:
        return values.items[position] if 0 <= position < len(values.items) else self.opaque(position, [values])

    def _member(self, member: Expression) -> Evaluated:
        owner = member.operands[0]
        if owner.name in _BUILT_INS and member.name in _AXES:
            index = self.symbols.built_in(_BUILT_INS[owner.name], _AXES.index(member.name))
            return Evaluated(index, type=Type.OTHER if self.is_python else Type.UNSIGNED)
        value = self.evaluate(owner)
        if self._is_in_an_element(member, value):
            value = self.read(member.written, value, [Evaluated(Sum())])
        if member.name not in ("real", "imag"):
            self._as_view(value)
        if self.is_python and member.name == "size":
            return self.extent(value, None)
        if self.is_python and member.name == "shape":
            return self.tuple_of([self.extent(value, axis) for axis in range(4)])
        symbol = self.symbols.alone(value.number)
        if symbol is None or symbol.origin not in (Origin.PARAMETER, Origin.CONSTANT):
            return self.opaque(member.name, [value])
        field = Symbol(symbol.origin, f"{symbol.name}.{member.name}")
        return Evaluated(self.symbols.named((member.name, value.number), field))

    def _is_in_an_element(self, member: Expression, owner: Evaluated) -> bool:
        """True for `p->x` where `p` moves through an array. One that all threads share leads to their parameters."""
        return member.type is Type.POINTER and bool(self.symbols.varying(owner.number))

    def _address(self, target: Expression) -> Evaluated:
        if target.op == "name" and target.name in self.values and target.name in self.declared:
            # Whoever has the address may change the variable.
            self.use(self.values[target.name])
            self.values[target.name] = self.opaque(None, [self.values[target.name]])
        if target.op == "member":
            return self.opaque(target.name, [self._address(target.operands[0])])
        if target.op != "element":
            return self.opaque("address", [self.evaluate(target)])
        parts = [self.evaluate(operand) for operand in target.operands]
        if len(parts) != 2:
            return self.opaque("address", parts)
        return Evaluated(parts[0].number.plus(parts[1].number), self.loads_of(parts), Type.POINTER)

    def _cast(self, value: Evaluated, type: Type) -> Evaluated:
        """A pointer of another type counts other elements, so it is another array."""
        if type is not Type.POINTER:
            return value._replace(type=type)
        symbol = self.symbols.alone(value.number)
        if symbol is None or symbol.origin is not Origin.PARAMETER:
            return self.opaque("cast", [value])
        return Evaluated(self.symbols.named(("cast", value.number), symbol._replace(position=None)), type=type)

    def _select(self, test: Expression, *arms: Expression) -> Evaluated:
        tested, before, values = self.evaluate(test), self.path, []
        for arm, condition in zip(arms, (tested.truth, negated(tested.truth)), strict=True):
            self.path = (*before, *conjuncts(condition))
            values.append(self.evaluate(arm))
        self.path = before
        return self.selected(tested, *values)

    def selected(self, test: Evaluated, then: Evaluated, otherwise: Evaluated) -> Evaluated:
        chosen = self.choice(test.truth, then, otherwise)
        return chosen._replace(loads=self.loads_of([test, chosen]))

    def _short_circuit(self, expression: Expression) -> Evaluated:
        before, outer, values = self.path, self._condition, []
        self._condition = outer or expression.written
        for operand in expression.operands:
            values.append(self.evaluate(operand))
            self.path += conjuncts(values[-1].truth if expression.op == "&&" else negated(values[-1].truth))
        self.path, self._condition = before, outer
        return self._junction(values, expression.written, needs_all=expression.op == "&&")

    def _junction(self, values: Sequence[Evaluated], written: Written, *, needs_all: bool) -> Evaluated:
        """An operand matters only where none of the others decides."""
        undecided = [conjuncts(value.truth if needs_all else negated(value.truth)) for value in values]
        mattering = []
        for position, value in enumerate(values):
            others = tuple(part for other, path in enumerate(undecided) if other != position for part in path)
            mattering.append(value._replace(loads=value.only_if(others)))
        condition = joined((value.truth for value in values), needs_all=needs_all, written=written)
        return self.opaque(needs_all, mattering)._replace(condition=self._capped(condition))

    def _comparison(self, expression: Expression) -> Evaluated:
        first, second = expression.operands
        if first.op in _COMPARISONS[:4] and first.op[0] == expression.op[0] and not self.is_python:
            low, middle, high = map(self.evaluate, (*first.operands, second))
            links = compared(low.number, first.op, middle.number), compared(middle.number, expression.op, high.number)
            links = links[0]._replace(flaw=Flaw.CHAINED), links[1]._replace(flaw=Flaw.CHAINED)
            for link in links:
                self.test(link, expression.written)
            return self.opaque(None, [low, middle, high])._replace(condition=joined(links, needs_all=True))
        sides = self.evaluate(first), self.evaluate(second)
        if expression.op in ("<", ">=") and first.op == "tuple" and sides[1].items:
            return self._tuple_comparison(expression, *sides)
        comparison = compared(sides[0].number, expression.op, sides[1].number)
        for zero in (0, 1):
            is_sign_test = (expression.op, zero) in _SIGNED_ZERO_TESTS and sides[zero].number == Sum()
            if is_sign_test and sides[1 - zero].type is Type.UNSIGNED:
                comparison = comparison._replace(flaw=Flaw.UNSIGNED, outcome="=" in expression.op)
        comparison = comparison._replace(is_unsigned=any(side.type is Type.UNSIGNED for side in sides))
        self.test(comparison, expression.written)
        return self.opaque(expression.op, sides)._replace(condition=comparison)

    def _tuple_comparison(self, expression: Expression, indices: Evaluated, shape: Evaluated) -> Evaluated:
        """Python's `(x, y) < a.shape` is decided by the first pair that differs, so one index in range is enough."""
        pairs = zip(indices.items, shape.items, strict=False)
        bounds = [compared(index.number, "<", extent.number) for index, extent in pairs]
        for bound in bounds:
            self.test(bound, expression.written)
        is_below = joined(bounds, needs_all=False, written=expression.written)
        condition = is_below if expression.op == "<" else negated(is_below)
        return self.opaque(expression.op, [indices, shape])._replace(condition=condition)

    def _arithmetic(self, expression: Expression, operands: list[Evaluated]) -> Evaluated:
        op, number = expression.op, None
        are_conditions = any(operand.condition is not None for operand in operands)
        if op == "!" or (op == "~" and are_conditions):
            return self.opaque(op, operands)._replace(condition=negated(operands[0].truth))
        if op in ("&", "|") and are_conditions:
            return self._junction(operands, expression.written, needs_all=op == "&")
        if len(operands) == 2:
            left, right = (operand.number for operand in operands)
            if op in ("+", "-"):
                number = left.plus(right, 1 if op == "+" else -1)
            elif op == "*":
                number = left.times(right)
            elif op == "<<" and not right.terms and 0 <= right.constant < 32:
                number = Sum().plus(left, 1 << right.constant)
        if number is None or not number.is_small:
            return self.opaque(expression.written.text if op == "unknown" else op, operands)
        types = {operand.type for operand in operands}
        widest = next((type for type in (Type.POINTER, Type.LONG, Type.UNSIGNED, Type.SIGNED) if type in types), None)
        return Evaluated(number, self.loads_of(operands), widest or Type.OTHER)
