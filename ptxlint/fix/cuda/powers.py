"""Writes `powf(x, 2)` as `x * x`, and `powf(x, 0.5f)` as `sqrtf(x)`."""

import re
from collections.abc import Iterator
from fractions import Fraction

from tree_sitter import Node

from ptxlint.core.remedy import ExpandPower, UseAccurateCall
from ptxlint.fix.cuda.arithmetic import POWERS, use_accurate_call
from ptxlint.fix.cuda.code import CudaCode, is_whole_value, unwrapped
from ptxlint.fix.cuda.context import Context
from ptxlint.fix.cuda.flow import flow_around
from ptxlint.fix.cuda.names import DOUBLE, FLOAT, Names, Scalar
from ptxlint.fix.cuda.operands import may_have_an_effect
from ptxlint.fix.draft import NO_PLAIN_POWER, Draft, NoFixError, Request
from ptxlint.fix.text import Change
from ptxlint.source.powers import expansion, small_exponent
from ptxlint.source.syntax import ancestors, descendants, operands

_LITERAL = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))[fF]?")
_LONGEST_PRODUCT = 100


def expand_power(code: CudaCode, remedy: ExpandPower, request: Request) -> Iterator[Draft]:
    context = Context(code, request.inputs)
    if remedy.is_approximate:
        # Beside an intrinsic, a plain power is accurate and has no fault to fix.
        calls = dict(code.calls_on(request.at.line, ["__powf"])) or dict(code.calls_on(request.at.line, POWERS))
    else:
        calls = dict(found for line in request.lines for found in code.calls_on(line, POWERS))
    changes: list[Change] = []
    is_safe, refusal = remedy.is_approximate, NO_PLAIN_POWER
    try:
        for call, arguments in calls.items():
            exponent = _exponent(code, context, arguments[1]) if len(arguments) == 2 else None
            flow = flow_around(code, call, context)
            if exponent is None or flow is None or (remedy.is_approximate and exponent.denominator > 1):
                continue
            # An inner power waits for the next fix, since edits may not overlap.
            is_inside_another = any(change.start <= call.start_byte < change.end for change in changes)
            if not is_inside_another and _has_a_variable(flow.names, arguments[0]):
                changes.append(_expanded(flow.names, call, exponent, remedy))
                is_safe = is_safe and flow.is_plain and _keeps_its_value(flow.names, call)
    except NoFixError as error:
        changes, refusal = [], str(error)
    if changes:
        yield Draft("write the power without `pow`", changes, is_safe=is_safe)
    if remedy.is_approximate:
        yield from use_accurate_call(code, UseAccurateCall("pow"), request)
    if not changes:
        raise NoFixError(refusal)


def _exponent(code: CudaCode, context: Context, node: Node) -> Fraction | None:
    number = _number(code, context, node)
    return None if number is None else small_exponent(number)


def _number(code: CudaCode, context: Context, node: Node) -> float | None:
    """The value of a literal, of a quotient of literals, or of an integer that every build agrees on."""
    node = unwrapped(node)
    if literal := _LITERAL.fullmatch(code.text(node)):
        is_octal = re.fullmatch(r"[-+]?0\d+", literal[0])
        return None if is_octal else float(literal[1])
    if (converted := _converted(code, context, node)) is not None:
        # A whole number is the same in any type.
        number = _number(code, context, converted)
        return number if number is not None and number > 0 and number.is_integer() else None
    if node.type == "binary_expression" and code.field(node, "operator") == "/":
        above, below = (_number(code, context, side) for side in operands(node))
        return above / below if above and below and "." in code.text(node) else None
    if node.type == "identifier" and (flow := flow_around(code, node, context)) and flow.names.is_global(node):
        whole = context.integer(code.text(node))
        return None if whole is None else float(whole)
    return None


def _converted(code: CudaCode, context: Context, node: Node) -> Node | None:
    """Returns the operand of `(T)x`, `T(x)` or `static_cast<T>(x)`, for a float type or a template's."""
    if node.type == "cast_expression":
        target, operand = code.field(node, "type"), operands(node)[-1]
    elif node.type == "call_expression" and len(arguments := operands(operands(node)[-1])) == 1:
        target, operand = re.sub(r"static_cast<(\w+)>", r"\1", code.field(node, "function")), arguments[0]
    else:
        return None
    flow = flow_around(code, node, context)
    return operand if target in ("float", "double") or (flow and target in flow.names.template_parameters) else None


def _has_a_variable(names: Names, base: Node) -> bool:
    """The compiler works out a power of constants, and their product might be an integer."""
    return any(map(names.variable, descendants(base, {"identifier"})))


def _expanded(names: Names, call: Node, exponent: Fraction, remedy: ExpandPower) -> Change:
    code, base = names.code, unwrapped(operands(call.child_by_field_name("arguments"))[0])
    if not names.is_library(code.field(call, "function").removeprefix("std::")) or names.is_in_a_macro(call):
        raise NoFixError("the power is in a macro's arguments, or the project defines its own `pow`")
    if abs(exponent) > 1 and may_have_an_effect(names, base):
        raise NoFixError("the base has a call or a side effect, which a product would repeat")
    wanted, written = _result_type(names, call, remedy), names.scalar(base)
    argument = code.text(base)
    factor = f"({argument})" if names.context.has_loose_macro(argument) else code.as_operand(base)
    if wanted is None and remedy.converts_base:
        raise NoFixError("the base is converted to another type, and the source does not show from which")
    if wanted is not None and written != wanted and (written is not None or remedy.converts_base):
        factor = argument = f"{'float' if wanted == FLOAT else 'double'}({argument})"
    root = "{}f" if wanted == FLOAT else "{}"
    if exponent.denominator > 1 and not names.is_library(root.format("cbrt" if exponent.denominator == 3 else "sqrt")):
        raise NoFixError("the project gives the root's function a meaning of its own")
    # With a plain 1, an instance whose base is an integer would divide integers.
    text = expansion(factor, argument, exponent, root, one="1.0" if wanted == DOUBLE else "1.0f")
    if len(text) > _LONGEST_PRODUCT or "\n" in text:
        raise NoFixError("the base is too long to repeat; keep it in a variable first")
    is_one_operand = 0 < exponent < 1
    return code.replace(call, text if is_one_operand or _needs_no_parentheses(names, call) else f"({text})")


def _result_type(names: Names, call: Node, remedy: ExpandPower) -> Scalar | None:
    """Returns the type to compute in, or None for the base's own, as in a template."""
    if names.code.field(call, "function").endswith("f"):
        return FLOAT
    base, exponent = map(names.scalar, operands(call.child_by_field_name("arguments")))
    if base == FLOAT and (exponent == FLOAT or remedy.in_float32 or remedy.is_approximate):
        return FLOAT
    return None if base is None else DOUBLE


def _keeps_its_value(names: Names, call: Node) -> bool:
    """True if the base is a float in every instance, so that no operator is overloaded, and so is the power."""
    base, exponent = map(names.scalar, operands(call.child_by_field_name("arguments")))
    return base == FLOAT and (names.code.field(call, "function").endswith("f") or exponent == FLOAT)


def _needs_no_parentheses(names: Names, call: Node) -> bool:
    """True also for a term of a sum. In `a * pow(x, 2)` they keep the order of rounding."""
    code, parent = names.code, call.parent
    # Any other call around it may be a macro that puts no parentheses around its argument.
    if not all(names.is_pure_call(outer) for outer in ancestors(call) if outer.type == "call_expression"):
        return False
    is_term = parent is not None and parent.type == "binary_expression" and code.field(parent, "operator") in ("+", "-")
    # `(T) -pow(x, 2)` parses as a difference.
    is_after_a_cast = is_term and parent is not None and operands(parent)[0].type == "parenthesized_expression"
    return is_whole_value(call) or (is_term and not is_after_a_cast)
