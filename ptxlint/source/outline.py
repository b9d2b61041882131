"""Just enough of a source file's structure to place a comment or a finding: its comments, code and functions."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ptxlint.core.sources import FORTRAN_SUFFIXES, PYTHON_SUFFIXES

_QUOTED = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_C_TOKENS = (
    r"(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))"
    r'|R"(?P<fence>[^ ()\\\n]{0,16})\(.*?\)(?P=fence)"'
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]{0,8}|[^'\\\n])'"""
)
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


class Outline:
    def __init__(self, text: str, suffix: str) -> None:
        self._text = text
        self._is_python = suffix in PYTHON_SUFFIXES or suffix == ".jl"
        self._is_fortran = suffix in FORTRAN_SUFFIXES
        fortran = _FIXED_FORM_TOKENS if suffix in (".f", ".for") else _FORTRAN_TOKENS
        tokens = _PYTHON_TOKENS if self._is_python else fortran if self._is_fortran else _C_TOKENS
        self._tokens = re.compile(tokens, re.DOTALL | re.MULTILINE)

    def comments(self, containing: str) -> Iterator[Comment]:
        line_starts = _line_starts(self._text)
        for token in self._tokens.finditer(self._text):
            if token["comment"] and containing in token[0]:
                line = bisect_right(line_starts, token.start())
                column = token.start() - line_starts[line - 1] + 1
                for offset, text in enumerate(token[0].split("\n")):
                    if containing in text:
                        yield Comment(line + offset, 1 if offset else column, text)

    def code(self, line: int) -> str:
        """A line without its comments and the contents of its strings, and with runs of blanks collapsed."""
        return " ".join(self._code_lines[line - 1].split()) if 1 <= line <= len(self._code_lines) else ""

    def code_from(self, line: int, step: int = 1) -> int:
        """The nearest line with code, going from `line` in the direction of `step`; 0 if there is none."""
        lines = range(line, len(self._code_lines) + 1) if step > 0 else range(line, 0, -1)
        return next((number for number in lines if self.code(number)), 0)

    def function_at(self, line: int) -> Function | None:
        """The innermost."""
        around = (function for function in self._functions if function.first <= line <= function.last)
        return max(around, key=lambda function: function.first, default=None)

    @cached_property
    def _code_lines(self) -> list[str]:
        def blank(token: re.Match[str]) -> str:
            return (" " if token["comment"] else '""') + "\n" * token[0].count("\n")

        return self._tokens.sub(blank, self._text).split("\n")

    @cached_property
    def _functions(self) -> list[Function]:
        if self._is_python:
            return _python_functions(self._text)
        return _fortran_functions(self._code_lines) if self._is_fortran else _braced_functions(self._code_lines)


def _line_starts(text: str) -> list[int]:
    return [0, *(match.end() for match in re.finditer("\n", text))]


def _python_functions(text: str) -> list[Function]:
    import ast
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return []
    return [
        Function(
            node.name, (node.decorator_list[0] if node.decorator_list else node).lineno, node.end_lineno or node.lineno
        )
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
    ]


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


def _braced_functions(lines: list[str]) -> list[Function]:
    """For C, C++, OpenCL and PTX: the outermost braces that follow a parameter list or `.entry`."""
    code = "\n".join(_one_configuration(lines))
    line_starts = _line_starts(code)
    functions = []
    name, first, depth, statement = "", 0, 0, 0
    for mark in re.finditer("[{};]", code):
        if depth:
            depth += (mark[0] == "{") - (mark[0] == "}")
            if not depth:
                functions.append(Function(name, first, bisect_right(line_starts, mark.start())))
        elif mark[0] == "{" and (name := _declared_name(header := code[statement : mark.start()].lstrip())):
            first, depth = bisect_right(line_starts, mark.start() - len(header)), 1
        statement = mark.end()
    return functions


def _one_configuration(lines: list[str]) -> Iterator[str]:
    """Blanks directives, and each `#else` arm that leaves a brace open or shut, as its `#if` arm has already."""
    start = 0
    kept = list(lines)
    continued = False
    for index, line in enumerate(lines):
        directive = re.match(r"\s*#\s*(\w*)", line)
        if directive or continued:
            kept[index], continued = "", line.endswith("\\")
        if directive and directive[1] in ("else", "elif", "endif"):
            arm = "".join(kept[start:index]) if start else ""
            if arm.count("{") != arm.count("}"):
                kept[start:index] = [""] * (index - start)
            start = 0 if directive[1] == "endif" else index
    return iter(kept)


def _declared_name(header: str) -> str:
    if match := re.search(r"\.(?:entry|func)\s+(?:\([^()]*\)\s*)?([\w$%]+)", header):
        return match[1]
    if re.search(r"\bnamespace\b", header):
        return ""
    # Names in double underscores are attributes, such as __launch_bounds__(256) and __attribute__((...)).
    header = re.sub(r"\b__\w+__\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)", "", header)
    names = re.findall(r"\b(operator\W+?|\w+)\s*(?:<[^()]*>\s*)?\(", header)
    return next((name for name in names if name not in ("alignas", "decltype", "sizeof")), "")
