"""The accesses that leave their array, or go through a pointer that leads to none."""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.faults.arrays import accesses_at
from ptxlint.analysis.faults.premises import Premises, addresses_of
from ptxlint.analysis.faults.wraps import wrap_behind
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.execute.results import BadAccess


class Overrun(NamedTuple):
    fault: BadAccess
    accesses: list[Access]
    """One for each inlined copy of the instruction, and none in a function that the analyses do not follow."""

    @property
    def access(self) -> Access | None:
        return next(iter(self.accesses), None)

    @property
    def operations(self) -> list[Value]:
        return [access.value for access in self.accesses]


def overruns(run: Run) -> Iterator[Overrun]:
    """An index that has wrapped in 32 bits is left to the rule for overflows."""
    for fault in run.execution.faults:
        if isinstance(fault, BadAccess) and fault.kind != "misaligned" and not wrap_behind(run, fault):
            yield Overrun(fault, accesses_at(run, fault.actor.site, fault.action))


def premises_of_overrun(_: Kernel, overrun: Overrun) -> Premises:
    return Premises(overrun.operations, addresses_of(overrun.accesses))
