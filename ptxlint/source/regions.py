"""The parts of a file that each have one language: a notebook's cells, and CUDA C++ inside Python's strings."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.core.sources import PYTHON_SUFFIXES, Sources, suffix
from ptxlint.source.outline import Outline

_DEVICE_CODE = re.compile(r"\b__(?:global|device)__\b|;[ \t]*(?://.*)?$", re.MULTILINE)


class Region(NamedTuple):
    first: int
    last: int
    suffix: str
    """The suffix of a file in the region's language."""
    outline: Outline
    """Of the region alone, with the file's line numbers."""


def regions(path: str, sources: Sources) -> list[Region]:
    """Each region comes before those inside it. A file that cannot be read has none."""
    if notebook := sources.notebook(path):
        return [region for cell in notebook.cells for region in _regions(cell.code, cell.first_line, cell.suffix)]
    lines = sources.lines(path)
    return list(_regions(lines, 1, suffix(path))) if lines else []


def region_at(regions: list[Region], line: int) -> Region | None:
    """The innermost."""
    return next((region for region in reversed(regions) if region.first <= line <= region.last), None)


def _regions(lines: list[str], first: int, suffix: str) -> Iterator[Region]:
    outline = Outline("\n" * (first - 1) + "\n".join(lines), suffix)
    yield Region(first, first + len(lines) - 1, suffix, outline)
    if suffix in PYTHON_SUFFIXES:
        for line, literal in outline.literals("\n"):
            if _DEVICE_CODE.search(literal):
                yield from _regions(literal.strip("'\"").split("\n"), line, ".cu")
