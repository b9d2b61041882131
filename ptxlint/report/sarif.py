"""The `sarif` format: SARIF 2.1.0, within the limits of GitHub code scanning."""

import importlib.metadata
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ptxlint.core.finding import Finding, Frame, Label
from ptxlint.core.report import Cause, Report
from ptxlint.engine.config.names import UNUSED_SUPPRESSION, UNUSED_SUPPRESSION_MANUAL
from ptxlint.report import summary
from ptxlint.report.annotation import Annotator
from ptxlint.report.json import dumps
from ptxlint.report.manual import blocks
from ptxlint.report.style import printable
from ptxlint.rules.registry import all_rules

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_MOST_RESULTS = 25_000
_LONGEST_DESCRIPTION = 1024

Json = dict[str, Any]


def render(report: Report) -> str:
    annotator = Annotator(report)
    rules = [_descriptor(rule.name, rule.summary, rule.manual, [rule.family]) for rule in all_rules().values()]
    rules.append(_descriptor(UNUSED_SUPPRESSION, "A suppression comment hides nothing.", UNUSED_SUPPRESSION_MANUAL, []))
    indices = {rule["id"]: index for index, rule in enumerate(rules)}
    findings = [site for cause in report.causes for site in cause.sites][:_MOST_RESULTS]
    # A fix stands at its cause's first site alone, so that applying all of a file's makes each edit once.
    fixes = {id(cause.sites[0]): _fixes(cause, annotator) for cause in report.causes}
    driver = {
        "name": "ptxlint",
        "version": importlib.metadata.version("ptxlint"),
        "rules": rules,
    }
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "invocations": [_invocation(report, annotator)],
        "results": [
            _result(finding, indices.get(finding.rule, -1), annotator) | fixes.get(id(finding), {})
            for finding in findings
        ],
        "properties": {"summary": " ".join([summary.headline(report), *summary.footnotes(report)])},
    }
    return dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _descriptor(name: str, short: str, manual: str, tags: list[str]) -> Json:
    opening = next(block.text for block in blocks(manual) if block.kind != "heading")
    return {
        "id": name,
        "shortDescription": {"text": short},
        "fullDescription": {"text": opening[:_LONGEST_DESCRIPTION]},
        "help": {"text": manual, "markdown": manual},
        "properties": {"tags": tags},
    }


def _invocation(report: Report, annotator: Annotator) -> Json:
    notifications: list[Json] = [
        {
            "level": "error",
            "message": {"text": _literal("Not checked: " + "\n".join(lines))},
            "locations": [{"physicalLocation": {"artifactLocation": _artifact(annotator.repository.path(input))}}],
        }
        for input, lines in summary.folded(report.errors)
    ]
    notifications += [
        {
            "level": "error" if report.strict else "note",
            "message": {"text": _literal(f"Skipped: {printable(skipped.reason)}")},
            "locations": [_location(skipped.frame, annotator)],
        }
        for skipped in report.skipped
    ]
    notifications += [{"level": "note", "message": {"text": _literal(line)}} for line in summary.folded_notices(report)]
    if (total := len(report.findings)) > _MOST_RESULTS:
        text = f"Only the worst {_MOST_RESULTS:,} of {total:,} findings are listed; --format json has them all."
        notifications.append({"level": "warning", "message": {"text": text}})
    return {
        "executionSuccessful": report.exit_code != 2,
        "exitCode": report.exit_code,
        "toolExecutionNotifications": notifications,
    }


def _result(finding: Finding, rule_index: int, annotator: Annotator) -> Json:
    origin = finding.origin
    causes = [*([Label(origin.frame, origin.message)] if origin else []), *finding.related]
    related = [*causes, *(Label(frame, "inlined at this call") for frame in finding.inlined_at)]
    lines = [
        _literal(line)
        for line in [printable(finding.message), *annotator.details(finding, [origin.message] if origin else [])]
    ]
    if causes:
        # Code scanning shows a related location only where the message links to it.
        links = (_link(annotator.position(label.frame), number) for number, label in enumerate(causes, 1))
        lines.append(f"cause: {', '.join(links)}")
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": {"text": "\n".join(lines)},
        "locations": [_location(annotator.repository.anchor(finding), annotator)],
        "relatedLocations": [
            {"id": number, **_location(label.frame, annotator), "message": {"text": _literal(printable(label.text))}}
            for number, label in enumerate(related, 1)
        ],
        "partialFingerprints": {"ptxlint/v1": finding.fingerprint},
        "properties": {
            "kernels": [printable(name) for name in finding.kernels],
            "cause": finding.cause,
            "confidence": finding.confidence,
        },
    }


def _fixes(cause: Cause, annotator: Annotator) -> Json:
    if cause.fix is None:
        return {}
    by_file: dict[str, list[Json]] = {}
    for path, start, end, text in cause.edits:
        region = dict(zip(("startLine", "startColumn", "endLine", "endColumn"), (*start, *end), strict=True))
        by_file.setdefault(path, []).append({"deletedRegion": region, "insertedContent": {"text": text}})
    changes = [
        {"artifactLocation": _artifact(annotator.repository.path(path)), "replacements": replacements}
        for path, replacements in by_file.items()
    ]
    description = {"text": _literal(printable(cause.fix.title))}
    return {
        "fixes": [{"description": description, "artifactChanges": changes, "properties": {"safe": cause.fix.is_safe}}]
    }


def _location(frame: Frame, annotator: Annotator) -> Json:
    path, line, start, end = annotator.region(frame)
    region = {"startLine": line, "startColumn": start, "endLine": line, "endColumn": end}
    return {"physicalLocation": {"artifactLocation": _artifact(path), "region": region}}


def _artifact(path: str) -> Json:
    if os.path.isabs(path):
        return {"uri": Path(path).as_uri()}
    return {"uri": quote(os.fsencode(path)), "uriBaseId": "%SRCROOT%"}


def _literal(text: str) -> str:
    """In a SARIF message, `{0}` is a placeholder and `[a](b)` is a link."""
    return text.replace("{", "{{").replace("}", "}}").replace("](", "] (")


def _link(text: str, location_id: int) -> str:
    escaped = re.sub(r"[\\\[\]]", r"\\\g<0>", _literal(printable(text)))
    return f"[{escaped}]({location_id})"
