"""A source file as text that encodes back to the same bytes, and changes to it by offset."""

import codecs
import io
import re
import tokenize
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from ptxlint.core.overlay import read_bytes
from ptxlint.core.report import Edit
from ptxlint.core.sources import PYTHON_SUFFIXES, suffix

_LINE_END = re.compile(r"\r\n?|\n")


class SourceFile:
    """Offsets count characters, after any byte order mark. Raises OSError or ValueError."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.data = read_bytes(path)
        self._mark = codecs.BOM_UTF8 if self.data.startswith(codecs.BOM_UTF8) else b""
        self._encoding = _python_encoding(self.data) if self.is_python and not self._mark else "utf-8"
        self.text = self.data.removeprefix(self._mark).decode(self._encoding, "surrogateescape")
        if self._encoded(self.text) != self.data:
            raise ValueError(f"{path} does not encode back to the same bytes")
        self._starts = [0, *(end.end() for end in _LINE_END.finditer(self.text))]

    @property
    def is_python(self) -> bool:
        return suffix(self.path) in PYTHON_SUFFIXES

    @property
    def plain(self) -> str:
        """The text in ASCII with the same offsets, each line ending in a line feed."""
        return re.sub(r"\r(?!\n)", "\n", re.sub(r"[^\x00-\x7f]", "_", self.text))

    def line_span(self, line: int) -> tuple[int, int]:
        """Without the line's end. A line past the last is empty."""
        start = self._starts[line - 1] if 1 <= line <= len(self._starts) else len(self.text)
        end = _LINE_END.search(self.text, start)
        return start, end.start() if end else len(self.text)

    def line_of(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def offset(self, line: int, byte: int) -> int:
        """Compilers and `ast` count a line's bytes in UTF-8."""
        start, end = self.line_span(line)
        before = self.text[start:end].encode(errors="surrogateescape")[:byte]
        return start + len(before.decode(errors="surrogateescape"))

    def before(self, offset: int) -> str:
        """The part of the line that precedes `offset`."""
        return self.text[self._starts[self.line_of(offset) - 1] : offset]

    def newline_at(self, offset: int) -> str:
        end = _LINE_END.search(self.text, offset) or _LINE_END.search(self.text)
        return end[0] if end else "\n"

    def position(self, offset: int) -> tuple[int, int]:
        return self.line_of(offset), len(self.before(offset)) + 1

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """`edits` are in order, and do not overlap. Those for other files are left out."""
        parts, done = [], 0
        for edit in edits:
            if edit.path == self.path:
                start, end = (self._starts[line - 1] + column - 1 for line, column in (edit.start, edit.end))
                parts += [self.text[done:start], edit.text]
                done = end
        return self._encoded("".join(parts) + self.text[done:])

    def _encoded(self, text: str) -> bytes:
        return self._mark + text.encode(self._encoding, "surrogateescape")


class Change(NamedTuple):
    file: SourceFile
    start: int
    end: int
    text: str

    @property
    def edit(self) -> Edit:
        return Edit(self.file.path, self.file.position(self.start), self.file.position(self.end), self.text)


def line_above(file: SourceFile, offset: int, code: str, attached: str) -> Change:
    """A new line, indented like the one that `offset` begins, above that and any lines that match `attached`."""
    line = file.line_of(offset)
    while line > 1 and re.match(attached, file.text[slice(*file.line_span(line - 1))].lstrip()):
        line -= 1
    start = file.line_span(line)[0]
    return Change(file, start, start, file.before(offset) + code + file.newline_at(offset))


def _python_encoding(data: bytes) -> str:
    try:
        return tokenize.detect_encoding(io.BytesIO(data).readline)[0]
    except SyntaxError:
        return "utf-8"
