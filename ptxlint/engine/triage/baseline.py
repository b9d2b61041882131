"""Applies a baseline, or renews it. An entry outlives a run that could not have seen its finding."""

import os
from collections import defaultdict
from collections.abc import Sequence

from ptxlint.core.finding import Finding
from ptxlint.core.paths import shown_path
from ptxlint.core.report import Notice, Report, Shortfall
from ptxlint.core.settings import Settings
from ptxlint.engine.triage.baseline_file import Baseline, Entry, read_baseline, write_baseline
from ptxlint.engine.triage.coverage import Coverage
from ptxlint.engine.triage.identity import Identifier
from ptxlint.engine.triage.matching import Current, Matcher, Pair


def starting_baseline(settings: Settings, project_root: str) -> Baseline | None:
    """The file that is about to be rewritten is read first, so that a damaged or newer one is refused."""
    target = settings.write_baseline
    if target is None:
        return read_baseline(settings.baseline, project_root) if settings.baseline else None
    for path in (target, settings.baseline):
        if path and os.path.isfile(path) and os.path.getsize(path):
            return read_baseline(path, project_root)
    return Baseline(project_root)


class Comparison:
    """One run against one baseline."""

    def __init__(self, baseline: Baseline, report: Report, coverage: Coverage, settings: Settings) -> None:
        self._root, self._report, self._coverage, self._settings = baseline.root, report, coverage, settings
        self._identifier = Identifier(baseline.root, report.roots, report.kernels)
        self._matcher = Matcher(baseline.entries, self._identifier, self._is_settled)
        self._skipped_functions = {self._identifier.function_name(one.frame) for one in report.skipped}

    def apply(self, findings: Sequence[Finding], unmerged: Sequence[Finding]) -> set[Finding]:
        """The findings that the baseline excuses, which is all of them when it is being written.

        `unmerged` are the same findings before those of several inputs became one. Adds to the report's counts.
        """
        current = self._current(findings, unmerged)
        pairs, leftovers = self._matcher.pair(current, lambda entry: not self._unseen_inputs(entry))
        kept = [entry._replace(inputs=inputs) for entry in leftovers if (inputs := self._unseen_inputs(entry))]
        if self._settings.write_baseline is None:
            self._report.stale_baseline_entries = len(leftovers) - len(kept)
            return {findings[index] for index, pair in pairs.items() if _excuses(pair, findings[index])}
        renewed = [self._renewed(one.entry, pairs.get(index)) for index, one in enumerate(current)]
        write_baseline(self._settings.write_baseline, Baseline(self._root, (*renewed, *kept)))
        total = len(renewed) + len(kept)
        message = f"wrote {total} {'entry' if total == 1 else 'entries'}"
        if kept:
            message += f", {len(kept)} of them kept from code that this run did not check"
        self._report.notices.append(Notice(shown_path(self._settings.write_baseline), message))
        return set(findings)

    def _current(self, findings: Sequence[Finding], unmerged: Sequence[Finding]) -> list[Current]:
        identifier, kernels = self._identifier, self._report.kernels
        inputs = defaultdict(set)
        for finding in unmerged:
            inputs[finding.rule, finding.path, finding.line, finding.call_lines].add(finding.input)
        compiled = {kernel.name for kernel in kernels}
        own_kernels = {kernel.name for kernel in kernels if not kernel.library}
        paths = {(kernel.input, kernel.name): kernel.frame.path for kernel in kernels if kernel.frame}

        def current(finding: Finding) -> Current:
            found_in = inputs[finding.rule, finding.path, finding.line, finding.call_lines] | {finding.input}
            entry = Entry(
                identifier.identity(finding),
                identifier.context(finding),
                finding.severity,
                tuple(sorted(map(identifier.path, found_in))),
                library=own_kernels.isdisjoint(finding.kernels) and not compiled.isdisjoint(finding.kernels),
                kernels=identifier.kernels(finding),
                estimated=self._coverage.falls_short(finding.input, Shortfall.NO_PTXAS),
            )
            keys = ((finding.input, name) for name in finding.kernels)
            return Current(finding, entry, next(filter(None, map(paths.get, keys)), finding.input))

        return list(map(current, findings))

    def _renewed(self, entry: Entry, pair: Pair | None) -> Entry:
        """Keeps what the old entry says of inputs that this run did not check."""
        unseen = [input for input in self._unseen_inputs(pair.entry) if not self._is_gone(input)] if pair else []
        if pair is None or not unseen:
            return entry
        old = pair.entry
        return entry._replace(
            inputs=tuple(sorted({*entry.inputs, *unseen})),
            severity=max(entry.severity, old.severity, key=lambda level: level.rank),
            kernels=None if old.kernels is None else tuple(sorted({*(entry.kernels or ()), *old.kernels})),
            estimated=entry.estimated and old.estimated,
        )

    def _unseen_inputs(self, entry: Entry) -> tuple[str, ...]:
        """The inputs in which this run could have missed the entry's finding."""
        if entry.library and not self._settings.include_libraries:
            return entry.inputs
        was_skipped = not self._skipped_functions.isdisjoint(
            filter(None, (entry.identity.function, *(entry.kernels or ())))
        )

        def is_unseen(input: str) -> bool:
            path = os.path.join(self._root, input)
            if entry.identity.rule not in self._coverage.rules(path):
                return True
            if not self._coverage.checked(path):
                return not (self._is_gone(input) and self._coverage.walked(path))
            lacks_ptxas = not entry.estimated and self._coverage.falls_short(path, Shortfall.NO_PTXAS)
            return (was_skipped or lacks_ptxas) and self._matcher.has_code(entry)

        return tuple(filter(is_unseen, entry.inputs))

    def _is_settled(self, input: str) -> bool:
        return self._is_gone(input) or self._coverage.checked(os.path.join(self._root, input))

    def _is_gone(self, input: str) -> bool:
        return not os.path.lexists(os.path.join(self._root, input)) and not input.startswith(".../") and input != "-"


def _excuses(pair: Pair, finding: Finding) -> bool:
    """A finding that has grown more severe is reported, unless only a newer ptxlint judges the same code worse."""
    is_upgrade = pair.entry.kernels is None and pair.is_same_context
    return is_upgrade or finding.severity.rank <= pair.entry.severity.rank
