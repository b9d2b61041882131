"""The `gitlab` format: a Code Quality report."""

import hashlib
from collections import Counter
from typing import Any

from ptxlint.core.finding import Finding, Frame, Severity
from ptxlint.core.report import Report, Skipped
from ptxlint.report import summary
from ptxlint.report.annotation import Annotator
from ptxlint.report.json import dumps
from ptxlint.report.style import printable

_SEVERITIES = {Severity.ERROR: "critical", Severity.WARNING: "major", Severity.NOTE: "info"}


def render(report: Report) -> str:
    annotator = Annotator(report)
    entries = [_unchecked(input, lines, annotator) for input, lines in summary.folded(report.errors)]
    entries += [_finding(finding, annotator) for finding in report.findings]
    entries += [_skipped(skipped, report.strict, annotator) for skipped in report.skipped]
    # GitLab keeps one entry of each fingerprint.
    seen: Counter[str] = Counter()
    for entry in entries:
        fingerprint = entry["fingerprint"]
        seen[fingerprint] += 1
        if seen[fingerprint] > 1:
            entry["fingerprint"] = f"{fingerprint}-{seen[fingerprint]}"
    return dumps(entries)


def _finding(finding: Finding, annotator: Annotator) -> dict[str, Any]:
    # The merge request shows the description and nothing else.
    causes = "".join(f" ({annotator.position(label.frame)}: {label.text})" for label in finding.related)
    advice = f". Help: {finding.help}" if finding.help else ""
    return {
        "description": printable(finding.message + causes + advice),
        "check_name": finding.rule,
        "fingerprint": finding.fingerprint,
        "severity": _SEVERITIES[finding.severity],
        "location": _location(annotator.repository.anchor(finding), annotator),
        "other_locations": [_location(label.frame, annotator) for label in finding.related],
        "content": {"body": "\n".join(annotator.details(finding))},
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
    location, reason = _location(Frame(skipped.path, skipped.line), annotator), printable(skipped.reason)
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
    return {"path": path, "lines": {"begin": max(frame.line, 1)}}
