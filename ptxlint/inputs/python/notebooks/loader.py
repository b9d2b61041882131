"""One notebook -> the Units of its Python and of its CUDA C++ cells."""

import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise

from ptxlint.core.errors import InputError, LimitError
from ptxlint.core.notebook import Notebook, read_notebook
from ptxlint.core.paths import shown_path
from ptxlint.core.settings import Settings
from ptxlint.inputs.python import loader as python
from ptxlint.inputs.python.notebooks.cuda_cells import load_cuda_cells
from ptxlint.inputs.python.notebooks.other_cells import has_other_kernels, skip_other_cells
from ptxlint.inputs.unit import Loaded, Problem, Skip

_SIGN = re.compile(python.SURE_SIGN.pattern.replace(r"\b", ""))
"""With no word boundaries, since JSON writes a newline as a backslash and a letter."""


def load_notebook(path: str, settings: Settings) -> Iterator[Loaded]:
    try:
        notebook = read_notebook(path)
    except LimitError:
        if _seems_to_have_kernels(path):
            raise
        return
    for result in _load(path, notebook, settings):
        if isinstance(result, Problem):
            result = Problem(_by_cell(result.message, path, notebook), uncompiled=result.uncompiled)
        elif isinstance(result, Skip):
            result = result._replace(reason=_by_cell(result.reason, path, notebook))
        yield result


def _load(path: str, notebook: Notebook, settings: Settings) -> Iterator[Loaded]:
    for cell in notebook.cells:
        if python.SURE_SIGN.search("\n".join(cell.lines)) and (error := cell.syntax_error):
            place = f"{path}:{cell.first_line + (error.lineno or 1) - 1}"
            yield Problem(
                f"{place}: this cell's kernels were not checked: it is not valid Python: {error.msg}; fix that line"
            )
    try:
        yield from python.load_text(path, notebook.python, settings)
    except InputError as error:
        yield Problem(str(error))
    yield from load_cuda_cells(path, notebook, settings)
    yield from skip_other_cells(path, notebook)


def _by_cell(message: str, path: str, notebook: Notebook) -> str:
    """The other loaders count the lines of the joined cells."""

    def in_cell(place: re.Match[str]) -> str:
        cell, line = notebook.in_cell(int(place[2]))
        return f"{place[1]}:cell {cell}:{line}"

    names = "|".join(map(re.escape, (os.path.abspath(path), path, shown_path(os.path.abspath(path)))))
    return re.sub(rf"({names}):(\d+)", in_cell, message)


def _has_kernels(path: str, settings: Settings) -> bool:
    """True too of a damaged notebook that seems to, so that a folder's check does not pass over it."""
    try:
        notebook = read_notebook(path)
    except InputError:
        return _seems_to_have_kernels(path)
    except OSError:
        return True
    is_sure = python.SURE_SIGN.search("\n".join(notebook.lines)) is not None
    return is_sure or python.has_kernels(path, notebook.python) or has_other_kernels(path, notebook)


def _seems_to_have_kernels(path: str) -> bool:
    """From the JSON itself, where it cannot be read as a notebook."""
    with open(path, encoding="utf-8", errors="replace") as file:
        parts = iter(partial(file.read, 1 << 20), "")
        return any(_SIGN.search(before[-100:] + part) for before, part in pairwise(chain([""], parts)))


FRONT_END = python.FRONT_END._replace(load=load_notebook, is_lintable=_has_kernels)
