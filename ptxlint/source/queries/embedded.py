"""The C++ inside a Python file's strings, at the lines and columns where it is written."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property

from ptxlint.source.outline import Outline
from ptxlint.source.queries.c_file import CFile
from ptxlint.source.queries.python_line import PythonFile

_String = ast.Constant | ast.JoinedStr
_ESCAPE = re.compile(r"""\\[nt\\]|\\(?=["'])""")
_FIELD = re.compile(r"\{\{|\}\}|\{([^{}\n]*)\}")


class EmbeddedCode:
    def __init__(self, file: PythonFile) -> None:
        self._file = file
        self._code: dict[tuple[_String, ...], CFile] = {}

    def at(self, number: int) -> CFile:
        """Returns the code of the strings on a line. Others are left out, since most strings are not C++."""
        strings = tuple(node for node in self._strings if node.lineno <= number <= (node.end_lineno or 0))
        if strings not in self._code:
            self._code[strings] = CFile(self._text(strings))
        return self._code[strings]

    @cached_property
    def _strings(self) -> list[_String]:
        return sorted(_outermost_strings(self._file.tree), key=lambda node: (node.lineno, node.col_offset))

    def _text(self, strings: tuple[_String, ...]) -> str:
        text = ""
        for node in strings:
            text += "\n" * (node.lineno - 1 - text.count("\n"))
            column = self._file.column(node.lineno, node.col_offset)
            text += " " * (column - len(text.rpartition("\n")[2]))
            # The operation of an elementwise kernel needs no semicolon, so the closing quote becomes one.
            text += _contents(self._file.text(node))[:-1] + ";"
        return text


def _outermost_strings(tree: ast.AST) -> Iterator[_String]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str)):
            yield node
        else:
            pending += ast.iter_child_nodes(node)


def _contents(written: str) -> str:
    """Blanks the prefixes, quotes and escapes of adjacent literals, and the comments between them."""
    characters = [character if character == "\n" else " " for character in written]
    for start, end in Outline(written, ".py").literal_spans():
        quotes = 3 if written.startswith(('"""', "'''"), start) else 1
        prefix = written[max(start - 2, 0) : start].lower()
        contents = written[start + quotes : end - quotes]
        if "r" not in prefix:
            contents = _ESCAPE.sub(lambda escape: " " * len(escape[0]), contents)
        if "f" in prefix:
            contents = _FIELD.sub(
                lambda field: f" {field[1]} " if field[1] is not None else f"{field[0][0]} ", contents
            )
        characters[start + quotes : end - quotes] = contents
    return "".join(characters)
