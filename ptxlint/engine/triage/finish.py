"""Outcomes to a report. All filtering happens here, once, and all that it hides is counted."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from ptxlint.core.finding import Confidence, Finding, Frame
from ptxlint.core.paths import project_root, shown_path
from ptxlint.core.report import Notice, Report, Skipped
from ptxlint.core.settings import Settings
from ptxlint.engine.check.merge import merge_findings, site_key
from ptxlint.engine.check.outcome import Outcome, any_sources, by_place
from ptxlint.engine.config.names import UNUSED_SUPPRESSION
from ptxlint.engine.triage.baseline import Comparison, starting_baseline
from ptxlint.engine.triage.causes import cause_key, group_by_cause, is_bug, without_negligible_causes
from ptxlint.engine.triage.coverage import Coverage
from ptxlint.engine.triage.identity import Identifier, with_fingerprints
from ptxlint.engine.triage.kernels import template_names
from ptxlint.engine.triage.outdated import newer_sources
from ptxlint.engine.triage.rivals import likeliest_notes, rivalry
from ptxlint.engine.triage.suppressions import Suppressions
from ptxlint.engine.triage.uncompiled import settle_uncompiled, with_compile_findings
from ptxlint.engine.triage.vendored import VendoredCode
from ptxlint.rules.registry import all_rules, selected_rules
from ptxlint.rules.severity import severity_for


def finish(outcomes: Sequence[Outcome], settings: Settings, folders: Sequence[str] = ()) -> Report:
    """`folders` are those that were walked. Raises UsageError for a baseline that cannot be read or written."""
    vendored = VendoredCode(settings)
    report = Report(
        kernels=[kernel for outcome in outcomes for kernel in outcome.kernels],
        errors=list(dict.fromkeys(error for outcome in outcomes for error in outcome.errors)),
        notices=list(dict.fromkeys(notice for outcome in outcomes for notice in outcome.notices)),
        skipped=[one for outcome in outcomes for one in outcome.skipped if not vendored.is_excluded(one.path)],
        strict=settings.strict,
        all_sites=settings.all_sites,
        rules=tuple(rule.name for rule in selected_rules(settings.select, settings.ignore)),
        files=len(outcomes),
        libraries_shown=settings.include_libraries,
        roots=_roots(outcomes, folders),
    )
    outcomes = with_compile_findings(outcomes, report.rules)
    coverage = Coverage(outcomes, folders, settings)
    unmerged, unused = _unsuppressed(outcomes, report, coverage, vendored, settings)
    findings = sorted([*merge_findings(unmerged), *unused], key=by_place)
    findings = list(with_fingerprints(findings, Identifier(project_root(), report.roots, report.kernels)))
    known: set[Finding] = set()
    if baseline := starting_baseline(settings, project_root()):
        recorded = [finding for finding in findings if finding.rule != UNUSED_SUPPRESSION]
        known = Comparison(baseline, report, coverage, settings).apply(recorded, unmerged)
    # A baseline still knows a negligible note, so that a cost near the limit does not come and go in it.
    for found in without_negligible_causes(findings):
        finding = _with_configured_severity(found, settings)
        fails = found not in known and finding.severity.rank >= settings.fail_on.rank
        report.needing_signature += finding.needs_signature and found not in known
        if fails and not settings.exit_zero:
            report.exit_code = 1
        if finding.severity.rank < settings.min_severity.rank:
            report.below_severity += 1
            if found not in known and _is_possible_cost(found, settings):
                report.possible_costs.append(finding)
        elif found in known:
            report.baselined += 1
        else:
            report.findings.append(finding)
    excused = set(map(site_key, known))
    settle_uncompiled(report, outcomes, [finding for finding in unmerged if site_key(finding) not in excused], settings)
    if (report.errors and not settings.allow_unchecked) or (report.skipped and settings.strict):
        report.exit_code = 2
    _show_places(report)
    for input, path in newer_sources(report.findings):
        report.newer_sources.add(path)
        report.notices.append(
            Notice(input, f"{path} is newer than its PTX, so its lines may have moved; build it again")
        )
    return report


def _roots(outcomes: Sequence[Outcome], folders: Sequence[str]) -> tuple[str, ...]:
    beside_inputs = (os.path.dirname(outcome.input) for outcome in outcomes)
    return tuple(dict.fromkeys(map(os.path.abspath, [os.curdir, *folders, *beside_inputs])))


def _unsuppressed(
    outcomes: Sequence[Outcome], report: Report, coverage: Coverage, vendored: VendoredCode, settings: Settings
) -> tuple[list[Finding], list[Finding]]:
    """The findings that stand, not yet merged across inputs, and the notes on unused suppressions."""
    starts = {(kernel.input, kernel.name): kernel.frame for kernel in report.kernels}
    placed = [
        (
            vendored.moved_out(found, starts.get((found.input, found.kernels[0])) if found.kernels else None),
            outcome.input,
        )
        for outcome in outcomes
        for found in outcome.findings
    ]
    causes = group_by_cause(finding for finding, _ in placed)
    suppressions = Suppressions(outcomes)
    applied = [suppressions.apply(finding, input, causes[cause_key(finding)][0].rule) for finding, input in placed]
    templates = template_names(report.kernels)
    silenced = {rivalry(finding, templates) for (finding, _), left in zip(placed, applied, strict=True) if left is None}
    every, kept = [], []
    for finding, left in zip(likeliest_notes([finding for finding, _ in placed], templates), applied, strict=True):
        if finding is None:
            continue
        every.append(finding)
        is_silenced = finding.likelihood is not None and rivalry(finding, templates) in silenced
        if left and not is_silenced and not vendored.is_ignored(finding):
            kept.append(replace(finding, kernels=left.kernels))
    if len(kept) != len(every):
        report.suppressed = len(merge_findings(every)) - len(merge_findings(kept))
    report.notices += suppressions.notices
    unused = [] if UNUSED_SUPPRESSION in settings.ignore else suppressions.unused(coverage)
    return kept, [note for note in unused if not vendored.is_ignored(note)]


def _with_configured_severity(finding: Finding, settings: Settings) -> Finding:
    """A rule's own entry beats its family's. A note that rests on a guessed dtype is not raised: it may be false."""
    if not settings.severities or finding.needs_signature:
        return finding
    configured = dict(settings.severities)
    rule = all_rules().get(finding.rule)
    severity = configured.get(finding.rule) or (rule and configured.get(rule.family))
    return replace(finding, severity=severity) if severity else finding


def _is_possible_cost(finding: Finding, settings: Settings) -> bool:
    """True if the finding would be shown once a run had measured it. `--signature` settles a guessed type sooner."""
    if finding.confidence is not Confidence.POSSIBLE or is_bug(finding.rule):
        return False
    if not finding.is_measurable or finding.needs_signature:
        return False
    measured = replace(finding, severity=severity_for(Confidence.OBSERVED, finding.impact))
    return _with_configured_severity(measured, settings).severity.rank >= settings.min_severity.rank


def _show_places(report: Report) -> None:
    """Makes paths relative, and counts a notebook's lines by cell. An input outside the project keeps its spelling."""
    as_named = {os.path.abspath(kernel.input): kernel.input for kernel in report.kernels}
    shown = cache(shown_path)
    notebook_at = cache(lambda path: None if "\0" in path else any_sources(path).notebook(path))

    def show(frame: Frame) -> Frame:
        notebook = notebook_at(frame.path)
        cell, line = notebook.in_cell(frame.line) if notebook else (0, frame.line)
        return Frame(as_named.get(shown(frame.path), shown(frame.path)), line, frame.column, cell)

    def show_skipped(skipped: Skipped) -> Skipped:
        path, line, _, cell = show(skipped.frame)
        return skipped._replace(path=path, line=line, cell=cell)

    report.kernels = [kernel._replace(frame=kernel.frame and show(kernel.frame)) for kernel in report.kernels]
    report.skipped = list(map(show_skipped, report.skipped))
    report.findings = [finding.with_frames(show) for finding in report.findings]
    report.possible_costs = [finding.with_frames(show) for finding in report.possible_costs]
