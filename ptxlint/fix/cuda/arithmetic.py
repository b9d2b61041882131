"""Fixes to floating-point expressions: accurate calls, a sign without `pow`, and `f` suffixes."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from ptxlint.core.remedy import SelectSign, UseAccurateCall, UseFloat32
from ptxlint.fix.cuda.code import CudaCode, holder, unwrapped
from ptxlint.fix.draft import Draft, Request, fits_float32
from ptxlint.source.expressions import C_DOUBLE
from ptxlint.source.syntax import operands

_POWERS = ("__powf", "powf", "pow", "std::pow")
_LOGARITHMS = ("__logf", "logf", "log", "std::log")
_TO_FLOAT = re.compile(r"float|double|static_cast<(?:float|double)>|__u?(?:int|ll)2float_r[nzud]")
_ONE = re.compile(r"1(?:\.0*[fF]?)?")
_NEEDS_NO_PARENTHESES = ("argument_list", "init_declarator", "assignment_expression", "return_statement")


def use_accurate_call(code: CudaCode, remedy: UseAccurateCall, request: Request) -> Iterator[Draft]:
    if remedy.function == "log1p":
        yield from _use_log1p(code, request.at.line)
        return
    names = {"divide": {"__fdividef": "__fdiv_rn"}}.get(remedy.function) or {
        f"__{each}f": f"{each}f"
        for each in ([remedy.function] if remedy.function == "pow" else ["sin", "cos", "sincos"])
    }
    found = [each for line in request.lines for each in code.calls_on(line, names)]
    # A warning's angle is always large, so a product has lost the digits already, and `sinf` would only hide that.
    is_large_angle = remedy.function in ("sin", "cos") and not request.is_note
    if is_large_angle and any(_is_rounded(code, angle) for _, arguments in found for angle in arguments[:1]):
        return
    if calls := [operands(call)[0] for call, _ in found]:
        fast = code.text(calls[0])
        yield Draft(f"call `{names[fast]}` for `{fast}`", [code.replace(it, names[code.text(it)]) for it in calls])


def _is_rounded(code: CudaCode, value: Node) -> bool:
    """Whether it is made with a product or a quotient, here or in the first value of a float variable."""
    value = unwrapped(value)
    if value.type == "binary_expression":
        return code.field(value, "operator") in ("*", "/") or any(_is_rounded(code, it) for it in operands(value))
    found = code.declaration_of(value) if value.type == "identifier" else None
    if found is None or code.field(found[0], "type") not in ("float", "auto"):
        return False
    first = found[1].child_by_field_name("value")
    return first is not None and first.end_byte <= value.start_byte and _is_rounded(code, first)


def _use_log1p(code: CudaCode, line: int) -> Iterator[Draft]:
    changes = []
    for call, arguments in code.calls_on(line, _LOGARITHMS):
        total = unwrapped(arguments[0]) if len(arguments) == 1 else call
        if total.type == "binary_expression" and (operator := code.field(total, "operator")) in ("+", "-"):
            left, right = operands(total)
            if _ONE.fullmatch(code.text(left)):
                small = code.text(unwrapped(right)) if operator == "+" else f"-{code.as_operand(right)}"
            elif _ONE.fullmatch(code.text(right)) and operator == "+":
                small = code.text(unwrapped(left))
            else:
                continue
            # Without the `f`, the argument may be a double, whose logarithm was never approximate.
            name = code.field(call, "function").lstrip("_").replace("log", "log1p")
            changes.append(code.replace(call, f"{name}({small})"))
    yield Draft("call `log1pf`", changes)


def select_sign(code: CudaCode, _: SelectSign, request: Request) -> Iterator[Draft]:
    """The second draft is for an exponent that is a float, on which `&` does not compile."""
    for parity in ("{} & 1", "int({}) & 1"):
        changes = []
        for call, arguments in code.calls_on(request.at.line, _POWERS):
            base = "".join(code.text(_unconverted(code, arguments[0])).split()) if len(arguments) == 2 else ""
            if base.startswith("-") and _ONE.fullmatch(base[1:]):
                is_float = code.field(call, "function").endswith("f") or code.text(arguments[0]).endswith(("f", "F"))
                one, exponent = "1.0f" if is_float else "1.0", _unconverted(code, arguments[1])
                written = code.text(exponent) if "(" in parity else code.as_operand(exponent)
                select = f"{parity.format(written)} ? -{one} : {one}"
                changes.append(
                    code.replace(call, select if holder(call).type in _NEEDS_NO_PARENTHESES else f"({select})")
                )
        yield Draft("choose the sign with a select", changes)


def _unconverted(code: CudaCode, node: Node) -> Node:
    node = unwrapped(node)
    if node.type == "cast_expression" and _TO_FLOAT.fullmatch(code.field(node, "type")):
        return _unconverted(code, operands(node)[-1])
    if node.type == "call_expression" and _TO_FLOAT.fullmatch(code.field(node, "function")):
        return next((_unconverted(code, each) for each in operands(operands(node)[-1])), node)
    return node


def use_float32(code: CudaCode, _: UseFloat32, request: Request) -> Iterator[Draft]:
    numbers = [number for line in request.lines for number in code.found_on(line, {"number_literal"})]
    doubles = [number for number in numbers if C_DOUBLE.fullmatch(code.text(number).lstrip("+-"))]
    if all(fits_float32(float(code.text(number))) for number in doubles):
        yield Draft("give the literals an `f` suffix", [code.insert(number.end_byte, "f") for number in doubles])
