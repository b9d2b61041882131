"""What a thread's local memory costs, and how much of that each way of avoiding it would save.

A load hits in L1, and is as quick as one from shared memory. A store goes on to L2, and is what costs. The lanes'
arrays are interleaved word by word, so a warp stores a word to four sectors if its lanes agree on the index, and
to up to 32 if they do not.
"""

from enum import Enum, auto
from functools import partial
from itertools import takewhile
from math import ceil, prod
from statistics import fmean

from ptxlint.analysis.cost.demand import SLOTS_A_CYCLE
from ptxlint.analysis.cost.duration import Duration, WarpCycles, saving
from ptxlint.analysis.cost.issue import issue_slots
from ptxlint.analysis.cost.requests import WORD_BYTES
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.patterns.stack import IndexKind, LocalArray, is_indexed, spills
from ptxlint.core.gpu import DEFAULT_SHARED_BYTES
from ptxlint.core.language import Language
from ptxlint.ptx.opcodes import Kind

# The cycles that a warp's access of one word takes on an H200.
_LOAD = 1
_STORE = 8
_SCATTERED_STORE = 48
_SHARED_ACCESS = 1

_LARGEST_IN_SHARED_MEMORY = 192
_LARGEST_IN_REGISTERS = 256
"""In bytes. A larger array would cost more in occupancy than it saves."""


class Cure(Enum):
    ONE_TABLE = auto()
    """All threads read one copy of the constants."""
    READ_IN_PLACE = auto()
    INLINE = auto()
    UNROLL = auto()
    """The indices are loop counters, so unrolled loops have constant ones."""
    SHIFT = auto()
    """A ring buffer's elements move, in place of its index."""
    SHARED_MEMORY = auto()
    SELECT = auto()
    """Each indexed access becomes a select for every element."""
    SHRINK = auto()


def cure_for(launched: Launched, array: LocalArray) -> Cure:
    if array.index_parts is None:
        return Cure.INLINE
    if array.is_table:
        return Cure.ONE_TABLE
    if array.is_parameter_copy:
        return Cure.READ_IN_PLACE
    if array.size > _LARGEST_IN_REGISTERS:
        return Cure.SHRINK
    if array.index_kind is not IndexKind.ANY:
        return Cure.UNROLL if array.index_kind is IndexKind.COUNTERS else Cure.SHIFT
    return Cure.SHARED_MEMORY if _fits_shared_memory(launched, array) else Cure.SELECT


def array_saving(launched: Launched, array: LocalArray) -> float:
    """Returns the share of the kernel's time that the array's cure would save."""
    duration, cure = launched.once(Duration), cure_for(launched, array)
    excess = _excess_iterations(launched, array)

    def weight(block: Block) -> float:
        return 1 / max((factor for loop, factor in excess.items() if block in loop), default=1)

    before = after = duration.weighted(weight)
    for access in array.accesses:
        runs = duration.runs(access.value.block) * weight(access.value.block)
        before = before.plus(WarpCycles(caches=_traffic(launched, access)).times(runs))
        after = after.plus(_replacement(launched, array, access, cure).times(runs))
    for value in _index_arithmetic(launched.kernel, array) if cure is Cure.SHIFT else ():
        runs = duration.runs(value.block) * weight(value.block)
        after = after.plus(_instructions(-issue_slots(value.opcode)).times(runs))
    return saving(duration.cycles(before), duration.cycles(after))


def has_scattered_stores(launched: Launched, array: LocalArray) -> bool:
    """True if the lanes of a warp may store to different elements."""
    return any(_is_scattered(launched, access) for access in array.accesses if access.kind is not Kind.LOAD)


def spill_saving(launched: Launched, stored_bytes: int, loaded_bytes: int) -> float:
    """Returns the share of the kernel's time that its spills take. Each is taken to move as many bytes."""
    duration = launched.once(Duration)
    blocks = [block for block, _ in spills(launched.kernel)] or launched.kernel.graph.blocks[:1]
    traffic = (_STORE * stored_bytes + _LOAD * loaded_bytes) / WORD_BYTES
    spilled = WarpCycles(caches=traffic).times(fmean(map(duration.runs, blocks)))
    return saving(duration.cycles(duration.warp_cycles.plus(spilled)), duration.cycles(duration.warp_cycles))


def _fits_shared_memory(launched: Launched, array: LocalArray) -> bool:
    """NVIDIA Warp gives a thread no shared memory of its own."""
    kernel = launched.kernel
    if kernel.language is Language.WARP or array.size > _LARGEST_IN_SHARED_MEMORY:
        return False
    taken = (kernel.machine.shared_bytes if kernel.machine else 0) + (launched.launch.shared_bytes or 0)
    return taken + array.size * prod(launched.shape) <= DEFAULT_SHARED_BYTES


def _words(access: Access) -> int:
    return ceil(access.size / WORD_BYTES)


def _traffic(launched: Launched, access: Access) -> int:
    if access.kind is Kind.LOAD:
        return _words(access) * _LOAD
    return _words(access) * (_SCATTERED_STORE if _is_scattered(launched, access) else _STORE)


def _is_scattered(launched: Launched, access: Access) -> bool:
    return not launched.facts.lanes.of(access.base).is_warp_uniform


def _replacement(launched: Launched, array: LocalArray, access: Access, cure: Cure) -> WarpCycles:
    """Returns what one run of the access adds after the cure."""
    if cure is Cure.SHARED_MEMORY:
        return WarpCycles(caches=_words(access) * _SHARED_ACCESS)
    if cure in (Cure.ONE_TABLE, Cure.READ_IN_PLACE) and access.kind is Kind.LOAD:
        return WarpCycles(caches=_traffic(launched, access))
    # With a constant index, the access's own instruction goes.
    slots = -1.0 if cure in (Cure.UNROLL, Cure.SHIFT) else 0
    if cure is Cure.SELECT and is_indexed(launched.kernel, access):
        slots += array.size / access.size + array.size / WORD_BYTES  # Comparisons and selects.
    elif cure is Cure.SHIFT and access.kind is Kind.STORE and is_indexed(launched.kernel, access):
        slots += array.size / WORD_BYTES
    return _instructions(slots)


def _instructions(slots: float) -> WarpCycles:
    return WarpCycles(latency=slots, issue=slots / SLOTS_A_CYCLE)


def _index_arithmetic(kernel: Kernel, array: LocalArray) -> set[Value]:
    """Returns what computes the array's addresses from the loop counters."""

    def is_computed(value: Value) -> bool:
        return value.opcode.kind is Kind.PURE and value.instruction is not None

    bases = (access.base for access in array.accesses if is_indexed(kernel, access))
    return set(filter(is_computed, walk(bases, lambda value: value.args if is_computed(value) else ())))


def _excess_iterations(launched: Launched, array: LocalArray) -> dict[Loop, float]:
    """Invented sizes may take a loop far past the end of the array that it walks. Returns how many times too far."""
    kernel, duration = launched.kernel, launched.once(Duration)
    excess: dict[Loop, float] = {}
    for access in array.accesses if array.index_kind is IndexKind.COUNTERS else ():
        block = access.value.block
        walking = list(takewhile(partial(kernel.addresses.moves_in, access), block.loops()))
        if walking and (entries := duration.runs(walking[-1].preheader)):
            factor = duration.runs(block) / entries * access.size / array.size
            excess[walking[-1]] = max(excess.get(walking[-1], 1), factor)
    return excess
