"""The text after an opcode, to operands."""

import re
from collections.abc import Callable
from functools import lru_cache

from ptxlint.ptx.constants import evaluate
from ptxlint.ptx.model import Address, Displaced, Group, Negated, Operand, Pair

NAME = r"[A-Za-z_$%][\w$]*+"
_REGISTER = re.compile(rf"{NAME}(?:\.\w+)?")
_SUM = re.compile(rf"({NAME})\s*(?:([-+].*)|\[(.*)\])", re.DOTALL)
_PAIR = re.compile(rf"(\{{[^{{}}]*\}}|{NAME})\s*\|\s*({NAME})")
_NAME_LIST = re.compile(rf"\(\s*(?:{NAME}\s*(?:,[^()]*)?)?\)")
_PUNCTUATION = re.compile(r"[,{}()\[\]]")
_SPECIAL = re.compile(
    r"(%(?:n?tid|n?ctaid|n?clusterid|cluster_n?cta(?:id|rank)|is_explicit_cluster|laneid|n?warpid|n?smid|gridid"
    r"|lanemask_..|clock\w*|globaltimer\w*|envreg\d+|pm\d\w*|\w+_smem_\w+|current_graph_exec))(?:@[^.]*)?(\..*)?"
)
_DEEPEST = 3
"""Brackets in an address in a list is as deep as operands go."""


@lru_cache(maxsize=1 << 16)
def read_operands(text: str) -> tuple[Operand, ...]:
    """Raises ValueError with the text that is no operand."""
    if not text:
        return ()
    # Most statements have no comma inside brackets.
    if "{" not in text and "(" not in text:
        try:
            return tuple(map(_operand, text.split(",")))
        except ValueError:
            pass
    return tuple(map(_operand, _split(text)))


def _split(text: str) -> list[str]:
    pieces, start, depth = [], 0, 0
    for mark in _PUNCTUATION.finditer(text):
        if mark[0] != ",":
            depth += 1 if mark[0] in "{([" else -1
        elif depth == 0:
            pieces.append(text[start : mark.start()])
            start = mark.end()
    return [*pieces, text[start:]]


@lru_cache(maxsize=1 << 16)
def _operand(text: str) -> Operand:
    text = text.strip()
    if _REGISTER.fullmatch(text) and text != "WARP_SZ":
        return text
    if text.count("[") + text.count("{") > _DEEPEST:
        raise ValueError(text)
    if text.startswith("[") and text.endswith("]"):
        return _address(text)
    if pair := _PAIR.fullmatch(text):
        return Pair(_operand(pair[1]), pair[2])
    if (text.startswith("{") and text.endswith("}")) or _NAME_LIST.fullmatch(text):
        return Group(read_operands(text[1:-1].strip()))
    # Only video instructions negate a register with a minus.
    if text.startswith(("!", "-")) and _REGISTER.fullmatch(name := text[1:].strip()) and name != "WARP_SZ":
        return Negated(name)
    if (total := _SUM.fullmatch(text)) and total[1] != "WARP_SZ":
        return Displaced(total[1], _integer(total[2])) if total[2] else _element(total[1], total[3])
    try:
        return evaluate(text)
    except ValueError:
        raise ValueError(text) from None


def _element(array: str, index: str) -> Address:
    """`array[index]` counts in elements, so its index is kept as a coordinate and the address is inexact."""
    return Address(array, 0, (_operand(index),))


def _address(text: str) -> Address:
    place, *coordinates = map(_operand, _split(text[1:-1]))
    if isinstance(place, str):
        return Address(place, 0, tuple(coordinates))
    if isinstance(place, int):
        return Address(None, place, tuple(coordinates))
    if isinstance(place, Displaced):
        return Address(place.name, place.offset, tuple(coordinates))
    raise ValueError(text)


def _integer(text: str) -> int:
    value = evaluate(text)
    if not isinstance(value, int):
        raise ValueError(text)
    return value


def special_register(name: str) -> str | None:
    """Returns `%tid.x` for that name, and for `%tid@2.x`, as `renamed` may leave it. Other registers give None."""
    special = _SPECIAL.fullmatch(name)
    return special[1] + (special[2] or "") if special else None


def renamed(operand: Operand, rename: Callable[[str], str]) -> Operand:
    """`operand` with each name in it passed through `rename`."""
    match operand:
        case str():
            name, dot, field = operand.partition(".")
            return rename(name) + dot + field
        case Address(base, offset, coordinates):
            return Address(base and rename(base), offset, tuple(renamed(item, rename) for item in coordinates))
        case Group(items):
            return Group(tuple(renamed(item, rename) for item in items))
        case Pair(first, second):
            return Pair(renamed(first, rename), renamed(second, rename))
        case Negated(name):
            return Negated(rename(name))
        case Displaced(name, offset):
            return Displaced(rename(name), offset)
    return operand


def renamed_guard(guard: str | Negated | None, rename: Callable[[str], str]) -> str | Negated | None:
    return Negated(rename(guard.name)) if isinstance(guard, Negated) else guard and rename(guard)
