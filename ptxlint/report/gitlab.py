"""The `gitlab` format: a Code Quality report."""

import hashlib
from collections import Counter
from typing import Any

from ptxlint.core.finding import Frame, Severity
from ptxlint.core.report import Cause, Report, Skipped
from ptxlint.report import summary
from ptxlint.report.annotation import Annotator
from ptxlint.report.causes import as_finding, is_at_its_site, short_facts
from ptxlint.report.json import dumps
from ptxlint.report.style import printable

_SEVERITIES = {Severity.ERROR: "critical", Severity.WARNING: "major", Severity.NOTE: "info"}


def render(report: Report) -> str:
    annotator = Annotator(report)
    errors = summary.folded(summary.unexplained_errors(report))
    entries = [_unchecked(input, lines, annotator) for input, lines in errors]
    entries += [_cause(cause, annotator) for cause in report.causes]
    entries += [_skipped(skipped, report.strict, annotator) for skipped in report.skipped]
    # GitLab keeps one entry of each fingerprint.
    seen: Counter[str] = Counter()
    for entry in entries:
        fingerprint = entry["fingerprint"]
        seen[fingerprint] += 1
        if seen[fingerprint] > 1:
            entry["fingerprint"] = f"{fingerprint}-{seen[fingerprint]}"
    return dumps(entries)


def _cause(cause: Cause, annotator: Annotator) -> dict[str, Any]:
    finding = as_finding(cause)
    # The merge request shows the description and nothing else.
    remarks = [*(f"{annotator.position(label.frame)}: {label.text}" for label in finding.related), short_facts(cause)]
    if finding.launch:
        remarks.append(f"seen in {finding.launch.text}")
    advice = f". Help: {cause.help}" if cause.help else ""
    sites = [] if is_at_its_site(cause) else [annotator.repository.anchor(site) for site in cause.sites]
    others = dict.fromkeys([*(label.frame for label in finding.related), *sites])
    return {
        "description": printable(cause.message + "".join(f" ({remark})" for remark in remarks) + advice),
        "check_name": cause.rule,
        "fingerprint": cause.id,
        "severity": _SEVERITIES[cause.severity],
        "location": _location(annotator.repository.anchor(finding), annotator),
        "other_locations": [_location(frame, annotator) for frame in others],
        "content": {"body": "\n".join(annotator.cause_details(cause))},
    }


def _unchecked(input: str, lines: list[str], annotator: Annotator) -> dict[str, Any]:
    location = _location(Frame(input, 1), annotator)
    return {
        "description": f"Not checked: {' '.join(lines)}",
        "check_name": "unchecked",
        "fingerprint": hashlib.sha256(f"unchecked {location['path']}".encode()).hexdigest()[:32],
        "severity": "blocker",
        "location": location,
    }


def _skipped(skipped: Skipped, is_strict: bool, annotator: Annotator) -> dict[str, Any]:
    location, reason = _location(skipped.frame, annotator), printable(skipped.reason)
    return {
        "description": f"Skipped: {reason}",
        "check_name": "skipped",
        "fingerprint": hashlib.sha256(f"skipped {location['path']} {reason}".encode()).hexdigest()[:32],
        "severity": "blocker" if is_strict else "info",
        "location": location,
    }


def _location(frame: Frame, annotator: Annotator) -> dict[str, Any]:
    # A lone surrogate would make GitLab's JSON parser refuse the whole report.
    path = annotator.repository.path(frame.path).encode(errors="backslashreplace").decode()
    return {"path": path, "lines": {"begin": annotator.region(frame).line}}
