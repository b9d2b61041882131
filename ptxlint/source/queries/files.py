"""Finds the code at a line of a file: C++, Python, a notebook's cell, or C++ inside a Python string."""

from ptxlint.core.notebook import Notebook
from ptxlint.core.sources import C_SUFFIXES, OPENCL_SUFFIXES, PYTHON_SUFFIXES, Sources, suffix
from ptxlint.source.outline import Outline
from ptxlint.source.queries.c_file import CFile
from ptxlint.source.queries.c_line import CLine
from ptxlint.source.queries.embedded import EmbeddedCode
from ptxlint.source.queries.line import Line
from ptxlint.source.queries.python_line import PythonFile, PythonLine


class SourceFiles:
    """Each file is parsed at most once, and only when a Line of it is asked something."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._lines: dict[tuple[str, int, bool], Line | None] = {}
        self._c_files: dict[tuple[str, int], CFile] = {}
        self._python_files: dict[str, PythonFile] = {}
        self._embedded: dict[str, EmbeddedCode] = {}
        self._outlines: dict[str, Outline] = {}

    def line(self, path: str, number: int, *, is_c: bool) -> Line | None:
        """Returns None if the line cannot be read. With `is_c`, a line of Python means the C++ in its strings."""
        key = path, number, is_c
        if key not in self._lines:
            is_readable = self._sources.line(path, number) is not None
            self._lines[key] = self._line(path, number, is_c) if is_readable else None
        return self._lines[key]

    def _line(self, path: str, number: int, is_c: bool) -> Line:
        lines, first, language = self._sources.lines(path) or [], 1, suffix(path)
        notebook = self._sources.notebook(path)
        if notebook is not None:
            cell = next(cell for cell in reversed(notebook.cells) if cell.first_line <= number)
            lines, first, language = cell.lines, cell.first_line, cell.suffix
            lines = lines if language in PYTHON_SUFFIXES else cell.code
        if language in C_SUFFIXES | OPENCL_SUFFIXES:
            if (path, first) not in self._c_files:
                self._c_files[path, first] = CFile("\n" * (first - 1) + "\n".join(lines))
            return CLine(self._c_files[path, first], number)
        if language not in PYTHON_SUFFIXES:
            return self._foreign_line(path, number)
        if path not in self._python_files:
            self._python_files[path] = PythonFile(_python_cells(notebook) if notebook else lines)
            self._embedded[path] = EmbeddedCode(self._python_files[path])
        if is_c:
            return CLine(self._embedded[path].at(number), number)
        return PythonLine(self._python_files[path], number)

    def _foreign_line(self, path: str, number: int) -> Line:
        """Fortran, Julia and Rust have no parser here. A line of their calls and arithmetic reads well enough as C."""
        if path not in self._outlines:
            self._outlines[path] = Outline("\n".join(self._sources.lines(path) or []), suffix(path))
        return CLine(CFile("\n" * (number - 1) + self._outlines[path].code(number) + ";"), number)


def _python_cells(notebook: Notebook) -> list[str]:
    """Returns the notebook's lines with only the cells that are valid Python, so that one bad cell hides no other."""
    lines = [""] * len(notebook.lines)
    for cell in notebook.cells:
        if cell.suffix in PYTHON_SUFFIXES and cell.syntax_error is None:
            lines[cell.first_line - 1 : cell.first_line - 1 + len(cell.lines)] = cell.code
    return lines
