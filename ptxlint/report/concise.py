"""The `concise` format, one line a finding, and the closing lines that `text` shares with it."""

from collections.abc import Iterator

from ptxlint.core.finding import Finding
from ptxlint.core.report import Cause, Report
from ptxlint.report import summary
from ptxlint.report.paths import position
from ptxlint.report.skipped import skipped_by_kernel
from ptxlint.report.style import Style, printable

_MOST_SKIPPED_SHOWN = 10


def render(report: Report, style: Style) -> str:
    lines = [
        one_line(finding, ", ".join([finding.confidence, *_elsewhere(finding)]), style) for finding in report.findings
    ]
    return "\n".join([*lines, *closing_lines(report, style._replace(width=None), spaced=False)]) + "\n"


def one_line(item: Finding | Cause, remark: str, style: Style) -> str:
    title = style.paint(f"{item.severity}[{item.rule}]", item.severity)
    line = f"{style.paint(position(item.frame), 'strong')}: {title}: {style.plain(item.message)}"
    return f"{line} {style.paint(f'({remark})', 'faint')}"


def _elsewhere(finding: Finding) -> list[str]:
    places = [f"inlined at {position(finding.inlined_at[-1])}"] if finding.inlined_at else []
    if (origin := finding.origin) and (origin.frame.file, origin.frame.line) != (finding.frame.file, finding.line):
        places.append(f"caused at {position(origin.frame)}")
    if finding.launch:
        places.append(f"seen in {printable(finding.launch.text)}")
    return places


def render_statistics(report: Report, style: Style) -> str:
    """Counts by rule and severity, in place of the findings."""
    rows = summary.rule_counts(report)
    digits = len(str(rows[0].findings)) if rows else 0
    lines = [
        f"{row.findings:>{digits}}  {style.paint(f'{row.severity:<7}', row.severity)}  {style.plain(row.rule)}"
        for row in rows
    ]
    return "\n".join([*lines, *closing_lines(report, style, spaced=False)]) + "\n"


def closing_lines(report: Report, style: Style, *, spaced: bool) -> Iterator[str]:
    """What was fixed, not checked or skipped, the notices and the summary."""
    for rule, frame, title in sorted(report.applied, key=lambda applied: applied.frame):
        place = style.paint(position(frame._replace(column=0)), "strong")
        yield f"{place}: {style.paint(f'fixed[{rule}]', 'good')}: {style.plain(title)}"
    if spaced and report.applied:
        yield ""
    for _, (first, *rest) in summary.folded(summary.brief_errors(report)):
        if spaced:
            yield f"{style.paint('not checked', 'error')}: {style.plain(first)}"
            yield from (f"{style.paint('   |', 'gutter')} {style.plain(line)}".rstrip() for line in rest)
            yield ""
        else:
            yield f"{style.paint('not checked', 'error')}: {style.plain(' '.join([first, *map(str.strip, rest)]))}"
    kernels = skipped_by_kernel(report)
    shown = kernels[:_MOST_SKIPPED_SHOWN] if spaced and not (report.strict or report.all_sites) else kernels
    label = style.paint("skipped", "error" if report.strict else "note")
    yield from (f"{label}: {style.plain(summary.skipped_line(skipped))}" for skipped in shown)
    if rest_count := len(kernels) - len(shown):
        yield f"{label}: {rest_count:,} more (--all-sites)"
    for notice in summary.folded_notices(report):
        yield f"{style.paint('notice', 'note')}: {style.plain(notice)}"
    if spaced and (report.notices or report.skipped):
        yield ""
    yield style.paint(summary.headline(report), summary.outcome(report))
    for sentence in summary.footnotes(report):
        yield from style.wrap(sentence, 0)
    if spaced and report.errors and (report.findings or report.errors[1:]):
        yield f"Not checked: {style.plain(', '.join(summary.unchecked_inputs(report)))}"
