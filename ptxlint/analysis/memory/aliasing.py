"""Whether two accesses may touch the same bytes, and what may touch memory between them.

Addresses with the same terms are compared exactly. Otherwise only the pointers that they came from count: distinct
variables never overlap (but all `extern __shared__` arrays are one), and distinct pointers overlap only if the caller
passes overlapping arrays.

"Between" is by position in the kernel, so it may include a side branch that rejoins later. Where control flow
is irreducible, the answer is that nothing is known.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Mapping, Sequence
from enum import Enum, auto

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.graph import Graph, Loop
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.affine import Addresses
from ptxlint.analysis.memory.pointers import Pointers
from ptxlint.ptx.opcodes import Form, Kind

_FENCES = (Kind.BARRIER, Kind.CALL, Kind.EFFECT, Kind.OPAQUE)
_MOST_BETWEEN = 64
_CACHE_HINTS = ("ca", "cg", "cs", "lu", "cv", "wb", "wt")


class Overlap(Enum):
    NEVER = auto()
    IF_ARRAYS_DO = auto()
    """The accesses are in different arrays, which the compiler cannot know to be apart."""
    PERHAPS = auto()
    EXACTLY = auto()


class Aliasing:
    def __init__(
        self,
        graph: Graph,
        accesses: Sequence[Access],
        addresses: Addresses,
        pointers: Pointers,
        parameters: Mapping[str, Parameter],
        budget: Budget,
    ) -> None:
        self._addresses = addresses
        self._pointers = pointers
        self._parameters = parameters
        self._budget = budget
        self._arrays: dict[Value, tuple[Value, ...]] = {}
        self._is_irreducible = any(block.is_irreducible for block in graph.blocks)
        self._accesses = accesses
        self._stores = [access for access in accesses if access.kind is Kind.STORE and access.space != "param"]
        self._store_orders = [store.value.order for store in self._stores]
        fences = [value for block in graph.blocks for value in block.values if _is_fence(value)]
        fences += [access.value for access in accesses if not access.is_plain]
        self._fence_orders = sorted(value.order for value in fences)

    def arrays(self, access: Access) -> tuple[Value, ...]:
        """The variables and pointers that the access may be an offset from, in a fixed order."""
        if access.base not in self._arrays:
            roots = sorted(self._pointers.of(access.base), key=lambda root: (root.order, root.name, root.number))
            certain = [root for root in roots if root.op == "symbol" or self._role(root) is Role.DATA]
            if self._pointers.is_mixed(access.base):
                certain = [root for root in roots if root.op not in ("phi", "selp")]
            self._arrays[access.base] = tuple(certain or roots)
        return self._arrays[access.base]

    def identities(self, access: Access) -> frozenset[Hashable]:
        """Equal for two accesses of the same arrays, however often the code has named them."""
        return frozenset(map(self._pointers.identity, self.arrays(access)))

    def parameter(self, access: Access) -> Parameter | None:
        """The one pointer parameter that the access goes through."""
        arrays = self.arrays(access)
        return self._parameters.get(arrays[0].name) if len(arrays) == 1 and arrays[0].op == "param" else None

    def _role(self, root: Value) -> Role | None:
        return self._parameters[root.name].role if root.name in self._parameters else None

    def overlap(self, first: Access, second: Access) -> Overlap:
        if first.space != second.space and "generic" not in (first.space, second.space):
            return Overlap.NEVER
        ours, theirs = self.arrays(first), self.arrays(second)
        identity = self._pointers.identity
        if ours and theirs and set(map(identity, ours)).isdisjoint(map(identity, theirs)):
            are_variables = all(root.op == "symbol" for root in ours + theirs)
            return Overlap.NEVER if are_variables else Overlap.IF_ARRAYS_DO
        here, there = self._addresses.at(first), self._addresses.at(second)
        if here.terms != there.terms:
            return Overlap.PERHAPS
        if here.constant + first.size <= there.constant or there.constant + second.size <= here.constant:
            return Overlap.NEVER
        return Overlap.EXACTLY if (here.constant, first.size) == (there.constant, second.size) else Overlap.PERHAPS

    def fences_before(self, access: Access) -> int:
        """Barriers, calls, atomics and volatile accesses. No access is moved or merged across one."""
        return bisect_left(self._fence_orders, access.value.order)

    def accesses_between(self, first: Access, second: Access) -> Sequence[Access]:
        """The first few accesses that lie between the two."""
        start, end = (bisect_left(self._accesses, access.value.order, key=_order) for access in (first, second))
        return self._accesses[start + 1 : min(end, start + _MOST_BETWEEN)]

    def stores_between(self, first: Access, second: Access) -> Sequence[Access] | None:
        """After `first`, which runs earlier, and before `second`. None where a fence may lie there too."""
        start, end = first.value.order, second.value.order
        if self._is_irreducible and first.value.block is not second.value.block:
            return None
        loop = second.value.block.loop
        while loop is not None and first.value.block not in loop:
            end, loop = max(end, _extent(loop)[1]), loop.parent
        return self._stores_within(start, end)

    def stores_in(self, loop: Loop) -> Sequence[Access] | None:
        """None where the loop may hold a fence."""
        return self._stores_within(*_extent(loop))

    def _stores_within(self, start: int, end: int) -> Sequence[Access] | None:
        if bisect_right(self._fence_orders, start) < bisect_left(self._fence_orders, end):
            return None
        first, last = bisect_right(self._store_orders, start), bisect_left(self._store_orders, end)
        self._budget.spend(max(last - first, 1))
        return self._stores[first:last]


def is_ordinary(access: Access) -> bool:
    """True of a plain scalar access with no cache hint. An author who gives one has chosen that very instruction."""
    code = access.value.opcode
    if access.form is not Form.SCALAR or access.is_async:
        return False
    return access.is_plain and code.qualifiers.isdisjoint(_CACHE_HINTS) and ".L1::" not in code.text


def _is_fence(value: Value) -> bool:
    return value.opcode.kind in _FENCES and value.op == value.opcode.name


def _order(access: Access) -> int:
    return access.value.order


def _extent(loop: Loop) -> tuple[int, int]:
    """The orders just outside the loop's values."""
    first = next((block.values[0].order for block in loop.blocks if block.values), 0)
    last = next((block.values[-1].order for block in reversed(loop.blocks) if block.values), 0)
    return first - 1, last + 1
