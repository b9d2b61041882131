"""The shapes and constants that give away inlined libdevice and the compilers' own lowering, for `ownership`."""

import math
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.ir.walk import behind

_MOST_VISITED = 24
_HORNER_STEPS = 2


class Hint(IntEnum):
    """How strongly one comparison suggests a library."""

    NOTHING = 0
    WEAK = 1
    """Of a sign bit, a quadrant or wholeness. Users test these too, but seldom to skip a few instructions."""
    SPECIAL_VALUE = 2
    """For NaN or infinity."""
    PROOF = 3
    """Of an exponent's bits, or against a threshold that only a library has."""


class Routine(NamedTuple):
    """A function that opens with a test that a user could have written, so a mark must be found near that test."""

    name: str
    tests: tuple[str, ...]
    """As `spellings` puts them."""
    marks: tuple[int | str, ...]
    """Bit patterns of its coefficients, without their sign, and names of its helpers."""


_LADDER, _DOUBLED = "x < one bound, then another", "x + x < anything"
_BESSEL_TESTS = ("n == 0", "n == 1", "n < 0", "x == 0", "x < 8", "x < 1.17549e-38", "x < 1e-308", _LADDER)
ROUTINES = (
    Routine("pow", ("x == 0", "x == 1", "n == 0"), (0x3A2C32E4, 0x391FCB8E, 0x3D21D42E, "__internal_accurate_pow")),
    Routine("atan", ("x < 1", "x < y", "x == 0"), (0x3F6EE581, 0x3EF53E1D2A25FF7E, 0x4002D97C7F3321D2)),
    Routine("cospi", ("x < 1.67772e+07",), (0x3F17ACC9,)),
    Routine("rcbrt", ("x == y",), (0x3FCC71C71C71C71C,)),
    Routine("fmod", (_LADDER, _DOUBLED, "n == 0", "x < 1.17549e-38"), (0x0B800000,)),
    Routine("erfcx", ("x < 0",), (0x4120E148,)),
    Routine("erfinv", ("x < -8.2",), (0x3F1704A1,)),
    Routine("normcdf", ("x < -1",), (0x324FE77A,)),
    Routine("lgamma", ("x < 3", "x < 0"), (0x385007FA, 0x1FEC1E4A, "__internal_lgamma_pos")),
    Routine("tgamma", ("x < 1.5", "x < 0"), (0x3A8C9F66, 0x3E381B4960FCF5C9)),
    Routine("j0, j1, jn", _BESSEL_TESTS, (0x4019E8A9, 0x40753AAC, 0x400FB319F277BBE5, 0x400353AABAD7B784)),
    Routine("y0, y1, yn", _BESSEL_TESTS, (0x3EE4C176, 0x3FD96AC4, 0x3FE97F4A8F9D3F28, 0x3FF4C6F208132576)),
)

_THRESHOLDS = frozenset(
    f"x < {threshold}"
    for threshold in (
        *("105615", "48039"),  # where sinf, cosf and tanf turn to their slow reduction
        *("1.00376", "1.00296", "1.9966", "1.99903", "10.055", "0.655412"),  # the error functions and tanh
        *("0.000345267", "0.446788", "1.69857", "2.41585", "3.96245", "0.796788", "1.29857", "8.085"),  # Bessel's
    )
)
_EXPONENT_MASKS = frozenset((0x7F800000, 0x7F7FFFFF, 0x800000, 0x7FFFFF, 0x7FF00000, 0x7FEFFFFF, 0xFFFFF, 0x3FF6A09F))
_BIT_OPERATIONS = frozenset(("and", "or", "xor", "shl", "shr", "bfe", "add", "sub", "phi", "selp"))


def spellings(test: Value, block: Block) -> set[str]:
    """The ways in which a `Routine` may name a comparison that `block` branches on."""
    found = {_describe(test)}
    subject = test.args[0]
    if test.opcode.is_float and test.opcode.comparison[:2] not in ("eq", "ne"):
        following = [side.condition for side in block.successors if side is not block.post_dominator]
        if any(it is not None and it.op == "setp" and it.args[0] is subject for it in following):
            found.add(_LADDER)
        if subject.op == "add" and subject.args[0] is subject.args[1]:
            found.add(_DOUBLED)
    return found


def _describe(test: Value) -> str:
    """`x < 1.5` for any ordering of a float against 1.5, `n == 0` for an integer's equality or inequality to 0."""
    code, other = test.opcode, test.args[test.args[0].op != "const"]
    relation = "==" if code.comparison[:2] in ("eq", "ne") else "<"
    if not code.is_float:
        return f"n {relation} {other.number if other.op == 'const' else 'm'}"
    number = other.real(code.bits)
    return f"x {relation} {'y' if number is None else format(number, '.6g')}"


def library_hint(test: Value) -> Hint:
    code = test.opcode
    subject, other = map(inside, test.args[::-1] if test.args[0].op == "const" else test.args)
    if code.is_float:
        if code.comparison in ("nan", "num") or math.isinf(other.real(code.bits) or 0):
            return Hint.SPECIAL_VALUE
        if _describe(test) in _THRESHOLDS or (code.bits == 32 and _is_half_of_double(_without_abs(subject))):
            return Hint.PROOF
        rounds = subject.op == "cvt" and inside(subject.args[0]) is other
        return Hint.WEAK if rounds or (other.op == "cvt" and inside(other.args[0]) is subject) else Hint.NOTHING
    if other.op == "const" and other.number in _EXPONENT_MASKS - {0x800000, 0x7FFFFF, 0xFFFFF}:
        return Hint.PROOF
    if code.comparison in ("eq", "ne") and _is_quadrant_bit(subject):
        return Hint.WEAK
    is_sign_test = other.op == "const" and other.number in (0, -1) and code.comparison not in ("eq", "ne")
    sources = list(behind(subject, _only_moves_bits, _MOST_VISITED))
    if any(map(_is_half_of_double, sources)):
        return Hint.WEAK if is_sign_test else Hint.PROOF
    if any(source.opcode.result_type in ("f32", "f64") and source.op != "part" for source in sources):
        return Hint.PROOF if other.op == "const" and other.number in _EXPONENT_MASKS else Hint.WEAK
    return Hint.NOTHING


def tests_magnitude(test: Value) -> bool:
    """True if it compares a float's absolute value, or its bits as an integer, with a constant."""
    subject, other = map(inside, test.args[::-1] if test.args[0].op == "const" else test.args)
    if other.op != "const":
        return False
    return (
        subject.op == "abs"
        if test.opcode.is_float
        else subject.opcode.result_type in ("f32", "f64") and subject.op != "part"
    )


def tests_sign(test: Value) -> bool:
    return test.opcode.is_float and test.args[1].real(test.opcode.bits) == 0


def ends_polynomial(value: Value) -> bool:
    """True for the second or a later step of Horner's rule with constant coefficients."""
    steps = [value]
    for _ in range(_HORNER_STEPS):
        steps = [step for step in steps if step.op == "fma" and step.args[2].op == "const"]
        if not steps:
            return False
        steps = [factor for step in steps for factor in step.args[:2]]
    return True


def is_quadrant(value: Value) -> bool:
    """The number of quarter turns that a sine's argument was reduced by."""
    sources = behind(
        value, lambda it: it.op in ("add", "phi", "selp", "cvt") and "rni" not in it.opcode.qualifiers, _MOST_VISITED
    )
    return any(source.op == "cvt" and "rni" in source.opcode.qualifiers for source in sources)


def is_division_bypass(block: Block) -> bool:
    """True if the block picks a 32-bit division for the operands of a 64-bit one that fit."""
    if len(block.successors) != 2:
        return False
    first, second = (next(filter(is_division, side.values[:6]), None) for side in block.successors)
    if first is None or second is None or {first.opcode.bits, second.opcode.bits} != {32, 64}:
        return False
    narrow, wide = (first, second) if first.opcode.bits == 32 else (second, first)
    return unconverted(narrow.args[1]) is unconverted(wide.args[1])


def is_division(value: Value) -> bool:
    return value.op in ("div", "rem")


def tests_operands_of(test: Value, division: Value) -> bool:
    """True if `test` compares an operand with 0, 1, -1 or the least integer, as Python's division needs."""
    operands = [unconverted(operand) for operand in division.args]
    other = test.args[1]
    return other.op == "const" and other.number in (0, 1, -1, -1 << 63) and unconverted(test.args[0]) in operands


def unconverted(value: Value) -> Value:
    while value.op in ("exit", "cvt", "abs"):
        value = value.args[0]
    return value


def is_squaring_loop(blocks: Iterable[Block]) -> bool:
    """A power by repeated squaring."""
    return any(
        value.op == "mul" and value.args[0] is value.args[1] and value.args[0].is_loop_phi
        for block in blocks
        for value in block.values
    )


def unsigned_pattern(constant: Value) -> int:
    number = constant.number
    return number & (0x7FFFFFFF if -1 << 31 <= number < 1 << 32 else 0x7FFFFFFFFFFFFFFF)


def _only_moves_bits(value: Value) -> bool:
    return value.op in _BIT_OPERATIONS and not value.opcode.is_float and not value.is_loop_phi


def _without_abs(value: Value) -> Value:
    return inside(value.args[0]) if value.op == "abs" else value


def _is_half_of_double(value: Value) -> bool:
    if value.op != "part" or value.args[0].op != "unpack" or value.opcode.bits != 64:
        return False
    return value.instruction is not None and not _is_integer(inside(value.args[0].args[0]))


def _is_integer(value: Value) -> bool:
    return value.opcode.result_type[:1] in ("s", "u")


def _is_quadrant_bit(value: Value) -> bool:
    return (
        value.op == "and"
        and value.args[1].op == "const"
        and value.args[1].number in (1, 2)
        and is_quadrant(value.args[0])
    )
