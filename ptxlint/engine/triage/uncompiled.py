"""A kernel that does not compile is both a finding and unchecked code. Excusing the finding makes it skipped code."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ptxlint.core.finding import Finding
from ptxlint.core.phrases import listed_as_code
from ptxlint.core.report import Report, Skipped, Unchecked, Uncompiled
from ptxlint.core.settings import Settings
from ptxlint.engine.check.outcome import Outcome
from ptxlint.rules.does_not_compile import NAME, finding_for


def with_compile_findings(outcomes: Sequence[Outcome], rules: Sequence[str]) -> list[Outcome]:
    if NAME not in rules:
        return list(outcomes)
    return list(map(_with_findings, outcomes))


def _with_findings(outcome: Outcome) -> Outcome:
    added = [finding_for(outcome.input, kernel) for kernel in outcome.uncompiled.values()]
    return replace(outcome, findings=[*outcome.findings, *added]) if added else outcome


def settle_uncompiled(
    report: Report, outcomes: Sequence[Outcome], standing: Iterable[Finding], settings: Settings
) -> None:
    """`standing` are the findings that nothing excuses, before those of several inputs became one.

    Leaving the rule out with its family, or by selecting others, excuses nothing.
    """
    if NAME not in report.rules and NAME not in settings.ignore:
        return
    unexcused = {(finding.input, finding.message, name) for finding in standing for name in finding.kernels}
    shown = {name for finding in report.findings if finding.rule == NAME for name in finding.kernels}
    for error, kernel in _failures(outcomes):
        message = finding_for(error.input, kernel).message
        if not any((error.input, message, name) in unexcused for name in kernel.names):
            report.errors.remove(error)
            path, line, *_ = kernel.start
            reason = f"{_subject(kernel)} not compile, and that finding is excused"
            report.skipped.append(Skipped(error.input, path, line, reason, is_kernel=True))
        elif not shown.isdisjoint(kernel.names):
            report.explained[error] = f"{error.message.partition(': ')[0]}: {_subject(kernel)} not compile"


def _failures(outcomes: Sequence[Outcome]) -> Iterator[tuple[Unchecked, Uncompiled]]:
    for outcome in outcomes:
        for message, kernel in outcome.uncompiled.items():
            yield Unchecked(outcome.input, message), kernel


def _subject(kernel: Uncompiled) -> str:
    names = listed_as_code(kernel.names)
    return f"kernels {names} do" if kernel.names[1:] else f"kernel {names} does"
