"""The lines under a text report that name the largest costs which only a run can confirm."""

import shlex
from collections.abc import Iterator, Sequence

from ptxlint.core.report import Cause, Report
from ptxlint.core.sources import suffix
from ptxlint.engine.triage.causes import cause_key
from ptxlint.engine.triage.twins import with_twins_joined
from ptxlint.report.causes import percentage
from ptxlint.report.concise import one_line
from ptxlint.report.style import Style
from ptxlint.report.summary import input_name

_MOST_SHOWN = 3
_LEAST_COST = 0.2
"""It sets no severity: it keeps these lines, which are a coin toss, to those that are worth a run."""


def possible_cost_lines(report: Report, style: Style) -> Iterator[str]:
    if causes := _costliest(report):
        yield style.paint("Possible costs, which depend on the kernel's data or launch:", "strong")
        yield from (one_line(cause, f"may cost {percentage(cause.cost or 0)}", style) for cause in causes)
        yield from style.wrap(f"To measure, {_how_to_run(causes)}.", 0)
        yield ""


def _costliest(report: Report) -> list[Cause]:
    """The report of a run has none, since it has measured what it could."""
    if any(kernel.reached is not None for kernel in report.kernels):
        return []
    shown = set(map(cause_key, report.findings))
    hidden = [finding for finding in report.possible_costs if cause_key(finding) not in shown]
    causes = with_twins_joined(Report(findings=hidden, roots=report.roots)).causes
    return [cause for cause in causes if (cause.cost or 0) >= _LEAST_COST][:_MOST_SHOWN]


def _how_to_run(causes: Sequence[Cause]) -> str:
    first, *others = {cause.sites[0].input for cause in causes}
    if others or suffix(first) not in (".py", ".cu"):
        return "use `ptxlint run PROGRAM` on a program that launches the kernel"
    return f"use `ptxlint run {shlex.quote(input_name(first))}`, or run whichever program launches the kernel"
