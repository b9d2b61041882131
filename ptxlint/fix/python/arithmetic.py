"""Fixes to Numba's expressions: accurate calls, a sign without `pow`, and an offset that stays 64 bits wide."""

import ast
from collections.abc import Iterator

from ptxlint.core.remedy import SelectSign, UseAccurateCall, WidenIndex
from ptxlint.fix.draft import Draft, Request
from ptxlint.fix.proof.terms import Op, has_hash_multiplier
from ptxlint.fix.python.callers import flow_of
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.python.flow import PythonFlow
from ptxlint.inputs.python.evaluate.source import last_name

_ACCURATE = {
    "pow": {"fast_powf": "powf"},
    "divide": {"fast_fdividef": "fdiv_rn"},
    "sin": {"fast_sinf": "sinf"},
    "cos": {"fast_cosf": "cosf"},
}
_INTEGRAL = {Op.NUMBER, Op.THREAD, Op.BLOCK, Op.EXTENT, Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.MODULO, Op.MASK}


def use_accurate_call(code: PythonCode, remedy: UseAccurateCall, request: Request) -> Iterator[Draft]:
    calls = [node for line in request.lines for node in code.expressions_on(line) if isinstance(node, ast.Call)]
    flow = _flow_at(code, request)
    if flow is None:
        return
    if remedy.function == "log1p":
        logarithms = {
            call: small
            for call in calls
            if flow.origin(call.func) == "math.log" and (small := _added_to_one(code, call))
        }
        if name := code.spelling("math.log1p"):
            changes = [code.replace(call, f"{name}({small})") for call, small in logarithms.items()]
            is_hidden = bool(code.bindings(name.partition(".")[0], flow.function))
            is_safe = not is_hidden and all(_keeps_its_type(flow, call.args[0]) for call in logarithms)
            yield Draft(f"call `{name}`", changes, is_safe=is_safe)
        return
    names = _ACCURATE.get(remedy.function, {})
    fast = [call.func for call in calls if isinstance(call.func, ast.Attribute) and call.func.attr in names]
    if fast:
        changes = [code.replace(each, f"{code.text(each.value)}.{names[each.attr]}") for each in fast]
        is_safe = all(flow.origin(each.value) == "numba.cuda.libdevice" for each in fast)
        yield Draft(f"call `{names[fast[0].attr]}` for `{fast[0].attr}`", changes, is_safe=is_safe)


def _flow_at(code: PythonCode, request: Request) -> PythonFlow | None:
    function = code.function_at(request.at.line)
    return flow_of(code, function) if function else None


def _keeps_its_type(flow: PythonFlow, total: ast.expr) -> bool:
    """A plain 1 makes the sum a float64 whatever is added to it. Negating an unsigned number wraps."""
    assert isinstance(total, ast.BinOp)
    one, small = (total.left, total.right) if literal_number(total.left) == 1 else (total.right, total.left)
    return is_float32(flow, one) and (isinstance(total.op, ast.Add) or is_float(flow, small, set()))


def is_float32(flow: PythonFlow, node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and flow.origin(node.func).endswith(".float32")


def is_float(flow: PythonFlow, node: ast.AST, seen: set[str]) -> bool:
    """True if it is one whatever the types of the arguments are."""
    match node:
        case ast.Constant(float()) | ast.BinOp(op=ast.Div()):
            return True
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            return is_float(flow, left, seen) or is_float(flow, right, seen)
        case ast.Call(callee):
            return flow.origin(callee).endswith((".float32", ".float64", "math.exp", "math.sqrt"))
        case ast.Name(name) if name not in seen:
            values = flow.code.values_of(node)
            return len(values) == 1 and is_float(flow, values[0], seen | {name})
    return False


def _added_to_one(code: PythonCode, call: ast.Call) -> str | None:
    match call.args:
        case [ast.BinOp(left, ast.Add(), right)] if 1 in (literal_number(left), literal_number(right)):
            return code.text(right if literal_number(left) == 1 else left)
        case [ast.BinOp(left, ast.Sub(), right)] if literal_number(left) == 1:
            return f"-{code.as_operand(right)}"
    return None


def select_sign(code: PythonCode, _: SelectSign, request: Request) -> Iterator[Draft]:
    """The second draft is for an exponent that is a float, on which `&` does not compile."""
    flow = _flow_at(code, request)
    for parity in ("{} & 1", "int({}) & 1"):
        changes, is_safe = [], parity == "{} & 1"
        for node in code.expressions_on(request.at.line):
            match node:
                case ast.BinOp(base, ast.Pow(), exponent):
                    pass
                case ast.Call(callee, [base, exponent]) if last_name(callee) in ("pow", "powf", "fast_powf"):
                    pass
                case _:
                    continue
            if literal_number(base) == -1:
                minus, count = code.text(base), _unconverted(exponent)
                test = parity.format(code.text(count) if "(" in parity else code.as_operand(count))
                select = f"{minus} if {test} else {minus.replace('-', '')}"
                is_alone = isinstance(code.parents[node], ast.Assign | ast.AugAssign | ast.Return)
                changes.append(code.replace(node, select if is_alone else f"({select})"))
                is_safe = is_safe and flow is not None and _is_float32_to_an_integer(flow, node, base, exponent)
        yield Draft("choose the sign with a select", changes, is_safe=is_safe)


def _is_float32_to_an_integer(flow: PythonFlow, power: ast.expr, base: ast.expr, exponent: ast.expr) -> bool:
    """Only then does the select have the power's value and type, in every instance."""
    is_library = not isinstance(power, ast.Call) or flow.origin(power.func).startswith(("math.", "numba."))
    is_whole = is_integer(flow, _unconverted(exponent))
    return is_library and is_whole and is_float32(flow, base) and is_float32(flow, exponent)


def is_integer(flow: PythonFlow, node: ast.expr) -> bool:
    """True if it is one whatever the types of the arguments are."""
    term = flow.term(node)
    return flow.is_plain and (term.op is Op.COUNTER or all(part.op in _INTEGRAL for part in term.parts()))


def _unconverted(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(callee, [value]) if last_name(callee) in ("float", "float32", "float64"):
            return _unconverted(value)
    return node


def literal_number(node: ast.expr) -> float | None:
    match _unconverted(node):
        case ast.Constant(int() | float() as value):
            return value
        case ast.UnaryOp(ast.USub(), operand):
            return -positive if (positive := literal_number(operand)) else None
    return None


def widen_index(code: PythonCode, _: WidenIndex, request: Request) -> Iterator[Draft]:
    """Numba multiplies integers in 64 bits, so only a conversion can have cut the product."""
    changes, flow = [], _flow_at(code, request)
    is_safe = flow is not None and flow.is_plain and not code.bindings("int", code.source.tree)
    for node in code.expressions_on(request.at.line):
        match node:
            case ast.Call(callee, [value]) if flow and last_name(callee) in ("int32", "uint32"):
                operators = {type(each) for each in ast.walk(value)}
                # An unsigned difference may wrap on purpose.
                if ast.Mult in operators and (last_name(callee) == "int32" or ast.Sub not in operators):
                    wide = f"{code.text(callee.value)}.int64" if isinstance(callee, ast.Attribute) else "int"
                    changes.append(code.replace(callee, wide))
                    is_signed = flow.origin(callee).endswith(".int32") and not code.bindings(wide, flow.function)
                    is_safe = is_safe and is_signed and _never_wraps_on_purpose(flow, node, value)
    yield Draft("keep the offset in 64 bits", changes, is_safe=is_safe)


def _never_wraps_on_purpose(flow: PythonFlow, conversion: ast.Call, product: ast.expr) -> bool:
    """A key that is loaded, multiplied and then tested is a hash, even with no remainder in sight."""
    term = flow.term(product)
    has_data = Op.UNKNOWN in flow.sources([term]) or any(isinstance(node, ast.Subscript) for node in ast.walk(product))
    return not has_hash_multiplier(term) and _is_only_an_offset(flow, conversion, set(), may_compare=not has_data)


def _is_only_an_offset(flow: PythonFlow, node: ast.AST, seen: set[str], *, may_compare: bool) -> bool:
    """True if it, and each variable made from it, is only an index or is tested against a bound. A hash is neither."""
    match user := flow.code.parents[node]:
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult()) | ast.Tuple():
            return _is_only_an_offset(flow, user, seen, may_compare=may_compare)
        case ast.Subscript(slice=index):
            return index is node
        case ast.Compare(first, orders, others):
            # A test against a number, as `at < 0` is, may be there to catch the overflow.
            has_number = any(literal_number(each) is not None for each in (first, *others))
            is_order = all(isinstance(each, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for each in orders)
            return may_compare and is_order and not has_number
        case ast.Assign([ast.Name(name)]) | ast.AugAssign(ast.Name(name), ast.Add()):
            updates = (flow.code.parents[each] for each in flow.code.bindings(name, flow.function))
            if any(isinstance(each, ast.AugAssign) and not isinstance(each.op, ast.Add) for each in updates):
                return False
            uses = [] if name in seen else flow.uses(name)
            seen.add(name)
            return all(_is_only_an_offset(flow, use, seen, may_compare=may_compare) for use in uses)
    return False
