"""What every format says of a run as a whole: what was found, what was left out, and what was not checked."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ptxlint.core.finding import Severity
from ptxlint.core.phrases import counted, listed
from ptxlint.core.report import Applied, CheckedKernel, Notice, Report, Skipped, Unchecked
from ptxlint.engine.triage.kernels import distinct
from ptxlint.ptx.names import brief_name
from ptxlint.report.paths import position, shown_path
from ptxlint.report.style import printable

WORST_FIRST = tuple(reversed(Severity))
_MOST_KERNELS_NAMED = 5


class RuleCount(NamedTuple):
    rule: str
    severity: Severity
    findings: int


def headline(report: Report) -> str:
    """The summary line. It never reads as a pass when something was not checked, and always mentions skipped code."""
    counts = Counter(cause.severity for cause in report.causes)
    found = listed([counted(counts[severity], severity) for severity in WORST_FIRST if counts[severity]])
    if len(report.findings) > len(report.causes):
        found += f" at {counted(len(report.findings), 'site')}"
    checked = len(checked_kernels(report))
    kernels = counted(checked, "kernel")
    files = f" ({counted(report.files, 'file')})" if report.files else ""
    skipped = f"code was skipped in {counted(len(report.skipped), 'place')}" if report.skipped else ""
    if not is_incomplete(report):
        end = f"; {skipped}." if skipped else "."
        if found:
            return f"Found {found} in {kernels}{files}{end}"
        if not checked:
            return f"No kernels {'checked' if skipped or report.kernels else 'found'}{files}{end}"
        return f"No findings{' to show' if not_shown(report) else ''} in {kernels}{files}{end}"
    inputs = len({error.input for error in report.errors})
    failed = f"{counted(inputs, 'input')} could not be checked{' in full' if _partly_checked(report) else ''}"
    missed = ", and ".join(filter(None, [failed if inputs else "", skipped]))
    if found and report.explained:
        rest = f"; {counted(checked, 'kernel was', 'kernels were')} checked" if checked else ""
        return f"Incomplete: {missed}. Found {found}{rest}."
    if found:
        return f"Incomplete: {missed}. Found {found} in the {kernels} checked."
    if checked:
        return f"Incomplete: {missed}. Nothing to show from the {kernels} checked."
    return f"Incomplete: {missed}."


def is_incomplete(report: Report) -> bool:
    return bool(report.errors or (report.strict and report.skipped))


def outcome(report: Report) -> str:
    """The worst that happened: a severity, or "good"."""
    if is_incomplete(report):
        return Severity.ERROR
    present = {finding.severity for finding in report.findings}
    otherwise = "good" if checked_kernels(report) and not report.skipped else "note"
    return next((severity for severity in WORST_FIRST if severity in present), otherwise)


def checked_kernels(report: Report) -> list[CheckedKernel]:
    """Each once, however many inputs, targets or variants have it."""
    return distinct(kernel for kernel in report.kernels if report.libraries_shown or not kernel.library)


def hidden_library_kernels(report: Report) -> int:
    return 0 if report.libraries_shown else len(distinct(kernel for kernel in report.kernels if kernel.library))


def not_shown(report: Report) -> list[str]:
    parts = (
        (report.below_severity, "of lower severity (--min-severity note)"),
        (report.suppressed, "suppressed"),
        (report.baselined, "in the baseline"),
    )
    return [f"{count:,} {text}" for count, text in parts if count]


def footnotes(report: Report) -> list[str]:
    """The sentences that follow the headline."""
    sentences = [f"Made {fixes_in_files(report.applied)}."] if report.applied else []
    sentences += _of_the_run(report)
    if hidden := not_shown(report):
        sentences.append(f"Findings not shown: {', '.join(hidden)}.")
    if count := hidden_library_kernels(report):
        sentences.append(
            f"{counted(count, 'library kernel was', 'library kernels were')} not checked (--include-libraries)."
        )
    if count := report.needing_signature:
        sentences.append(f"A --signature would settle {counted(count, 'note')} resting on a guessed Numba type.")
    if count := report.stale_baseline_entries:
        entries = counted(count, "entry that matches", "entries that match")
        sentences.append(f"The baseline has {entries} nothing; --write-baseline renews it.")
    return [*sentences, *filter(None, [offered_fixes(report)])]


def _of_the_run(report: Report) -> list[str]:
    """How many findings `ptxlint run` measured, and how much of each kernel it executed."""
    best_first = sorted(report.kernels, key=lambda kernel: -(kernel.reached or 0))
    executed = [kernel for kernel in distinct(best_first) if kernel.reached is not None]
    if not executed:
        return []
    partly = [kernel for kernel in reversed(executed) if kernel.reached != 1]
    named = partly if report.all_sites else partly[:_MOST_KERNELS_NAMED]
    shares = [f"{_share_text(it.reached or 0)} of `{printable(brief_name(it.display_name))}`" for it in named]
    if unnamed := len(partly) - len(named):
        shares.append(f"more of {counted(unnamed, 'other')} (--all-sites)")
    if whole := len(executed) - len(partly):
        shares.append(f"all of {counted(whole, 'other kernel' if partly else 'kernel')}")
    sentences = [f"By lines, the run reached {listed(shares, len(shares))}."]
    if report.causes:
        measured = sum(any(site.launch for site in cause.sites) for cause in report.causes)
        rest = "; the rest follow from the code alone" if measured < len(report.causes) else ""
        sentences.append(
            f"{counted(measured, 'finding was', 'findings were')} measured in it{rest}."
            if measured
            else "The findings follow from the code alone."
        )
    return sentences


def _share_text(share: float) -> str:
    """Rounded down, so that a part never reads as all."""
    return f"{int(100 * share)}%"


def fixes_in_files(applied: Sequence[Applied]) -> str:
    return f"{counted(len(applied), 'fix', 'fixes')} in {counted(len({it.frame.path for it in applied}), 'file')}"


def offered_fixes(report: Report) -> str:
    offers = [cause.offer for cause in report.causes if cause.offer]
    safe = sum(offer.is_safe for offer in offers)
    unsafe = len(offers) - safe
    if safe:
        more = f", and --unsafe-fixes {unsafe:,} more" if unsafe else ""
        return f"--fix may fix {counted(safe, 'cause')}{more}; --diff shows the edits first."
    if not unsafe:
        return ""
    if report.applied or any(cause.fix for cause in report.causes):
        return f"--unsafe-fixes may fix {counted(unsafe, 'more cause')}."
    return f"--diff --unsafe-fixes may show a fix for {counted(unsafe, 'cause')}."


def unexplained_errors(report: Report) -> list[Unchecked]:
    """Those that need an annotation of their own, since no finding gives their cause."""
    return [error for error in report.errors if error not in report.explained]


def brief_errors(report: Report) -> list[Unchecked]:
    """For a reader who also sees the findings."""
    return [error._replace(message=report.explained.get(error, error.message)) for error in report.errors]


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
    return _printable_lines(message)


def _printable_lines(message: str) -> list[str]:
    return [printable(line.rstrip().expandtabs(4)) for line in message.split("\n")]


def folded(entries: Iterable[Unchecked] | Iterable[Notice]) -> list[tuple[str, list[str]]]:
    """Each message once, however many inputs it concerns: the first of them, and the message in printable lines."""
    inputs: dict[str, dict[str, None]] = {}
    for entry in entries:
        inputs.setdefault(entry.message.removeprefix(f"{entry.input}: "), {})[entry.input] = None
    messages = []
    for message, (first, *others) in inputs.items():
        if others:
            more = input_name(others[0]) if len(others) == 1 else counted(len(others), "other input")
            messages.append((first, _printable_lines(f"{printable(f'{input_name(first)} and {more}')}: {message}")))
        else:
            messages.append((first, message_lines(Notice(first, message))))
    return messages


def folded_notices(report: Report) -> list[str]:
    return [" ".join(lines) for _, lines in folded(report.notices)]


def skipped_line(skipped: Skipped) -> str:
    return printable(f"{position(skipped.frame)}: {skipped.reason}")


def rule_counts(report: Report) -> list[RuleCount]:
    """The commonest first."""
    counts = Counter((finding.rule, finding.severity) for finding in report.findings)
    rows = [RuleCount(rule, severity, count) for (rule, severity), count in counts.items()]
    return sorted(rows, key=lambda row: (-row.findings, -row.severity.rank, row.rule))


def _partly_checked(report: Report) -> bool:
    return not {error.input for error in report.errors}.isdisjoint(kernel.input for kernel in report.kernels)
