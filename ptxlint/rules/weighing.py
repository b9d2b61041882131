"""Gives the diagnoses of a speed rule their cost, and makes a note of each cause that is a small part of its kernel."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.kernel import Launched
from ptxlint.core.errors import LimitError
from ptxlint.core.finding import Severity
from ptxlint.ptx.model import Instruction
from ptxlint.rules.rule import Diagnosis

LEAST_SHARE = 0.05
"""Of a kernel's work, for a warning."""

Waste = Callable[[Work], float]
"""Gives the share of the kernel's work that a diagnosis wastes."""


def weighed(
    launched: Launched, found: Iterable[tuple[Diagnosis, Waste]], least: float = LEAST_SHARE
) -> Iterator[Diagnosis]:
    """The dry run is made only if there is something to weigh. If it runs out of budget, the diagnoses still stand."""
    pairs = list(found)
    try:
        diagnoses = [diagnosis._replace(cost=waste(launched.once(Work))) for diagnosis, waste in pairs]
    except LimitError:
        yield from (diagnosis for diagnosis, _ in pairs)
        raise
    totals: dict[object, float] = defaultdict(float)
    for diagnosis in diagnoses:
        totals[_cause_key(diagnosis)] += diagnosis.cost or 0
    for diagnosis in diagnoses:
        yield diagnosis if totals[_cause_key(diagnosis)] >= least else diagnosis._replace(severity=Severity.NOTE)


def _cause_key(diagnosis: Diagnosis) -> object:
    """Equal for the unrolled and inlined copies of one line."""
    at, key = diagnosis.cause[:2] if diagnosis.cause else (diagnosis.at, "")
    if isinstance(at, Instruction):
        return (at.location.file, at.location.line, key) if at.location else key
    return at, key
