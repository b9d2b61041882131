"""A Jupyter notebook as one source file: the lines of its code cells, one after the other.

Compilers, findings and the cache count lines of this joined text. Only a finished report counts cells.
"""

import ast
import json
import os
import re
import warnings
from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple

import msgspec

from ptxlint.core.errors import InputError
from ptxlint.core.overlay import open_text

_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\[\]{}]')
_CELL_DEPTH = 3
_CELL_MAGIC = re.compile(r"(?:\s*(?:#[ @].*)?\n)*\s*%%(.*)")
_PYTHON_CELL_MAGICS = ("time", "timeit", "capture", "prun", "px", "memit")
_TIMED = re.compile(r"^(\s*(?:[\w, ]+=\s*)?)%(?:time|timeit|prun|memit)(?:\s+-(?:[nrp]\s*\d+|[a-z]+))*\s+")
_LINE_MAGIC = re.compile(r"(\s*)(?:([\w, ]+=)\s*[%!]|[%!?]|[\w.]+\?+\s*$|(?:pip|conda|ls|cd|cat|mkdir|rm)\s)")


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
    def magic(self) -> list[str]:
        """The words of the `%%` line that opens the cell, if one does."""
        match = _CELL_MAGIC.match("\n".join(self.lines))
        return [word.strip("'\"") for word in re.findall(r"""'[^']*'|"[^"]*"|\S+""", match[1])] if match else []

    @property
    def file_name(self) -> str:
        """That of the file which the cell's magic writes."""
        name, *words = self.magic or [""]
        if name in ("writefile", "file"):
            return next((word for word in words if not word.startswith("-")), "")
        return next(
            (value for option, value in pairwise(words) if name.startswith("cu") and option in ("-n", "--name")), ""
        )

    @property
    def suffix(self) -> str:
        """That of a file in the cell's language; empty for a language that has no kernels."""
        name, written = next(iter(self.magic), ""), os.path.splitext(self.file_name)[1].lower()
        if not name or name in _PYTHON_CELL_MAGICS or written == ".py":
            return ".py"
        return (
            ".cu"
            if re.fullmatch(r"cu(?:da\w*)?|nvcc", name) or written in (".cu", ".cuh", ".h", ".hpp", ".cpp")
            else ""
        )

    @property
    def code(self) -> list[str]:
        """The lines without IPython's magics and shell commands. The statement of a `%timeit` is kept."""
        lines = list(self.lines)
        if match := _CELL_MAGIC.match("\n".join(lines)):
            lines[match[0].count("\n")] = ""
        return _plain_python(lines)[0] if self.suffix == ".py" else lines

    @property
    def syntax_error(self) -> SyntaxError | None:
        """Its `lineno` counts from the start of the cell."""
        return _plain_python(self.code)[1] if self.suffix == ".py" else None


def _plain_python(lines: list[str]) -> tuple[list[str], SyntaxError | None]:
    """Only a line that Python rejects is taken for a magic, since one in a string or in brackets may look the same."""
    margin = re.match(r"[ \t]*", next((line for line in lines if line.strip()), ""))
    lines = [line.removeprefix(margin[0] if margin else "") for line in lines]
    while True:
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse("\n".join(lines))
            return lines, None
        except (ValueError, RecursionError) as error:
            return lines, SyntaxError(str(error))
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            if _TIMED.match(lines[index]):
                lines[index] = _TIMED.sub(r"\1", lines[index])
            elif magic := _LINE_MAGIC.match(lines[index]):
                last = next((each for each in range(index, len(lines)) if not lines[each].endswith("\\")), index)
                statement = f"{magic[2]} get_ipython()" if magic[2] else "pass" if magic[1] else ""
                lines[index : last + 1] = [magic[1] + statement] + [""] * (last - index)
            else:
                return lines, error


def read_notebook(path: str) -> "Notebook":
    """Raises InputError or OSError."""
    with open_text(path) as file:
        text = file.read()
    try:
        return Notebook(text)
    except ValueError as error:
        place = f"{path}:{error.lineno}" if isinstance(error, json.JSONDecodeError) else path
        cause = error.msg if isinstance(error, json.JSONDecodeError) else error
        raise InputError(
            f"{place}: not a valid notebook of format 4: {cause}; open it in Jupyter and save it again"
        ) from None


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

    @property
    def python(self) -> str:
        """The joined text as one Python file, with blank lines for every cell that is not valid Python."""
        cells = (
            cell.code if cell.suffix == ".py" and not cell.syntax_error else [""] * len(cell.lines)
            for cell in self.cells
        )
        return "\n".join(line for lines in cells for line in lines)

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
