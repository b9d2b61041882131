"""Just enough of a source file's structure to place a comment or a finding: its comments, code and functions."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from ptxlint.core.sources import C_SUFFIXES, FORTRAN_SUFFIXES, OPENCL_SUFFIXES, PYTHON_SUFFIXES
from ptxlint.source.definitions import definitions
from ptxlint.source.syntax import one_byte_a_character, parsed

_QUOTED = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_PTX_TOKENS = r'''(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))|"(?:\\.|[^"\\\n])*"'''
_PYTHON_TOKENS = rf"(?P<comment>#[^\n]*)|(?P<fence>\"{{3}}|'{{3}})(?:\\.|[^\\])*?(?P=fence)|{_QUOTED}"
_FORTRAN_TOKENS = r"""(?P<comment>![^\n]*)|"[^"\n]*"|'[^'\n]*'"""
_FIXED_FORM_TOKENS = _FORTRAN_TOKENS.replace("![^", "(?:!|^[Cc*])[^")


class Comment(NamedTuple):
    line: int
    column: int
    text: str
    """One line of it, with the characters that open it."""


class Function(NamedTuple):
    name: str
    first: int
    """The first line of its declaration, template header and decorators included."""
    last: int


class _Piece(NamedTuple):
    """A comment or a literal."""

    start: int
    end: int
    is_comment: bool


class Outline:
    def __init__(self, text: str, suffix: str) -> None:
        self._text = text
        self._suffix = suffix
        self._is_python = suffix in PYTHON_SUFFIXES or suffix == ".jl"

    def comments(self, containing: str) -> Iterator[Comment]:
        if containing not in self._text:
            return
        line, counted = 1, 0
        for start, end, is_comment in self._pieces:
            if is_comment and containing in self._text[start:end]:
                line, counted = line + self._text.count("\n", counted, start), start
                column = start - self._text.rfind("\n", 0, start)
                for offset, text in enumerate(self._text[start:end].split("\n")):
                    if containing in text:
                        yield Comment(line + offset, 1 if offset else column, text)

    def literals(self, containing: str) -> Iterator[tuple[int, str]]:
        """The first line and the text of each."""
        for start, end, is_comment in self._pieces:
            if not is_comment and containing in self._text[start:end]:
                yield self._text.count("\n", 0, start) + 1, self._text[start:end]

    def literal_spans(self) -> list[tuple[int, int]]:
        """The offsets of each, with its quotes."""
        return [(start, end) for start, end, is_comment in self._pieces if not is_comment]

    def code(self, line: int) -> str:
        """A line without its comments and the contents of its strings, and with runs of blanks collapsed."""
        return " ".join(self.code_lines[line - 1].split()) if 1 <= line <= len(self.code_lines) else ""

    def code_from(self, line: int, step: int = 1) -> int:
        """The nearest line with code, going from `line` in the direction of `step`; 0 if there is none."""
        lines = range(line, len(self.code_lines) + 1) if step > 0 else range(line, 0, -1)
        return next((number for number in lines if self.code(number)), 0)

    def function_at(self, line: int) -> Function | None:
        """The innermost."""
        around = (function for function in self.functions if function.first <= line <= function.last)
        return max(around, key=lambda function: function.first, default=None)

    @cached_property
    def code_lines(self) -> list[str]:
        """Every line, with a blank for each comment and `""` for each literal."""
        parts, done = [], 0
        for start, end, is_comment in self._pieces:
            parts += [self._text[done:start], " " if is_comment else '""', "\n" * self._text.count("\n", start, end)]
            done = end
        return "".join([*parts, self._text[done:]]).split("\n")

    @cached_property
    def _pieces(self) -> list[_Piece]:
        if self._suffix in C_SUFFIXES | OPENCL_SUFFIXES:
            tree = parsed(one_byte_a_character(self._text))
            return [_Piece(*piece) for piece in tree.comments_and_literals()]
        tokens = _PYTHON_TOKENS if self._is_python else _PTX_TOKENS
        if self._suffix in FORTRAN_SUFFIXES:
            tokens = _FIXED_FORM_TOKENS if self._suffix in (".f", ".for") else _FORTRAN_TOKENS
        matches = re.finditer(tokens, self._text, re.DOTALL | re.MULTILINE)
        return [_Piece(*match.span(), bool(match["comment"])) for match in matches]

    @cached_property
    def functions(self) -> list[Function]:
        if self._is_python:
            return list(map(_python_function, python_functions(self._text)))
        if self._suffix in FORTRAN_SUFFIXES:
            return _fortran_functions(self.code_lines)
        return [
            Function(definition.name, definition.first, definition.last) for definition in definitions(self.code_lines)
        ]


@lru_cache(maxsize=8)
def python_tree(text: str) -> ast.Module:
    """Returns an empty module for a text that does not parse. Its readers share the tree, and must not change it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def python_functions(text: str) -> list[ast.FunctionDef]:
    return [node for node in ast.walk(python_tree(text)) if isinstance(node, ast.FunctionDef)]


def _python_function(node: ast.FunctionDef) -> Function:
    first = node.decorator_list[0] if node.decorator_list else node
    return Function(node.name, first.lineno, node.end_lineno or node.lineno)


def _fortran_functions(lines: list[str]) -> list[Function]:
    functions = []
    unclosed: list[tuple[str, int]] = []
    for number, line in enumerate(lines, 1):
        if re.match(r"\s*end\s*(subroutine\b|function\b|$)", line, re.IGNORECASE):
            if unclosed:
                functions.append(Function(*unclosed.pop(), number))
        elif match := re.search(r"\b(?:subroutine|function)\s+(\w+)", line, re.IGNORECASE):
            unclosed.append((match[1], number))
    return functions
