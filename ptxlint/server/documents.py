"""The editor's open documents, and where a line that was checked stands after later edits."""

import difflib
import functools
import os
import re
from typing import NamedTuple

from ptxlint.server.results import Span

_LINE_END = re.compile(r"\r\n|\n|\r")
_MOST_LINES_TO_MATCH = 2000


class Document(NamedTuple):
    uri: str
    path: str
    """As the editor spells it, which may lead through links."""
    version: int
    text: str


Documents = dict[str, Document]
"""By real path, the most recently changed last."""


@functools.lru_cache(maxsize=32)
def lines_of(text: str) -> list[str]:
    """Not `splitlines`: neither the protocol nor a compiler ends a line at a form feed."""
    return _LINE_END.split(text)


def line_end_of(text: str) -> str:
    return found[0] if (found := _LINE_END.search(text)) else "\n"


def whole_line(path: str, text: str, line: int) -> Span:
    """Without its indent. A line past the end gives the last one."""
    line = min(max(line, 0), len(lines_of(text)) - 1)
    code = lines_of(text)[line].rstrip()
    return Span(os.path.realpath(path), text, line, len(code) - len(code.lstrip()), len(code))


def moved(span: Span, documents: Documents) -> Span | None:
    """The span in the document as it is now. None if its line was deleted."""
    document = documents.get(span.path)
    if document is None or document.text == span.text:
        return span
    line = _line_moves(span.text, document.text).get(span.line)
    if line is None:
        return None
    if lines_of(document.text)[line] == lines_of(span.text)[span.line]:
        return span._replace(text=document.text, line=line)
    return whole_line(span.path, document.text, line)


@functools.lru_cache(maxsize=16)
def _line_moves(old_text: str, new_text: str) -> dict[int, int]:
    old, new = lines_of(old_text), lines_of(new_text)
    head = _shared_lines(old, new)
    tail = _shared_lines(old[head:][::-1], new[head:][::-1])
    moves = {line: line for line in range(head)} | {len(old) - back: len(new) - back for back in range(1, tail + 1)}
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > _MOST_LINES_TO_MATCH)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        moves.update(
            zip(range(head + old_start, head + old_end), range(head + new_start, head + new_end), strict=False)
        )
    return moves


def _shared_lines(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (before, after) in pairs if before != after), min(len(old), len(new)))
