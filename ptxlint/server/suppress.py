"""The comment that suppresses a cause, in the language of its line."""

from ptxlint.core.overlay import overlay
from ptxlint.core.sources import PYTHON_SUFFIXES
from ptxlint.engine.check.outcome import any_sources
from ptxlint.engine.config.directives import MARKER
from ptxlint.server.documents import line_end_of, lines_of
from ptxlint.server.results import Replacement, Span
from ptxlint.source.regions import region_at, regions


def suppression(span: Span, rule: str) -> Replacement | None:
    """On a line of its own above the cause, where that is safe. None where the line can take no comment."""
    with overlay({span.path: span.text.encode(errors="replace")}):
        found = regions(span.path, any_sources(span.path))
    # The first line of a string of CUDA C++ begins in Python.
    region = region_at([*found[:1], *(each for each in found[1:] if each.first <= span.line)], span.line + 1)
    if region is None:
        return None
    lines, directive = lines_of(span.text), f"{MARKER} ignore[{rule}]"
    code, is_python = lines[span.line], region.suffix in PYTHON_SUFFIXES
    indent = code[: len(code) - len(code.lstrip())]

    def inserted(character: int, text: str) -> Replacement:
        return Replacement(span.path, (span.line, character), (span.line, character), text)

    if not (span.line and lines[span.line - 1].endswith("\\")):
        return inserted(0, f"{indent}{'#' if is_python else '//'} {directive}{line_end_of(span.text)}")
    if not is_python:
        return inserted(len(indent), f"/* {directive} */ ")
    return None if code.endswith("\\") else inserted(len(code), f"  # {directive}")
