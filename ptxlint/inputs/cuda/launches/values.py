"""The values of host code that bear on a launch, and C++'s arithmetic on them."""

import math
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ptxlint.core.formulas import OPERATORS
from ptxlint.inputs.cuda.launches.residues import Equality, Residue, combined
from ptxlint.inputs.cuda.launches.terms import Fact, Path, Pointer, Term, Unknown, chosen, is_fraction, operation
from ptxlint.inputs.cuda.launches.types import (
    ARGUMENTS,
    AUTO,
    BOOL,
    DIM3,
    DOUBLE,
    FLOAT,
    INT,
    LAUNCH_CONFIG,
    LONG,
    OTHER,
    SIZE,
    SOME_NUMBER,
    UNSIGNED,
    Type,
    common_type,
    field_types,
    narrow_limit,
    promoted,
)


@dataclass(frozen=True, slots=True)
class Number:
    value: int | float | None = None
    type: Type | None = None
    is_run_time: bool = False
    """Of an unknown value: it varies, or comes from outside the file, so no compiler knows it either."""
    terms: tuple[int | float | None, ...] = field(default=(), compare=False)
    """Of a sum."""
    divisor: int | float | None = field(default=None, compare=False)
    """Of a quotient that may leave a remainder."""
    rounded_up_by: int | float | None = None
    """The divisor of a quotient that was then rounded up."""
    factor: int = 1
    """Of an unknown value: a number that divides it."""
    residue: Residue | None = field(default=None, compare=False)
    """Of a whole number. Copies of one value share this very object."""
    if_true: tuple[Equality, ...] = field(default=(), compare=False)
    if_false: tuple[Equality, ...] = field(default=(), compare=False)
    """Of a condition: what follows from each outcome."""
    pointee: object = None
    """Of an item of an array of arguments: the variable whose address it is."""
    term: Term | None = field(default=None, compare=False)
    """Of an unknown value: how it was computed."""
    pointer: Pointer | None = field(default=None, compare=False)
    path: Path = field(default=(), compare=False)
    """Only of the entry that a state has for it."""
    was_int: bool = False
    """Of an unknown value: it has been widened from 32 bits or fewer."""


class Record(NamedTuple):
    """A `dim3`, a `cudaLaunchConfig_t`, a plain struct of the user's, or an array of arguments."""

    type: Type
    fields: tuple[tuple[str, "Value"], ...]


class FunctionName(NamedTuple):
    name: str
    """With its namespaces."""
    template_arguments: tuple["Value | Type", ...]
    mention: int
    """The offset at which it was written."""


Value = Number | Record | FunctionName

UNKNOWN, RUN_TIME = Number(), Number(is_run_time=True)
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_ARITHMETIC = ("+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^")
_INTEGER = re.compile(r"(-?)(0x[\da-f]+|0b[01]+|\d+)([ul]*)")
_MOST_TERMS = 8
_LARGEST_FACTOR = 1 << 64


def literal(text: str) -> Number:
    text = text.replace("'", "").lower()
    try:
        if not (match := _INTEGER.fullmatch(text)):
            return typed(float(text.removesuffix("f")), FLOAT if text.endswith("f") else DOUBLE)
        sign, digits, suffix = match.groups()
        value = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
    except ValueError:
        return UNKNOWN
    is_unsigned = "u" in suffix or (digits[0] == "0" and value.bit_length() in (32, 64) and "l" not in suffix)
    is_long = "l" in suffix or value.bit_length() > 31 + is_unsigned
    return typed(
        -value if sign else value, (SIZE if is_long else UNSIGNED) if is_unsigned else LONG if is_long else INT
    )


def unknown(*causes: Value) -> Number:
    return RUN_TIME if any(isinstance(each, Number) and each.is_run_time for each in causes) else UNKNOWN


def varying(value: Value) -> Number:
    """A run-time value of the same type."""
    return Number(None, value.type if isinstance(value, Number) else None, is_run_time=True)


def known(value: Value) -> int | float | None:
    return value.value if isinstance(value, Number) else None


def term_of(value: Value) -> Term | None:
    if not isinstance(value, Number):
        return None
    return value.term if value.value is None else value.value


def applied(operator: str, *operands: Number) -> Term | None:
    """The term of an operator's result. An operand that has none counts as a new unknown, unless it is a float."""
    terms = list(map(term_of, operands))
    lacking = [operand for operand, term in zip(operands, terms, strict=True) if term is None]
    if len(lacking) == len(operands) or any(map(_is_float, lacking)):
        return None
    if operator == "/" and (any(map(_is_float, operands)) or any(map(is_fraction, terms))):
        operator = "truediv"
    return operation(operator, *(Unknown() if term is None else term for term in terms))


def _is_float(number: Number) -> bool:
    return number.type is not None and number.type.kind == "float"


def convert(value: Value, to: Type) -> Value:
    if isinstance(value, FunctionName) or to is AUTO:
        return value
    if isinstance(value, Record):
        return value if value.type == to or (value.type == ARGUMENTS and to.item_bytes is not None) else UNKNOWN
    if to == DIM3 and value.type is not None:
        return construct(DIM3, [value])
    if to.kind in ("record", "other"):
        return _as_object(value, to)
    if value.type == to:
        return value
    value = replace(_retyped(value, to), type=to, term=_converted_term(value, to), pointer=None)
    if value.value is None:
        return value
    if isinstance(value.value, float) and to.kind != "float" and not _fits(int(value.value), to):
        return UNKNOWN
    return replace(value, value=typed(value.value, to).value)


def _as_object(value: Number, to: Type) -> Number:
    """A pointer keeps its allocation, a vector its memory, and an object from outside its identity."""
    identity = value.term if value.type is None and isinstance(value.term, Unknown) else None
    is_vector = value.pointer is not None and value.pointer.elements is not None
    if to in (OTHER, DIM3) or to.struct:
        return Number(is_run_time=value.is_run_time, term=identity, pointer=value.pointer if is_vector else None)
    if to.item_bytes is None:
        return unknown(value)
    pointer = value.pointer if value.pointer and not is_vector else Pointer(0)
    return Number(is_run_time=value.is_run_time, term=identity, pointer=pointer._replace(item_bytes=to.item_bytes))


def _converted_term(value: Number, to: Type) -> Term | None:
    term = value.term
    if term is None or value.value is not None:
        return None
    if to.kind == "float":
        return term if is_fraction(term) else operation("*", term, 1.0)
    if to.kind == "bool":
        return operation("!=", term, 0)
    if is_fraction(term):
        term = operation("int", term)
    most = narrow_limit(to)
    return term if most is None else operation("&", term, most)


def _retyped(value: Number, to: Type) -> Number:
    """With what is still known of its factors."""
    if to.is_integer and (to.size or 0) >= 4:
        is_widened = to.size == 8 and value.type is not None and value.type.size in (1, 2, 4) and value.value is None
        was_int = value.was_int or (is_widened and value.type != FLOAT)
        return replace(value, residue=value.residue and Residue(*value.residue), was_int=was_int)
    return replace(value, factor=1, residue=None, if_false=follows(value, False) if to == BOOL else ())


def construct(type: Type, arguments: Sequence[Value]) -> Value:
    """`type{arguments}`."""
    if len(arguments) == 1:
        (only,) = arguments
        if type == LAUNCH_CONFIG and known(only) == 0:
            return construct(type, [])
        if type == OTHER and isinstance(only, Number):
            return unknown(only)
        # One value of no known type may itself be a dim3.
        if not (type == DIM3 and isinstance(only, Number) and only.type):
            return convert(only, type)
    if type not in (DIM3, LAUNCH_CONFIG):
        return UNKNOWN
    defaults = [Number(1, INT)] * 3 if type == DIM3 else [construct(DIM3, []), construct(DIM3, []), Number(0, INT)]
    given = [*arguments, *defaults[len(arguments) :]]
    fields = zip(field_types(type).items(), given, strict=False)
    return Record(type, tuple((name, convert(value, to)) for (name, to), value in fields))


def member(value: Value, name: str) -> Value:
    return dict(value.fields).get(name, UNKNOWN) if isinstance(value, Record) else unknown(value)


def with_member(record: Value, type: Type, path: Sequence[str], value: Value) -> Value:
    """`record`, of that type, after `value` is assigned to the member that `path` names."""
    if not path:
        return convert(value, type)
    type = record.type if isinstance(record, Record) else type
    types = field_types(type)
    if not types:
        return unknown(record)
    fields = {name: member(record, name) for name in types}
    if path[0] in fields:
        fields[path[0]] = with_member(fields[path[0]], types[path[0]], path[1:], value)
    return Record(type, tuple(fields.items()))


def join(one: Value, other: Value, picks_one: Fact | None = None) -> Value:
    """What holds of a value that may be either. `picks_one` is true just where it is the first."""
    if one is other:
        return one
    if isinstance(one, Record) and isinstance(other, Record) and one.type == other.type:
        fields = ((name, join(value, member(other, name), picks_one)) for name, value in one.fields)
        return Record(one.type, tuple(fields))
    if not (isinstance(one, Number) and isinstance(other, Number)):
        return one if one == other else RUN_TIME
    either = replace(one, if_true=(), if_false=())
    if replace(one, factor=other.factor) != other:
        either = Number(None, one.type if one.type == other.type else None, is_run_time=True)
    factor = math.gcd(plain_residue(one).factor, plain_residue(other).factor) if either.value is None else 1
    return replace(
        either,
        factor=factor or 1,
        residue=one.residue if one.residue is other.residue else None,
        term=chosen(picks_one, term_of(one), term_of(other)),
        pointer=one.pointer if one.pointer == other.pointer else None,
    )


def detached(value: Value) -> Value:
    """Without its ties to the variables of one run of one function."""
    if isinstance(value, Record):
        return Record(value.type, tuple((name, detached(each)) for name, each in value.fields))
    if isinstance(value, Number) and (value.residue or value.if_true or value.if_false):
        return replace(value, residue=None, if_true=(), if_false=())
    return value


def without_terms(value: Value) -> Value:
    if isinstance(value, Record):
        return Record(value.type, tuple((name, without_terms(held)) for name, held in value.fields))
    if isinstance(value, Number) and (value.term is not None or value.pointer):
        return replace(value, term=None, pointer=None)
    return value


def follows(condition: Value, outcome: bool) -> tuple[Equality, ...]:
    """What is so if the condition has this outcome."""
    if not isinstance(condition, Number) or condition.value is not None:
        return ()
    if outcome:
        return condition.if_true
    return (*condition.if_false, Equality(condition.residue, 0)) if condition.residue else condition.if_false


def given(value: Value, equality: Equality) -> Value:
    """`value` where the equality holds. A run-time integer takes the constant, as in a choice among templates."""
    if not isinstance(value, Number) or value.value is not None or value.residue is None:
        return value
    type = value.type
    if value.residue is equality.residue and value.is_run_time and type and type.is_integer:
        return Number(equality.number, type, residue=value.residue) if _fits(equality.number, type) else value
    factor = math.lcm(value.factor, equality.factor_of(value.residue))
    return value if factor == value.factor else replace(value, factor=factor)


def untested(value: Value) -> Value:
    """Without all that `given` may have added."""
    return varying(value) if isinstance(value, Number) and value.residue and value.residue.symbol else value


def binary(symbol: str, left: Value, right: Value) -> Value:
    if not (isinstance(left, Number) and isinstance(right, Number)):
        return UNKNOWN
    result = _arithmetic(symbol, left, right)
    if left.pointer and not right.pointer and symbol in ("+", "-"):
        return replace(result, pointer=left.pointer.advanced(symbol, term_of(right)))
    if result.value is None and symbol in OPERATORS and not (left.pointer or right.pointer):
        result = replace(result, term=applied(symbol, left, right))
    if result.value is not None or not (_may_be_whole(left) and _may_be_whole(right)):
        return result
    if symbol in _COMPARISONS:
        return _with_consequences(result, symbol, left, right)
    is_float = result.type is not None and result.type.kind == "float"
    if (symbol == "/" and is_float) or (symbol == "*" and not (_is_whole(left) and _is_whole(right))):
        return result
    residue = combined(symbol, _residue(left), _residue(right))
    factor = math.lcm(residue.factor, combined(symbol, plain_residue(left), plain_residue(right)).factor)
    return replace(result, residue=residue, factor=factor if 0 < factor < _LARGEST_FACTOR else 1)


def _with_consequences(result: Number, symbol: str, left: Number, right: Number) -> Number:
    # A size is not negative, so `n % 256 > 0` is `n % 256 != 0`.
    is_remainder_test = symbol == ">" and right.value == 0 and left.residue is not None and left.residue.modulus > 1
    if symbol not in ("==", "!=") and not is_remainder_test:
        return result
    if left.value is not None:
        left, right = right, left
    if right.value == 0:
        if_equal, if_unequal = follows(left, False), follows(left, True)
    elif isinstance(right.value, int) and left.residue:
        if_equal, if_unequal = (Equality(left.residue, right.value),), ()
    else:
        if_equal, if_unequal = (Equality(combined("-", _residue(left), _residue(right)), 0),), ()
    if symbol == "==":
        return replace(result, if_true=if_equal, if_false=if_unequal)
    return replace(result, if_true=if_unequal, if_false=if_equal)


def _residue(number: Number) -> Residue:
    return number.residue if number.residue and number.value is None else plain_residue(number)


def plain_residue(number: Number) -> Residue:
    if number.value is None:
        return Residue(number.factor)
    return Residue(0, int(number.value)) if number.value % 1 == 0 else Residue()


def _may_be_whole(number: Number) -> bool:
    if number.value is not None:
        return number.value % 1 == 0
    return number.type is None or number.type.kind != "float" or number.residue is not None


def _is_whole(number: Number) -> bool:
    """A value of no known type, such as a method's result, is taken to be so only if it is a quotient or a multiple."""
    is_typed = number.type is not None and number.type is not SOME_NUMBER
    return is_typed or number.factor > 1 or bool(number.divisor or number.rounded_up_by)


def _arithmetic(symbol: str, left: Number, right: Number) -> Number:
    type = promoted(left.type) if symbol in ("<<", ">>") else common_type(left.type, right.type)
    result = replace(unknown(left, right), type=BOOL if symbol in _COMPARISONS else type or SOME_NUMBER)
    if type and left.value is not None and right.value is not None:
        a, b = (typed(number, type).value for number in (left.value, right.value))
        result = _computed(symbol, a, b, type)
    if symbol in ("+", "-"):
        signed = [each if symbol == "+" or each is None else -each for each in right.terms or (right.value,)]
        is_plus_one = symbol == "+" and (right.value == 1 or (right.type == BOOL and right.value is None))
        terms = (*(left.terms or (left.value,)), *signed)[:_MOST_TERMS]
        return replace(result, terms=terms, rounded_up_by=left.divisor if is_plus_one else None)
    if symbol == "/" and (divisor := right.value):
        is_float = any(each and each.kind == "float" for each in (left.type, right.type))
        # `(n + d - 1) / d` and `(n - 1) / d + 1` leave no thread spare if n is a multiple of d.
        is_exact = left.value is not None and left.value % divisor == (0 if is_float else divisor - 1)
        if not is_exact and not is_float and (divisor in left.terms or divisor - 1 in left.terms):
            return replace(result, rounded_up_by=divisor)
        return (
            result
            if is_exact
            else replace(result, type=DOUBLE if is_float and not type else result.type, divisor=divisor)
        )
    return result


def unary(symbol: str, value: Value) -> Value:
    if symbol == "!":
        return binary("==", value, Number(0, INT))
    if symbol == "~":
        return binary("^", value, Number(-1, INT))
    return binary("*", value, Number(-1 if symbol == "-" else 1, INT)) if symbol in "+-" else UNKNOWN


def _computed(symbol: str, left: Any, right: Any, type: Type) -> Number:
    if symbol in _COMPARISONS:
        return Number(int(OPERATORS[symbol](left, right)), BOOL)
    if type.kind == "float":
        if symbol == "/" and right:
            return typed(left / right, type)
        return typed(OPERATORS[symbol](left, right), type) if symbol in ("+", "-", "*") else UNKNOWN
    divides_by_zero = symbol in ("/", "%") and not right
    shifts_too_far = symbol in ("<<", ">>") and not 0 <= right < 8 * (type.size or 0)
    if divides_by_zero or shifts_too_far or symbol not in _ARITHMETIC:
        return UNKNOWN
    value = OPERATORS[symbol](left, right)
    # Signed overflow is undefined.
    return typed(value, type) if type.kind == "unsigned" or _fits(value, type) else UNKNOWN


def _fits(value: int, type: Type) -> bool:
    return typed(value, type).value == value


def typed(value: int | float | None, type: Type) -> Number:
    if value is None or not abs(value) < (3e38 if type == FLOAT else math.inf):
        return UNKNOWN
    if type.kind == "float":
        return Number(struct.unpack("f", struct.pack("f", value))[0] if type == FLOAT else float(value), type)
    if type.kind == "bool":
        return Number(int(bool(value)), type)
    span = 1 << 8 * (type.size or 0)
    least = -span // 2 if type.kind == "signed" else 0
    return Number((int(value) - least) % span + least, type)
