"""Report -> text in one of the formats. A format's module is imported only when it is asked for."""

import importlib

from ptxlint.core.errors import UsageError
from ptxlint.core.report import Report
from ptxlint.core.settings import FORMATS
from ptxlint.engine.triage.twins import with_twins_joined
from ptxlint.report.style import Style

STATISTICS_FORMATS = ("text", "concise", "json")


def render(
    report: Report,
    format: str = "text",
    *,
    color: bool = False,
    unicode: bool = True,
    width: int | None = None,
    statistics: bool = False,
) -> str:
    """The whole report, with a final newline, always encodable as UTF-8.

    `color`, `unicode` (False keeps to ASCII) and `width` (the terminal's columns, to wrap at) shape `text` and
    `concise`. `statistics` gives counts by rule in place of the findings, in one of STATISTICS_FORMATS.
    """
    if format not in FORMATS:
        raise UsageError(f"unknown format {format!r}; use one of {', '.join(FORMATS)}")
    if statistics and format not in STATISTICS_FORMATS:
        raise UsageError(f"--statistics has no {format} form; use --format {', '.join(STATISTICS_FORMATS)}")
    module = importlib.import_module(f"ptxlint.report.{'concise' if statistics and format == 'text' else format}")
    report = with_twins_joined(report)
    write = module.render_statistics if statistics else module.render
    text: str = write(report, Style(color, unicode, width)) if format in ("text", "concise") else write(report)
    return text
