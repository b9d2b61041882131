"""How loaded data picks the element of an access: through a list of indices, or through a bin that many values share.

    out[order[i]]                         a list: its indices may all differ
    hist[(int)(x[i] * scale)]             a bin: rounding, a remainder, a quotient or a search drops part of the value
    hist[row * bins + key[i] % bins]      a bin, at a position that the thread's indices give

The address is followed back through the steps that keep different numbers apart. A clamp counts as one, since it
mostly guards a list, and so does a quotient that stands beside the remainder of the same number.
"""

from collections.abc import Hashable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from ptxlint.analysis.faults.sharing import is_common, is_computed, is_data
from ptxlint.analysis.ir.values import Value, inside, is_special, whole
from ptxlint.analysis.ir.walk import behind, data_of, walk
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.ptx.opcodes import Kind

_WIDEST_BIN_MASK = 23
"""A mask of more bits clears a flag, or widens an index."""
_NARROWEST_PACKED_INDEX = 16
"""A field of this many bits in a loaded word is an index that shares the word with flags, or with another."""
_MOST_STEPS_OF_A_QUOTIENT = 24
_MOST_NESTED_TABLES = 8
"""An index that comes through more loads than this follows links, and counts as a list."""
_KEEP_APART = frozenset(
    ("add", "sub", "mul", "mad", "shl", "or", "xor", "neg", "not", "abs", "min", "max", "cvt", "cvta", "selp", "phi")
)


class Binning(Enum):
    ROUNDING = auto()
    REMAINDER = auto()
    QUOTIENT = auto()
    COMPARISON = auto()
    """Tests of the data choose it, as in a search."""


class Key(NamedTuple):
    lists: frozenset[Value]
    """The loads whose whole value is part of the index."""
    bins: dict[Value, Binning]
    """The steps that give many values one number."""
    positions: tuple[Value, ...]
    """The parts of the address that no data decides."""
    origins: frozenset[Hashable]
    """Where the `lists` are loaded from. It is equal for an index that the code loads twice."""

    @property
    def binning(self) -> Binning | None:
        """None if a list has a say, since that alone may keep the threads apart."""
        return None if self.lists else min(self.bins.values(), key=lambda binning: binning.value, default=None)

    @property
    def is_data(self) -> bool:
        return bool(self.lists or self.bins)


def key_of(launched: Launched, access: Access, sharers: str, depth: int = 0) -> Key:
    """`sharers` is "shared" for the threads of a block, and "global" for those of the grid.

    `depth` counts the tables that were followed back to reach this access.
    """
    return _Reader(launched, sharers, depth).key(access.base)


class _Reader:
    def __init__(self, launched: Launched, sharers: str, depth: int) -> None:
        self._launched = launched
        self._kernel = launched.kernel
        self._sharers = sharers
        self._depth = depth
        self._lists: set[Value] = set()
        self._bins: dict[Value, Binning] = {}
        self._positions: list[Value] = []

    def key(self, address: Value) -> Key:
        steps = list(walk([inside(address)], lambda value: map(inside, self._read(value))))
        self._kernel.budgets["races"].spend(len(steps))
        quotients, remainders = self._loads_of(Binning.QUOTIENT), self._loads_of(Binning.REMAINDER)
        lists = frozenset(self._lists | quotients & remainders)
        return Key(lists, self._bins, tuple(self._positions), frozenset(map(self._origin, lists)))

    def _origin(self, index: Value) -> Hashable:
        loads = self._kernel.accesses_of.get(index)
        return self._kernel.addresses.at(loads[0])[:2] if loads else index

    def _read(self, value: Value) -> Sequence[Value]:
        """Notes what the value is to the index, and returns the operands to go on with."""
        if value.op == "const" or is_sign_correction(value):
            return ()
        if value.op in ("cvta", "add", "mad") and self._kernel.pointers.of(value) and not self._varies(value):
            return value.args
        if not self._varies(value):
            self._positions.append(value)
            return ()
        if not is_computed(whole(value)):
            return self._read_load(value)
        if binning := _binning(value):
            if binning is not Binning.ROUNDING and _has_thread_index(value):
                self._lists |= self._loads(value)
            self._bins[value] = binning
            return ()
        if any(map(self._varies, _choosers(self._kernel, value))):
            self._bins[value] = Binning.COMPARISON
            return data_of(value)
        if value.op in _KEEP_APART or value.op in ("and", "shr"):
            return data_of(value)
        self._lists.add(value)
        return ()

    def _read_load(self, load: Value) -> Sequence[Value]:
        """An index may be staged on the chip, or be looked up in a table by a bin."""
        access = next(iter(self._kernel.accesses_of.get(whole(load), ())), None)
        if access is not None and access.kind is Kind.LOAD and access.space in ("shared", "local"):
            stores = self._kernel.dependence.stores_for(access)
            if staged := [data for store in stores for data in store.data if self._varies(data)]:
                return staged
        if access is not None and access.kind is Kind.LOAD and self._is_a_table(access):
            return [access.base]
        self._lists.add(load)
        return ()

    def _is_a_table(self, load: Access) -> bool:
        """True if a bin or a byte picks the element. It then has no more different values than those do."""
        sources = [source for source in behind(load.base, is_computed) if not is_computed(source)]
        is_in_a_cycle = any(source.order >= load.value.order for source in sources)
        if not sources or is_in_a_cycle or load.space != "global" or self._depth == _MOST_NESTED_TABLES:
            return False
        key = self._launched.once(key_of, load, self._sharers, self._depth + 1)
        is_by_bytes = bool(key.lists) and all(index.opcode.bits == 8 for index in key.lists)
        return (is_by_bytes or key.binning is not None) and not any(map(_has_thread_index, key.positions))

    def _loads_of(self, binning: Binning) -> set[Value]:
        return {load for step, own in self._bins.items() if own is binning for load in self._loads(step)}

    def _loads(self, value: Value) -> set[Value]:
        loads = (source for source in behind(value, is_computed) if not is_computed(source))
        return {load for load in loads if not is_common(self._launched, load, self._sharers)}

    def _varies(self, value: Value) -> bool:
        return self._launched.once(_depends_on_data, inside(value), self._sharers)


def _depends_on_data(launched: Launched, value: Value, sharers: str) -> bool:
    """As `is_data`, but data may also choose between values, or end the loop that computes one."""
    if launched.once(is_data, value, sharers):
        return True
    choosers = (chooser for step in behind(value, is_computed) for chooser in _choosers(launched.kernel, step))
    return any(launched.once(is_data, chooser, sharers) for chooser in choosers)


def _has_thread_index(value: Value) -> bool:
    """True for `(head[b] + threadIdx.x) % size`, where the loaded number only says where the threads' slots begin."""
    return any(is_special(source, "%tid") for source in behind(value, is_computed))


def _choosers(kernel: Kernel, value: Value) -> Sequence[Value]:
    if value.op == "selp":
        return value.args[2:]
    if value.op != "phi":
        return ()
    loop = value.block.loop
    return kernel.gates.leaving(loop) if loop and value.is_loop_phi else kernel.gates.choosers(value)


def _binning(value: Value) -> Binning | None:
    op, code = value.op, value.opcode
    if op == "cvt" and code.is_float:
        return Binning.ROUNDING
    if op in ("rem", "bfe", "prmt") or (op == "and" and not _keeps_an_index(value)) or _subtracts_a_multiple(value):
        return Binning.REMAINDER
    if op in ("div", "clz", "bfind", "popc") or "hi" in code.qualifiers or (op == "shr" and not _extends(value)):
        return Binning.QUOTIENT
    return Binning.COMPARISON if op in ("set", "setp") else None


def wrapped_index(launched: Launched, access: Access) -> Value | None:
    """Returns the `i % n` of an address that depends on the thread's index in the grid, `i`, in no other way.

    With an offset, as in `(i + shift) % n`, it is a rotation, and does not count.
    """
    steps = list(behind(access.base, lambda step: is_computed(step) and _binning(step) is not Binning.REMAINDER))
    remainders = [step for step in steps if _binning(step) is Binning.REMAINDER and not is_sign_correction(step)]
    if not remainders or any(is_special(step, "%tid.x", "%ctaid.x") for step in steps):
        return None
    if launched.once(is_data, access.base, "global"):
        return None
    return remainders[0] if all(_is_grid_index(launched.kernel, dividend_of(step)) for step in remainders) else None


def dividend_of(remainder: Value) -> Value:
    return inside(remainder.args[2 if remainder.op == "mad" else 0])


def _is_grid_index(kernel: Kernel, index: Value) -> bool:
    number = kernel.addresses.expanded(index)
    factors = kernel.addresses.values_in(number.terms)
    has_block = any(is_special(factor, "%ctaid.x") for factor in factors)
    return has_block and not number.constant and all(factor.op == "special" for factor in factors)


def _keeps_an_index(masking: Value) -> bool:
    number, mask = masking.args
    if mask.op != "const":
        return False
    bits = (mask.number % (1 << masking.opcode.bits)).bit_count()
    loads = (source for source in behind(number, lambda step: step.op in ("cvt", "part")) if source.op == "ld")
    return bits > _WIDEST_BIN_MASK or any(bits >= min(load.opcode.bits, _NARROWEST_PACKED_INDEX) for load in loads)


def _extends(shift: Value) -> bool:
    """Clang widens a signed index with a shift left and a shift right."""
    number = inside(shift.args[0])
    if number.op != "shl" or not number.args[1].op == shift.args[1].op == "const":
        return False
    return number.args[1].number >= shift.args[1].number


def _subtracts_a_multiple(value: Value) -> bool:
    """True for `x - x / n * n`, which is how compilers write most remainders."""
    if value.op == "sub":
        number, multiple = value.args
    elif value.op == "mad" and value.args[1].op == "const" and value.args[1].number < 0:
        multiple, _, number = value.args
    else:
        return False
    return inside(number) in behind(multiple, is_computed, _MOST_STEPS_OF_A_QUOTIENT)


def is_sign_correction(value: Value) -> bool:
    """True for a copy of a number's sign, or a mask by one, as in a signed division and Numba's negative indices."""
    shifts = map(inside, value.args) if value.op == "and" else [value]
    return any(
        shift.op == "shr" and shift.args[1].op == "const" and shift.args[1].number == shift.opcode.bits - 1
        for shift in shifts
    )
