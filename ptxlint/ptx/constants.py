"""Literals and constant expressions, which have C's operators and 64-bit integers."""

import math
import operator
import re
import struct
from collections.abc import Callable

from ptxlint.core.limits import MAX_NESTING
from ptxlint.ptx.integers import as_signed, truncated_quotient
from ptxlint.ptx.model import Real

_TOKEN = re.compile(
    r"\s*(0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}|(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+|\w+"
    r"|\(\s*\.[su]64\s*\)|<<|>>|[<>=!]=|&&|\|\||\S)"
)
_MASK = (1 << 64) - 1


_LEVELS: list[dict[str, Callable[[int, int], int]]] = [
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << min(b & _MASK, 64), ">>": lambda a, b: a >> min(b & _MASK, 64)},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": truncated_quotient, "%": lambda a, b: (a & _MASK) % (b & _MASK)},
]
_BINARY = {sign: (level, apply) for level, signs in enumerate(_LEVELS, 1) for sign, apply in signs.items()}
_ON_REALS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def evaluate(text: str) -> int | Real:
    """Raises ValueError where `text` is no constant."""
    tokens = _TOKEN.findall(text.strip())[::-1]
    try:
        result = _expression(tokens, 0, 0)
    except (IndexError, ArithmeticError) as error:
        raise ValueError(text) from error
    if tokens:
        raise ValueError(text)
    return result


def bits_of_real(real: Real, type: str) -> int:
    """A hexadecimal literal keeps its pattern, unless it is used as the other of `f32` and `f64`."""
    if real.bits and (real.bits, type) not in ((32, "f64"), (64, "f32")):
        return real.pattern
    format = "<d" if type.endswith("64") else "<e" if type == "f16" else "<f"
    try:
        return int.from_bytes(struct.pack(format, real.value), "little")
    except OverflowError:
        return int.from_bytes(struct.pack(format, math.copysign(math.inf, real.value)), "little")


def _expression(tokens: list[str], above: int, depth: int) -> int | Real:
    left = _operand(tokens, depth)
    while tokens and tokens[-1] in _BINARY and _BINARY[tokens[-1]][0] > above:
        sign = tokens.pop()
        left = _combine(sign, left, _expression(tokens, _BINARY[sign][0], depth + 1))
    if above == 0 and tokens and tokens[-1] == "?":
        tokens.pop()
        if_true = _expression(tokens, 0, depth + 1)
        _expect(tokens, ":")
        if_false = _expression(tokens, 0, depth + 1)
        return if_true if left else if_false
    return left


def _operand(tokens: list[str], depth: int) -> int | Real:
    if depth > MAX_NESTING:
        raise ValueError("nested too deeply")
    token = tokens.pop()
    if token == "(":
        inner = _expression(tokens, 0, depth + 1)
        _expect(tokens, ")")
        return inner
    if token[0] not in "(+-!~":
        return _literal(token)
    value = _operand(tokens, depth + 1)
    if token == "+" or token[0] == "(":
        return value
    if isinstance(value, Real):
        if token != "-":
            raise ValueError(token)
        return Real(-value.value)
    return -value if token == "-" else ~value if token == "~" else int(not value)


def _combine(sign: str, left: int | Real, right: int | Real) -> int | Real:
    if isinstance(left, int) and isinstance(right, int):
        return as_signed(_BINARY[sign][1](left, right), 64)
    if isinstance(left, int) or isinstance(right, int) or sign not in _ON_REALS:
        raise ValueError(sign)
    return Real(_ON_REALS[sign](left.value, right.value))


def _expect(tokens: list[str], token: str) -> None:
    if tokens.pop() != token:
        raise ValueError(token)


def _literal(token: str) -> int | Real:
    if token == "WARP_SZ":
        return 32
    prefix = token[:2].lower()
    if (prefix, len(token)) in (("0f", 10), ("0d", 18)):
        pattern = bytes.fromhex(token[2:])
        return Real(struct.unpack(">" + prefix[1], pattern)[0], 8 * len(pattern), int.from_bytes(pattern))
    if prefix in ("0x", "0b"):
        return int(token.removesuffix("U"), 0) & _MASK
    if "." in token or "e" in token.lower():
        return Real(float(token))
    return int(token.removesuffix("U"), 8 if token[0] == "0" else 10) & _MASK
