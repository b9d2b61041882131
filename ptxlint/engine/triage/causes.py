"""Groups findings by the one change that removes them, and ranks those causes: errors, likely bugs, then by cost."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from ptxlint.core.finding import Finding, Origin
from ptxlint.core.report import Cause, Report
from ptxlint.rules.registry import all_rules
from ptxlint.rules.severity import is_negligible


def with_causes(report: Report) -> Report:
    """The report with `causes` that match its findings, which a caller of the Python API may have filtered."""
    if {id(site) for cause in report.causes for site in cause.sites} == set(map(id, report.findings)):
        return report
    causes = []
    placed: dict[int, Finding] = {}
    taken: Counter[str] = Counter()
    for sites in group_by_cause(report.findings).values():
        name = min(site.fingerprint for site in sites if site.severity is sites[0].severity)
        taken[name] += 1
        name += f"-{taken[name]}" if taken[name] > 1 or not name else ""
        placed |= {id(site): replace(site, cause=name, help=_help(site)) for site in sites}
        causes.append(_cause(name, [placed[id(site)] for site in sites]))
    findings = [placed[id(finding)] for finding in report.findings]
    return replace(report, findings=findings, causes=sorted(causes, key=cause_rank))


def cause_key(finding: Finding) -> Hashable:
    """A finding with no origin is its own cause, with the other call sites and instances of its line."""
    if origin := finding.origin:
        return origin.frame._replace(column=0), origin.key
    return finding.frame._replace(column=0), None, finding.rule


def group_by_cause(findings: Iterable[Finding]) -> dict[Hashable, list[Finding]]:
    """The sites of each cause, the worst first."""
    groups = defaultdict(list)
    for finding in findings:
        groups[cause_key(finding)].append(finding)
    return {key: sorted(sites, key=_site_rank) for key, sites in groups.items()}


def without_negligible_causes(findings: Sequence[Finding]) -> list[Finding]:
    negligible = set()
    for key, sites in group_by_cause(findings).items():
        rule = all_rules().get(sites[0].rule)
        if rule and is_negligible(rule, sites[0], _cost(sites)):
            negligible.add(key)
    return [finding for finding in findings if cause_key(finding) not in negligible]


def is_bug(rule: str) -> bool:
    known = all_rules().get(rule)
    return known is not None and known.finds_wrong_results


def _cause(name: str, sites: Sequence[Finding]) -> Cause:
    worst = sites[0]
    origin = worst.origin or Origin(worst.frame, "", worst.message, worst.help, worst.label)
    return Cause(
        id=name,
        rule=worst.rule,
        severity=worst.severity,
        message=origin.message,
        help=worst.help,
        **origin.frame._asdict(),
        cost=None if is_bug(worst.rule) else _cost(sites),
        sites=tuple(sites),
        label=origin.label,
        remedy=origin.remedy,
    )


def _help(site: Finding) -> str:
    """The rule's own advice may be the wrong fix for this cause. A note on a guessed type keeps its `--signature`."""
    return site.origin.help if site.origin and not site.needs_signature else site.help


def _cost(sites: Sequence[Finding]) -> float | None:
    """Shares add up within a kernel, and the kernel that loses most counts."""
    by_kernel: dict[str, float] = defaultdict(float)
    for site in sites:
        if site.cost is not None:
            for kernel in site.kernels:
                by_kernel[kernel] += site.cost
    return min(max(by_kernel.values()), 1.0) if by_kernel else None


def _site_rank(site: Finding) -> tuple[int, bool, float]:
    return -site.severity.rank, not is_bug(site.rule), -(site.cost or 0)


def cause_rank(cause: Cause) -> tuple[int, bool, float, int]:
    """Causes that tie stay in the order of their files and lines."""
    return -cause.severity.rank, not is_bug(cause.rule), -(cause.cost or 0), -len(cause.sites)
