"""Which part of a source line a position means. Debug information gives a start at best, and never an end."""

import re

from ptxlint.core import sources

_STRING = r""""(?:\\.|[^"\\])*"|(?<!\d)'(?:\\.|[^'\\])*'"""
_C_PIECE = re.compile(rf"{_STRING}|//.*|/\*.*?(?:\*/|$)|\w+|\S")
_PYTHON_PIECE = re.compile(rf"{_STRING}|#.*|\S")
_FORTRAN_PIECE = re.compile(rf"{_STRING}|!.*|\S")
_HEADED_STATEMENTS = ("if", "for", "while", "switch")
_OPERATOR = re.compile(r"[-+*/%&|^<>=!?~]+")


def span(line: str, column: int, path: str) -> tuple[int, int]:
    """The characters to underline, as a slice that is never empty. `column` counts bytes, as nvcc and clang do."""
    suffix = sources.suffix(path)
    if suffix in sources.PYTHON_SUFFIXES:  # Numba's column is always 0 or 1.
        return _extent(_code(_PYTHON_PIECE, line, ("#",)), trailing=":\\")
    if suffix in sources.FORTRAN_SUFFIXES:
        return _extent(_code(_FORTRAN_PIECE, line, ("!",)), trailing="&")
    pieces = _code(_C_PIECE, line, ("//", "/*"))
    start = _character_index(line, column)
    first = next((index for index, piece in enumerate(pieces) if piece.start() == start), None)
    if column == 0 or first is None or suffix == ".ptx":
        return _extent(pieces, trailing=";{\\")
    begins_statement = first == 0 or pieces[first - 1][0] in (";", "{", "}", ")", ":", "else")
    # clang points at the operator of `a[i] = b` and `x / y`.
    operator = _OPERATOR.match(line, start)
    if operator and not (begins_statement and line.startswith(("*", "++", "--"), start)):
        return operator.span()
    return _extent(_construct(pieces[first:], begins_statement) or pieces, trailing=";{\\")


def _character_index(line: str, column: int) -> int:
    # U+FFFD stands for one byte that was not UTF-8.
    return len(line.replace("\ufffd", "?").encode()[: max(column - 1, 0)].decode(errors="ignore"))


def _code(piece: re.Pattern[str], line: str, comment_starts: tuple[str, ...]) -> list[re.Match[str]]:
    return [match for match in piece.finditer(line) if not match[0].startswith(comment_starts)]


def _extent(pieces: list[re.Match[str]], trailing: str) -> tuple[int, int]:
    if not pieces:
        return 0, 1
    last = next((piece for piece in reversed(pieces) if piece[0] not in trailing), pieces[-1])
    return pieces[0].start(), last.end()


def _construct(pieces: list[re.Match[str]], begins_statement: bool) -> list[re.Match[str]]:
    """The `if (...)` head, the statement, the call or subscript, or the rest of the expression, that starts here."""
    is_postfix = len(pieces) > 1 and pieces[1][0] in "([" and not begins_statement
    ends_with_bracket = is_postfix or pieces[0][0] in _HEADED_STATEMENTS
    depth = 0
    for index, piece in enumerate(pieces):
        text = piece[0]
        if depth == 0 and (text in ";{})]" or (text == "," and not begins_statement)):
            return pieces[:index]
        depth += (text in "([{") - (text in ")]}")
        subscript_follows = index + 1 < len(pieces) and pieces[index + 1][0] == "["
        if ends_with_bracket and depth == 0 and text in ")]" and not subscript_follows:
            return pieces[: index + 1]
    return pieces
