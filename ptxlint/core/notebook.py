"""A Jupyter notebook as one source file: the lines of its code cells, one after the other.

Compilers, findings and the cache count lines of this joined text. Only a finished report counts cells.
"""

import json
import re
from bisect import bisect_right
from typing import NamedTuple

import msgspec

_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\[\]{}]')
_CELL_DEPTH = 3
_CUDA_CELL = re.compile(r"%%(?:cu(?:da\w*)?\b|(?:write)?file\b.*\.(?:cuh?|h|hpp)\b)", re.IGNORECASE)
_CELL_MAGIC = re.compile(r"\s*%%")
_MAGIC = re.compile(r"%|!(?!=)")


class _StoredCell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _StoredNotebook(msgspec.Struct):
    cells: list[_StoredCell]


class Cell(NamedTuple):
    number: int
    """Counted from 1 among all cells, Markdown too, as editors count them."""
    first_line: int
    """In the joined text."""
    lines: list[str]

    @property
    def suffix(self) -> str:
        """That of a file in the cell's language."""
        return ".cu" if _CUDA_CELL.match("\n".join(self.lines).lstrip()) else ".py"

    @property
    def code(self) -> list[str]:
        """The lines without IPython's magics and shell commands."""
        magic = _CELL_MAGIC if self.suffix == ".cu" else _MAGIC
        return ["" if magic.match(line) else line for line in self.lines]


class Notebook:
    def __init__(self, text: str) -> None:
        """Raises ValueError, with the cause, for text that is not a notebook of format 4."""
        self._text = text.rstrip("\0")
        try:
            stored = msgspec.convert(json.loads(self._text), _StoredNotebook)
        except (msgspec.ValidationError, RecursionError) as error:
            raise ValueError(str(error)) from None
        self.cells: list[Cell] = []
        """The code cells."""
        self.lines: list[str] = []
        for number, cell in enumerate(stored.cells, 1):
            if cell.cell_type == "code":
                lines = re.split(r"\r\n?|\n", "".join(cell.source))
                self.cells.append(Cell(number, len(self.lines) + 1, lines))
                self.lines += lines

    def in_cell(self, line: int) -> tuple[int, int]:
        """The cell's number and the line within it, for a line of the joined text. The cell is 0 if there is none."""
        index = bisect_right(self.cells, line, key=lambda cell: cell.first_line)
        if not index:
            return 0, line
        cell = self.cells[index - 1]
        return cell.number, line - cell.first_line + 1

    def file_line(self, cell: int, line: int) -> int:
        """The line of the .ipynb file that holds a line of a cell, which is where a pull request shows it."""
        offset = depth = cells = 0
        top_key = cell_key = ""
        for token in _JSON_TOKEN.finditer(self._text):
            text = token[0]
            if text[0] != '"':
                depth += 1 if text in "[{" else -1
                cells += text == "{" and depth == _CELL_DEPTH and top_key == '"cells"'
            elif self._text[token.end() : token.end() + 80].lstrip().startswith(":"):
                top_key, cell_key = (text if depth == 1 else top_key), (text if depth == _CELL_DEPTH else cell_key)
            elif (top_key, cells, cell_key) == ('"cells"', cell, '"source"'):
                offset = token.start()
                line -= json.loads(text).count("\n")
                if line < 1:
                    break
        return self._text.count("\n", 0, offset) + 1
