"""Reads the `ptxlint: ignore[...]` comments of one file."""

import re
from typing import Literal, NamedTuple

from ptxlint.core.errors import UsageError
from ptxlint.engine.config.names import check_name, unknown_name
from ptxlint.source.outline import Comment, Outline

MARKER = "ptxlint:"

Scope = Literal["line", "kernel", "file"]
_SCOPES: dict[str, Scope] = {"ignore": "line", "ignore-kernel": "kernel", "ignore-file": "file"}
_DIRECTIVE = r"ptxlint:\s*([\w-]+)\s*(?:\[([^\]]*)\])?"
_LAST_LINE = 1 << 62


class Directive(NamedTuple):
    """One rule or family name of one comment."""

    line: int
    column: int
    name: str
    scope: Scope
    first: int
    last: int
    """The lines that it covers."""
    function: str
    """The function that it covers, where the scope is a kernel."""


def read_directives(outline: Outline, is_ptx: bool) -> tuple[list[Directive], list[tuple[int, str]]]:
    """The directives, and the line and fault of each comment that fails to be one."""
    # nvcc's -src-in-ptx copies source lines into PTX comments, so there a directive must open its comment.
    pattern = re.compile((r"^[/*\s]*" if is_ptx else "") + _DIRECTIVE)
    directives: list[Directive] = []
    faults = []
    for comment in outline.comments(MARKER):
        for match in pattern.finditer(comment.text):
            if match[2] is not None or match[1].startswith(("ignor", "disable", "skip", "noqa")):
                try:
                    directives += _parse(match, comment, outline)
                except UsageError as error:
                    faults.append((comment.line, f"this suppression has no effect: {error}"))
    return directives, faults


def _parse(match: re.Match[str], comment: Comment, outline: Outline) -> list[Directive]:
    if match[1] not in _SCOPES:
        raise unknown_name("directive", match[1], _SCOPES)
    scope = _SCOPES[match[1]]
    names = dict.fromkeys(map(check_name, (match[2] or "").replace(",", " ").split()))
    if not names:
        raise UsageError(f"it names no rule; write `ptxlint: {match[1]}[RULE] reason`")
    first = last = outline.code_from(comment.line)
    function_name = ""
    if scope == "file":
        first, last = 0, _LAST_LINE
    elif scope == "kernel":
        function = outline.function_at(first)
        if function is None:
            raise UsageError("it stands neither in a kernel nor just above one")
        function_name, first, last = function
    column = comment.column + comment.text.index(MARKER, match.start())
    return [Directive(comment.line, column, name, scope, first, last, function_name) for name in names]
