"""The report as the page's scripts read it. Every string is printable."""

from typing import Any

from ptxlint.core.finding import Finding
from ptxlint.core.report import Report
from ptxlint.core.sources import Sources
from ptxlint.report import manual
from ptxlint.report.causes import as_finding
from ptxlint.report.excerpts import PTX, Excerpts
from ptxlint.report.html.code import CodeTable
from ptxlint.report.names import short_name
from ptxlint.report.paths import position, shown_path
from ptxlint.report.style import printable
from ptxlint.report.summary import input_name
from ptxlint.rules.registry import all_rules

_SOURCE_CONTEXT_LINES = 3
_PTX_CONTEXT_LINES = 6

Json = dict[str, Any]


def page_data(report: Report) -> Json:
    sources = Sources(report.roots)
    code = CodeTable(sources)
    kernels = _KernelTable(report)
    findings = [_finding(finding, sources, code, kernels) for finding in map(as_finding, report.causes)]
    found = {finding.rule for finding in report.findings}
    manuals = {
        name: {"summary": rule.summary, "blocks": [_block(block, code) for block in manual.blocks(rule.manual)]}
        for name, rule in all_rules().items()
        if name in found
    }
    return {"findings": findings, "kernels": kernels.rows, "manuals": manuals, "code": code.rows}


class _KernelTable:
    """The kernels that have findings."""

    def __init__(self, report: Report) -> None:
        self._display_names = {kernel.name: kernel.display_name for kernel in report.kernels}
        self._known = {(kernel.input, kernel.name) for kernel in report.kernels}
        self._inputs = {kernel.name: kernel.input for kernel in report.kernels}
        self._indices: dict[tuple[str, str], int] = {}
        self.rows: list[Json] = []

    def index(self, path: str, name: str) -> int:
        if (path, name) not in self._known:  # A finding in a header gathers the kernels of several inputs.
            path = self._inputs.get(name, path)
        if (path, name) not in self._indices:
            self._indices[path, name] = len(self.rows)
            display_name = printable(self._display_names.get(name, name))
            self.rows.append(
                {"name": short_name(display_name), "fullName": display_name, "input": printable(input_name(path))}
            )
        return self._indices[path, name]


def _finding(finding: Finding, sources: Sources, code: CodeTable, kernels: _KernelTable) -> Json:
    excerpts = Excerpts(finding, sources, source_context=_SOURCE_CONTEXT_LINES, ptx_context=_PTX_CONTEXT_LINES)
    facts = [("cause", f"{position(label.frame)}: {label.text}") for label in excerpts.unquoted]
    if finding.label and not excerpts.has_source and not excerpts.ptx:
        facts.insert(0, ("note", finding.label))
    if finding.inlined_at:
        facts.append(("inlined at", ", then ".join(position(frame) for frame in finding.inlined_at)))
    facts += [(evidence.kind, evidence.text) for evidence in finding.evidence if not evidence.lanes]
    if finding.assumes:
        facts.append(("assumes", "; ".join(finding.assumes)))
    return {
        "rule": printable(finding.rule),
        "severity": finding.severity,
        "message": printable(finding.message),
        "help": printable(finding.help),
        "place": printable(position(finding.frame)),
        "kernels": [kernels.index(finding.input, name) for name in finding.kernels],
        "sources": [
            {"title": printable(shown_path(path.path)), "lines": code.excerpt(lines, path.path)}
            for path, lines in excerpts.files.items()
        ],
        "ptx": code.excerpt(excerpts.ptx, PTX),
        "pictures": [
            {"kind": evidence.kind, "text": printable(evidence.text), "lanes": evidence.lanes}
            for evidence in finding.evidence
            if evidence.lanes
        ],
        "facts": [(kind, printable(text)) for kind, text in facts],
    }


def _block(block: manual.Block, code: CodeTable) -> Json:
    if block.kind == "code":
        return {"kind": block.kind, "lines": code.example(block.text, block.path)}
    if block.kind == "table":
        return {"kind": block.kind, "rows": manual.table_rows(block)}
    return {"kind": block.kind, "text": block.text}
