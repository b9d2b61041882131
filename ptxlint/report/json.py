"""The `json` format. Keys may be added, but none is ever renamed or removed."""

import json
from collections import Counter
from typing import Any

from ptxlint.core.finding import Evidence, Finding, Frame
from ptxlint.core.report import Cause, CheckedKernel, Fix, Report
from ptxlint.report import summary
from ptxlint.report.paths import shown_path


def render(report: Report) -> str:
    severities = Counter(finding.severity for finding in report.findings)
    document = {
        "version": 1,
        "findings": [_finding(finding) for finding in report.findings],
        "causes": [_cause(cause) for cause in report.causes],
        "kernels": [_kernel(kernel) for kernel in report.kernels],
        "errors": _errors(report),
        "skipped": _skipped(report),
        "notices": [{"input": notice.input, "message": notice.message} for notice in report.notices],
        "counts": {
            "files": report.files,
            "kernels": len(summary.checked_kernels(report)),
            **{f"{severity}s": severities[severity] for severity in summary.WORST_FIRST},
            "causes": len(report.causes),
            "unchecked": len(report.errors),
            "skipped": len(report.skipped),
            "fixed": len(report.applied),
            "suppressed": report.suppressed,
            "baselined": report.baselined,
            "stale_baseline_entries": report.stale_baseline_entries,
            "below_severity": report.below_severity,
            "needing_signature": report.needing_signature,
            "library_kernels_not_shown": summary.hidden_library_kernels(report),
        },
        "exit_code": report.exit_code,
    }
    return dumps(document)


def render_statistics(report: Report) -> str:
    statistics = [row._asdict() for row in summary.rule_counts(report)]
    return dumps({"version": 1, "statistics": statistics, "errors": _errors(report), "skipped": _skipped(report)})


def dumps(document: object) -> str:
    """In ASCII, so that it survives any terminal, and a file name that is not UTF-8 survives it."""
    return json.dumps(document, indent=2) + "\n"


def _errors(report: Report) -> list[dict[str, str]]:
    return [{"input": error.input, "message": error.message} for error in report.errors]


def _skipped(report: Report) -> list[dict[str, Any]]:
    return [
        {"input": skipped.input, "path": shown_path(skipped.path), "line": skipped.line, "reason": skipped.reason}
        | _cell(skipped.frame)
        for skipped in report.skipped
    ]


def _place(frame: Frame) -> dict[str, Any]:
    return {"path": shown_path(frame.path), "line": frame.line, "column": frame.column, **_cell(frame)}


def _cell(frame: Frame) -> dict[str, int]:
    return {"cell": frame.cell} if frame.cell else {}


def _cause(cause: Cause) -> dict[str, Any]:
    return {
        "id": cause.id,
        "rule": cause.rule,
        "severity": cause.severity,
        "confidence": cause.confidence,
        "message": cause.message,
        "help": cause.help,
        **_place(cause.frame),
        **({"twins": [_place(frame) for frame in cause.twins]} if cause.twins else {}),
        "cost": _rounded(cause.cost),
        "edits": [{**edit._asdict(), "path": shown_path(edit.path)} for edit in cause.edits],
        **({"fix": _fix(cause.fix)} if cause.fix else {}),
        **({"offer": {"title": cause.offer.title, "safe": cause.offer.is_safe}} if cause.offer else {}),
        **({"not_fixed": cause.why_unfixed} if cause.why_unfixed else {}),
    }


def _fix(fix: Fix) -> dict[str, Any]:
    return {"title": fix.title, "safe": fix.is_safe, "confirmed": fix.doubt is None}


def _rounded(cost: float | None) -> float | None:
    return None if cost is None else round(cost, 4)


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "confidence": finding.confidence,
        "message": finding.message,
        "help": finding.help,
        "input": finding.input,
        "kernels": finding.kernels,
        **_place(finding.frame),
        "inlined_at": [_place(frame) for frame in finding.inlined_at],
        "inlined_from": [_place(frame) for frame in finding.inlined_from],
        "ptx_line": finding.ptx_line,
        "assumes": finding.assumes,
        "fingerprint": finding.fingerprint,
        "label": finding.label,
        "related": [{**_place(label.frame), "message": label.text} for label in finding.related],
        "evidence": [_evidence(evidence) for evidence in finding.evidence],
        "opcode": finding.opcode,
        "in_ptx": finding.in_ptx,
        "needs_signature": finding.needs_signature,
        "cause": finding.cause,
        "cost": _rounded(finding.cost),
        **({"launch": finding.launch._asdict()} if finding.launch else {}),
    }


def _evidence(evidence: Evidence) -> dict[str, Any]:
    """The keys after `lanes` stand only where they apply."""
    record: dict[str, Any] = {"kind": evidence.kind, "text": evidence.text, "lanes": evidence.lanes}
    if evidence.kind == "lanes":
        record["sides"] = evidence.sides
    if evidence.width:
        record["width"] = evidence.width
    if evidence.stride:
        record["stride"] = evidence.stride
    if race := evidence.race:
        accesses = [
            {"thread": access.thread, "action": access.action, **(_place(access.frame) if access.frame else {})}
            for access in (race.first, race.second)
        ]
        record["race"] = {"accesses": accesses, "memory": race.memory, "missing": race.missing}
    return record


def _kernel(kernel: CheckedKernel) -> dict[str, Any]:
    return {
        "input": kernel.input,
        "name": kernel.name,
        "display_name": kernel.display_name,
        "library": kernel.library,
        **({} if kernel.reached is None else {"reached": _rounded(kernel.reached)}),
    }
