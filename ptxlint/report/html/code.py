"""Highlighted lines for the page. Each distinct line is stored once, and excerpts refer to it by index."""

import functools
import itertools
from typing import Any

from ptxlint.core.finding import Frame
from ptxlint.core.sources import Sources, suffix
from ptxlint.report.excerpts import PTX, Line
from ptxlint.report.highlight import Token, tokens, tokens_by_line
from ptxlint.report.style import printable

_LONGEST_LINE = 240


class CodeTable:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._files: dict[Frame, list[list[Token]]] = {}
        self._ptx_tokens = functools.cache(lambda text: tokens(text, PTX))
        self._indices: dict[tuple[Token, ...], int] = {}

    @property
    def rows(self) -> list[tuple[Token, ...]]:
        """Each is a line in pieces: (CSS classes, text)."""
        return list(self._indices)

    def excerpt(self, lines: list[Line], file: Frame) -> list[list[Any]]:
        """For each line its number, its row, and for each mark its role, its label and its column on the page."""
        indent = min((len(line.text) - len(line.text.lstrip()) for line in lines if line.text.strip()), default=0)
        return [self._line(line, self._tokens(line, file), indent) for line in lines]

    def example(self, text: str, path: str) -> list[int]:
        return [self._index(pieces) for pieces in tokens_by_line(text.split("\n"), path)]

    def _tokens(self, line: Line, file: Frame) -> list[Token]:
        if suffix(file.path) == ".ptx":
            return self._ptx_tokens(line.text)
        # From the top of the file: a line may lie inside a comment or a docstring.
        if file not in self._files:
            self._files[file] = tokens_by_line(self._sources.lines_at(file), self._sources.language_at(file))
        return self._files[file][line.number - 1]

    def _line(self, line: Line, whole: list[Token], indent: int) -> list[Any]:
        left = indent
        if line.marks and line.marks[0].end > _LONGEST_LINE:
            left = max(line.marks[0].start - _LONGEST_LINE // 8, indent)
        right = min(left + _LONGEST_LINE, len(line.text))
        head = "…" if left > indent else ""
        pieces = [("comment", head)] if head else []
        cuts = {left, right, *(edge for mark in line.marks for edge in (mark.start, mark.end))}
        offset = 0
        for role, text in whole:
            stop = offset + len(text)
            edges = sorted({offset, stop, *(cut for cut in cuts if offset < cut < stop)})
            for start, end in itertools.pairwise(edges):
                if left <= start < right:
                    under = next((f" under-{mark.role}" for mark in line.marks if mark.start <= start < mark.end), "")
                    pieces.append(((role + under).strip(), line.text[start:end]))
            offset = stop
        if right < len(line.text):
            pieces.append(("comment", "…"))
        marks = [
            (mark.role, printable(mark.text), len((head + line.text[left : min(mark.start, right)]).expandtabs(4)))
            for mark in line.marks
        ]
        return [line.number, self._index(pieces), *marks]

    def _index(self, pieces: list[Token]) -> int:
        return self._indices.setdefault(tuple((role, _shown(text)) for role, text in pieces), len(self._indices))


def _shown(code: str) -> str:
    return "\t".join(map(printable, code.split("\t")))
