"""The `html` format: one page that needs no network.

Python gathers the data; the scripts build the page from it, a screenful at a time, and only ever as text nodes.
"""

import base64
import hashlib
import json
from html import escape
from importlib.resources import files
from string import Template

from ptxlint.core.phrases import counted
from ptxlint.core.report import Report
from ptxlint.report import summary
from ptxlint.report.html.data import page_data
from ptxlint.report.names import short_name
from ptxlint.report.skipped import skipped_by_kernel
from ptxlint.report.style import printable

_SCRIPTS = ("dom.js", "pictures.js", "card.js", "manual.js", "filters.js", "links.js", "page.js")


def render(report: Report) -> str:
    style = _asset("page.css")
    script = "\n".join(_asset(name) for name in _SCRIPTS)
    unchecked = ["\n".join(lines) for _, lines in summary.folded(summary.brief_errors(report))]
    skipped = [summary.skipped_line(skipped) for skipped in skipped_by_kernel(report)]
    return Template(_asset("page.html")).substitute(
        policy=f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}",
        style=style,
        script=script,
        # With no "<" in it, the data can neither close its element nor open a comment.
        data=json.dumps(page_data(report), separators=(",", ":")).replace("<", "\\u003c"),
        outcome=summary.outcome(report),
        headline=escape(summary.headline(report)),
        footnotes=escape(" ".join(summary.footnotes(report))),
        unchecked=_panel("unchecked", "Not checked", unchecked, expanded=True),
        skipped=_panel("skipped", "Skipped", skipped, expanded=report.strict or not report.findings),
        checked=_panel(
            "checked",
            "Checked",
            _checked(report),
            expanded=not report.findings,
            count=counted(len(summary.checked_kernels(report)), "kernel"),
        ),
        notices=_panel("notices", "Notices", summary.folded_notices(report), expanded=False),
    )


def _checked(report: Report) -> list[str]:
    """Each input with its kernels, and the rules that ran."""
    kernels: dict[str, dict[str, None]] = {}
    for kernel in report.kernels:
        if report.libraries_shown or not kernel.library:
            kernels.setdefault(kernel.input, {})[short_name(kernel.display_name)] = None
    lines = [printable(f"{summary.input_name(input)}: {', '.join(names)}") for input, names in kernels.items()]
    return [*lines, f"Rules: {', '.join(report.rules)}"] if lines and report.rules else lines


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _panel(name: str, title: str, messages: list[str], *, expanded: bool, count: str = "") -> str:
    if not messages:
        return ""
    count = count or f"{len(messages):,}"
    items = "".join(f"<li>{escape(message)}</li>" for message in messages)
    return (
        f'<details id="{name}" class="panel"{" open" if expanded else ""}>'
        f'<summary>{title} <span class="count">{count}</span></summary><ul>{items}</ul></details>'
    )
