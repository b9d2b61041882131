"""The signs that a case's block or sizes do not suit the kernel's shared arrays."""

from typing import NamedTuple

from ptxlint.analysis.faults.overruns import Overrun, overruns
from ptxlint.analysis.faults.unwritten import UnwrittenUse, unwritten_uses
from ptxlint.analysis.run import Run


class ShapeErrors(NamedTuple):
    overruns: list[Overrun]
    unwritten: list[UnwrittenUse]


def shape_errors(run: Run) -> ShapeErrors:
    in_shared = [overrun for overrun in overruns(run) if overrun.fault.space == "shared"]
    return ShapeErrors(in_shared, list(unwritten_uses(run, "shared")))
