"""Finds the code of an old line in a function that has since been reformatted, or whose locals were renamed.

Both are compared as tokens, without those that a formatter adds or removes. A name may differ only if it differs
everywhere in the old line, the new name is a local, and the old one is no longer in scope.
"""

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ptxlint.core.sources import PYTHON_SUFFIXES
from ptxlint.source.outline import Function
from ptxlint.source.regions import Region
from ptxlint.source.scopes import Local, local_variables

_TOKEN = re.compile(r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?P<suffix>\w*)|\w+|->|\S")
_END_OF_STATEMENT = ";"


class _Token(NamedTuple):
    text: str
    line: int
    end_column: int
    ends_statement: bool


class FunctionCode:
    """One function as tokens. Ranges are of their indices."""

    def __init__(self, region: Region, function: Function) -> None:
        self._region, self._function = region, function
        self._is_python = region.suffix in PYTHON_SUFFIXES
        lines = region.outline.code_lines[function.first - 1 : function.last]
        self._tokens = list(_tokens(lines, function.first, self._is_python))
        self._found: dict[str, list[range]] = {}

    def find(self, old_line: str) -> list[range]:
        if old_line not in self._found:
            wanted = [token.text for token in _tokens([old_line], 1, self._is_python)]
            if self._is_python and wanted[-1:] == [_END_OF_STATEMENT] and not _is_python_statement(old_line):
                wanted.pop()
            starts = range(len(self._tokens) - len(wanted) + 1) if wanted else ()
            self._found[old_line] = [range(at, at + len(wanted)) for at in starts if self._matches(wanted, at)]
        return self._found[old_line]

    def extent(self, line: int, column: int) -> range:
        """The tokens that a compiler's position may mean.

        nvcc points at the start of an expression or a statement. Numba gives no column, and any line of the statement.
        """
        on_line = [index for index, token in enumerate(self._tokens) if token.line == line]
        if not on_line:
            return range(0)
        first, last = on_line[0], on_line[-1]
        if self._is_python:
            return range(self._statement(first).start, self._statement(last).stop)
        if not column:
            return range(first, last + 1)
        first = next((index for index in on_line if self._tokens[index].end_column >= column), last)
        return range(first, min(self._statement(first).stop, last + 1))

    def statement_at(self, line: int, column: int) -> range:
        extent = self.extent(line, column)
        return self._statement(extent.start) if extent else extent

    def _statement(self, index: int) -> range:
        after = bisect_right(self._starts, index)
        return range(self._starts[after - 1], self._starts[after] if after < len(self._starts) else len(self._tokens))

    @cached_property
    def _starts(self) -> list[int]:
        """The first token of each statement."""
        return [0, *(index + 1 for index, token in enumerate(self._tokens) if token.ends_statement)]

    def _matches(self, wanted: list[str], start: int) -> bool:
        renamed: dict[str, str] = {}
        for index, old in enumerate(wanted, start):
            new = self._tokens[index].text
            is_member = index > start and self._tokens[index - 1].text in (".", "->")
            is_name = old.isidentifier() and new.isidentifier() and not is_member
            if new != (renamed.setdefault(old, new) if is_name else old):
                return False
        if all(old == new for old, new in renamed.items()):
            return True
        first, last = self._tokens[start].line, self._tokens[start + len(wanted) - 1].line
        in_scope = {local.name for local in self._locals if local.first <= last and first <= local.last}
        is_one_to_one = len(set(renamed.values())) == len(renamed)
        return is_one_to_one and all(
            old == new or (new in in_scope and old not in in_scope) for old, new in renamed.items()
        )

    @cached_property
    def _locals(self) -> list[Local]:
        return local_variables(self._region, self._function)


def _tokens(lines: Sequence[str], first_line: int, is_python: bool) -> Iterator[_Token]:
    """Python's statements end with a semicolon here, as C's do."""
    cosmetic = ("(", ")", ",", "\\") if is_python else ("{", "}", "\\")
    opening, closing, ends = ("([{", ")]}", ";:") if is_python else ("([", ")]", ";")
    depth = 0
    for number, line in enumerate(lines, first_line):
        text = ""
        for match in _TOKEN.finditer(line):
            text = f"{float(match['number'])}{match['suffix'].lower()}" if match["number"] else match[0]
            depth += (text in opening) - (text in closing)
            if text not in cosmetic:
                yield _Token(text, number, match.end(), depth == 0 and text in ends)
        if is_python and depth == 0 and text not in ("", ":", "\\", _END_OF_STATEMENT):
            yield _Token(_END_OF_STATEMENT, number, len(line), True)


def _is_python_statement(line: str) -> bool:
    """Whether the line is a whole statement, and not one line of several."""
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(line).body
    except (SyntaxError, ValueError, RecursionError):
        return False
    return not line.endswith(",") and not all(isinstance(statement, ast.Expr) for statement in statements)
