"""Which 32-bit overflow, if any, is the reason for an overrun.

Hashes and random numbers wrap on purpose, and an index that is garbage overflows whatever multiplies it. So a wrap is
the reason only if the address is computed from it, if it turned a large positive number into an address before the
array, and if the true number could have led into the array: the array is that large, or the number is divided first.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.faults.arrays import access_at
from ptxlint.analysis.ir.values import Op, Value, inside
from ptxlint.analysis.ir.walk import behind, walk
from ptxlint.analysis.run import Run
from ptxlint.execute.results import BadAccess, Wrap
from ptxlint.ptx.integers import as_signed, semantics

MOST_INT32 = (1 << 31) - 1
_SHRINKING: frozenset[Op] = frozenset(("div", "rem", "shr"))
_KEEPING_THE_SIGN: frozenset[Op] = _SHRINKING | {"add", "sub", "mul", "mad", "shl", "cvt", "cvta", "phi", "selp", "min"}


class WrappedIndex(NamedTuple):
    value: Value
    wrap: Wrap
    exact: int
    """What the instruction would give with enough bits."""

    @property
    def wrapped(self) -> int:
        return as_signed(self.exact, 32)


def wrap_behind(run: Run, fault: BadAccess) -> WrappedIndex | None:
    access = access_at(run, fault.actor.site, fault.action)
    if access is None or fault.kind != "overrun" or fault.region is None or fault.region.offset >= 0:
        return None
    sources = set(behind(access.base, lambda value: value.op in _KEEPING_THE_SIGN and not value.opcode.is_float))
    for index in sorted(_upward_wraps(run, fault), key=lambda index: index.value.order):
        if index.value in sources and (index.exact < fault.region.size or _is_divided(run, index.value, sources)):
            return index
    return None


def _upward_wraps(run: Run, fault: BadAccess) -> Iterator[WrappedIndex]:
    for wrap in fault.wraps:
        for value in run.values(wrap.site):
            operation = semantics(value.opcode)
            if operation and (exact := operation.unwrapped((wrap.left, wrap.right, wrap.addend))) > MOST_INT32:
                yield WrappedIndex(value, wrap, exact)


def _is_divided(run: Run, start: Value, sources: set[Value]) -> bool:
    """A division by a constant is the high half of a product."""
    following = walk([inside(start)], lambda value: (user for user in run.kernel.users[value] if user in sources))
    return any(value.op in _SHRINKING or "hi" in value.opcode.qualifiers for value in following)
