"""Finds the accesses that no tail guard protects, and those whose guard may have the wrong bound.

    i = blockIdx.x * blockDim.x + threadIdx.x
    a[i] = 0                    unguarded along x: the kernel never limits `blockIdx.x`
    if (i <= n) a[i] = 0        an inclusive guard
    if (i < n) a[i * n] = 0     a guard of the rows by their length

None is a fault by itself: the grid may fit exactly, and the array may have n + 1 elements, or be square.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.ir.values import Value, is_special, location_of
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.affine import Sum
from ptxlint.analysis.memory.dependence import is_data
from ptxlint.analysis.pointees import field_at
from ptxlint.analysis.ranges.guards import Relation

_AXES = "xyz"
_MOST_NESTED = 8


class InclusiveGuard(NamedTuple):
    """The test `index <= bound`, of a thread's index in the grid against a product of parameters."""

    test: Value
    axis: int
    bound: tuple[Parameter, ...]
    accesses: list[Access]
    """Those under it that the index itself selects an element for."""
    is_a_pitch: bool
    """The kernel also steps from row to row by the bound, so that a row has no more elements than that."""
    may_be_meant: bool
    """The kernel treats the last or the first index apart, or it adds 1 to the bound itself."""


class PitchGuard(NamedTuple):
    """The test `index < bound` of a row's index, where the bound is also the length of a row."""

    test: Value
    axis: int
    bound: tuple[Parameter, ...]
    accesses: list[Access]


def unguarded_accesses(kernel: Kernel, axis: int) -> list[Access]:
    """Returns the accesses whose address moves with the thread and the block, if nothing limits the block's index."""
    if _limiting_tests(kernel, axis):
        return []
    return [
        access
        for access in _of_arguments(kernel)
        if _rises_with(kernel, _address(kernel, access), f"%ctaid.{_AXES[axis]}")
        and _moves_with_the_thread(kernel, access)
    ]


def inclusive_guards(kernel: Kernel) -> list[InclusiveGuard]:
    guarded = _guarded_accesses(kernel, "le")
    may_be_meant = any(
        _has_another_test(kernel, guard) or _has_longer_rows(kernel, guard.other) or _is_written_as_below(kernel, guard)
        for guard, _ in guarded
    )
    return [
        InclusiveGuard(
            relation.test,
            axis,
            _factors(kernel, relation.other),
            accesses,
            is_a_pitch=any(_strides_by(kernel, access, relation.other) for access in accesses),
            may_be_meant=may_be_meant,
        )
        for (relation, axis), accesses in guarded.items()
    ]


def pitch_guards(kernel: Kernel) -> list[PitchGuard]:
    return [
        PitchGuard(relation.test, axis, bound, accesses)
        for (relation, axis), accesses in _guarded_accesses(kernel, "lt").items()
        if set(bound := _factors(kernel, relation.other)) <= pitches_along(kernel, axis)
    ]


def pitches_along(kernel: Kernel, axis: int) -> set[Parameter]:
    """Returns the parameters by which some address multiplies the block's index."""
    block = f"%ctaid.{_AXES[axis]}"
    terms = (term for access in _of_arguments(kernel) for term in _address(kernel, access).terms)
    factors = kernel.addresses.values_in(term for term in terms if block in _names(kernel, term[0]))
    return set(filter(None, (_as_parameter(kernel, factor) for factor in factors)))


def limits_along(kernel: Kernel, axis: int) -> set[Parameter]:
    """Returns the parameters that enter a test or a clamp of the block's index."""
    sources = kernel.dependence.of(*_limiting_tests(kernel, axis))
    return set(filter(None, (_as_parameter(kernel, source) for source in sources)))


def has_a_record_for_each_block(kernel: Kernel, axis: int, tile: int) -> bool:
    """True if a block reads one packed record, as of quantized numbers: a header, and a share for each thread.

    A plain array would have a whole number of bytes for each of the `tile` elements that the block covers.
    """
    block = [f"%ctaid.{_AXES[axis]}"]
    in_shares = {kernel.array_parameter(access) for access in kernel.once(unguarded_accesses, axis)}
    return any(
        _names(kernel, atoms) == block and record_bytes % tile
        for access in _of_arguments(kernel)
        if kernel.array_parameter(access) in in_shares and not _moves_with_the_thread(kernel, access)
        for atoms, record_bytes in _address(kernel, access).terms
    )


def _limiting_tests(kernel: Kernel, axis: int) -> list[Value]:
    block = f"%ctaid.{_AXES[axis]}"
    return [
        test
        for test in kernel.values_of("setp", "set", "min", "max")
        if not test.opcode.is_float and _is_computed_from(kernel, test, block) and _may_be_a_limit(kernel, test)
    ]


def _guarded_accesses(kernel: Kernel, comparison: str) -> dict[tuple[Relation, int], list[Access]]:
    """Groups accesses by their guard and its axis. A guard compares a grid index with a product of parameters."""
    guarded: dict[tuple[Relation, int], list[Access]] = {}
    for access in _of_arguments(kernel):
        for relation in _relations_at(kernel, access):
            axis = _axis_of_index(kernel, relation.value) if relation.comparison == comparison else None
            if axis is not None and _factors(kernel, relation.other) and _reaches_the_index(kernel, access, axis):
                guarded.setdefault((relation, axis), []).append(access)
    return guarded


def _moves_with_the_thread(kernel: Kernel, access: Access) -> bool:
    return any(is_special(source, "%tid") for source in kernel.dependence.of(access.base))


def _of_arguments(kernel: Kernel) -> Iterator[Access]:
    return (access for access in kernel.accesses if access.space == "global" and kernel.array_parameter(access))


def _wraps_an_index(test: Value) -> bool:
    """Numba tests each signed subscript for being negative."""
    is_of_sign = test.op == "setp" and test.opcode.comparison == "lt" and test.opcode.is_signed
    return is_of_sign and test.args[1].op == "const" and test.args[1].number == 0


def _may_be_a_limit(kernel: Kernel, test: Value) -> bool:
    """False for `i == k`, `i > 0` and `i % 2 == 1`."""
    if _picks_one_index(kernel, test):
        return False
    if test.op != "setp" or test.args[1].op != "const" or test.args[1].number not in (0, 1):
        return True
    return not _wraps_an_index(test) and any(source.op != "special" for source in kernel.dependence.of(test))


def _picks_one_index(kernel: Kernel, test: Value) -> bool:
    """In a loop, `i != end` does limit the index."""
    is_equality = test.op == "setp" and test.opcode.comparison in ("eq", "ne") and test.block.loop is None
    return is_equality and any(_axis_of_index(kernel, side) is not None for side in test.args[:2])


def _is_computed_from(kernel: Kernel, test: Value, register: str) -> bool:
    """A test of loaded data does not count, although the index chose the data."""
    sides = (kernel.dependence.of(side) for side in test.args[:2])
    return any(
        any(source.name == register for source in sources)
        and (not any(map(is_data, sources)) or _rises_with(kernel, kernel.addresses.expanded(side), register))
        for side, sources in zip(test.args, sides, strict=False)
    )


def _address(kernel: Kernel, access: Access) -> Sum:
    return _with_or_as_sum(kernel, kernel.addresses.at(access))


def _with_or_as_sum(kernel: Kernel, index: Sum) -> Sum:
    """The compiler writes a sum as an `or` where its terms share no bits, as a tile's start and a lane's offset do."""
    addresses = kernel.addresses
    for _ in range(_MOST_NESTED):
        values = ((atom, addresses.atoms[atom].value) for atoms, _ in index.terms for atom in atoms)
        atom, joined = next(((atom, value) for atom, value in values if value and value.op == "or"), (0, None))
        if joined is None:
            break
        index = index.substituted(atom, addresses.expanded(joined.args[0]).plus(addresses.expanded(joined.args[1])))
    return index


def _rises_with(kernel: Kernel, address: Sum, register: str) -> bool:
    scales = [term[1] for term in address.terms if register in _names(kernel, term[0])]
    return bool(scales) and min(scales) > 0


def _names(kernel: Kernel, atoms: tuple[int, ...]) -> list[str]:
    values = (kernel.addresses.atoms[atom].value for atom in atoms)
    return [value.name if value else "" for value in values]


def _relations_at(kernel: Kernel, access: Access) -> Iterator[Relation]:
    guards = kernel.ranges.guards
    if access.value.guard is not None:
        yield from guards.implied(access.value.guard, True)
    block: Block | None = access.value.block
    while block is not None:
        if len(block.predecessors) == 1 or block.is_header:
            yield from guards.edge(block.predecessors[0], block).given
        block = block.dominator


def _axis_of_index(kernel: Kernel, value: Value) -> int | None:
    """Returns the axis if the value is a multiple of the block's index, plus what the thread's index alone gives."""
    index = _with_or_as_sum(kernel, kernel.addresses.of(value))
    sources = [
        {source.name for source in kernel.dependence.of(*kernel.addresses.values_in([term]))} for term in index.terms
    ]
    of_block = [names for names in sources if not all(name.startswith(("%tid", "%ntid")) for name in names)]
    if index.constant or len(of_block) != 1 or not sources[1:]:
        return None
    for axis, name in enumerate(_AXES):
        if of_block[0] <= {f"%ctaid.{name}", f"%ntid.{name}"} and _rises_with(kernel, index, f"%ctaid.{name}"):
            return axis
    return None


def _factors(kernel: Kernel, value: Value) -> tuple[Parameter, ...]:
    """Returns nothing unless the value is a product of parameters."""
    bound = kernel.addresses.of(value)
    if bound.constant or len(bound.terms) != 1 or bound.terms[0][1] != 1:
        return ()
    factors = [_as_parameter(kernel, factor) for factor in kernel.addresses.values_in(bound.terms)]
    return tuple(filter(None, factors)) if all(factors) else ()


def _as_parameter(kernel: Kernel, value: Value) -> Parameter | None:
    """A field of a struct is given as a member of its parameter, if its name is known."""
    parameter = kernel.parameters.get(value.name) if value.op == "param" else None
    if parameter is None or 8 * kernel.variables[value.name].size <= value.opcode.bits:
        return parameter
    field = field_at(kernel, parameter, value.number)
    return parameter._replace(member=f".{field}") if field else None


def _reaches_the_index(kernel: Kernel, access: Access, axis: int) -> bool:
    """False for `a[i - 1]`, which an index that counts from 1 may use up to `n`."""
    address = _address(kernel, access)
    is_never_less = address.constant >= 0 and all(scale > 0 for _, scale in address.terms)
    return is_never_less and _rises_with(kernel, address, f"%ctaid.{_AXES[axis]}")


def _strides_by(kernel: Kernel, access: Access, bound: Value) -> bool:
    ((atoms, _),) = kernel.addresses.of(bound).terms
    return any(set(atoms) <= set(others) for others, _ in kernel.addresses.at(access).terms)


def _has_longer_rows(kernel: Kernel, bound: Value) -> bool:
    """True if some address has `row * (n + 1)`, which is `row * n + row`."""
    ((atoms, _),) = kernel.addresses.of(bound).terms
    for access in _of_arguments(kernel):
        terms = dict(kernel.addresses.at(access).terms)
        for product, scale in terms.items():
            row = tuple(atom for atom in product if atom not in atoms)
            if row and row != product and terms.get(row, 0) >= scale:
                return True
    return False


def _is_written_as_below(kernel: Kernel, guard: Relation) -> bool:
    """The compiler turns `i < n + 1` into `i <= n`, also where a variable holds the sum."""
    line = kernel.source(guard.test.instruction)
    sides = line.compared_sides() if line else set()
    if any(side.strip("()").endswith("+1") for side in sides):
        return True
    first, *others = _factors(kernel, guard.other)
    place = location_of(guard.test)
    if not (sides and place and first.name) or first.role is not Role.SCALAR or first.member or others:
        return False
    return not any(frame and first.name in frame.names() for frame in map(kernel.source, place.chain()))


def _has_another_test(kernel: Kernel, guard: Relation) -> bool:
    """The guard's copies for a thread's further elements do not count."""
    place = location_of(guard.test)

    def is_a_copy(test: Value) -> bool:
        return test is guard.test or (place is not None and location_of(test) == place and guard.other in test.args)

    index = kernel.addresses.of(guard.value).terms
    others = (test for test in kernel.values_of("setp", "min") if not is_a_copy(test) and not _wraps_an_index(test))
    return any(kernel.addresses.of(side).terms == index for test in others for side in test.args[:2])
