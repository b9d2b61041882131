"""What PTX's integer instructions compute, for one thread. A number stands for its low bits, whatever its sign."""

import operator
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from ptxlint.ptx.constants import truncated_quotient
from ptxlint.ptx.opcodes import Opcode

Function = Callable[..., int]
_COMPARISONS: dict[str, Function] = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_BITWISE: dict[str, Function] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_UNMODELLED = frozenset(("sat", "cc", "relu", "pack", "f4e", "b4e", "rc8", "ecl", "ecr", "rc16"))


class Reading(NamedTuple):
    bits: int
    is_signed: bool

    def __call__(self, number: int) -> int:
        half = self.is_signed << (self.bits - 1)
        return ((number + half) & ((1 << self.bits) - 1)) - half

    def holds(self, low: int, high: int) -> bool:
        half = self.is_signed << (self.bits - 1)
        return -half <= low and high + half < 1 << self.bits


class Semantics(NamedTuple):
    """`function` takes the operands as `readings` give them. It raises ZeroDivisionError where PTX gives no result."""

    function: Function
    readings: tuple[Reading, ...]


def is_plain_integer(code: Opcode) -> bool:
    return (
        0 < code.bits <= 64
        and "x" not in code.type
        and code.result_type[:1] in "sbup"
        and code.result_type != "bf16"
        and not code.is_float
        and code.qualifiers.isdisjoint(_UNMODELLED)
    )


@cache
def semantics(code: Opcode) -> Semantics | None:
    """None for an instruction that is not modelled."""
    if not is_plain_integer(code):
        return None
    name, bits = code.name, code.bits
    own, unsigned, amount = Reading(bits, code.is_signed), Reading(bits, False), Reading(32, False)
    pattern = Reading(bits, bits > 1)
    mask = (1 << bits) - 1
    if name in _BITWISE:
        return Semantics(_BITWISE[name], (pattern, pattern))
    if name == "setp" and code.comparison in _COMPARISONS:
        compare = _COMPARISONS[code.comparison]
        return Semantics(lambda a, b: int(compare(a, b)), (own, own))
    if name in ("mul", "mad") and "hi" in code.qualifiers:
        return Semantics(lambda a, b, c=0: (a * b >> bits) + c, (own, own, own))
    if name in ("mul", "mad") and "wide" in code.qualifiers:
        return Semantics(lambda a, b, c=0: a * b + c, (own, own, Reading(2 * bits, True)))
    if name in ("mul24", "mad24") and "lo" in code.qualifiers:
        return Semantics(lambda a, b, c=0: pattern(a * b + c), (Reading(24, code.is_signed),) * 2 + (pattern,))
    result = Reading(code.result_bits or bits, code.result_type.startswith("s"))
    table: dict[str, tuple[Function, tuple[Reading, ...]]] = {
        "abs": (abs, (own,)),
        "bfe": (lambda a, start, count: _extract(a, start & 255, count & 255, own), (own, amount, amount)),
        "bfi": (lambda a, b, start, count: _insert(a, b, start & 255, count & 255), (unsigned,) * 2 + (amount,) * 2),
        "brev": (lambda a: int(f"{a:0{bits}b}"[::-1], 2), (unsigned,)),
        "clz": (lambda a: bits - a.bit_length(), (unsigned,)),
        "cnot": (lambda a: int(a == 0), (own,)),
        "cvt": (result.__call__, (own,)),
        "div": (truncated_quotient, (own, own)),
        "mad": (lambda a, b, c: pattern(a * b + c), (pattern,) * 3),
        "max": (max, (own, own)),
        "min": (min, (own, own)),
        "mul": (lambda a, b: pattern(a * b), (pattern, pattern)),
        "not": (lambda a: pattern(~a), (pattern,)),
        "popc": (int.bit_count, (unsigned,)),
        "prmt": (_permute, (unsigned,) * 3),
        "rem": (lambda a, b: a - b * truncated_quotient(a, b), (own, own)),
        "shl": (lambda a, count: pattern(a << min(count, bits)), (pattern, amount)),
        "shr": (lambda a, count: a >> min(count, bits), (own, amount)),
    }
    if name == "bfind" and not code.is_signed:
        from_top = "shiftamt" in code.qualifiers
        return Semantics(lambda a: bits - a.bit_length() if from_top and a else a.bit_length() - 1, (unsigned,))
    if name == "shf":
        is_left, clamps = "l" in code.qualifiers, "clamp" in code.qualifiers

        def funnel(low: int, high: int, count: int) -> int:
            count = min(count, 32) if clamps else count & 31
            return (high << 32 | low) >> (32 - count if is_left else count) & mask

        return Semantics(funnel, (unsigned,) * 3)
    return Semantics(*table[name]) if name in table else None


def _extract(number: int, start: int, count: int, reading: Reading) -> int:
    return Reading(count, reading.is_signed)(number >> start) if count else 0


def _insert(field: int, number: int, start: int, count: int) -> int:
    mask = ((1 << count) - 1) << start
    return (number & ~mask | field << start & mask) & ((1 << 64) - 1)


def _permute(low: int, high: int, selectors: int) -> int:
    result = 0
    for position in range(4):
        selector = selectors >> 4 * position
        byte = (high << 32 | low) >> 8 * (selector & 7) & 255
        result |= (255 * (byte >> 7) if selector & 8 else byte) << 8 * position
    return result
