"""The results of the functions of the C and C++ libraries that sizes go through."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ptxlint.inputs.cuda.launches import growth, values
from ptxlint.inputs.cuda.launches.residues import Residue
from ptxlint.inputs.cuda.launches.terms import Origin, Pointer, Role, Unknown, operation, unknowns
from ptxlint.inputs.cuda.launches.types import DOUBLE, FLOAT, INT, SOME_NUMBER, common_type
from ptxlint.inputs.cuda.launches.uses import ALLOCATOR
from ptxlint.inputs.cuda.launches.values import Number, Value, binary, known, term_of, unknown

_MATH: dict[str, Callable[..., Any]] = {"ceil": math.ceil, "floor": math.floor, "sqrt": math.sqrt}
_TESTS_NO_SIZE = re.compile(r"cu(?:da|blas|rand|fft)?[A-Z]\w*|[cm]alloc|mem(?:cpy|set)|f?(?:printf|read|write|scanf)")
_COMPARES = re.compile(r".*Check_?(?:LE|LT|GE|GT)\w*")
"""What the `CHECK_LE` of glog and its imitators expands to."""
_ROUNDING = ("round_up", "round_down", "at::round_up")
_ONE = Number(1, INT)


def library_call(name: str, arguments: Sequence[Value]) -> Value:
    """Of a function of the C or C++ library, or of one that is not known."""
    match name.removeprefix("::").removeprefix("cuda::").removeprefix("std::"), arguments:
        case ("min" | "max") as which, [Number() as left, Number() as right]:
            return _extreme(which, left, right)
        case "__builtin_expect", [condition, _]:
            return condition
        case function, [Number() as left, Number(value=int(step)) as right] if function in _ROUNDING and step > 0:
            steps = binary("/", left, right) if name.endswith("down") else _rounded_up_quotient(left, right)
            return replace(unknown(left), type=left.type, factor=step, term=term_of(binary("*", steps, right)))
        case "ceil_div" | "at::ceil_div", [Number() as left, Number() as right]:
            return _rounded_up_quotient(left, right)
        case function, [Number() as number] if function.removesuffix("f") in _MATH:
            return _math(function, number)
        case "bit_ceil", [Number(term=size)] if size is not None:
            return replace(unknown(*arguments), term=operation("next_power_of_2", size))
        case "log2" | "log2f" | "__builtin_clz", [Number(term=size)] if size is not None:
            return replace(unknown(*arguments), term=Unknown(Origin.LOGARITHM, operands=(size,)))
        case "pow" | "powf", [Number(value=2), Number(term=exponent)] if exponent is not None:
            return replace(unknown(*arguments), term=operation("<<", 1, exponent))
        case "thrust::raw_pointer_cast" | "raw_pointer_cast", [Number(pointer=Pointer(elements=None)) as pointer]:
            return pointer
        case function, _ if re.fullmatch(r"ato[ilf]l?|(?:str|s)to[ilu]\w*|getenv|rand", function):
            term = None if function in ("atof", "getenv", "rand") else Unknown(Origin.INPUT)
            return Number(None, INT if function in ("atoi", "stoi") else None, is_run_time=True, term=term)
        case function, _ if _TESTS_NO_SIZE.fullmatch(function):
            return unknown(*arguments)
        case function, _ if _COMPARES.fullmatch(function):
            growth.note_unseen_test(unfollowed_result(arguments).term)
    return unfollowed_result(arguments)


def note_allocation(name: str, arguments: Sequence[Value]) -> None:
    """Notes the inputs that size the allocation, if the function makes one."""
    if ALLOCATOR.fullmatch(name) or name.removeprefix("std::") in ("malloc", "calloc"):
        for argument in arguments:
            if isinstance(argument, Number) and argument.pointer is None:
                growth.note_role(argument.term, Role.SIZES_ALLOCATION)


def unfollowed_result(arguments: Sequence[Value]) -> Number:
    operands = tuple(unknowns(*map(term_of, arguments)))
    return replace(unknown(*arguments), term=Unknown(operands=operands)) if operands else unknown(*arguments)


def _rounded_up_quotient(size: Number, step: Number) -> Value:
    return binary("/", binary("-", binary("+", size, step), _ONE), step)


def _extreme(which: str, left: Number, right: Number) -> Value:
    type = common_type(left.type, right.type)
    is_left = known(binary("<" if which == "min" else ">", left, right))
    if type is None or is_left is None:
        factor = math.gcd(values.plain_residue(left).factor, values.plain_residue(right).factor)
        term = values.applied(which, left, right)
        return replace(unknown(left, right), type=type or SOME_NUMBER, factor=factor or 1, term=term)
    return values.convert(left if is_left else right, type)


def _math(function: str, number: Number) -> Number:
    operator = function.removesuffix("f")
    type = FLOAT if function.endswith("f") or number.type == FLOAT else DOUBLE
    is_rounded = operator == "ceil" and number.type in (FLOAT, DOUBLE)
    result = replace(unknown(number), type=type, term=values.applied(operator, number))
    if number.value is not None and 0 <= number.value <= 1 << 24:
        result = values.typed(_MATH[operator](number.value), type)
    residue = None if operator == "sqrt" else Residue()
    return replace(result, rounded_up_by=number.divisor if is_rounded else None, residue=residue)
