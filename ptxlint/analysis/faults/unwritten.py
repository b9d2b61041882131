"""The reads of unwritten memory whose values matter. The executor follows each value to its use."""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.faults.arrays import access_at
from ptxlint.analysis.faults.races import observed_races
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.execute.results import Space, UnwrittenRead
from ptxlint.ptx.opcodes import Kind, opcode

_ON_BITS = frozenset(("and", "or"))


class UnwrittenUse(NamedTuple):
    fault: UnwrittenRead
    access: Access | None
    """None in a function that the analyses do not follow."""

    @property
    def operations(self) -> list[Value]:
        return [self.access.value] if self.access else []


def unwritten_uses(run: Run, space: Space) -> Iterator[UnwrittenUse]:
    """A read that races with a write came too early, and is told as that race."""
    faults = [fault for fault in run.execution.faults if isinstance(fault, UnwrittenRead) and fault.space == space]
    races = observed_races(run, space) if faults else []
    sides = ((race.first, race.second) for race in races)
    too_early = {side.actor.site for pair in sides if any(own.action == "write" for own in pair) for side in pair}
    for fault in faults:
        if fault.use != "none" and fault.actor.site not in too_early:
            yield UnwrittenUse(fault, access_at(run, fault.actor.site, fault.action))


def may_define_each_bit(run: Run, fault: UnwrittenRead) -> bool:
    """A kernel that both clears and sets bits with atomics may leave none as it was. Writes are kept only by byte."""
    if fault.action != "update" or _ON_BITS.isdisjoint(opcode(fault.actor.site.opcode).qualifiers):
        return False
    atomics = (code for site in run.execution.reached if (code := opcode(site.opcode)).kind is Kind.ATOMIC)
    return {qualifier for code in atomics for qualifier in code.qualifiers} >= _ON_BITS
