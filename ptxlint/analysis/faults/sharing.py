"""Whether the threads that share some memory have one value, or each has its own from the data."""

from collections.abc import Iterable, Iterator

from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.ir.walk import behind, walk
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.ptx.opcodes import Kind


def conditions_of(kernel: Kernel, access: Access) -> Iterator[Value]:
    """Yields the conditions that decide whether a thread makes the access."""
    return map(inside, kernel.gates.conditions_before(access.value))


def is_picked_by_data(launched: Launched, access: Access, space: str) -> bool:
    return any(launched.once(is_data, condition, space) for condition in conditions_of(launched.kernel, access))


def is_data(launched: Launched, value: Value, space: str) -> bool:
    """True if it comes from a load or an atomic whose result differs between the threads that share `space`."""
    return any(
        source.opcode.kind is Kind.ATOMIC or (source.op == "ld" and not is_common(launched, source, space))
        for source in operands_of(value)
    )


def is_common(launched: Launched, value: Value, space: str) -> bool:
    """True if all the threads that share `space` have the same value."""
    if not launched.facts.lanes.of(value).is_block_uniform:
        return False
    return space == "shared" or not any(part.name.startswith("%ctaid") for part in behind(value, lambda _: True))


def operands_of(*values: Value) -> Iterator[Value]:
    """Yields the values and all that they are computed from in registers, with the conditions of selects."""
    return walk(map(inside, values), lambda own: map(inside, own.args) if is_computed(own) else ())


def results_of(kernel: Kernel, values: Iterable[Value]) -> set[Value]:
    """Returns the values, and all that is computed from them in registers."""
    return set(walk(values, lambda value: filter(is_computed, kernel.users[value])))


def is_computed(value: Value) -> bool:
    return value.op == "part" or value.opcode.kind not in (Kind.LOAD, Kind.STORE, Kind.ATOMIC)
