"""How one thread goes through its own row of an array, which decides the edits that are open to it."""

from collections import defaultdict
from functools import cached_property

from ptxlint.analysis.cost.windows import unwrapped
from ptxlint.analysis.ir.graph import Loop
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.patterns.elements.element import WIDEST_ACCESS
from ptxlint.ptx.opcodes import Form, Kind

MOST_NEAR_ELEMENTS = 16
"""A step of up to this many elements is taken to stay within a row."""
_MOST_WALKED_BYTES = 128
"""In one iteration of an unrolled loop that leaves no byte out."""
_MOST_AT_THE_EDGES = 4
"""A kernel that sets a boundary touches this many elements of a row at most."""
_SHORTEST_STRETCH = 8
"""More adjacent accesses than this are taken to be an unrolled loop, and not fields."""
_COPIES = ("phi", "selp", "cvt")
_REDUCTIONS = (("add", "sub", "fma", "mad"), ("mul",), ("min", "max", "setp"), ("or",), ("and",), ("xor",))


class Rows:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def constants_beside(self, access: Access) -> set[int]:
        """Returns the constant parts of this address, and of those that differ from it in nothing else."""
        return self._constants[self._kernel.addresses.at(access).terms, access.kind]

    def walks(self, access: Access) -> bool:
        """True if the address moves on by a few elements from one iteration of a loop to the next."""
        is_near = any(step <= MOST_NEAR_ELEMENTS * access.size for step in self._steps(access))
        return is_near or self._walks_without_gaps(access)

    def takes_few_elements(self, access: Access, row_bytes: int) -> bool:
        """True if no loop moves the access within its row, and few others are a constant distance from it."""
        is_moved = any(step < row_bytes for step in self._steps(access))
        return not is_moved and len(self.constants_beside(access)) <= _MOST_AT_THE_EDGES

    def takes_a_stretch(self, access: Access, row_bytes: int) -> bool:
        """True if a loop may move the access along its row, or if it is one of many adjacent ones."""
        if access.value.block.loop is not None:
            steps = self._steps(access)
            return not steps or min(steps) < row_bytes
        constants = self.constants_beside(access)
        adjacent = (constant + access.size in constants for constant in constants)
        return sum(adjacent) > max(_SHORTEST_STRETCH, len(constants) / 2)

    def could_be_wider(self, access: Access) -> bool:
        """True if the thread moves all of 16 adjacent bytes in smaller pieces, of which this access is one."""
        if access.size >= WIDEST_ACCESS or access.form is not Form.SCALAR or not access.is_plain:
            return False
        if access.instruction.position in self._places_of_vectors:
            return False
        if self._walks_without_gaps(access):
            return True
        first = self._kernel.addresses.at(access).constant // WIDEST_ACCESS * WIDEST_ACCESS
        return self.constants_beside(access).issuperset(range(first, first + WIDEST_ACCESS, access.size))

    def is_serial(self, access: Access) -> bool:
        """True if each iteration of the access's loop needs the one before, so that lanes cannot share them out."""
        loop = access.value.block.loop
        return loop is not None and self._kernel.once(_carries_a_chain, loop)

    def _walks_without_gaps(self, access: Access) -> bool:
        moved = len(self.constants_beside(access)) * access.size
        return any(step <= min(moved, _MOST_WALKED_BYTES) for step in self._steps(access))

    def _steps(self, access: Access) -> list[int]:
        """Returns the bytes by which each loop around the access moves it, where that is a constant."""
        addresses, counters = self._kernel.addresses, self._kernel.counters
        steps = []
        for atoms, scale in unwrapped(self._kernel, addresses.at(access)).terms:
            if len(atoms) > 1:
                continue
            value = addresses.atoms[atoms[0]].value
            if value is None:  # The atom counts a loop's iterations.
                steps.append(abs(scale))
            elif (counter := counters.linear(value)) and not counter.step.terms and counter.step.constant:
                steps.append(abs(scale * counter.step.constant))
        return steps

    @cached_property
    def _places_of_vectors(self) -> set[object]:
        """Where the source already moves vectors. The compiler may still split some of its unrolled copies."""
        vectors = (
            access for access in self._kernel.accesses if access.size >= WIDEST_ACCESS and access.space == "global"
        )
        return {position for access in vectors if (position := access.instruction.position)}

    @cached_property
    def _constants(self) -> dict[object, set[int]]:
        """By the terms of an address and its direction, the constants that are added to them."""
        constants: dict[object, set[int]] = defaultdict(set)
        for access in self._kernel.accesses:
            if access.space in ("global", "generic"):
                address = self._kernel.addresses.at(access)
                constants[address.terms, access.kind].add(address.constant)
        return constants


def _carries_a_chain(kernel: Kernel, loop: Loop) -> bool:
    carried = (value for value in loop.header.values if value.op == "phi" and kernel.counters.linear(value) is None)
    return not all(_is_reduction(kernel, loop, phi) for phi in carried)


def _is_reduction(kernel: Kernel, loop: Loop, phi: Value) -> bool:
    """True for a sum, a product, a maximum or the like whose partial results the loop does not use."""

    def users_in_loop(value: Value) -> list[Value]:
        return [user for user in kernel.users[value] if user.block in loop] if value.op != "setp" else []

    chain = set(walk([phi], users_in_loop))
    if any(value.opcode.kind is Kind.STORE for value in chain):
        return False
    is_scaled = any(value.op in ("fma", "mad") and not chain.isdisjoint(value.args[:2]) for value in chain)
    operations = {value.op for value in chain}.difference(_COPIES)
    return not is_scaled and any(operations.issubset(reduction) for reduction in _REDUCTIONS)
