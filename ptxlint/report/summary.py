"""What every format says of a run as a whole: what was found, what was left out, and what was not checked."""

from collections import Counter
from typing import NamedTuple

from ptxlint.core.finding import Finding, Severity
from ptxlint.core.report import Notice, Report, Unchecked
from ptxlint.report.names import counted, listed
from ptxlint.report.paths import shown_path
from ptxlint.report.style import printable

WORST_FIRST = tuple(reversed(Severity))


class RuleCount(NamedTuple):
    rule: str
    severity: Severity
    findings: int


def headline(report: Report) -> str:
    """One sentence. It never reads as a pass when something was not checked."""
    counts = Counter(finding.severity for finding in report.findings)
    found = listed([counted(counts[severity], severity) for severity in WORST_FIRST if counts[severity]])
    kernels = counted(len(report.kernels), "kernel")
    files = f" ({counted(report.files, 'file')})" if report.files else ""
    if not report.errors:
        if found:
            return f"Found {found} in {kernels}{files}."
        if not report.kernels:
            return f"No kernels found{files}."
        return f"No findings{' to show' if not_shown(report) else ''} in {kernels}{files}."
    inputs = len({error.input for error in report.errors})
    missed = f"{counted(inputs, 'input')} could not be checked{' in full' if _partly_checked(report) else ''}"
    if found:
        return f"Incomplete: {missed}. Found {found} in the {kernels} checked."
    if report.kernels:
        return f"Incomplete: {missed}. Nothing to show from the {kernels} checked."
    return f"Incomplete: {missed}."


def outcome(report: Report) -> str:
    """The worst that happened: a severity, or "good"."""
    if report.errors:
        return Severity.ERROR
    present = {finding.severity for finding in report.findings}
    return next((severity for severity in WORST_FIRST if severity in present), "good" if report.kernels else "note")


def hidden_library_kernels(report: Report) -> int:
    return 0 if report.libraries_shown else sum(kernel.library for kernel in report.kernels)


def not_shown(report: Report) -> list[str]:
    libraries = hidden_library_kernels(report)
    parts = (
        (report.below_severity, f"{report.below_severity:,} of lower severity (--min-severity note)"),
        (report.suppressed, f"{report.suppressed:,} suppressed"),
        (report.baselined, f"{report.baselined:,} in the baseline"),
        (libraries, f"any in {counted(libraries, 'library kernel')} (--include-libraries)"),
    )
    return [text for count, text in parts if count]


def footnotes(report: Report) -> list[str]:
    """The sentences that follow the headline."""
    sentences = []
    if hidden := not_shown(report):
        sentences.append(f"Findings not shown: {', '.join(hidden)}.")
    if count := report.needing_signature:
        sentences.append(f"A --signature would settle {counted(count, 'note')} resting on a guessed Numba type.")
    if count := report.stale_baseline_entries:
        entries = counted(count, "entry that matches", "entries that match")
        sentences.append(f"The baseline has {entries} nothing; --write-baseline renews it.")
    return sentences


def unchecked_inputs(report: Report) -> list[str]:
    return list(dict.fromkeys(input_name(error.input) for error in report.errors))


def input_name(path: str) -> str:
    return "<stdin>" if path == "-" else shown_path(path)


def message_lines(entry: Unchecked | Notice) -> list[str]:
    """The message in printable lines, starting with its input. A compiler's message may have several."""
    name = printable(input_name(entry.input))
    # A line break in the file's name is not one of the message's.
    message = entry.message.replace(entry.input, printable(entry.input)).strip()
    if message.startswith(f"{printable(entry.input)}:"):
        message = name + message.removeprefix(printable(entry.input))
    elif name and not message.startswith(f"{name}:"):
        message = f"{name}: {message}"
    return [printable(line.rstrip().expandtabs(4)) for line in message.split("\n")]


def folded_notices(report: Report) -> list[str]:
    """One line for each message, however many inputs it concerns."""
    inputs: dict[str, dict[str, None]] = {}
    for notice in report.notices:
        inputs.setdefault(notice.message, {})[notice.input] = None
    lines = []
    for message, (first, *others) in inputs.items():
        if others:
            more = input_name(others[0]) if len(others) == 1 else counted(len(others), "other input")
            lines.append(printable(f"{input_name(first)} and {more}: {message}"))
        else:
            lines.append(" ".join(message_lines(Notice(first, message))))
    return lines


def rule_counts(report: Report) -> list[RuleCount]:
    """The commonest first."""
    counts = Counter((finding.rule, finding.severity) for finding in report.findings)
    rows = [RuleCount(rule, severity, count) for (rule, severity), count in counts.items()]
    return sorted(rows, key=lambda row: (-row.findings, -row.severity.rank, row.rule))


def worst_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -finding.severity.rank)


def _partly_checked(report: Report) -> bool:
    return not {error.input for error in report.errors}.isdisjoint(kernel.input for kernel in report.kernels)
