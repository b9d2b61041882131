"""Splits code into coloured pieces with pygments. Import this module only when colour is wanted."""

import functools
from typing import Any, ClassVar

from pygments.lexer import Lexer, RegexLexer, bygroups
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, Operator, String, Text

from ptxlint.core import sources

Token = tuple[str, str]
"""(role, text). The role is "" for plain text."""

_LEXER_NAMES = {
    **dict.fromkeys(sources.C_SUFFIXES | sources.OPENCL_SUFFIXES, "cuda"),
    **dict.fromkeys(sources.PYTHON_SUFFIXES, "python"),
    **dict.fromkeys(sources.FORTRAN_SUFFIXES, "fortran"),
    ".jl": "julia",
    ".rs": "rust",
}

# The first that contains a token's type wins.
_ROLES = (
    (Comment.Preproc, "directive"),
    (Comment.PreprocFile, "string"),
    (Comment, "comment"),
    (Keyword.Type, "type"),
    (Keyword, "keyword"),
    (Operator.Word, "keyword"),
    (Name.Decorator, "directive"),
    (Name.Builtin, "function"),
    (Name.Function, "function"),
    (Name.Label, "function"),
    (String, "string"),
    (Number, "number"),
)

# What OpenCL C adds to the C that pygments knows.
_OPENCL_ROLES = {
    **{
        prefix + word: "keyword"
        for word in ("kernel", "global", "local", "constant", "private", "read_only", "write_only")
        for prefix in ("", "__")
    },
    **{
        scalar + count: "type"
        for scalar in ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double")
        for count in ("", "2", "3", "4", "8", "16")
    },
    **{
        f"get_{what}": "function"
        for what in ("global_id", "global_size", "local_id", "local_size", "group_id", "num_groups")
    },
    "barrier": "function",
}


class _PtxLexer(RegexLexer):
    """Goes by a word's place. pygments' own lists opcodes, and splits `0f3F800000` and `shared::cta`."""

    tokens: ClassVar[dict[str, Any]] = {
        "root": [
            (r"//.*|/\*(?s:.*?)\*/", Comment),
            (r'"[^"\n]*"', String),
            (r"[\w$]+:(?!:)", Name.Label),
            (
                r"^([ \t{]*)(@!?%?[\w$]+[ \t]+)?([a-z]\w*)(?=[\s.;])",
                bygroups(Text, Name.Builtin, Keyword),  # type: ignore[no-untyped-call]
            ),
            (r"^[ \t]*\.\w+", Comment.Preproc),
            (r"\.\w+(?:::\w+)*", Keyword.Type),
            (r"%(?:n?tid|n?ctaid|laneid|warpid)\b(?:\.[xyz])?", Name.Builtin),
            (r"\d[\w.]*", Number),
            (r"[%$\w]+|(?s:.)", Text),
        ]
    }


@functools.cache
def _lexer(suffix: str) -> Lexer:
    return _PtxLexer() if suffix == ".ptx" else get_lexer_by_name(_LEXER_NAMES.get(suffix, "text"))


@functools.cache
def _role(token_type: Any) -> str:
    return next((role for parent, role in _ROLES if token_type in parent), "")


def tokens_by_line(lines: list[str], path: str) -> list[list[Token]]:
    """Consecutive lines, in the language that the path's suffix names. Each line's pieces join to that line."""
    suffix = sources.suffix(path)
    words = _OPENCL_ROLES if suffix in sources.OPENCL_SUFFIXES else {}
    result: list[list[Token]] = [[]]
    for _, token_type, value in _lexer(suffix).get_tokens_unprocessed("\n".join(lines) + "\n"):
        role = words.get(value) or _role(token_type)
        for index, text in enumerate(value.split("\n")):
            if index:
                result.append([])
            pieces = result[-1]
            if pieces and pieces[-1][0] == role:
                pieces[-1] = (role, pieces[-1][1] + text)
            elif text:
                pieces.append((role, text))
    return result[: len(lines)]


def tokens(line: str, path: str) -> list[Token]:
    return tokens_by_line([line], path)[0]
