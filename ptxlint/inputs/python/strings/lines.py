"""Finds where each statement of a worked-out string was written.

A string may be formatted, joined, edited or read from a file, so its lines are aligned with those of the files that the
evaluator read. The alignment is the cheapest path (Viterbi's): a statement costs more the less it is like its line,
and going on to the next line costs less than a jump. So a line that several kernels share stays with its neighbours.
"""

import ast
import contextlib
import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ptxlint.core.overlay import read_bytes
from ptxlint.core.sources import PYTHON_SUFFIXES, suffix
from ptxlint.inputs.cuda.embedded import Written
from ptxlint.inputs.python.evaluate.source import Source, decode_text
from ptxlint.inputs.python.strings.messages import GENERATED

_TOKEN = re.compile(r"\\[nt]|\b[rfbRFB]{1,2}(?=[\"'])|(\w+|[-+*/<>=!&|;\[#]|\{+|\}+)")
PLACEHOLDER = re.compile(r"\{\{ ?[\w.]+ ?\}\}|\$?\{[^\s{};][^{};]*\}|\$\w+|%(?:\(\w+\))?[sdif]\b")
_UNSPLITTABLE = re.compile(r"#|//|/\*|\\$")
_TRIPLE_QUOTE = re.compile(r"""[rfbRFB]{0,2}(?:"{3}|'{3})""")
_BREAKS = re.compile(r"""'(?:\\.|[^'\\])'|"(?:\\.|[^"\\])*"|[();{}]""")
_UNLIKE, _JUMP, _STAY = 2.0, 0.9, 0.3
_BEAM, _MOST_EQUALS, _MOST_SIMILAR = 12, 200, 4


class _Statement(NamedTuple):
    path: str
    line: int
    text: str
    """The whole line."""
    tokens: frozenset[str]
    placeholders: int

    def likeness(self, tokens: frozenset[str]) -> float:
        """From 0 to 1. Each placeholder accounts for up to two tokens that the statement lacks."""
        filled = min(len(tokens - self.tokens), 2 * self.placeholders)
        return 2 * (len(tokens & self.tokens) + filled) / (len(tokens) + len(self.tokens) + filled)


class _Path(NamedTuple):
    cost: float
    statement: int
    before: "_Path | None"


def one_statement_a_line(text: str) -> str:
    """Python joins `"a = 1;" "b = 2;"` into one line, though they may be written on two."""
    lines = re.split(r"\r\n?|\n", text)
    continued = [False, *(line.endswith("\\") for line in lines)]
    return "\n".join(
        line if is_continued or _UNSPLITTABLE.search(line) else "\n".join(_split(line))
        for line, is_continued in zip(lines, continued, strict=False)
    )


def _split(line: str) -> Iterator[str]:
    start = depth = 0
    for mark in _BREAKS.finditer(line):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if mark[0] in ";{}" and depth <= 0 and re.search(r"\w", line[mark.end() :]):
            yield line[start : mark.end()]
            start = mark.end()
    yield line[start:]


class Lines:
    def __init__(self, source: Source, path: str, other_files: Iterable[str]) -> None:
        """`path` is the absolute path of `source`."""
        self._path = path
        self._statements = list(_statements(path, source.text, _string_lines(source)))
        self.other_sources: list[Source] = []
        for other in other_files:
            with contextlib.suppress(OSError, SyntaxError, ValueError):
                if other != path and ";" in (text := decode_text(read_bytes(other))) and "\0" not in text:
                    numbers = None
                    if suffix(other) in PYTHON_SUFFIXES:
                        self.other_sources.append(Source(other, text))
                        numbers = _string_lines(self.other_sources[-1])
                    self._statements += _statements(other, text, numbers)
        self._equal: dict[frozenset[str], list[int]] = defaultdict(list)
        self._having: dict[str, list[int]] = defaultdict(list)
        for index, statement in enumerate(self._statements):
            self._equal[statement.tokens].append(index)
            for token in statement.tokens:
                self._having[token].append(index)

    def align(self, text: str, near: int) -> list[Written]:
        """One for each line of `text`. `near` is the call's line, which also stands for generated code."""
        lines = text.split("\n")
        own = {
            number: tokens for number, line in enumerate(lines) if GENERATED not in line and (tokens := _tokens(line))
        }
        paths: dict[int, _Path] = {}
        for tokens in own.values() if self._statements else ():
            paths = self._extended(paths, tokens, near)
        found = [Written(self._path, near)] * len(lines)
        path = min(paths.values(), key=lambda each: each.cost, default=None)
        for number in reversed(own):
            if path is None:
                break
            statement, line = self._statements[path.statement], lines[number]
            column = statement.text.find(line.strip())
            shift = column - (len(line) - len(line.lstrip())) if column >= 0 else None
            found[number], path = Written(statement.path, statement.line, shift), path.before
        return found

    def _extended(self, paths: dict[int, _Path], tokens: frozenset[str], near: int) -> dict[int, _Path]:
        best = min(paths.values(), key=lambda each: each.cost, default=None)
        candidates = {*self._like(tokens), *paths, *(index + 1 for index in paths if index + 1 < len(self._statements))}
        extended = []
        for index in sorted(candidates):
            statement = self._statements[index]
            # Of two equal strings, the one that is nearer the call.
            distance = min(abs(statement.line - near), 5000) if statement.path == self._path else 5000
            ways = [((best.cost if best else 0) + _JUMP + distance * 1e-5, best)]
            ways += [
                (paths[last].cost + cost, paths[last])
                for last, cost in ((index - 1, 0), (index, _STAY))
                if last in paths
            ]
            cost, before = min(ways, key=lambda way: way[0])
            extended.append(_Path(cost + _UNLIKE * (1 - statement.likeness(tokens)), index, before))
        return {path.statement: path for path in heapq.nsmallest(_BEAM, extended, key=lambda each: each.cost)} or paths

    def _like(self, tokens: frozenset[str]) -> list[int]:
        if tokens in self._equal:
            return self._equal[tokens][:_MOST_EQUALS]
        shared = Counter(index for token in sorted(tokens) for index in self._having.get(token, ())[:_MOST_EQUALS])
        return [index for index, _ in shared.most_common(_MOST_SIMILAR)] or [0]


def _string_lines(source: Source) -> set[int]:
    strings = (node for node in source.nodes if isinstance(node, ast.JoinedStr | ast.Constant))
    return {
        line
        for node in strings
        if isinstance(getattr(node, "value", ""), str | bytes) and not isinstance(source.parents[node], ast.Expr)
        for line in range(node.lineno, (node.end_lineno or 0) + 1)
    }


def _statements(path: str, text: str, numbers: set[int] | None) -> Iterator[_Statement]:
    for number, line in enumerate(text.split("\n"), 1):
        if numbers is None or number in numbers:
            # In a Python file, quotes end a string, and a brace may be a placeholder's.
            parts = (
                [line] if _UNSPLITTABLE.search(line) else re.split(r"(?<=;)(?![^(]*\))|(?<=\{)(?=\s)|(?<=\s\})", line)
            )
            if len(_TRIPLE_QUOTE.findall(line)) == 1:
                # The Python around a long string would make its first and last line unlike themselves.
                parts = [side for part in parts for side in _TRIPLE_QUOTE.split(part)]
            for code, placeholders in (PLACEHOLDER.subn(" ", part) for part in parts):
                if (tokens := _tokens(code)) or placeholders:
                    yield _Statement(path, number, line, tokens, placeholders)


def _tokens(line: str) -> frozenset[str]:
    return frozenset(token[0] if token[0] in "{}" else token for token in _TOKEN.findall(line) if token)
