"""What one thread's PTX instruction computes, written from the ISA manual. It shares nothing with ptxlint.

A value is its bit pattern, as a non-negative int. None is a result that the manual leaves undefined.
"""

import functools
import math
import operator
import re
import struct

_TYPE = re.compile(r"pred|[bsuf]\d+")
_ORDERS = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "lo": operator.lt,
    "ls": operator.le,
    "hi": operator.gt,
    "hs": operator.ge,
}
_LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_SMALLEST_NORMAL = 2.0**-126


def width(kind):
    return 1 if kind == "pred" else int(kind[1:])


def signed(pattern, bits):
    pattern &= (1 << bits) - 1
    return pattern - (1 << bits) if pattern >> (bits - 1) else pattern


def decode(pattern, kind):
    """The number that a pattern stands for."""
    if kind == "f32":
        return struct.unpack("<f", struct.pack("<I", pattern))[0]
    if kind == "f64":
        return struct.unpack("<d", struct.pack("<Q", pattern))[0]
    return signed(pattern, width(kind)) if kind[0] == "s" else pattern & ((1 << width(kind)) - 1)


def encode(number, kind):
    if kind == "f64":
        return struct.unpack("<Q", struct.pack("<d", number))[0]
    if kind != "f32":
        return int(number) & ((1 << width(kind)) - 1)
    try:
        return struct.unpack("<I", struct.pack("<f", number))[0]
    except OverflowError:
        return encode(math.copysign(math.inf, number), kind)


def types_of(opcode):
    return [word for word in opcode.split(".") if _TYPE.fullmatch(word)]


@functools.cache
def operation(opcode):
    """The function from operands' patterns to the result's."""
    name, *words = opcode.split(".")
    kinds = types_of(opcode)
    kind = kinds[-1]
    if name in ("mov", "cvta"):
        return lambda a: a & ((1 << width(kind)) - 1)
    if name == "selp":
        return lambda a, b, choice: (a if choice else b) & ((1 << width(kind)) - 1)
    if name == "setp":
        return _comparison(words, kind)
    if name == "cvt":
        return lambda a: _convert(decode(a, kind), kinds[0], words)
    return _float_operation(name, words, kind) if kind[0] == "f" else _integer_operation(name, words, kind)


def _comparison(words, kind):
    order = _ORDERS.get(words[0]) or _ORDERS[words[0].removesuffix("u")]
    if_unordered = words[0] not in _ORDERS
    combine = _LOGIC.get(words[1])

    def compare(a, b, other=None):
        a, b = decode(a, kind), decode(b, kind)
        holds = int(if_unordered if a != a or b != b else order(a, b))
        return combine(holds, other) if combine else holds

    return compare


def _convert(number, kind, words):
    rounding = {"rzi": math.trunc, "rmi": math.floor, "rpi": math.ceil, "rni": round}.get(words[0])
    if rounding and math.isfinite(number):
        number = rounding(number)
    if kind[0] == "f":
        return encode(_saturate(number) if "sat" in words else float(number), kind)
    if rounding or "sat" in words:
        lowest = -(1 << (width(kind) - 1)) if kind[0] == "s" else 0
        number = min(max(number, lowest), lowest + (1 << width(kind)) - 1) if number == number else 0
    return encode(number, kind)


def _saturate(number):
    return min(max(number, 0.0), 1.0) if number == number else 0.0


def _quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _integer_operation(name, words, kind):
    bits = width(kind)
    mask = (1 << (2 * bits if "wide" in words else bits)) - 1
    drop = bits if "hi" in words else 0

    def read(pattern):
        return decode(pattern, kind)

    def field(a, start, length):
        """Of the fields that lie inside the word, which are all that the generator asks for."""
        return decode(a >> start, f"{kind[0]}{length}")

    exact = {
        "add": lambda a, b: read(a) + read(b),
        "sub": lambda a, b: read(a) - read(b),
        "mul": lambda a, b: read(a) * read(b) >> drop,
        "mad": lambda a, b, c: (read(a) * read(b) >> drop) + c,
        "div": lambda a, b: _quotient(read(a), read(b)) if read(b) else None,
        "rem": lambda a, b: read(a) - _quotient(read(a), read(b)) * read(b) if read(b) else None,
        "min": lambda a, b: min(read(a), read(b)),
        "max": lambda a, b: max(read(a), read(b)),
        "neg": lambda a: -read(a),
        "abs": lambda a: abs(read(a)),
        "not": lambda a: ~a,
        "shl": lambda a, count: a << min(count & 0xFFFFFFFF, bits),
        "shr": lambda a, count: read(a) >> min(count & 0xFFFFFFFF, bits),
        "popc": lambda a: read(a).bit_count(),
        "clz": lambda a: bits - read(a).bit_length(),
        "brev": lambda a: int(f"{read(a):0{bits}b}"[::-1], 2),
        "bfe": field,
        "bfi": lambda a, b, start, length: b ^ ((b ^ a << start) & ((1 << length) - 1) << start),
        **_LOGIC,
    }[name]

    def wrapped(*operands):
        result = exact(*operands)
        return None if result is None else result & mask

    return wrapped


def _divide(a, b):
    if b:
        return a / b
    return math.nan if a == 0 or a != a else math.copysign(math.inf, a) * math.copysign(1, b)


_FLOAT_OPERATIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "fma": lambda a, b, c: a * b + c,
    "div": _divide,
    "rcp": lambda a: _divide(1.0, a),
    "neg": operator.neg,
    "abs": abs,
    "min": lambda a, b: b if a != a else a if b != b else min(a, b),
    "max": lambda a, b: b if a != a else a if b != b else max(a, b),
    "copysign": lambda sign, magnitude: math.copysign(magnitude, sign),
    "sqrt": lambda a: math.sqrt(a) if a >= 0 else math.nan,
    "rsqrt": lambda a: _divide(1.0, math.sqrt(a)) if a >= 0 else math.nan,
    "ex2": lambda a: math.inf if a > 1000 else 2.0**a,
    "lg2": lambda a: math.log2(a) if a > 0 else -math.inf if a == 0 else math.nan,
    "sin": lambda a: math.sin(a) if math.isfinite(a) else math.nan,
    "cos": lambda a: math.cos(a) if math.isfinite(a) else math.nan,
    "tanh": math.tanh,
}


def _float_operation(name, words, kind):
    def flush(number):
        return math.copysign(0.0, number) if "ftz" in words and abs(number) < _SMALLEST_NORMAL else number

    def rounded(*operands):
        result = flush(_FLOAT_OPERATIONS[name](*(flush(decode(pattern, kind)) for pattern in operands)))
        return encode(_saturate(result) if "sat" in words else result, kind)

    return rounded
