"""The `github` format, workflow commands that become annotations, and the Markdown summary of a job."""

import re
from collections import Counter

from ptxlint.core.finding import Severity
from ptxlint.core.phrases import counted
from ptxlint.core.report import Cause, Report
from ptxlint.engine.triage.twins import with_twins_joined
from ptxlint.report import summary
from ptxlint.report.annotation import Annotator
from ptxlint.report.causes import as_finding, short_cost
from ptxlint.report.skipped import skipped_by_kernel
from ptxlint.report.style import printable

_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.NOTE: "notice"}
_LONGEST_MESSAGE = 4096
_MOST_SHOWN_OF_A_LEVEL = 10

# A job summary over 1 MiB is dropped whole.
_MOST_SUMMARY_ROWS = 100
_LONGEST_SUMMARY_CELL = 400

_MESSAGE_ESCAPES = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_PROPERTY_ESCAPES = {**_MESSAGE_ESCAPES, ord(":"): "%3A", ord(","): "%2C"}


def render(report: Report) -> str:
    """GitHub shows ten annotations of each level, so the worst come first and the log ends with the total."""
    annotator = Annotator(report)
    lines = []
    for input, message in summary.folded(summary.unexplained_errors(report)):
        place = {} if input == "-" else {"file": annotator.repository.path(input)}
        lines.append(_command("error", {**place, "title": "ptxlint (not checked)"}, message))
    lines += [_annotation(cause, annotator) for cause in report.causes]
    for skipped in skipped_by_kernel(report):
        region = annotator.region(skipped.frame)
        place = {"file": region.path, "line": str(region.line)}
        level = "error" if report.strict else "notice"
        lines.append(_command(level, {**place, "title": "ptxlint (skipped)"}, [printable(skipped.reason)]))
    lines += [_command("notice", {"title": "ptxlint"}, [notice]) for notice in summary.folded_notices(report)]
    return "\n".join([*lines, *_unshown(lines), summary.headline(report), *summary.footnotes(report)]) + "\n"


def _unshown(commands: list[str]) -> list[str]:
    levels = Counter(command.partition(" ")[0] for command in commands)
    left = sum(max(count - _MOST_SHOWN_OF_A_LEVEL, 0) for count in levels.values())
    text = f"GitHub annotates {_MOST_SHOWN_OF_A_LEVEL} of each level, which leaves {left:,} to this log."
    return [text] if left else []


def _annotation(cause: Cause, annotator: Annotator) -> str:
    region = annotator.region(annotator.repository.anchor(as_finding(cause)))
    properties = {
        "file": region.path,
        "line": str(region.line),
        "col": str(region.start_column),
        "endColumn": str(region.end_column),
        "title": f"ptxlint ({cause.rule})",
    }
    return _command(_LEVELS[cause.severity], properties, [printable(cause.message), *annotator.cause_details(cause)])


def _command(level: str, properties: dict[str, str], lines: list[str]) -> str:
    pairs = ",".join(f"{key}={printable(value.translate(_PROPERTY_ESCAPES))}" for key, value in properties.items())
    message = _cut("\n".join(lines), _LONGEST_MESSAGE)
    return f"::{level} {pairs}::{message.translate(_MESSAGE_ESCAPES)}"


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 3] + "..."


def job_summary(report: Report) -> str:
    """Markdown to append to the file that GITHUB_STEP_SUMMARY names."""
    report = with_twins_joined(report)
    annotator = Annotator(report)
    blocks = ["## ptxlint", f"**{summary.headline(report)}**", *map(_markdown, summary.footnotes(report))]
    if report.errors:
        messages = [" ".join(lines) for _, lines in summary.folded(summary.brief_errors(report))]
        blocks += ["### Not checked", *_bullets(messages)]
    if report.findings:
        counts = [[f"{row.findings:,}", row.severity, row.rule] for row in summary.rule_counts(report)]
        rows = [
            [
                cause.severity,
                cause.confidence,
                annotator.position(cause.frame),
                cause.rule,
                cause.message,
                short_cost(cause),
                cause.help,
            ]
            for cause in report.causes[:_MOST_SUMMARY_ROWS]
        ]
        blocks += ["### Findings", _table(["Count", "Severity", "Rule"], counts)]
        blocks += [
            _table(["Severity", "Confidence", "Where", "Rule", "Cause", "Cost", "Help"], rows),
            *_rest(len(report.causes)),
        ]
    if report.skipped:
        blocks += ["### Skipped", *_bullets([summary.skipped_line(skipped) for skipped in skipped_by_kernel(report)])]
    if report.notices:
        blocks += ["### Notices", *_bullets(summary.folded_notices(report))]
    return "\n\n".join(blocks) + "\n\n"


def _bullets(items: list[str]) -> list[str]:
    return ["\n".join(f"- {_markdown(item)}" for item in items[:_MOST_SUMMARY_ROWS]), *_rest(len(items))]


def _rest(total: int) -> list[str]:
    left = total - _MOST_SUMMARY_ROWS
    return [f"The log has {counted(left, 'more', 'more')}."] if left > 0 else []


def _table(head: list[str], rows: list[list[str]]) -> str:
    escaped = [[_markdown(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *escaped])


def _markdown(text: str) -> str:
    """As literal text: no emphasis, link, HTML, mathematics, heading, list or end of a table cell."""
    return re.sub(r"[\\`*_\[\]<>|&~$#]|^[-+]", r"\\\g<0>", _cut(printable(text), _LONGEST_SUMMARY_CELL))
