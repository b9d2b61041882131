"""What each parameter and each loaded value is to the kernel, told by the instructions that use it.

PTX often loads untyped bits, and a wrong kind hides faults: floats that are read as integers all but vanish in a sum.
"""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from ptxlint.analysis.cases.randomness import is_xorshift_seed
from ptxlint.analysis.ir.values import MOVES, Value, inside, is_arithmetic
from ptxlint.analysis.ir.walk import behind, data_of, walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.dependence import ON_CHIP
from ptxlint.ptx.opcodes import Kind

_MOST_FOLLOWED = 32
_NARROWEST_FIELD = 8


class Meaning(Enum):
    POINTER = auto()
    REAL = auto()
    INTEGER = auto()
    SHIFT = auto()
    """The logarithm of a size."""
    DISTANCE = auto()
    """It is xor-ed with the thread's index to find a partner, as in a butterfly or a bitonic sort."""
    FIELDS = auto()
    """Several numbers in one word, or a seed: all of its bits count."""
    ROW_START = auto()
    """An element of an ascending array, whose neighbours bound a loop, as in a sparse matrix."""


class Use(NamedTuple):
    meaning: Meaning
    bits: int
    """Of one number. A pair of floats may be loaded as one wider value."""


class Uses:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._uses: dict[Value, Use] = {}
        self._after_storing: dict[Value, Use | None] = {}

    def of(self, value: Value) -> Use:
        """What nothing uses but to store it is taken for a float."""
        if value not in self._uses:
            self._uses[value] = self._use(value)
        return self._uses[value]

    def _use(self, value: Value) -> Use:
        bits = max(value.opcode.bits, 8)
        # Two words of a generator's state are neighbours too, and both decide when a rejection loop ends.
        if value in self._row_starts and not is_xorshift_seed(self._kernel, self._copies(value)):
            return Use(Meaning.ROW_START, bits)
        use = self._in_registers(value) or self._through_memory(value)
        if use is None:
            return Use(Meaning.REAL if bits > 8 else Meaning.INTEGER, min(bits, 64))
        if use.meaning is Meaning.POINTER and bits < 64:
            return Use(Meaning.INTEGER, bits)
        is_real = use.meaning is Meaning.REAL and bits > 8
        return Use(use.meaning, min(use.bits if is_real else 64, bits))

    def is_setting(self, load: Value) -> bool:
        """True if every thread reads one fixed place, as with a `__constant__` size. It is like a parameter."""
        address = self._kernel.accesses_of[load][0].base
        parts = behind(address, lambda value: value.opcode.kind is Kind.PURE, _MOST_FOLLOWED)
        return all(part.op in ("param", "symbol", "const") or part.opcode.kind is Kind.PURE for part in parts)

    def most_elements(self, index: Value) -> int | None:
        """Returns the length of the shortest declared array that the value is an index of."""
        kernel, scales, lengths = self._kernel, {index: 1}, []

        def scaled_users(value: Value) -> Iterator[Value]:
            for user in kernel.users[value]:
                if factor := _factor(user, value):
                    scales.setdefault(user, scales[value] * factor)
                    yield user

        for value in walk([index], scaled_users, _MOST_FOLLOWED):
            for access in (access for user in kernel.users[value] for access in kernel.accesses_of.get(user, ())):
                variable = kernel.pointers.variable(value) if inside(access.base) is value else None
                if variable and variable.size >= scales[value]:
                    lengths.append(variable.size // scales[value])
        return min(lengths, default=None)

    @cached_property
    def last_indices(self) -> dict[Value, int]:
        """The largest number of each parameter that picks from a declared table, as in `counts[level]`."""
        kernel, found = self._kernel, dict[Value, int]()
        for access in kernel.accesses:
            table = kernel.pointers.variable(access.base) if access.space in ("const", "global") else None
            if table is None:
                continue
            address = kernel.addresses.at(access)
            room = table.size - address.constant - access.size
            terms = [(kernel.addresses.values_in([term]), term[1]) for term in address.terms]
            match sorted(terms, key=lambda term: term[1]):
                case [([start], 1), ([index], scale)] if (start.op, index.op) == ("symbol", "param") and room >= 0:
                    found[index] = min(found.get(index, room), room // scale)
        return found

    def _copies(self, value: Value) -> list[Value]:
        def moved(source: Value) -> Iterator[Value]:
            for user in self._kernel.users[source]:
                operands = user.args[:1] if user.op == "shfl" else data_of(user)
                if user.op in MOVES and source in map(inside, operands):
                    yield user

        is_moved = any(user.op in MOVES for user in self._kernel.users[value])
        return list(walk([value], moved, _MOST_FOLLOWED)) if is_moved else [value]

    def _in_registers(self, value: Value) -> Use | None:
        kernel, copies = self._kernel, self._copies(value)
        if not kernel.array_addresses.isdisjoint(copies):
            return Use(Meaning.POINTER, 64)
        users = [user for copy in copies for user in kernel.users[copy]]
        if typed := next((user.opcode for user in (value, *users) if user.opcode.is_float), None):
            return Use(Meaning.REAL, 16 if "16" in typed.type else max(typed.bits, 16))
        users = [user for user in users if user.op not in MOVES and not self._only_stores(user, copies)]
        if not users:
            return None
        if self._is_shift(value):
            return Use(Meaning.SHIFT, 64)
        if value.op == "param" and any(map(_finds_a_partner, users)):
            return Use(Meaning.DISTANCE, 64)
        uses_all_bits = any(map(_takes_a_field, users)) or is_xorshift_seed(kernel, copies)
        return Use(Meaning.FIELDS if uses_all_bits else Meaning.INTEGER, 64)

    def _only_stores(self, user: Value, copies: list[Value]) -> bool:
        return user.op == "st" and inside(user.args[0]) not in copies

    def _through_memory(self, value: Value) -> Use | None:
        """The first use of what is loaded again from the on-chip variable that the value goes to."""
        kernel = self._kernel
        stores = [user for copy in self._copies(value) for user in kernel.users[copy]]
        for store in (value, *stores):
            for access in kernel.accesses_of.get(store, ()):
                if access.kind is Kind.STORE and access.space in ON_CHIP:
                    loads = kernel.dependence.loads_for(access)
                    later = (load.value for load in loads if load.value.order > store.order)
                    return next(filter(None, map(self._of_reloaded, later)), None)
        return None

    def _of_reloaded(self, load: Value) -> Use | None:
        if load not in self._after_storing:
            self._after_storing[load] = self._in_registers(load)
        return self._after_storing[load]

    def _is_shift(self, value: Value) -> bool:
        def offsets(source: Value) -> Iterator[Value]:
            for user in self._kernel.users[source]:
                if user.op == "cvt" or (user.op in ("add", "sub") and any(arg.op == "const" for arg in user.args)):
                    yield user

        amounts = set(walk([value], offsets, _MOST_FOLLOWED))
        shifts = (user for amount in amounts for user in self._kernel.users[amount] if user.op in ("shl", "shr"))
        return any(shift.args[1] in amounts for shift in shifts)

    @cached_property
    def _row_starts(self) -> set[Value]:
        kernel, found = self._kernel, set[Value]()
        for loop in kernel.graph.loops:
            for condition in filter(None, (block.condition for block in loop.exits)):
                sources = behind(condition, is_arithmetic, 2 * _MOST_FOLLOWED)
                loads = [access for source in sources for access in kernel.accesses_of.get(source, ())]
                loads = [load for load in loads if load.space not in ("shared", "local") and load.size >= 4]
                for one, other in combinations(loads, 2):
                    distance = kernel.addresses.at(one).plus(kernel.addresses.at(other), -1)
                    if not distance.terms and abs(distance.constant) == one.size and not one.value.opcode.is_float:
                        found |= {one.value, other.value}
        return found


def accumulations(kernel: Kernel) -> list[Value]:
    """Returns the shared stores of a float that is combined with one from shared memory, as in a reduction.

    Invented data may all underflow or overflow on the way. Such a store then changes nothing, though a real one does.
    """
    shared = [access for access in kernel.accesses if access.space == "shared"]
    loads = {access.value for access in shared if access.kind is Kind.LOAD}
    return [
        store.value
        for store in shared
        for data in store.data[:1]
        if data.op in ("add", "min", "max") and data.opcode.is_float and not loads.isdisjoint(data.args)
    ]


def _factor(user: Value, operand: Value) -> int | None:
    """How much an address moves when `operand` grows by 1. None if that is not constant."""
    if user.op in ("add", "cvta", "phi") or (user.op == "cvt" and not user.opcode.is_float):
        return 1
    if user.op == "mad" and inside(user.args[2]) is operand:
        return 1
    if user.op in ("mul", "mad", "shl") and user.args[1].op == "const" and "hi" not in user.opcode.qualifiers:
        number = user.args[1].number
        return 1 << (number & 63) if user.op == "shl" else abs(number)
    return None


def _finds_a_partner(user: Value) -> bool:
    """True for an `xor` with the thread's index."""
    return user.op == "xor" and any(part.name.startswith("%tid") for part in behind(user, is_arithmetic, 8))


def _takes_a_field(user: Value) -> bool:
    """A shift that leaves only the sign is part of a division."""
    if user.op in ("shr", "bfe") and user.args[1].op == "const":
        return _NARROWEST_FIELD <= user.args[1].number < user.opcode.bits - 1
    return user.op in ("prmt", "dp4a", "dp2a")
