"""One site gives one finding: unrolled copies, template instances and the same code for two targets are merged."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from ptxlint.core.finding import Finding
from ptxlint.ptx.names import template_prefix


def merge_findings(findings: Iterable[Finding]) -> list[Finding]:
    """The costliest of the most severe speaks for its copies. Each call of a device function is a site of its own."""
    groups: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(site_key(finding), []).append(finding)
    return [_merged(group) for group in groups.values()]


def site_key(finding: Finding) -> Hashable:
    origin = finding.origin and (finding.origin.frame[:2], finding.origin.key)
    if finding.in_ptx and finding.kernels and (template := template_prefix(finding.kernels[0])):
        return finding.rule, finding.path, template, finding.message
    return finding.rule, finding.path, finding.line, finding.call_lines, origin


def _merged(copies: list[Finding]) -> Finding:
    worst = max(copies, key=lambda finding: (finding.severity.rank, finding.cost or 0))
    if len(copies) == 1:
        return worst
    as_severe = [finding for finding in copies if finding.severity is worst.severity]
    if any(finding.label != worst.label for finding in as_severe):
        # The figures and the picture are those of the first kernel that is named.
        as_severe.insert(0, worst)
    return replace(worst, kernels=tuple(dict.fromkeys(name for finding in as_severe for name in finding.kernels)))
