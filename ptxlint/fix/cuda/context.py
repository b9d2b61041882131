"""The macros and functions that code may use, from its own file and the project's headers, under any `#if`."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ptxlint.core.sources import PYTHON_SUFFIXES, suffix
from ptxlint.fix.cuda.code import CudaCode
from ptxlint.fix.project import with_includes
from ptxlint.source.definitions import definitions
from ptxlint.source.outline import Outline
from ptxlint.source.syntax import read_source

_MACRO = re.compile(r"#[ \t]*define[ \t]+(\w+)(?:\([^)]*\))?((?:\\\r?\n|.)*)")


class Context:
    def __init__(self, code: CudaCode, inputs: Iterable[str]) -> None:
        self.macros: dict[str, list[str]] = defaultdict(list)
        self.heads: dict[str, list[str]] = defaultdict(list)
        self._bodies: dict[str, list[str]] = defaultdict(list)
        for path in with_includes([code.file.path, *inputs]):
            outline = Outline(read_source(path), suffix(path))
            is_python = suffix(path) in PYTHON_SUFFIXES
            for each in (Outline(it.strip("'\""), ".cu") for _, it in outline.literals("")) if is_python else [outline]:
                self._read(each.code_lines)

    def expanded(self, text: str) -> str:
        """`text`, and the body of each macro that it may expand."""
        return _closure(text, [self.macros])

    def reached(self, text: str) -> str:
        """The bodies of the macros and the functions that `text` may run."""
        return _closure(text, [self.macros, self._bodies]).removeprefix(text)

    def _read(self, lines: list[str]) -> None:
        for name, body in _MACRO.findall("\n".join(lines)):
            self.macros[name].append(body)
        for name, first, last, head in definitions(lines):
            self.heads[name].append(head)
            if "__global__" not in head:
                self._bodies[name].append("\n".join(lines[first - 1 : last]))


def _closure(text: str, tables: list[dict[str, list[str]]]) -> str:
    texts, seen = [text], set[str]()
    for each in texts:
        names = set(re.findall(r"\w+", each)) - seen
        seen |= names
        texts += [body for table in tables for name in sorted(names) for body in table.get(name, ())]
    return "\n".join(texts)
