"""Gives the diagnoses of a speed rule their cost, as a share of the kernel's time."""

from collections.abc import Callable, Iterable, Iterator
from math import inf

from ptxlint.analysis.cost.small_launches import saving_in_launch
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.core.errors import LimitError
from ptxlint.core.finding import Evidence
from ptxlint.core.launch import launch_text
from ptxlint.rules.rule import Diagnosis, EditKind
from ptxlint.rules.severity import WORTH_A_LOCAL_EDIT

_MOST_OF_A_KERNEL = 0.5
Waste = Callable[[Work], float]
"""Gives the share of the kernel's time that a diagnosis costs."""


def heat(value: Value) -> tuple[int, float]:
    """Orders the sites of a cause alike in every launch: by the depth of their loops, and then by the earlier line."""
    location = value.instruction.location if value.instruction else None
    return len(value.block.loops()), -location.line if location and location.line else -inf


def weighed(launched: Launched, found: Iterable[tuple[Diagnosis, Waste]], least: float = 0) -> Iterator[Diagnosis]:
    """The kernel is run only if there is something to weigh. If it cannot be run, the diagnoses still stand.

    They are dropped if together they cost less than `least`.
    """
    pairs = list(found)
    try:
        diagnoses = [diagnosis._replace(cost=waste(launched.once(Work))) for diagnosis, waste in pairs]
    except LimitError:
        yield from (diagnosis for diagnosis, _ in pairs)
        raise
    if sum(diagnosis.cost or 0 for diagnosis in diagnoses) >= least:
        yield from diagnoses


def noted_if_launch_is_small(launched: Launched, space: str, found: Iterable[Diagnosis]) -> list[Diagnosis]:
    """No edit to the accesses of a space pays if the stated launch hardly waits for them.

    But a launch may be a trial at a toy size, so it does not excuse a fault that is most of the kernel.
    """
    diagnoses = list(found)
    is_minor = 0 < sum(diagnosis.cost or 0 for diagnosis in diagnoses) < _MOST_OF_A_KERNEL
    saving = saving_in_launch(launched, space) if is_minor else None
    if saving is None or saving >= WORTH_A_LOCAL_EDIT:
        return diagnoses
    reason = Evidence("note", f"this launch would hardly gain from less traffic: {launch_text(launched.launch)}")
    return [diagnosis._replace(edit=EditKind.NONE, evidence=(*diagnosis.evidence, reason)) for diagnosis in diagnoses]
