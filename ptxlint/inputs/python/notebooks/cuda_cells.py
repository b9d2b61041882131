"""Compiles the cells that hold CUDA C++: `%%cuda`, and `%%writefile k.cu` with the `!nvcc` line that builds it."""

import os
import re
import shlex
from collections.abc import Iterator

from ptxlint.core.errors import InputError
from ptxlint.core.notebook import Cell, Notebook
from ptxlint.core.settings import Settings
from ptxlint.core.sources import suffix
from ptxlint.inputs.c.compiling import SourceError
from ptxlint.inputs.cuda.embedded import Text, Written, load_embedded
from ptxlint.inputs.unit import Loaded, Problem, Skip, Unit
from ptxlint.source.kernels import kernel_definitions
from ptxlint.source.outline import Outline

_HEADER_SUFFIXES = (".cuh", ".h", ".hpp")
_LONGEST_NAME = 256


def load_cuda_cells(path: str, notebook: Notebook, settings: Settings) -> Iterator[Loaded]:
    cells = [cell for cell in notebook.cells if cell.suffix == ".cu"]
    files = _files(os.path.abspath(path), cells)
    unreached = {cell.number: cell for cell in cells if _has_kernel(cell)}
    # A header is compiled by itself only if no other cell includes it.
    for cell in sorted(cells, key=lambda each: suffix(_name(each)) in _HEADER_SUFFIXES):
        visible = _visible_from(cell, cells)
        included = _included(cell, visible, files)
        is_continued = any(_appends(other) and _name(other) == _name(cell) for other in _next_of_name(cell, cells))
        is_header = suffix(_name(cell)) in _HEADER_SUFFIXES
        has_kernel = any("__global__" in files[each.number].code for each in included)
        if not is_continued and has_kernel and (not is_header or cell.number in unreached):
            texts = {_name(each): files[each.number] for each in included}
            yield from _load(path, cell, texts, _options(cell, notebook), settings)
            unreached = {number: each for number, each in unreached.items() if each not in included}


def _load(path: str, cell: Cell, texts: dict[str, Text], options: list[str], settings: Settings) -> Iterator[Loaded]:
    try:
        for result in load_embedded(path, texts, options, settings):
            yield result._replace(name=f"{path}[cell {cell.number}].ptx") if isinstance(result, Unit) else result
    except InputError as error:
        names = [
            each.name for text in texts.values() for each in kernel_definitions(Outline(text.code, ".cu").code_lines)
        ]
        listed = f" ({', '.join(f'`{name}`' for name in names)})" if names else ""
        cause = (
            f"it does not compile: {error}" if isinstance(error, SourceError) else str(error).removeprefix(f"{path}: ")
        )
        yield Problem(f"{path}:{cell.first_line}: this cell's kernels{listed} were not checked: {cause}")


def skip_other_cells(path: str, notebook: Notebook) -> Iterator[Skip]:
    """Kernels in a cell of another language, such as a here-document under `%%bash`."""
    for cell in notebook.cells:
        if cell.suffix not in (".py", ".cu"):
            for line, text in enumerate(cell.lines, cell.first_line):
                if re.search(r"\b__global__\s+void\b", text):
                    yield Skip(os.path.abspath(path), line, f"a kernel in a `%%{cell.magic[0]}` cell is not supported")


def _has_kernel(cell: Cell) -> bool:
    return any("__global__" in line for line in cell.lines)


def _name(cell: Cell) -> str:
    name = cell.file_name
    is_possible = os.path.basename(name).strip(".") and "\0" not in name and len(name.encode()) < _LONGEST_NAME
    return name if is_possible else f"cell{cell.number}.cu"


def _appends(cell: Cell) -> bool:
    return bool(cell.file_name) and not {"-a", "--append"}.isdisjoint(cell.magic)


def _next_of_name(cell: Cell, cells: list[Cell]) -> list[Cell]:
    return [other for other in cells if other.number > cell.number and _name(other) == _name(cell)][:1]


def _files(path: str, cells: list[Cell]) -> dict[int, Text]:
    """The content of each cell's file after the cell has run, by the cell's number."""
    by_name: dict[str, Text] = {}
    files = {}
    for cell in cells:
        text = Text(
            "\n".join(cell.code), [Written(path, cell.first_line + index, 0) for index in range(len(cell.lines))]
        )
        if _appends(cell) and (earlier := by_name.get(_name(cell))):
            text = Text(f"{earlier.code}\n{text.code}", [*earlier.lines, *text.lines])
        files[cell.number] = by_name[_name(cell)] = text
    return files


def _visible_from(cell: Cell, cells: list[Cell]) -> list[Cell]:
    """For each name, the last cell to write it before `cell`, or else the first after it."""
    later, earlier = (
        [each for each in cells if each.number > cell.number],
        [each for each in cells if each.number <= cell.number],
    )
    return list({_name(each): each for each in [*reversed(later), *earlier]}.values())


def _included(cell: Cell, visible: list[Cell], files: dict[int, Text]) -> list[Cell]:
    """`cell`, and the cells whose files it includes."""
    found = [cell]
    for each in found:
        names = re.findall(r'^\s*#\s*include\s*["<](?:.*/)?([^">/]+)', files[each.number].code, re.MULTILINE)
        found += [other for other in visible if os.path.basename(_name(other)) in names and other not in found]
    return found


def _options(cell: Cell, notebook: Notebook) -> list[str]:
    """The options in nvcc4jupyter's `--compiler-args`, or of the next command that gives nvcc the cell's file."""
    for option, value in zip(cell.magic, cell.magic[1:], strict=False):
        if option in ("-c", "--compiler-args"):
            return _words(value)
    name = re.escape(os.path.basename(cell.file_name))
    later = "\n".join(notebook.lines[cell.first_line + len(cell.lines) - 1 :]).replace("\\\n", " ")
    command = re.search(rf"\bnvcc\s((?:[^\n;&|]*[\s/])?{name}\b[^\n;&|]*)", later) if name else None
    return [word for word in _words(command[1]) if not re.search(r"[${]", word)] if command else []


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return []
