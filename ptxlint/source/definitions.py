"""Where each function of a C, C++, OpenCL or PTX file begins and ends.

Braces are matched, in code whose comments and literals the syntax tree has removed. The tree's own function nodes will
not do before preprocessing: macros in declarations cost it a quarter of CUB's functions, and `#if` arms 1% of ggml's.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

_DEFAULT_IN_BRACES = re.compile(r"=\s*\{[^{};]*\}(?=\s*[,)])")


class Definition(NamedTuple):
    name: str
    first: int
    """The first line of its declaration, template header included."""
    last: int
    head: str
    """The code before its body, without directives."""


def definitions(code_lines: Sequence[str]) -> Iterator[Definition]:
    """The outermost braces that follow a parameter list or `.entry`."""
    lines = _one_configuration(code_lines)
    code = _DEFAULT_IN_BRACES.sub(lambda default: default[0].replace("{", "(").replace("}", ")"), "\n".join(lines))
    line_starts = [0, *accumulate(len(line) + 1 for line in lines)]
    name, head, first, depth, statement = "", "", 0, 0, 0
    for mark in re.finditer("[{};]", code):
        if depth:
            depth += (mark[0] == "{") - (mark[0] == "}")
            if not depth:
                yield Definition(name, first, bisect_right(line_starts, mark.start()), head)
        elif mark[0] == "{" and (name := _declared_name(head := code[statement : mark.start()].lstrip())):
            first, depth = bisect_right(line_starts, mark.start() - len(head)), 1
        statement = mark.end()


def _one_configuration(lines: Sequence[str]) -> list[str]:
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
    return kept


def _declared_name(head: str) -> str:
    if match := re.search(r"\.(?:entry|func)\s+(?:\([^()]*\)\s*)?([\w$%]+)", head):
        return match[1]
    if re.search(r"\bnamespace\b", head):
        return ""
    # Names in double underscores are attributes, such as __launch_bounds__(256) and __attribute__((...)).
    head = re.sub(r"\b__\w+__\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)", "", head)
    names = re.findall(r"\b(operator\W+?|\w+)\s*(?:<[^()]*>\s*)?\(", head)
    return next((name for name in names if name not in ("alignas", "decltype", "sizeof")), "")
