"""The user's source files. A `.file` directive can name any path, so every read of one goes through here."""

import os
from collections.abc import Iterable

from ptxlint.core.finding import Frame
from ptxlint.core.notebook import Cell, Notebook
from ptxlint.core.overlay import open_text

C_SUFFIXES = frozenset(
    (".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx", ".c++", ".h", ".hh", ".hpp", ".hxx", ".h++", ".hip")
) | frozenset((".inc", ".inl", ".ipp", ".tcc", ".tpp"))
OPENCL_SUFFIXES = frozenset((".cl", ".clh", ".clcpp"))
PYTHON_SUFFIXES = frozenset((".py", ".pyw"))
FORTRAN_SUFFIXES = frozenset((".cuf", ".f", ".for", ".f90", ".f95", ".f03", ".f08"))
NEVER_INCLUDED_SUFFIXES = frozenset((".cu", ".cl"))
NOTEBOOK_SUFFIX = ".ipynb"
SOURCE_SUFFIXES = (
    C_SUFFIXES | OPENCL_SUFFIXES | PYTHON_SUFFIXES | FORTRAN_SUFFIXES | {NOTEBOOK_SUFFIX, ".ptx", ".jl", ".rs"}
)


def suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


class Sources:
    """Reads each file once, and only if, with links resolved, it is a source file under one of the roots."""

    def __init__(self, roots: Iterable[str]) -> None:
        self._roots = tuple(os.path.join(os.path.realpath(root), "") for root in roots)
        self._files: dict[str, list[str] | None] = {}
        self._notebooks: dict[str, Notebook] = {}

    def lines(self, path: str) -> list[str] | None:
        """The file's lines without their endings; None if it is absent, unreadable or not ours to read.

        A notebook gives the lines of its code cells, joined.
        """
        if path not in self._files:
            try:
                self._files[path] = self._read(path)
            except (OSError, ValueError):  # ValueError: a NUL in the path, or a damaged notebook
                self._files[path] = None
        return self._files[path]

    def line(self, path: str, number: int) -> str | None:
        """One line, counted from 1."""
        lines = self.lines(path)
        return lines[number - 1] if lines and 1 <= number <= len(lines) else None

    def lines_at(self, frame: Frame) -> list[str]:
        """The lines that a report's frame counts in: those of its file, or of its cell."""
        cell = self._cell(frame)
        return cell.lines if cell else self.lines(frame.path) or []

    def line_at(self, frame: Frame) -> str | None:
        lines = self.lines_at(frame)
        return lines[frame.line - 1] if 1 <= frame.line <= len(lines) else None

    def language_at(self, frame: Frame) -> str:
        """A file name whose suffix tells the language of a report's frame."""
        cell = self._cell(frame)
        return f"cell{cell.suffix}" if cell else frame.path

    def _cell(self, frame: Frame) -> Cell | None:
        notebook = self.notebook(frame.path)
        return next((cell for cell in notebook.cells if cell.number == frame.cell), None) if notebook else None

    def notebook(self, path: str) -> Notebook | None:
        return self._notebooks.get(path) if suffix(path) == NOTEBOOK_SUFFIX and self.lines(path) else None

    def _read(self, path: str) -> list[str] | None:
        real = os.path.realpath(path)
        if suffix(real) not in SOURCE_SUFFIXES or not real.startswith(self._roots):
            return None
        if not os.path.isfile(real):  # Opening a named pipe would block.
            return None
        with open_text(real) as file:
            if suffix(real) == NOTEBOOK_SUFFIX:
                self._notebooks[path] = Notebook(file.read())
                return self._notebooks[path].lines
            # Not splitlines(): compilers do not end a line at a form feed.
            return [line.rstrip("\n\0") for line in file]
