"""Accesses whose address is not a multiple of their size. The proofs use facts alone.

There are four proofs. A tile's stride is a wrong constant. Two lanes are a wrong distance apart. The address is known
down to its low bits, from a variable's declared alignment. Or it is a wrong distance from a pointer, which is taken to
be aligned as allocations are. What fails for every launch is tried again with the launch's own arguments.

An access is left alone if anything but bounds and exact patterns decides who runs it, since that may be a test of the
address.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.affine import Term
from ptxlint.analysis.proofs.known_values import launch_facts
from ptxlint.analysis.threads.block import BlockFacts
from ptxlint.analysis.threads.variation import Reason
from ptxlint.analysis.threads.vectors import WARP_SIZE, Threads, Vector, members
from ptxlint.ptx.opcodes import Form


class Proof(Enum):
    STRIDE = auto()
    TWO_THREADS = auto()
    LOW_BITS = auto()
    FROM_POINTER = auto()
    """This one rests on the alignment of the array's start."""


class Misalignment(NamedTuple):
    access: Access
    proof: Proof
    remainder: int
    """Of the stride, of the distance between two threads, or of an address."""
    threads: tuple[int, ...] = ()
    """The one or two threads that show it; none if it is so in every thread."""
    pitch: int | None = None
    """The bytes from one row or element to the next, where that is the one wrong step of the address."""
    needs_arguments: bool = False
    """True if the proof holds only for the arguments of this launch."""


def misalignments(launched: Launched) -> Iterator[Misalignment]:
    kernel = launched.kernel
    for access in wide_accesses(kernel):
        found = _from_stride(kernel, access)
        if found is not None:
            if is_unconditional(kernel, launched.facts, access):
                yield found
        elif not _is_plainly_aligned(kernel, access) and (found := _from_address(launched, access)):
            yield found._replace(pitch=wrong_pitch(kernel, access))


def wide_accesses(kernel: Kernel) -> list[Access]:
    """Returns the accesses that can be misaligned. The compiler lays out local variables and parameters itself."""
    return [access for access in kernel.accesses if access.size > 1 and access.space not in ("local", "param")]


def uneven_steps(kernel: Kernel, access: Access) -> list[Term]:
    """The terms of the address, beside the array's start, that need not be a multiple of the access's size."""
    return [term for term in _uneven_terms(kernel, access) if not _is_start(kernel, term)]


def _from_address(launched: Launched, access: Access) -> Misalignment | None:
    kernel = launched.kernel
    found = _from_threads(launched.facts, access) or _from_pointer(kernel, access)
    if found and is_unconditional(kernel, launched.facts, access):
        return found
    facts = launched.once(launch_facts)
    found = _from_threads(facts, access) if facts is not launched.facts else None
    return found._replace(needs_arguments=True) if found and is_unconditional(kernel, facts, access) else None


def _uneven_terms(kernel: Kernel, access: Access) -> list[Term]:
    return [term for term in kernel.addresses.at(access).terms if term[1] % access.size]


def _is_start(kernel: Kernel, term: Term) -> bool:
    """True of a pointer or a variable's address."""
    values = kernel.addresses.values_in((term,))
    return term[1] == 1 and len(term[0]) == len(values) == 1 and values[0].op in ("param", "symbol")


def _is_plainly_aligned(kernel: Kernel, access: Access) -> bool:
    """A quick filter: true if the address is aligned whenever its array is."""
    return kernel.addresses.at(access).constant % access.size == 0 and not uneven_steps(kernel, access)


def wrong_pitch(kernel: Kernel, access: Access) -> int | None:
    scales = {abs(term[1]) for term in uneven_steps(kernel, access)}
    return scales.pop() if len(scales) == 1 and min(scales) > access.size else None


def constant_pitch(kernel: Kernel, access: Access) -> int | None:
    """Returns the bytes from one row of a `wmma` tile to the next. None for other accesses and a run-time stride."""
    if access.tile is None or access.extent is None:
        return None
    stride = kernel.ranges.integer(access.extent, access.value.block)
    return stride.low * access.tile.element_bytes if stride.is_constant else None


def _from_stride(kernel: Kernel, access: Access) -> Misalignment | None:
    pitch = constant_pitch(kernel, access)
    remainder = (pitch or 0) % access.size
    return Misalignment(access, Proof.STRIDE, remainder, pitch=pitch) if remainder else None


def _addressing_threads(facts: BlockFacts, access: Access) -> int:
    lanes = (1 << access.rows) - 1
    in_each_warp = sum(lanes << start for start in range(0, facts.threads.count, WARP_SIZE))
    return facts.possible(access.value.block, access.value.guard) & in_each_warp


def _from_threads(facts: BlockFacts, access: Access) -> Misalignment | None:
    address, active = facts.lanes.of(access.base), _addressing_threads(facts, access)
    if 1 << address.zero_bits >= access.size:
        start = address.base + access.offset
        wrong = [thread for thread in members(active) if (start + address.offsets.items[thread]) % access.size]
        if not wrong:
            return None
        remainder = (start + address.offsets.items[wrong[0]]) % access.size
        return Misalignment(access, Proof.LOW_BITS, remainder, () if len(wrong) == active.bit_count() else (wrong[0],))
    pair = facts.threads.memoised(_wrong_pair, address.offsets, address.unknown, active, access.size)
    return Misalignment(access, Proof.TWO_THREADS, *pair) if pair else None


def _wrong_pair(
    threads: Threads, offsets: Vector, unknown: Vector, active: int, size: int
) -> tuple[int, tuple[int, int]] | None:
    firsts: dict[int, int] = {}
    for thread in members(active):
        first = firsts.setdefault(unknown.items[thread], thread)
        if remainder := (offsets.items[thread] - offsets.items[first]) % size:
            return remainder, (first, thread)
    return None


def _from_pointer(kernel: Kernel, access: Access) -> Misalignment | None:
    address, terms = kernel.addresses.at(access), _uneven_terms(kernel, access)
    if address.assumed or not address.constant % access.size or len(terms) != 1 or not _is_start(kernel, terms[0]):
        return None
    return Misalignment(access, Proof.FROM_POINTER, address.constant % access.size)


def is_unconditional(kernel: Kernel, facts: BlockFacts, access: Access) -> bool:
    """A branch that comes after the access decides only whether it runs again, so it does not count."""
    block, copied = access.value.block, access.extent if access.form is Form.COPY else None
    if copied is not None and not (copied.op == "const" and copied.number > 1):
        return False  # A size that may be 0, or a flag to ignore the source, is one more condition.
    deciders = [branch for branch in kernel.gates.all_controllers([block]) if not block.dominates(branch)]
    conditions = [access.value.guard, *(branch.condition for branch in deciders)]
    are_bounds = all(_is_bound_or_exact(facts, condition) for condition in conditions if condition is not None)
    return are_bounds and bool(_addressing_threads(facts, access))


def _is_bound_or_exact(facts: BlockFacts, condition: Value) -> bool:
    def combines(value: Value) -> bool:
        return value.op in ("and", "or", "not")

    def is_plain(test: Value) -> bool:
        known = facts.lanes.of(test)
        is_ordering = test.op == "setp" and test.opcode.comparison[:2] in ("lt", "le", "gt", "ge")
        if known.unknown is None or not is_ordering:
            return known.unknown is None
        return known.is_warp_uniform or facts.variations.of(test).reason < Reason.DATA

    return all(combines(term) or is_plain(term) for term in behind(condition, combines))
