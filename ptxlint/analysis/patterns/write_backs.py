"""Which stores write back, on one side of a condition, the very bytes that were there.

    old = ld [a + i]        The stored data is followed back, byte range by byte range, through selects, joins, packing
    new = selp x, old, p    and conversions that lose nothing. The load may also be of a selected address, of which the
    st [a + i], new         store's own is one.

A minimum, a maximum or a blend by flags is such a select too. It is an update, and no write-back, if the old value also
feeds another side. Where it feeds a condition, the load stays and only the store can be saved.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from math import inf
from typing import NamedTuple

from ptxlint.analysis.ir.blends import blend_of
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value, whole
from ptxlint.analysis.ir.walk import computed_from, walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.affine import arms_of
from ptxlint.analysis.memory.aliasing import Overlap, is_ordinary
from ptxlint.ptx.opcodes import Kind

_MOST_INPUTS = 400
_EXTREMES = ("min", "max")
_CHANGES_NUMBERS = frozenset(("rni", "rzi", "rmi", "rpi", "sat", "relu"))


class ChangeTest(Enum):
    """What decides whether an element changes."""

    OTHER_DATA = auto()
    OLD_AGAINST_DATA = auto()
    """A running minimum or maximum."""
    OLD_AGAINST_BOUND = auto()
    """A clamp to constants or parameters."""
    OLD_IS_NOT_FINITE = auto()
    """A NaN or an infinity is replaced."""


class WriteBack(NamedTuple):
    store: Access
    load: Access
    is_load_needed: bool
    """True if the old value has another use, so a condition would save only the store."""
    test: ChangeTest
    compares_floats: bool


class _Sources:
    """What one store's data is chosen from."""

    def __init__(self) -> None:
        self.old: list[Access] = []
        self.new: list[Value] = []
        self.choices: list[Value] = []
        self.carriers: set[Value] = set()
        """The values between the loads and the store."""


def find_write_backs(kernel: Kernel) -> Iterator[WriteBack]:
    loads = {access.value: access for access in kernel.accesses if access.kind is Kind.LOAD}
    finder = _Finder(kernel, loads)
    for store in kernel.accesses:
        is_plain_store = store.kind is Kind.STORE and store.space in ("global", "shared") and store.is_plain
        if is_plain_store and store.data and not store.is_async and (write_back := finder.write_back(store)):
            yield write_back


class _Finder:
    def __init__(self, kernel: Kernel, loads: dict[Value, Access]) -> None:
        self._kernel = kernel
        self._loads = loads

    def write_back(self, store: Access) -> WriteBack | None:
        """Each field of a vector must be able to keep its old value, or the store is needed anyway."""
        sources, size = _Sources(), store.value.opcode.bits // 8
        pending = [(field, index * size, size) for index, field in enumerate(store.data)]
        while pending:
            value, offset, size = pending.pop()
            if value.op == "pack" and size >= len(value.args) > 1:
                sources.carriers.add(value)
                size //= len(value.args)
                pending += [(part, offset + index * size, size) for index, part in enumerate(value.args)]
            elif not self._may_keep(store, value, offset, size, sources):
                return None
        if not sources.choices or self._feeds(store, sources, sources.new):
            return None
        if (test := self._test(store, sources)) is None:
            return None
        users, own = self._kernel.users, sources.carriers | {store.value}
        is_needed = any(user not in own for value in sources.carriers for user in users[value] if user.op != "part")
        conditions = (condition for choice in sources.choices for condition in self._conditions(choice))
        deciding = [*sources.choices, *(value for condition in conditions for value in comparisons(condition))]
        compares_floats = any(value.opcode.is_float for value in deciding)
        return WriteBack(store, sources.old[0], is_needed or test is not ChangeTest.OTHER_DATA, test, compares_floats)

    def _may_keep(self, store: Access, field: Value, offset: int, size: int, sources: _Sources) -> bool:
        def passed_on(value: Value) -> Sequence[Value]:
            return _sides(value) or (value.args[:1] if _loses_nothing(value, size) else ())

        receivers: dict[Value, list[Value]] = defaultdict(list)
        kept = []
        for value in walk([field], passed_on):
            self._kernel.budgets["stores"].spend(1)
            if _sides(value):
                sources.choices.append(value)
            if sides := passed_on(value):
                for side in sides:
                    receivers[side].append(value)
            elif carriers := self._old_value(store, value, offset, size, sources):
                sources.carriers.update(carriers)
                kept.append(value)
            else:
                sources.new.append(value)
        sources.carriers.update(walk(kept, lambda value: receivers[value]))
        return bool(kept)

    def _old_value(self, store: Access, value: Value, offset: int, size: int, sources: _Sources) -> list[Value]:
        """The values that bring `value` from memory, if it is what lay `offset` bytes into the store's place."""
        carriers = [value]
        while value.op in ("part", "unpack"):
            if value.op == "part":
                offset -= value.number * (size if value.args[0].op == "unpack" else value.opcode.bits // 8)
            value = value.args[0]
            carriers.append(value)
        load = self._loads.get(value)
        if load is None or load.size < size or load.space != store.space or not is_ordinary(load):
            return []
        kernel = self._kernel
        if kernel.aliasing.overlap(load, store) is Overlap.IF_ARRAYS_DO:
            return []
        wanted, address = kernel.addresses.at(store).shifted(offset), kernel.addresses.at(load)
        if not address.equals(wanted):
            chosen = (choice for choice, arms in kernel.addresses.choices(address) if any(map(wanted.equals, arms)))
            if (choice := next(chosen, None)) is None:
                return []
            sources.choices.append(choice)
        between = kernel.aliasing.stores_between(load, store)
        overlaps = (kernel.aliasing.overlap(store, other) for other in between or () if other is not store)
        if between is None or not {Overlap.NEVER, Overlap.IF_ARRAYS_DO}.issuperset(overlaps):
            return []
        sources.old.append(load)
        return carriers

    def _test(self, store: Access, sources: _Sources) -> ChangeTest | None:
        """None where about half of the elements change: in a ReLU, and in a step of a reduction or of a sort."""
        conditions = [test for choice in sources.choices for test in self._conditions(choice)]
        extremes = [choice for choice in sources.choices if choice.op in _EXTREMES and choice in sources.carriers]
        if not extremes and not self._feeds(store, sources, conditions):
            return ChangeTest.OTHER_DATA
        tests = [*extremes, *(test for condition in conditions for test in comparisons(condition))]
        if tests and all(map(_tests_for_a_number, tests)):
            return ChangeTest.OLD_IS_NOT_FINITE
        compared = (value for test in tests for value in test.args if value not in sources.carriers)
        rivals = [value for value in compared if not self._is_same_element(value, store)]
        if store.space == "shared" or any(self._is_peer(rival, store) for rival in rivals):
            return None
        inputs = (value for value in computed_from(rivals) if value not in sources.carriers)
        others = (value for value in inputs if not self._is_same_element(value, store))
        if any(whole(value) in self._loads or value.op in ("special", "exit") for value in others):
            return ChangeTest.OLD_AGAINST_DATA
        is_of_sign = all(rival.op == "const" and rival.number == 0 for rival in rivals)
        return None if is_of_sign else ChangeTest.OLD_AGAINST_BOUND

    def _is_peer(self, rival: Value, store: Access) -> bool:
        """True for another element of the store's array, unless data chooses it, as when labels spread in a graph."""
        load, aliasing = self._loads.get(whole(rival)), self._kernel.aliasing
        if load is None or aliasing.identities(load) != aliasing.identities(store):
            return False
        return not any(whole(value) in self._loads for value in computed_from([load.base]))

    def _feeds(self, store: Access, sources: _Sources, starts: list[Value]) -> bool:
        """True if the old value feeds one of `starts`. In doubt, true if anything else uses it."""
        visited = 0
        for value in walk(starts, lambda user: (*user.args, *self._conditions(user)), _MOST_INPUTS):
            self._kernel.budgets["stores"].spend(1)
            visited += 1
            if self._loads.get(value) in sources.old or self._is_same_element(value, store):
                return True
        return visited >= _MOST_INPUTS and any(len(self._kernel.users[value]) > 1 for value in sources.carriers)

    def _is_same_element(self, value: Value, store: Access) -> bool:
        load = self._loads.get(value)
        return load is not None and self._kernel.aliasing.overlap(load, store) is Overlap.EXACTLY

    def _conditions(self, value: Value) -> list[Value]:
        if blend := blend_of(value):
            return [blend.condition]
        if value.op != "phi":
            return value.args[2:] if arms_of(value) else []
        gates = self._kernel.gates.of(value.block) if arms_of(value) else None
        return [gate.condition for gate in gates or ()]


def _sides(value: Value) -> Sequence[Value]:
    """What a select, a join, a blend, a minimum or a maximum chooses between."""
    if blend := blend_of(value):
        return blend.sides
    is_extreme = value.op in _EXTREMES and value.opcode.qualifiers.isdisjoint(("relu", "abs", "xorsign"))
    return value.args if is_extreme and not value.opcode.type.endswith("x2") else arms_of(value)


def _tests_for_a_number(test: Value) -> bool:
    """True for `isnan`, `isinf`, `isfinite` and `x != x`."""
    if test.op != "setp" or not test.opcode.is_float:
        return False
    left, right = test.args[:2]
    return left is right or (right.op == "const" and right.real(test.opcode.bits) == inf)


def _loses_nothing(value: Value, size: int) -> bool:
    """A conversion between integers, or between floats, that keeps `size` bytes as they are."""
    code = value.opcode
    return (
        value.op == "cvt"
        and len(value.args) == 1
        and code.is_float == code.result_type.startswith(("f", "bf"))
        and min(code.bits, code.result_bits) >= 8 * size
        and code.bits != code.result_bits
        and code.qualifiers.isdisjoint(_CHANGES_NUMBERS)
    )
