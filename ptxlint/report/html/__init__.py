"""The `html` format: one page that needs no network.

Python gathers the data; the scripts build the page from it, a screenful at a time, and only ever as text nodes.
"""

import base64
import hashlib
import json
from html import escape
from importlib.resources import files
from string import Template

from ptxlint.core.report import Report
from ptxlint.report import summary
from ptxlint.report.html.data import page_data


def render(report: Report) -> str:
    style = _asset("page.css")
    script = "\n".join(_asset(name) for name in ("dom.js", "pictures.js", "card.js", "page.js"))
    unchecked = ["\n".join(lines) for _, lines in summary.folded(report.errors)]
    skipped = [summary.skipped_line(skipped) for skipped in report.skipped]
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
        notices=_panel("notices", "Notices", summary.folded_notices(report), expanded=False),
    )


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _panel(name: str, title: str, messages: list[str], *, expanded: bool) -> str:
    if not messages:
        return ""
    items = "".join(f"<li>{escape(message)}</li>" for message in messages)
    return (
        f'<details id="{name}" class="panel"{" open" if expanded else ""}>'
        f'<summary>{title} <span class="count">{len(messages):,}</span></summary><ul>{items}</ul></details>'
    )
