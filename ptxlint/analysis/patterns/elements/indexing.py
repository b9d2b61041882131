"""How the lanes of a warp index an array, and which accesses they always make together."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import gcd

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.solver import Solver
from ptxlint.analysis.ir.values import Value, multiplier
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.memory.affine import Sum, Term

_MOST_ADDRESS_STEPS = 32


class _OwnToLane(Solver[bool]):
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


class Indexing:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._own_to_lane = _OwnToLane(kernel.budgets["array elements"])

    def lane_step(self, address: Sum) -> int:
        """Returns what the distances between lanes are multiples of, or 0 if neighbouring lanes share an address."""
        return gcd(*(term[1] for term in address.terms if self.is_own(term)))

    def is_own(self, term: Term) -> bool:
        return any(map(self._own_to_lane.of, self._kernel.addresses.values_in((term,))))

    def is_scaled_by(self, access: Access, size: int) -> bool:
        """True if the index is multiplied by this size at once, as it is for no number of the access's size."""
        scaling = self.scaling(access.base)
        return scaling is not None and abs(scaling[1]) == size and "wide" in scaling[0].opcode.qualifiers

    def scaling(self, address: Value) -> tuple[Value, int] | None:
        """Returns the last multiplication of the lane's own index, and its constant factor."""

        def is_scaling(value: Value) -> bool:
            args = value.args
            return value.op in ("mul", "mad", "shl") and args[1].op == "const" and self._own_to_lane.of(args[0])

        def addends(value: Value) -> Sequence[Value]:
            if value.is_loop_phi:
                return value.args[:1]
            if value.op == "mad":
                return value.args[2:]
            return value.args[::-1] if value.op in ("add", "sub", "cvta") else ()

        def own_addends(value: Value) -> Iterator[Value]:
            return filter(self._own_to_lane.of, addends(value))

        scaling = next(filter(is_scaling, walk([address], own_addends, _MOST_ADDRESS_STEPS)), None)
        return None if scaling is None else (scaling, multiplier(scaling, scaling.args[1]))

    def condition(self, access: Access) -> object:
        """Returns a key that is equal for accesses that always run together."""
        return self._runs_with[access.value.block], access.value.guard

    @cached_property
    def _runs_with(self) -> dict[Block, Block]:
        """For each block, the first of those that run exactly when it does."""
        first: dict[Block, Block] = {}
        for block in self._kernel.graph.blocks:
            above = block.dominator
            same = above is not None and above.post_dominator is block and above.loop is block.loop
            first[block] = first[above] if above is not None and same else block
        return first
