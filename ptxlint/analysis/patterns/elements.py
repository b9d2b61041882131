"""Which accesses are the fields of one array element, and could have been one wide access.

    ld.f32 [in + 16*i]       The scale of the index that differs between lanes is the element's size, and the
    ld.f32 [in + 16*i + 4]   constant says which element and which field. Accesses count together if they have the
    ...                      same terms, always run together, and no barrier, call or atomic comes between them.

A pointer is taken to lead to the start of an element. PTX has no types, so a struct is told from consecutive plain
numbers by how the index is scaled: `a[4 * i + 1]` multiplies by 4 and then by the size of a float, `a[i].y` by 16 at
once. A 64-bit index folds the two, and then only the kernel's signature or a copy of the whole element tells.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import gcd
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.parameters import Parameter
from ptxlint.analysis.ir.solver import Solver
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.affine import Sum, Term, lowest_bit
from ptxlint.analysis.memory.aliasing import Overlap, is_ordinary
from ptxlint.ptx.names import parameter_types, points_to_numbers
from ptxlint.ptx.opcodes import Kind

WIDEST_ACCESS = 16
_LARGEST_STRUCT = 64
_MOST_ADDRESS_STEPS = 32


class SplitElement(NamedTuple):
    fields: tuple[Access, ...]
    """In order: all loads or all stores, of one size."""
    size: int
    width: int
    """The bytes that one access could move, which is the alignment that it needs."""
    is_struct: bool
    """False for what is, or may be, consecutive numbers of a plain array."""
    obstacle: Access | None
    """An access between the fields that may alias them, which keeps them apart whatever their alignment."""
    assumed: frozenset[Parameter]
    is_of_numbers: bool
    """The kernel's signature says that its array holds plain numbers, so the source has no type to align."""


class OwnToLane(Solver[bool]):
    """Whether neighbouring lanes usually hold different values. `i / 32` and `i & 3` are shared, so they do not."""

    def inputs(self, value: Value) -> Sequence[Value]:
        op, args = value.op, value.args
        if op == "selp":
            return args[:2]
        divides = op in ("div", "bfe") or "hi" in value.opcode.qualifiers or (op == "shr" and not _undoes_shift(value))
        if op in ("and", "rem") and args[1].op == "const":
            divides = args[1].number & 31 != 31 if op == "and" else args[1].number < 32
        return () if divides or op in ("vote", "redux", "shfl", "call") else args

    def transfer(self, value: Value) -> bool:
        if value.op == "special":
            return value.name in ("%tid.x", "%laneid")
        return value.op == "atom" or any(map(self.facts.get, self.inputs(value)))


def _undoes_shift(value: Value) -> bool:
    """Clang sign-extends an index by shifting it up and down again."""
    return value.args[0].op == "shl" and value.opcode.bits == 64


class Elements:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._own_to_lane = OwnToLane(kernel.budgets["array elements"])

    def is_split(self, access: Access) -> bool:
        """True for a field of an element in `split`."""
        return access.value in self._split_values

    @cached_property
    def _split_values(self) -> set[Value]:
        return {field.value for element in self.split for field in element.fields}

    @cached_property
    def split(self) -> list[SplitElement]:
        """Each unrolled copy is an element of its own."""
        kernel = self._kernel
        neighbours: dict[object, list[Access]] = defaultdict(list)
        for access in kernel.accesses:
            if access.size < WIDEST_ACCESS and access.space in ("global", "generic", "shared") and is_ordinary(access):
                value = access.value
                together = self._runs_with[value.block], value.guard, kernel.aliasing.fences_before(access)
                neighbours[access.kind, access.space, together, kernel.aliasing.arrays(access)].append(access)
        groups: dict[object, list[Access]] = defaultdict(list)
        for key, accesses in neighbours.items():
            for access in accesses if len(accesses) > 1 else ():
                groups[key, kernel.addresses.at(access).terms].append(access)
        found = [element for group in groups.values() if len(group) > 1 for element in self._split_in(group)]
        return sorted(found, key=lambda element: element.fields[0].value.order)

    @cached_property
    def _runs_with(self) -> dict[Block, Block]:
        """For each block, the first of those that run exactly when it does."""
        first: dict[Block, Block] = {}
        for block in self._kernel.graph.blocks:
            above = block.dominator
            same = above is not None and above.post_dominator is block and above.loop is block.loop
            first[block] = first[above] if above is not None and same else block
        return first

    def _split_in(self, group: list[Access]) -> Iterator[SplitElement]:
        addresses = self._kernel.addresses
        address = addresses.at(group[0])
        size = gcd(*(term[1] for term in address.terms if self._is_own(term)))
        width = min(lowest_bit(size), WIDEST_ACCESS)
        if size > _LARGEST_STRUCT or width < min(size, 8) or width < 4:
            return
        elements: dict[int, dict[int, Access]] = defaultdict(dict)
        for access in group:
            index, offset = divmod(addresses.at(access).constant, size)
            elements[index].setdefault(offset, access)
        candidates = [fields for fields in elements.values() if _could_be_wider(fields, size, width)]
        if not candidates:
            return
        is_struct = self._is_struct(candidates[0], size)
        if not is_struct:
            whole = [fields for fields in candidates if sum(field.size for field in fields.values()) == size]
            if size > WIDEST_ACCESS or len(whole) < len(elements) or not self._starts_aligned(address, width):
                return
        of_numbers = self._is_of_numbers(group[0])
        for by_offset in candidates:
            fields = tuple(by_offset.values())
            if not self._is_merged_by_ptxas(fields):
                yield SplitElement(fields, size, width, is_struct, self._obstacle(fields), address.assumed, of_numbers)

    def _is_own(self, term: Term) -> bool:
        return any(map(self._own_to_lane.of, self._kernel.addresses.values_in((term,))))

    def _starts_aligned(self, address: Sum, width: int) -> bool:
        """True if the address is aligned whenever its base pointer is."""
        return sum(scale % width != 0 for _, scale in address.terms) <= 1

    def _is_struct(self, by_offset: dict[int, Access], size: int) -> bool:
        fields = list(by_offset.values())
        first = fields[0]
        if first.value.opcode.vector > 1:
            return False
        parameter = self._kernel.aliasing.parameter(first)
        if parameter is not None and parameter.item_bytes:
            return parameter.item_bytes == size
        scaling = self._scaling(first.base)
        if scaling is None or abs(scaling[1]) != size:
            return False
        if "wide" in scaling[0].opcode.qualifiers:
            return True
        if self._points_to_numbers is not None and first.space != "shared":
            return not self._points_to_numbers
        places = {field.instruction.position for field in fields}
        is_copied_whole = len(places) == 1 and None not in places and list(by_offset) == sorted(by_offset)
        return is_copied_whole and size <= WIDEST_ACCESS

    def _scaling(self, address: Value) -> tuple[Value, int] | None:
        """The last multiplication of the lane's own index, and its constant factor."""

        def is_scaling(value: Value) -> bool:
            args = value.args
            return value.op in ("mul", "mad", "shl") and args[1].op == "const" and self._own_to_lane.of(args[0])

        def addends(value: Value) -> Iterator[Value]:
            op, args = value.op, value.args
            if op in ("add", "sub", "cvta", "mad") or value.is_loop_phi:
                yield from filter(
                    self._own_to_lane.of, args[:1] if op == "phi" else args[2:] if op == "mad" else args[::-1]
                )

        scaling = next(filter(is_scaling, walk([address], addends, _MOST_ADDRESS_STEPS)), None)
        if scaling is None:
            return None
        number = scaling.args[1].number
        return scaling, 1 << (number & 63) if scaling.op == "shl" else number

    def _is_of_numbers(self, access: Access) -> bool:
        parameter, types = self._kernel.aliasing.parameter(access), parameter_types(self._kernel.function.name)
        own = types[parameter.position : parameter.position + 1] if parameter else ()
        return any(map(points_to_numbers, own))

    @cached_property
    def _points_to_numbers(self) -> bool | None:
        """Whether every pointer parameter leads to plain numbers; None where the signature does not tell."""
        pointers = [spelling for spelling in parameter_types(self._kernel.function.name) if spelling.endswith("*")]
        return all(map(points_to_numbers, pointers)) if pointers else None

    def _is_merged_by_ptxas(self, fields: Sequence[Access]) -> bool:
        """ptxas knows where shared arrays lie, and merges their floats but not their doubles."""
        machine, first = self._kernel.machine, fields[0]
        if machine is None:
            return first.space == "shared" and first.size < 8
        widths = machine.shared_widths if first.space == "shared" else machine.global_widths
        seen = [widths.get(field.instruction.line, 0) for field in fields]
        return max(seen) > first.size or seen.count(first.size) < 2

    def _obstacle(self, fields: Sequence[Access]) -> Access | None:
        kernel, first = self._kernel, fields[0]
        if "nc" in first.value.opcode.qualifiers:
            return None
        others = (access for access in kernel.aliasing.accesses_between(first, fields[-1]) if access not in fields)
        return next(
            (
                other
                for other in others
                if Kind.STORE in (first.kind, other.kind)
                and "nc" not in other.value.opcode.qualifiers
                and kernel.aliasing.overlap(first, other) in (Overlap.IF_ARRAYS_DO, Overlap.PERHAPS)
            ),
            None,
        )


def _could_be_wider(by_offset: dict[int, Access], size: int, width: int) -> bool:
    """A load may fetch a field that it does not need; a store must not write one.

    Fields of several sizes stay apart even in an aligned struct.
    """
    field_size = next(iter(by_offset.values())).size
    if field_size >= width or any(field.size != field_size or at % field_size for at, field in by_offset.items()):
        return False
    covered = field_size * len(by_offset)
    is_store = next(iter(by_offset.values())).kind is Kind.STORE
    return covered == size or (not is_store and 4 * covered >= 3 * size)
