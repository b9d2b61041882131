"""Where what a run measured meets what the code alone shows."""

from collections.abc import Callable, Sequence

from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.observed.run import Run
from ptxlint.core.launch import launch_text
from ptxlint.engine.check.places import Place
from ptxlint.inputs.observed import Observed
from ptxlint.ptx.model import Instruction
from ptxlint.rules.rule import Diagnosis, Position


def runs_of(kernel: Kernel, launches: Sequence[Observed]) -> list[Run]:
    """A launch that was skipped, or that went to a GPU, showed nothing."""
    return [Run(kernel, observed) for observed in launches if observed.execution or observed.refusal]


def reconciled(diagnoses: list[Diagnosis], runs: Sequence[Run], place: Callable[[Position], Place]) -> list[Diagnosis]:
    """One rule's diagnoses, without the static ones that a run has settled."""
    if not runs:
        return diagnoses

    def line(diagnosis: Diagnosis) -> tuple[str, int]:
        return place(diagnosis.call or diagnosis.at).frames[0][:2]

    observed = [diagnosis for diagnosis in diagnoses if diagnosis.observed]
    spoken_for = set(map(line, observed))
    static = [diagnosis for diagnosis in diagnoses if not diagnosis.observed and line(diagnosis) not in spoken_for]
    return observed + [diagnosis for diagnosis in static if not _is_contradicted(diagnosis, runs)]


def launch_account(observed: Observed) -> str:
    test = f", made by {observed.test}" if observed.test else ""
    return f"seen in launch {observed.number}{test}, where {launch_text(observed.launch)}"


def _is_contradicted(diagnosis: Diagnosis, runs: Sequence[Run]) -> bool:
    at = diagnosis.at
    return diagnosis.is_doubt and isinstance(at, Instruction) and any(run.has_reached(at) for run in runs)
