"""Which part of a source line a position means. Debug information gives a start at best, and never an end."""

import re
from itertools import accumulate
from typing import NamedTuple

from ptxlint.core import sources
from ptxlint.source.syntax import SyntaxTree

_STRING = r""""(?:\\.|[^"\\])*"|(?<!\d)'(?:\\.|[^'\\])*'"""
_PTX_PIECE = re.compile(rf"{_STRING}|//.*|/\*.*?(?:\*/|$)|\S")
_PYTHON_PIECE = re.compile(rf"{_STRING}|#.*|\S")
_FORTRAN_PIECE = re.compile(rf"{_STRING}|!.*|\S")
_HEADED_STATEMENTS = ("if", "for", "while", "switch")
_DEREFERENCE = re.compile(r"\[|->|[^\w\s)]\s*\*")
_OPERATOR = re.compile(r"[-+*/%&|^<>=!?~]+")


class _Token(NamedTuple):
    text: str
    start: int
    end: int


def span(line: str, column: int, path: str) -> tuple[int, int]:
    """The characters to underline, as a slice that is never empty. `column` counts bytes, as nvcc and clang do."""
    suffix = sources.suffix(path)
    if suffix in sources.PYTHON_SUFFIXES:  # Numba's column is always 0 or 1.
        return _extent(_characters(_PYTHON_PIECE, line, ("#",)), trailing=":\\")
    if suffix in sources.FORTRAN_SUFFIXES:
        return _extent(_characters(_FORTRAN_PIECE, line, ("!",)), trailing="&")
    if suffix == ".ptx":
        return _extent(_characters(_PTX_PIECE, line, ("//", "/*")), trailing=";{\\")
    tokens = _c_tokens(line)
    start = _character_index(line, column)
    first = next((index for index, token in enumerate(tokens) if token.start == start), None)
    if column == 0 or first is None:
        return _extent(tokens, trailing=";{\\")
    begins_statement = first == 0 or tokens[first - 1].text in (";", "{", "}", ")", ":", "else")
    # clang points at the operator of `a[i] = b` and `x / y`.
    operator = _OPERATOR.match(line, start)
    if operator and not (begins_statement and line.startswith(("*", "++", "--"), start)):
        return operator.span()
    return _extent(_construct(tokens[first:], begins_statement) or tokens, trailing=";{\\")


def without_heads(code: str) -> str:
    """`b[i] = 0` for the C in `if (i < n) b[i] = 0`. A head stays if it may itself touch memory."""
    tokens = _c_tokens(code)
    while tokens and tokens[0].text in _HEADED_STATEMENTS:
        head = _simple_construct(tokens, begins_statement=True)
        if len(head) == len(tokens) or _DEREFERENCE.search(code, head[0].start, head[-1].end):
            break
        tokens = tokens[len(head) :]
    return code[tokens[0].start :] if tokens else code


def _character_index(line: str, column: int) -> int:
    # U+FFFD stands for one byte that was not UTF-8.
    return len(line.replace("\ufffd", "?").encode()[: max(column - 1, 0)].decode(errors="ignore"))


def _c_tokens(line: str) -> list[_Token]:
    # One byte a character, and no word or directive that the tree would hide. An open comment is closed.
    code = re.sub(r"[^\x00-\x7f]|[#_]", "x", line)
    nodes = SyntaxTree(f"{code}\n*/").tokens(0, len(line))
    spans = (node.byte_range for node in nodes if node.type != "comment")
    return [_Token(line[start:end], start, min(end, len(line))) for start, end in spans]


def _characters(piece: re.Pattern[str], line: str, comment_starts: tuple[str, ...]) -> list[_Token]:
    return [_Token(each[0], *each.span()) for each in piece.finditer(line) if not each[0].startswith(comment_starts)]


def _extent(tokens: list[_Token], trailing: str) -> tuple[int, int]:
    if not tokens:
        return 0, 1
    last = next((token for token in reversed(tokens) if token.text not in trailing), tokens[-1])
    return tokens[0].start, last.end


def _construct(tokens: list[_Token], begins_statement: bool) -> list[_Token]:
    """The statement, the call or subscript, or the rest of the expression, that starts here.

    An `if` or a loop includes a body that stands on its line, since nvcc gives that body the head's column.
    """
    head = _simple_construct(tokens, begins_statement)
    body = tokens[len(head) :]
    if tokens[0].text not in _HEADED_STATEMENTS or not body:
        return head
    if body[0].text != "{":
        return head + _construct(body, begins_statement=True)
    depths = accumulate((token.text == "{") - (token.text == "}") for token in body)
    closing = next((index for index, depth in enumerate(depths) if depth == 0), None)
    return head if closing is None else head + body[: closing + 1]


def _simple_construct(tokens: list[_Token], begins_statement: bool) -> list[_Token]:
    is_postfix = len(tokens) > 1 and tokens[1].text in "([" and not begins_statement
    ends_with_bracket = is_postfix or tokens[0].text in _HEADED_STATEMENTS
    depth = 0
    for index, token in enumerate(tokens):
        text = token.text
        if depth == 0 and (text in ";{})]" or (text == "," and not begins_statement)):
            return tokens[:index]
        depth += (text in "([{") - (text in ")]}")
        subscript_follows = index + 1 < len(tokens) and tokens[index + 1].text == "["
        if ends_with_bracket and depth == 0 and text in ")]" and not subscript_follows:
            return tokens[: index + 1]
    return tokens
