"""Fixes to floating-point expressions: accurate calls, a sign without `pow`, and `f` suffixes."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from ptxlint.core.remedy import SelectSign, UseAccurateCall, UseFloat32
from ptxlint.fix.cuda.code import CudaCode, is_whole_value, unwrapped
from ptxlint.fix.cuda.context import Context
from ptxlint.fix.cuda.flow import flow_around
from ptxlint.fix.cuda.grouping import may_be_misparsed
from ptxlint.fix.cuda.names import FLOAT, Names
from ptxlint.fix.draft import Draft, Request, fits_float32
from ptxlint.source.expressions import C_DOUBLE
from ptxlint.source.syntax import operands

POWERS = ("__powf", "powf", "pow", "std::pow")
_LOGARITHMS = ("__logf", "logf", "log", "std::log")
_TO_FLOAT = re.compile(r"float|double|static_cast<(?:float|double)>|__u?(?:int|ll)2float_r[nzud]")
_ONE = re.compile(r"1(?:\.0*[fF]?)?")


def use_accurate_call(code: CudaCode, remedy: UseAccurateCall, request: Request) -> Iterator[Draft]:
    context = Context(code, request.inputs)
    if remedy.function == "log1p":
        yield from _use_log1p(code, context, request.at.line)
        return
    names = {"divide": {"__fdividef": "__fdiv_rn"}}.get(remedy.function) or {
        f"__{each}f": f"{each}f"
        for each in ([remedy.function] if remedy.function == "pow" else ["sin", "cos", "sincos"])
    }
    found = [each for line in request.lines for each in code.calls_on(line, names)]
    if calls := [operands(call)[0] for call, _ in found]:
        fast = code.text(calls[0])
        is_safe = all(_library_call(code, context, call, names[code.field(call, "function")]) for call, _ in found)
        changes = [code.replace(each, names[code.text(each)]) for each in calls]
        yield Draft(f"call `{names[fast]}` for `{fast}`", changes, is_safe=is_safe)


def _library_call(code: CudaCode, context: Context, call: Node, *replacements: str) -> Names | None:
    """The names around a call, if its function and those that are to replace it can only be CUDA's own."""
    flow = flow_around(code, call, context)
    functions = (code.field(call, "function").removeprefix("std::"), *replacements)
    if flow is None or flow.names.is_in_a_macro(call) or not all(map(flow.names.is_library, functions)):
        return None
    return flow.names


def _use_log1p(code: CudaCode, context: Context, line: int) -> Iterator[Draft]:
    changes, is_safe = [], True
    for call, arguments in code.calls_on(line, _LOGARITHMS):
        total = unwrapped(arguments[0]) if len(arguments) == 1 else call
        if context.has_loose_macro(code.text(total)) or code.has_placeholder(total):
            continue
        if (flow := flow_around(code, call, context)) and may_be_misparsed(flow.names, call):
            continue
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
            names = _library_call(code, context, call, name.removeprefix("std::"))
            is_safe = is_safe and names is not None and _keeps_its_type(names, total, is_overloaded=name[-1] != "f")
    yield Draft("call `log1pf`", changes, is_safe=is_safe)


def _keeps_its_type(names: Names, total: Node, *, is_overloaded: bool) -> bool:
    """True if the small term is a float, whose negation cannot wrap, and `log1p` is called at the sum's type."""
    kinds = [names.scalar(each) for each in operands(total) if not _ONE.fullmatch(names.code.text(each))]
    whole = names.scalar(total)
    return whole is not None and all(
        kind and not kind.is_integer and (kind == whole or not is_overloaded) for kind in kinds
    )


def select_sign(code: CudaCode, _: SelectSign, request: Request) -> Iterator[Draft]:
    """The second draft is for an exponent that is a float, on which `&` does not compile."""
    context = Context(code, request.inputs)
    for parity in ("{} & 1", "int({}) & 1"):
        changes, is_safe = [], parity == "{} & 1"
        for call, arguments in code.calls_on(request.at.line, POWERS):
            base = "".join(code.text(_unconverted(code, arguments[0])).split()) if len(arguments) == 2 else ""
            if base.startswith("-") and _ONE.fullmatch(base[1:]):
                is_float = code.field(call, "function").endswith("f") or code.text(arguments[0]).endswith(("f", "F"))
                one, exponent = "1.0f" if is_float else "1.0", _unconverted(code, arguments[1])
                written = code.text(exponent) if "(" in parity else code.as_operand(exponent)
                if exponent.type != "parenthesized_expression" and context.has_loose_macro(written):
                    written = f"({written})"
                select = f"{parity.format(written)} ? -{one} : {one}"
                changes.append(code.replace(call, select if is_whole_value(call) else f"({select})"))
                is_safe = is_safe and _is_float_to_an_integer(_library_call(code, context, call), call, exponent)
        yield Draft("choose the sign with a select", changes, is_safe=is_safe)


def _is_float_to_an_integer(names: Names | None, call: Node, exponent: Node) -> bool:
    """Only then does the select have the call's value and type. `pow(float, int)` is a double in standard C++."""
    kind = names.scalar(exponent) if names else None
    if names is None or kind is None or not kind.is_integer:
        return False
    is_overloaded = not names.code.field(call, "function").endswith("f")
    arguments = operands(call.child_by_field_name("arguments"))
    is_written_as_float = names.code.text(arguments[0]).endswith(("f", "F"))
    return not is_overloaded or (is_written_as_float and names.scalar(arguments[1]) == FLOAT)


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
