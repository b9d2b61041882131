"""What a thread keeps in local memory: the user's arrays, and the values for which there is no register.

nvcc and Numba put all of a function's arrays in one variable, so two arrays of one function count as one here.
Only the tables of constants are told apart from the rest.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise
from math import prod
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.affine import Sum
from ptxlint.core.gpu import MAX_SM_WARPS, MAX_THREAD_REGISTERS, registers_that_fit, warp_count
from ptxlint.ptx.model import Function, Instruction, Variable
from ptxlint.ptx.names import numba_types
from ptxlint.ptx.opcodes import Kind

_PASS_ADDRESSES_ON = ("phi", "selp", "exit", "cvta")
_DEPOT = "__local_depot"


class IndexKind(Enum):
    """What the indices that are not constants are made of."""

    COUNTERS = auto()
    """Sums of loop counters."""
    RING = auto()
    """Loop counters alone, but wrapped around, as in `recent[t % 8]`."""
    ANY = auto()


class LocalArray(NamedTuple):
    size: int
    """In bytes."""
    accesses: list[Access]
    cause: Access
    """The access that best shows why the array is not in registers."""
    index_parts: list[Value] | None
    """What the index of `cause` is made of, besides loop counters. None where a called function reaches the array."""
    is_parameter_copy: bool
    """True if nothing but kernel parameters is stored in it."""
    is_table: bool = False
    """True if it is filled with constants, and then only read."""
    index_kind: IndexKind = IndexKind.ANY


def find_local_arrays(kernel: Kernel) -> Iterator[LocalArray]:
    """The arrays that ptxas leaves in memory; without ptxas, those that are indexed at run time."""
    machine = kernel.machine
    if machine is not None and not machine.stack_bytes:
        return
    by_variable: dict[Variable, list[Access]] = defaultdict(list)
    for access in kernel.accesses:
        variable = kernel.pointers.variable(access.base) if access.space == "local" else None
        if variable is not None and not kernel.library.owns(access.value):
            by_variable[variable].append(access)
    for variable, accesses in by_variable.items():
        rest, size = _without_mlir_scalars(kernel, accesses), variable.size
        for table_size, table in _tables(kernel, variable, rest):
            if found := _local_array(kernel, variable, table_size, table):
                yield found._replace(is_table=True)
            in_table = set(table)
            rest, size = [access for access in rest if access not in in_table], size - table_size
        if found := _local_array(kernel, variable, size, rest):
            yield found


def is_indexed(kernel: Kernel, access: Access) -> bool:
    """True if its offset in the array is not a constant."""
    return _run_time_parts(kernel, kernel.addresses.at(access)) is not None


def _local_array(kernel: Kernel, variable: Variable, size: int, accesses: list[Access]) -> LocalArray | None:
    machine = kernel.machine
    kept = [access for access in accesses if machine is None or _is_in_machine_code(kernel, access)]
    if not any(access.kind is Kind.LOAD for access in kept):
        return None  # The arguments of printf.
    stored = [data for access in accesses if access.kind is Kind.STORE for data in access.data]
    is_copy = bool(stored) and all(data.op == "param" for data in stored)
    indices = ((access, _run_time_parts(kernel, kernel.addresses.at(access))) for access in kept)
    # ptxas merges stores, and keeps the line of only one.
    weighed = [access for access in accesses if access.kind is Kind.STORE and access not in kept] + kept
    if indexed := [(access, index) for access, index in indices if index is not None]:
        return LocalArray(
            size, weighed, *max(indexed, key=_relevance), is_copy, index_kind=_index_kind(kernel, indexed)
        )
    if machine is not None and (called := [use for use in kept if _is_in_callee(kernel.function, variable, use)]):
        return LocalArray(size, weighed, called[0], None, is_copy)
    return None


def _index_kind(kernel: Kernel, indexed: list[tuple[Access, list[Value]]]) -> IndexKind:
    """The copies for an unrolled loop's last iterations have no counter, so any copy speaks for its line."""
    lines = {_line(access) for access, _ in indexed}
    if lines == {_line(access) for access, index in indexed if not index}:
        return IndexKind.COUNTERS
    is_ring = lines == {_line(access) for access, _ in indexed if not kernel.dependence.of(access.base)}
    return IndexKind.RING if is_ring else IndexKind.ANY


def _line(access: Access) -> object:
    location = access.instruction.location
    return location.lines if location else access.instruction


def _tables(kernel: Kernel, variable: Variable, accesses: list[Access]) -> list[tuple[int, list[Access]]]:
    """Returns the size and the accesses of each of the variable's arrays that is a table of constants."""
    by_start: dict[int, list[Access]] = defaultdict(list)
    for access in accesses:
        starts = _array_starts(kernel, access) if variable.name.startswith(_DEPOT) else {0}
        # It may reach any of them if it has several starts, or walks back from the variable's end.
        if len(starts) != 1 or max(starts) >= variable.size:
            return []
        by_start[starts.pop()].append(access)
    extents = pairwise([*sorted(by_start), variable.size])
    return [(end - start, by_start[start]) for start, end in extents if _is_table(kernel, by_start[start])]


def _array_starts(kernel: Kernel, access: Access) -> set[int]:
    """NVVM gives an array's address as a constant that is added to the variable's."""

    def start(value: Value) -> int | None:
        if _is_the_variable(value):
            return 0
        is_offset = value.op == "add" and _is_the_variable(value.args[0]) and value.args[1].op == "const"
        return value.args[1].number if is_offset else None

    def pointers(value: Value) -> list[Value]:
        sources = kernel.pointers.inputs(value) if start(value) is None else ()
        return [source for source in sources if any(root.op == "symbol" for root in kernel.pointers.of(source))]

    return {offset for offset in map(start, walk([access.base], pointers)) if offset is not None}


def _is_the_variable(value: Value) -> bool:
    return (value.args[0] if value.op == "cvta" else value).op == "symbol"


def _is_table(kernel: Kernel, accesses: list[Access]) -> bool:
    """Each byte is given one constant. An array that is only cleared is none, since unseen code must fill it."""
    contents: dict[int, int] = {}
    for store in (access for access in accesses if access.kind is not Kind.LOAD):
        if not store.data or is_indexed(kernel, store) or any(data.op != "const" for data in store.data):
            return False
        width = store.size // len(store.data)
        stored = b"".join((data.number % 256**width).to_bytes(width, "little") for data in store.data)
        for offset, byte in enumerate(stored, kernel.addresses.at(store).constant):
            if contents.setdefault(offset, byte) != byte:
                return False
    return any(contents.values())


def _without_mlir_scalars(kernel: Kernel, accesses: list[Access]) -> list[Access]:
    """numba-cuda-mlir keeps a scalar in stack slots across branches, and loads it through a choice of addresses.

    That looks like an index, but the source has no array. A choice between real arrays is used at several offsets.
    """
    types = numba_types(kernel.function.name)
    if types is None or not types.is_mlir:
        return accesses
    offsets = {access: _fixed_offsets(kernel, access) for access in accesses}
    arrays = {access.base for access in accesses if access.offset}
    choices = (fixed for access, fixed in offsets.items() if len(fixed) > 1 and access.base not in arrays)
    slots = set[int]().union(*choices)
    return [access for access, fixed in offsets.items() if not (fixed and fixed <= slots)]


def _fixed_offsets(kernel: Kernel, access: Access) -> set[int]:
    """Where in its variable the access may lie, if only branches decide that. Empty if any is computed at run time."""

    def passed_on(value: Value) -> Sequence[Value]:
        return value.args[:2] if value.op == "selp" else value.args if value.op in _PASS_ADDRESSES_ON else ()

    ends = (value for value in walk([access.base], passed_on) if value.op not in (*_PASS_ADDRESSES_ON, "undefined"))
    addresses = [kernel.addresses.expanded(value) for value in ends]
    is_fixed = all(_run_time_parts(kernel, address) is None for address in addresses)
    return {address.constant + access.offset for address in addresses} if is_fixed else set()


def _is_in_machine_code(kernel: Kernel, access: Access) -> bool:
    """A called function reaches its caller's array by a generic access."""
    machine, line = kernel.machine, access.instruction.line
    return machine is not None and (line in machine.local_lines or line in machine.global_widths)


def _is_in_callee(kernel: Function, variable: Variable, access: Access) -> bool:
    own_lines = range(kernel.line, kernel.end_line + 1)
    return variable.line in own_lines and access.instruction.line not in own_lines


def _run_time_parts(kernel: Kernel, address: Sum) -> list[Value] | None:
    """None where the offset is a constant."""
    terms = address.terms
    values = [value for value in kernel.addresses.values_in(terms) if value.op != "symbol"]
    return values if values or len(terms) > 1 else None


def _relevance(indexed: tuple[Access, list[Value]]) -> tuple[bool, bool, int, bool]:
    """A loop that merely clears the array would be unrolled if nothing else kept the array in memory."""
    access, index = indexed
    location, loop = access.instruction.location, access.value.block.loop
    is_clearing = access.kind is Kind.STORE and all(data.op == "const" for data in access.data)
    return location is not None and location.line > 0, not is_clearing, bool(index), loop is not None


def register_limit(kernel: Function) -> tuple[int, str]:
    """The registers that the kernel's directives leave a thread, and which directive decides; "" for none."""
    limits = [(MAX_THREAD_REGISTERS, "")]
    limits += [(count, "maxnreg") for count in kernel.directives.get("maxnreg", ())]
    if shape := kernel.directives.get("maxntid") or kernel.directives.get("reqntid"):
        blocks = prod(kernel.directives.get("minnctapersm", ()))
        warps = warp_count(prod(shape)) * blocks
        if 0 < warps <= MAX_SM_WARPS:
            limits.append((registers_that_fit(warps), "minnctapersm" if blocks > 1 else "maxntid"))
    return min(limits)


def spills(kernel: Kernel) -> list[tuple[Block, Instruction]]:
    """The instructions at which ptxas spills or refills a register."""
    lines = kernel.machine.local_lines if kernel.machine else frozenset()
    lines -= {access.instruction.line for access in kernel.accesses if access.space == "local"}
    return [(block, each) for block in kernel.graph.blocks for each in block.instructions if each.line in lines]


def carried_registers(loop: Loop) -> int:
    """The registers that hold what one iteration hands to the next: a floor under what the loop needs."""
    widths = [value.args[-1].opcode.result_bits for value in loop.header.values if value.op == "phi"]
    return sum(2 if bits == 64 else 1 for bits in widths if bits != 1)
