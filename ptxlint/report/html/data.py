"""The report as the page's scripts read it. Every string is printable."""

from typing import Any

from ptxlint.core.finding import Evidence, Finding, Frame
from ptxlint.core.report import Cause, Report
from ptxlint.core.sources import Sources
from ptxlint.engine.triage.identity import digest
from ptxlint.ptx.names import instance_name
from ptxlint.report import manual
from ptxlint.report.causes import as_finding, cost_line, fix_note, has_site_list, percentage, site_of
from ptxlint.report.evidence import caption, words_a_lane, worst_phase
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
    page = _Page(report)
    causes = [page.cause(cause) for cause in report.causes]
    found = {finding.rule for finding in report.findings}
    manuals = {
        name: {"summary": rule.summary, "blocks": [_block(block, page.code) for block in manual.blocks(rule.manual)]}
        for name, rule in all_rules().items()
        if name in found
    }
    return {"causes": causes, "kernels": page.kernels.rows, "manuals": manuals, "code": page.code.rows}


class _KernelTable:
    """The kernels that have findings. Links hold a row's key, so it rests on no number that a new build may change."""

    def __init__(self, report: Report) -> None:
        self._display_names = {kernel.name: kernel.display_name for kernel in report.kernels}
        self._known = {(kernel.input, kernel.name) for kernel in report.kernels}
        self._inputs = {kernel.name: kernel.input for kernel in report.kernels}
        self._indices: dict[str, int] = {}
        self.rows: list[Json] = []

    def index(self, path: str, name: str) -> int:
        if (path, name) not in self._known:  # A finding in a header gathers the kernels of several inputs.
            path = self._inputs.get(name, path)
        display_name, input = printable(self._display_names.get(name, name)), printable(input_name(path))
        key = f"{instance_name(display_name)}@{input}"
        if key not in self._indices:
            self._indices[key] = len(self.rows)
            self.rows.append({"key": key, "name": short_name(display_name), "fullName": display_name, "input": input})
        row = self.rows[self._indices[key]]
        if display_name not in row["fullName"]:  # Overloads share a row.
            row["fullName"] += f"\n{display_name}"
        return self._indices[key]


class _Page:
    def __init__(self, report: Report) -> None:
        self._sources = Sources(report.roots)
        self._newer_sources = report.newer_sources
        self.code = CodeTable(self._sources)
        self.kernels = _KernelTable(report)

    def cause(self, cause: Cause) -> Json:
        """A cause that stands at its one site shows that site's detail. Any other shows its line, then its sites."""
        finding, has_sites, cost = as_finding(cause), has_site_list(cause), cost_line(cause)
        detail = self._detail(finding)
        if has_sites:
            detail |= {"pictures": [], "facts": [], "ptx": [] if detail["sources"] else detail["ptx"]}
        if cost and cause.cost is not None:
            detail["facts"].insert(0, cost)
        if note := fix_note(cause):
            detail["facts"].append((note[0], printable(note[1])))
        kernels = [self.kernels.index(site.input, name) for site in cause.sites for name in site.kernels]
        paths = (cause.path, *(site.path for site in cause.sites))
        return {
            "id": printable(cause.id),
            "fingerprints": [printable(site.fingerprint) for site in cause.sites],
            "decision": self._decision(cause, kernels) if has_sites else "",
            "rule": printable(cause.rule),
            "severity": cause.severity,
            "message": printable(cause.message),
            "help": printable(cause.help),
            "place": _place(cause.frame),
            "cost": _cost(cause.cost),
            "rules": list(dict.fromkeys(printable(site.rule) for site in cause.sites)),
            "kernels": list(dict.fromkeys(kernels)),
            "files": list(dict.fromkeys(printable(shown_path(path)) for path in paths)),
            "detail": detail,
            "sites": [self._site(site, cause) for site in cause.sites] if has_sites else [],
        }

    def _decision(self, cause: Cause, kernels: list[int]) -> str:
        """Names a cause by what is to be changed, so that a link outlives the site that gave the cause its id."""
        origin, code = cause.sites[0].origin, self._sources.line_at(cause.frame) or str(cause.line)
        kernel = min((self.kernels.rows[index]["key"] for index in kernels), default="")
        return digest([shown_path(cause.path), kernel, origin.key if origin else cause.rule, *code.split()])[:12]

    def _site(self, finding: Finding, cause: Cause) -> Json:
        site = site_of(finding, self._sources)
        return {
            "id": printable(finding.fingerprint),
            "rule": printable(finding.rule),
            "severity": finding.severity,
            "message": printable(finding.message),
            "place": _place(site.frame),
            "nearby": f"line {site.frame.line}" if site.frame.file == cause.frame.file else _place(site.frame),
            "code": printable(site.code),
            "brief": printable(site.brief),
            "cost": _cost(finding.cost),
            "detail": self._detail(finding),
        }

    def _detail(self, finding: Finding) -> Json:
        sources = self._sources
        excerpts = Excerpts(finding, sources, source_context=_SOURCE_CONTEXT_LINES, ptx_context=_PTX_CONTEXT_LINES)
        facts = [("see", f"{position(label.frame)}: {label.text}") for label in excerpts.unquoted]
        if finding.label and not excerpts.has_source and not excerpts.ptx:
            facts.insert(0, ("note", finding.label))
        if finding.inlined_from:
            facts.append(("inlined from", position(finding.inlined_from[0])))
        if finding.inlined_at:
            facts.append(("inlined at", ", then ".join(position(frame) for frame in finding.inlined_at)))
        facts += [(evidence.kind, caption(evidence)) for evidence in finding.evidence if not _is_drawn(evidence)]
        facts.append(("confidence", finding.confidence))
        if finding.launch:
            facts.append(("seen in", finding.launch.text))
        if finding.assumes:
            facts.append(("assumes", "; ".join(finding.assumes)))
        return {
            "sources": [
                {
                    "title": _place(file),
                    "isNewer": file.path in self._newer_sources,
                    "lines": self.code.excerpt(lines, file),
                }
                for file, lines in excerpts.files.items()
            ],
            "ptx": self.code.excerpt(excerpts.ptx, Frame(PTX, 0)),
            "pictures": [self._picture(evidence) for evidence in finding.evidence if _is_drawn(evidence)],
            "facts": [(kind, printable(text)) for kind, text in facts],
        }

    def _picture(self, evidence: Evidence) -> Json:
        picture: Json = {"kind": evidence.kind, "text": printable(caption(evidence)), "lanes": evidence.lanes}
        if race := evidence.race:
            accesses = [
                {
                    "thread": printable(access.thread),
                    "action": access.action,
                    "place": _place(access.frame._replace(column=0)) if access.frame else "",
                }
                for access in (race.first, race.second)
            ]
            return picture | {
                "accesses": accesses,
                "memory": printable(race.memory),
                "missing": printable(race.missing),
            }
        if evidence.kind == "banks":
            phase = worst_phase(evidence)
            return picture | {"words": words_a_lane(evidence), "phase": (phase.start, phase.stop)}
        return picture | {"sides": list(map(printable, evidence.sides)), "isStrided": bool(evidence.stride)}


def _is_drawn(evidence: Evidence) -> bool:
    return evidence.race is not None or any(lane is not None for lane in evidence.lanes)


def _place(frame: Frame) -> str:
    return printable(position(frame))


def _cost(share: float | None) -> Json | None:
    return None if share is None else {"share": round(share, 3), "text": percentage(share)}


def _block(block: manual.Block, code: CodeTable) -> Json:
    if block.kind == "code":
        return {"kind": block.kind, "lines": code.example(block.text, block.path)}
    if block.kind == "table":
        return {"kind": block.kind, "rows": manual.table_rows(block)}
    return {"kind": block.kind, "text": block.text}
