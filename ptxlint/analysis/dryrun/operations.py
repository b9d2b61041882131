"""What PTX's pure instructions compute, for all threads at once.

A register is a vector of int64, or of one item where all threads agree. Only its low bits count, as many as its
reader's type has, so sums and products need no masking. A float is kept as its bits. A predicate may hold bools.
"""

from collections.abc import Callable
from functools import cache, lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptxlint.ptx.opcodes import Opcode

Array = NDArray[Any]
Function = Callable[..., Array]

_INTEGERS: dict[str, Any] = {
    f"{kind}{bits}": f"{'i' if kind == 's' else 'u'}{bits // 8}" for kind in "sub" for bits in (8, 16, 32, 64)
}
_FLOATS: dict[str, tuple[Any, Any]] = {
    "f16": (np.float16, np.int16),
    "f32": (np.float32, np.int32),
    "f64": (np.float64, np.int64),
}
_UNMODELLED = frozenset(("relu", "pack", "xorsign", "f4e", "b4e", "rc8", "ecl", "ecr", "rc16"))
_COMPARISONS: dict[str, Function] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_RING: dict[str, Function] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "mad": lambda a, b, c: a * b + c,
    "neg": np.negative,
    "not": np.invert,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
"""Their low bits depend only on their operands' low bits."""
_LOGIC: dict[str, Function] = {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor, "not": np.logical_not}
_REAL: dict[str, Function] = {
    "abs": np.abs,
    "add": np.add,
    "copysign": lambda sign, size: np.copysign(size, sign),
    "cos": np.cos,
    "div": np.divide,
    "ex2": np.exp2,
    "fma": lambda a, b, c: a.astype(np.float64) * b + c,
    "lg2": np.log2,
    "mad": lambda a, b, c: a.astype(np.float64) * b + c,
    "max": lambda *operands: reduce(np.fmax, operands),
    "min": lambda *operands: reduce(np.fmin, operands),
    "mul": np.multiply,
    "neg": np.negative,
    "rcp": np.reciprocal,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "sin": np.sin,
    "sqrt": np.sqrt,
    "sub": np.subtract,
    "tanh": np.tanh,
}
_ROUNDINGS: dict[str, Function] = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
_TESTS: dict[str, Function] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "notanumber": np.isnan,
    "number": lambda a: ~np.isnan(a),
}
_WORD = 0xFFFFFFFF
_BITS_IN_BYTE = np.array([byte.bit_count() for byte in range(256)])
_REVERSED_BYTE = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)


@lru_cache(maxsize=4096)
def uniform(number: int) -> Array:
    register = np.array([(number + (1 << 63)) % (1 << 64) - (1 << 63)], np.int64)
    register.flags.writeable = False
    return register


@cache
def reader(type: str) -> Function:
    """From a register to numbers of this PTX type, which must be an integer, f16, f32 or f64."""
    if type in _FLOATS:
        real, pattern = _FLOATS[type]
        return lambda register: register.astype(pattern, copy=False).view(real)
    dtype = np.dtype(_INTEGERS[type])
    return lambda register: register.astype(dtype, copy=False)


@cache
def writer(type: str) -> Function:
    """From numbers to a register, extended as this PTX type is."""
    if type in _FLOATS:
        real, pattern = _FLOATS[type]
        return lambda numbers: numbers.astype(real, copy=False).view(pattern).astype(np.int64, copy=False)
    dtype = np.dtype(_INTEGERS[type])
    return lambda numbers: numbers.astype(dtype, copy=False).astype(np.int64, copy=False)


def is_integer_type(type: str) -> bool:
    return type in _INTEGERS


def is_real_type(type: str) -> bool:
    return type in _FLOATS


@cache
def operation(code: Opcode, arity: int) -> Function | None:
    """None for an instruction that is not modelled."""
    if code.name == "cvta":
        return lambda address: address
    if not code.qualifiers.isdisjoint(_UNMODELLED):
        return None
    if code.type == "pred":
        return _LOGIC.get(code.name)
    if code.type not in _INTEGERS and code.type not in _FLOATS:
        return None
    if code.name == "cvt":
        return _conversion(code) if arity == 1 else None
    if code.name in ("setp", "set"):
        return _comparison(code) if arity == 2 else None
    if code.type in _FLOATS:
        return _real(code, arity)
    return None if "sat" in code.qualifiers or (code.name in ("min", "max") and arity != 2) else _integer(code)


def _conversion(code: Opcode) -> Function | None:
    source, target = code.type, code.result_type
    if target not in _INTEGERS and target not in _FLOATS:
        return None
    read, write, saturates = reader(source), writer(target), "sat" in code.qualifiers
    rounding = next((function for name, function in _ROUNDINGS.items() if name in code.qualifiers), np.positive)
    if target in _FLOATS:
        if saturates:
            return lambda a: write(np.fmin(np.fmax(rounding(read(a)), 0), 1))
        return lambda a: write(rounding(read(a)))
    if source in _FLOATS or saturates:
        limits = np.iinfo(_INTEGERS[target])
        low, high = float(limits.min), float(min(limits.max, (1 << 63) - 1024))

        def clamped(a: Array) -> Array:
            number = rounding(read(a).astype(np.float64))
            return np.where(number == number, np.minimum(np.maximum(number, low), high), 0).astype(np.int64)

        return clamped
    extend = writer(source)
    return extend if code.result_bits > code.bits else write


def _comparison(code: Opcode) -> Function | None:
    read, name = reader(code.type), code.comparison
    ordered = _COMPARISONS.get(name[:2])

    def compare(a: Array, b: Array) -> Array:
        a, b = read(a), read(b)
        if ordered is not None and not (code.is_float and (name == "ne" or len(name) == 3)):
            return ordered(a, b)
        has_nan: Array = np.isnan(a) | np.isnan(b)
        if ordered is None:
            return has_nan if name == "nan" else ~has_nan
        result: Array = ordered(a, b) & ~has_nan if name == "ne" else ordered(a, b) | has_nan
        return result

    if code.name == "setp":
        return compare
    truth = {"f32": 0x3F800000, "u32": -1, "s32": -1}.get(code.result_type)
    return (lambda a, b: compare(a, b) * truth) if truth else None


def _real(code: Opcode, arity: int) -> Function | None:
    read, write = reader(code.type), writer(code.type)
    if code.name == "testp":
        test = next((test for name, test in _TESTS.items() if name in code.qualifiers), None)
        return test and (lambda a: test(read(a)))
    function = _REAL.get(code.name)
    if function is None:
        return None
    if "sat" in code.qualifiers:
        return lambda *operands: write(np.fmin(np.fmax(function(*map(read, operands)), 0), 1))
    return lambda *operands: write(function(*map(read, operands)))


def _integer(code: Opcode) -> Function | None:
    name, bits = code.name, code.bits
    if name in ("mul", "mad", "mul24", "mad24") and not (name in _RING and code.qualifiers.isdisjoint(("hi", "wide"))):
        return _product(code)
    if name in _RING:
        return _RING[name]
    read, extend, unsigned = reader(code.type), writer(code.type), writer(f"u{bits}")

    def quotient(a: Array, b: Array) -> Array:
        a, b = read(a), read(b)
        return extend((a - np.fmod(a, b)) // b)

    def field(a: Array, start: Array, count: Array) -> Array:
        spare = 64 - np.minimum(count & 255, 64)
        top = extend(a) >> (start & 255) << spare
        return top >> spare if code.is_signed else _shift_right_unsigned(top, spare)

    def insert(a: Array, b: Array, start: Array, count: Array) -> Array:
        mask = ((1 << (count & 255)) - 1) << (start & 255)
        result: Array = b & ~mask | a << (start & 255) & mask
        return result

    def highest_bit(a: Array) -> Array:
        number = extend(a)
        position = _bit_length(number ^ (number >> 63) if code.is_signed else number) - 1
        return np.where(position < 0, -1, bits - 1 - position) if "shiftamt" in code.qualifiers else position

    def funnel(low: Array, high: Array, count: Array) -> Array:
        count = np.minimum(count & _WORD, 32) if "clamp" in code.qualifiers else count & 31
        result: Array = (high << 32 | low & _WORD) >> (32 - count if "l" in code.qualifiers else count)
        return result

    table: dict[str, Function] = {
        "abs": lambda a: np.abs(extend(a)),
        "bfe": field,
        "bfi": insert,
        "bfind": highest_bit,
        "brev": lambda a: _shift_right_unsigned(
            _REVERSED_BYTE[_bytes(a)[:, ::-1]].ravel().view(np.int64), uniform(64 - bits)
        ),
        "clz": lambda a: bits - _bit_length(unsigned(a)),
        "cnot": lambda a: (read(a) == 0).astype(np.int64),
        "div": quotient,
        "lop3": _lookup_logic,
        "max": lambda a, b: extend(np.maximum(read(a), read(b))),
        "min": lambda a, b: extend(np.minimum(read(a), read(b))),
        "popc": lambda a: _BITS_IN_BYTE[_bytes(unsigned(a))].sum(axis=1),
        "prmt": _permute,
        "rem": lambda a, b: extend(np.fmod(read(a), read(b))),
        "sad": lambda a, b, c: np.abs(extend(a) - extend(b)) + c,
        "shf": funnel,
        "shl": lambda a, count: a << (count & _WORD),
        "shr": lambda a, count: extend(a) >> (count & _WORD),
    }
    if name == "shr" and bits == 64 and not code.is_signed:
        return lambda a, count: _shift_right_unsigned(a, count & _WORD)
    return table.get(name)


def _product(code: Opcode) -> Function | None:
    extend, bits = writer(code.type), code.bits
    if code.name.endswith("24"):
        spare, shift = 64 - 24, 16 if "hi" in code.qualifiers else 0
        low: Function = (lambda a: a << spare >> spare) if code.is_signed else (lambda a: a & 0xFFFFFF)
        return lambda a, b, c=0: (low(a) * low(b) >> shift) + c
    if "wide" in code.qualifiers:
        return (lambda a, b: extend(a) * extend(b)) if code.name == "mul" else lambda a, b, c: extend(a) * extend(b) + c
    if bits < 64:
        return lambda a, b, c=0: (extend(a) * extend(b) >> bits) + c

    def high_half(a: Array, b: Array, c: Array | int = 0) -> Array:
        (a0, a1), (b0, b1) = ((each & _WORD, each >> 32 & _WORD) for each in (a, b))
        middle = (a0 * b0 >> 32 & _WORD) + (a1 * b0 & _WORD) + (a0 * b1 & _WORD)
        high = a1 * b1 + (a1 * b0 >> 32 & _WORD) + (a0 * b1 >> 32 & _WORD) + (middle >> 32)
        result: Array = (high - (a >> 63 & b) - (b >> 63 & a) if code.is_signed else high) + c
        return result

    return high_half


def _shift_right_unsigned(a: Array, count: Array) -> Array:
    result: Array = (a.astype(np.uint64) >> count.astype(np.uint64)).astype(np.int64)
    return result


def _bytes(a: Array) -> Array:
    return a.astype("<i8").view(np.uint8).reshape(-1, 8)


def _bit_length(a: Array) -> Array:
    high = a >> 32 & _WORD
    length: Array = np.where(high, 32 + np.frexp(high)[1], np.frexp(a & _WORD)[1])
    return length.astype(np.int64)


def _lookup_logic(a: Array, b: Array, c: Array, table: Array, *_: Array) -> Array:
    result: Array = a & b & c & 0
    for row in range(8):
        if table[0] >> row & 1:
            result = result | (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    return result


def _permute(low: Array, high: Array, selectors: Array) -> Array:
    both, result = high << 32 | low & _WORD, uniform(0)
    for position in range(4):
        selector = selectors >> 4 * position
        byte = both >> 8 * (selector & 7) & 255
        result = result | np.where(selector & 8, 255 * (byte >> 7), byte) << 8 * position
    return result
