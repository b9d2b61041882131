"""Declarations of variables, parameters and registers."""

import re
from math import prod

from ptxlint.core.limits import MAX_NESTING
from ptxlint.ptx.constants import evaluate
from ptxlint.ptx.model import Variable
from ptxlint.ptx.opcodes import type_bits
from ptxlint.ptx.operands import NAME

_QUALIFIER = re.compile(r"\s*\.(?:align\s+(\w+)|attribute\s*\((?:[^()]|\([^()]*\))*\)|([\w:]+))")
_DECLARATOR = re.compile(rf"\s*({NAME})\s*(<\s*\w+\s*>)?((?:\s*\[[^\[\]]*\])*+)\s*")
_DIMENSION = re.compile(r"\[([^\]]*)\]")
_PIECE = re.compile(r"(?:[^,{]++|\{.*\}|\{)++|(?<=,)(?=,|\Z)|\A\Z", re.DOTALL)
_LINKAGES = frozenset(("visible", "extern", "weak", "common"))
_SPACES = frozenset(("reg", "sreg", "param", "global", "shared", "local", "const", "tex"))


def read_declaration(text: str, line: int) -> list[Variable]:
    """`text` has no `;`. A range keeps its form in the name: `%r<8>`. Raises ValueError."""
    space, element, alignment, vector, is_pointer = "", "", 0, 1, False
    linkage, position = "", 0
    while qualifier := _QUALIFIER.match(text, position):
        position = qualifier.end()
        word = (qualifier[2] or "").partition("::")[0]
        if qualifier[1]:
            # After `.ptr` the alignment is the pointee's.
            alignment = alignment if is_pointer else _count(qualifier[1])
        elif word in _SPACES:
            space = space or word
        elif word in ("v2", "v4", "v8"):
            vector = int(word[1])
        elif word in _LINKAGES:
            linkage = word
        elif word == "ptr":
            is_pointer = True
        elif type_bits(word):
            element = word
    if not space:
        raise ValueError(text)
    element_bytes = vector * type_bits(element) // 8
    is_managed = ".managed" in text[:position]
    variables = []
    for piece in _PIECE.findall(text[position:]):
        declared, _, initializer = piece.partition("=")
        declarator = _DECLARATOR.fullmatch(declared)
        if declarator is None or declarator[3].count("[") > MAX_NESTING:
            raise ValueError(text)
        extents = tuple(_count(size) if size.strip() else 0 for size in _DIMENSION.findall(declarator[3]))
        name = declarator[1] + "".join((declarator[2] or "").split())
        variables.append(
            Variable(
                name,
                space,
                element,
                alignment or element_bytes or 1,
                prod(extents) * element_bytes,
                line,
                is_pointer,
                vector,
                linkage,
                is_managed,
                extents,
                initializer.strip(),
            )
        )
    return variables


def _count(text: str) -> int:
    value = evaluate(text)
    if not isinstance(value, int) or value < 0:
        raise ValueError(text)
    return value
