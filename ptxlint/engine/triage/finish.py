"""Outcomes to a report. All filtering happens here, once, and all that it hides is counted."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ptxlint.core.finding import Finding, Frame, Label
from ptxlint.core.paths import matches, project_root, shown_path
from ptxlint.core.report import Notice, Report
from ptxlint.core.settings import Settings
from ptxlint.engine.check.merge import merge_findings
from ptxlint.engine.check.outcome import Outcome, by_place
from ptxlint.engine.config.names import UNUSED_SUPPRESSION, expand
from ptxlint.engine.triage.baseline import compare, starting_baseline
from ptxlint.engine.triage.baseline_file import Baseline, Entry, write_baseline
from ptxlint.engine.triage.coverage import Coverage
from ptxlint.engine.triage.identity import Identifier, with_fingerprints
from ptxlint.engine.triage.suppressions import Suppressions
from ptxlint.rules.registry import all_rules


def finish(outcomes: Sequence[Outcome], settings: Settings, folders: Sequence[str] = ()) -> Report:
    """`folders` are those that were walked. Raises UsageError for a baseline that cannot be read or written."""
    report = Report(
        kernels=[kernel for outcome in outcomes for kernel in outcome.kernels],
        errors=list(dict.fromkeys(error for outcome in outcomes for error in outcome.errors)),
        notices=list(dict.fromkeys(notice for outcome in outcomes for notice in outcome.notices)),
        skipped=[
            skipped
            for outcome in outcomes
            for skipped in outcome.skipped
            if not matches(settings.exclude, settings.config_folder, skipped.path.replace("\0", ""))
        ],
        strict=settings.strict,
        files=len(outcomes),
        libraries_shown=settings.include_libraries,
        roots=_roots(outcomes, folders),
    )
    coverage = Coverage(outcomes, folders, settings)
    unmerged, unused = _unsuppressed(outcomes, report, coverage, settings)
    findings = sorted([*merge_findings(unmerged), *unused], key=by_place)
    findings = list(with_fingerprints(findings, Identifier(project_root(), report.roots, report.kernels)))
    known: set[Finding] = set()
    if baseline := starting_baseline(settings, project_root()):
        known = _apply_baseline(baseline, findings, unmerged, report, coverage, settings)
    for found in findings:
        finding = _with_configured_severity(found, settings)
        fails = found not in known and finding.severity.rank >= settings.fail_on.rank
        report.needing_signature += finding.needs_signature and found not in known
        if fails and not settings.exit_zero:
            report.exit_code = 1
        if finding.severity.rank < settings.min_severity.rank:
            report.below_severity += 1
        elif found in known:
            report.baselined += 1
        else:
            report.findings.append(finding)
    if (report.errors and not settings.allow_unchecked) or (report.skipped and settings.strict):
        report.exit_code = 2
    _show_paths(report)
    return report


def _roots(outcomes: Sequence[Outcome], folders: Sequence[str]) -> tuple[str, ...]:
    beside_inputs = (os.path.dirname(outcome.input) for outcome in outcomes)
    return tuple(dict.fromkeys(map(os.path.abspath, [os.curdir, *folders, *beside_inputs])))


def _unsuppressed(
    outcomes: Sequence[Outcome], report: Report, coverage: Coverage, settings: Settings
) -> tuple[list[Finding], list[Finding]]:
    """The findings that stand, not yet merged across inputs, and the notes on unused suppressions."""
    suppressions = Suppressions(outcomes)
    applied = (suppressions.apply(found, outcome.input) for outcome in outcomes for found in outcome.findings)
    kept = [finding for finding in applied if finding and not _is_ignored_by_path(finding, settings)]
    every = [finding for outcome in outcomes for finding in outcome.findings]
    if len(kept) != len(every):
        report.suppressed = len(merge_findings(every)) - len(merge_findings(kept))
    report.notices += suppressions.notices
    unused = [] if UNUSED_SUPPRESSION in settings.ignore else suppressions.unused(coverage)
    return kept, [note for note in unused if not _is_ignored_by_path(note, settings)]


def _is_ignored_by_path(finding: Finding, settings: Settings) -> bool:
    """By the file that it is in, or the file that was checked. Excluding a header hides what is found in it."""
    folder, path = settings.config_folder, finding.path.replace("\0", "")
    return matches(settings.exclude, folder, path) or any(
        finding.rule in expand(names) and any(matches((pattern,), folder, file) for file in (path, finding.input))
        for pattern, names in settings.path_ignores
    )


def _with_configured_severity(finding: Finding, settings: Settings) -> Finding:
    """A rule's own entry beats its family's. A note that rests on a guessed dtype is not raised: it may be false."""
    if not settings.severities or finding.needs_signature:
        return finding
    configured = dict(settings.severities)
    rule = all_rules().get(finding.rule)
    severity = configured.get(finding.rule) or (rule and configured.get(rule.family))
    return replace(finding, severity=severity) if severity else finding


def _apply_baseline(
    baseline: Baseline,
    findings: list[Finding],
    unmerged: list[Finding],
    report: Report,
    coverage: Coverage,
    settings: Settings,
) -> set[Finding]:
    """The findings that the baseline excuses, which is all of them when it is being written."""
    identifier = Identifier(baseline.root, report.roots, report.kernels)
    inputs = defaultdict(set)
    for finding in unmerged:
        inputs[finding.rule, finding.path, finding.line].add(finding.input)
    own_kernels = {kernel.name for kernel in report.kernels if not kernel.library}
    findings = [finding for finding in findings if finding.rule != UNUSED_SUPPRESSION]
    entries = [
        Entry(
            identifier.identity(finding),
            identifier.context(finding),
            finding.severity,
            tuple(sorted(map(identifier.path, inputs[finding.rule, finding.path, finding.line] | {finding.input}))),
            library=own_kernels.isdisjoint(finding.kernels),
        )
        for finding in findings
    ]
    comparison = compare(baseline, entries, coverage, settings)
    if settings.write_baseline is None:
        report.stale_baseline_entries = comparison.stale
        return {findings[index] for index in comparison.known}
    write_baseline(settings.write_baseline, comparison.updated)
    total = len(comparison.updated.entries)
    message = f"wrote {total} {'entry' if total == 1 else 'entries'}"
    if kept := total - len(entries):
        message += f", {kept} of them kept from code that this run did not check"
    report.notices.append(Notice(shown_path(settings.write_baseline), message))
    return set(findings)


def _show_paths(report: Report) -> None:
    """An input keeps the spelling that the user gave it wherever it is not in the project."""
    as_named = {os.path.abspath(kernel.input): kernel.input for kernel in report.kernels}
    shown: dict[str, str] = {}

    def show(frame: Frame) -> Frame:
        if frame.path not in shown:
            path = shown_path(frame.path) if os.path.isabs(frame.path) and "\0" not in frame.path else frame.path
            shown[frame.path] = as_named.get(path, path)
        return frame._replace(path=shown[frame.path])

    report.kernels = [kernel._replace(frame=kernel.frame and show(kernel.frame)) for kernel in report.kernels]
    report.skipped = [skipped._replace(path=show(Frame(skipped.path, 0)).path) for skipped in report.skipped]
    report.findings = [
        replace(
            finding,
            path=show(finding.frame).path,
            inlined_at=tuple(map(show, finding.inlined_at)),
            related=tuple(Label(show(label.frame), label.text) for label in finding.related),
        )
        for finding in report.findings
    ]
