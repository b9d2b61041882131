"""Reads a Python function as a `Routine`."""

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from ptxlint.source.queries.routine import (
    Branch,
    Expression,
    Jump,
    Repeat,
    Routine,
    Statement,
    Variable,
    Written,
    assertion,
)

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "/",
    ast.Mod: "%",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.And: "&&",
    ast.Or: "||",
    ast.Not: "!",
    ast.Invert: "~",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_RANGES = ("range", "static_range")


def python_routine(
    module: ast.Module, function: ast.FunctionDef, find_constant: Callable[[str], int | None]
) -> Routine:
    @cache
    def find_callee(name: str) -> Routine | None:
        found = [node for node in ast.walk(module) if isinstance(node, ast.FunctionDef) and node.name == name]
        return python_routine(module, found[0], find_constant) if len(found) == 1 else None

    arguments = (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs)
    parameters = tuple(Variable(argument.arg) for argument in arguments)
    return Routine(function.name, parameters, _block(function.body), find_callee, find_constant)


def _block(statements: Iterable[ast.stmt]) -> tuple[Statement, ...]:
    return tuple(lowered for statement in statements for lowered in _statement(statement))


def _statement(node: ast.stmt) -> Iterator[Statement]:
    match node:
        case ast.Assign(targets, value):
            yield from (_operation("=", target, target, value) for target in targets)
        case ast.AnnAssign(target, _, ast.expr() as value):
            yield _operation("=", target, target, value)
        case ast.AugAssign(target, operator, value):
            updated = _operation(_OPERATORS.get(type(operator), "unknown"), target, target, value)
            yield Expression("=", updated.written, (updated.operands[0], updated))
        case ast.Expr(value):
            yield _expression(value)
        case ast.If(test, then, otherwise):
            yield Branch(_expression(test), _block(then), _block(otherwise))
        case ast.While(test, body):
            yield Repeat(_expression(test), _block(body))
            yield from _loop_else(node)
        case ast.For():
            yield from _for_loop(node)
            yield from _loop_else(node)
        case ast.Match(subject, cases):
            yield from _cases(_operation("unknown", subject, subject), cases)
        case ast.With(_, body) | ast.Try(body):
            yield from _block(body)
        case ast.Assert(test):
            yield assertion(_expression(test))
        case ast.Return(value):
            yield Jump("return", _expression(value) if value else None)
        case ast.Raise():
            yield Jump("return")
        case ast.Break():
            yield Jump("break")
        case ast.Continue():
            yield Jump("continue")


def _for_loop(loop: ast.For) -> Iterator[Statement]:
    target, values = _expression(loop.target), _expression(loop.iter)
    written = values.written
    bounds = [operand for operand in values.operands if operand.op != "keyword"]
    if values.op != "call" or values.name.rpartition(".")[2] not in _RANGES or not bounds:
        item = Expression("unknown", written, (values, target))
        yield Repeat(values, (Expression("=", written, (target, item)), *_block(loop.body)))
        return
    start, stop = bounds[:2] if bounds[1:] else (Expression("number", written), bounds[0])
    step = bounds[2] if bounds[2:] else Expression("number", written, number=1)
    counts_down = step.op == "-" and step.operands[0].op == "number" and not step.operands[0].number
    advanced = Expression("-" if counts_down else "+", written, (target, step.operands[1] if counts_down else step))
    yield Expression("=", written, (target, start))
    test = Expression(">" if counts_down else "<", written, (target, stop))
    yield Repeat(test, _block(loop.body), (Expression("=", written, (target, advanced)),))


def _loop_else(loop: ast.For | ast.While) -> tuple[Statement, ...]:
    """A `break` skips the `else`."""
    if loop.orelse and any(isinstance(node, ast.Break) for node in ast.walk(loop)):
        head = loop.iter if isinstance(loop, ast.For) else loop.test
        return (Branch(_operation("unknown", head), _block(loop.orelse)),)
    return _block(loop.orelse)


def _cases(test: Expression, cases: list[ast.match_case]) -> tuple[Statement, ...]:
    match cases:
        case [ast.match_case(ast.MatchAs(None), None, body)]:
            return _block(body)
        case [first, *others]:
            return (Branch(test, _block(first.body), _cases(test, others)),)
    return ()


def _expression(node: ast.expr) -> Expression:
    match node:
        case ast.Constant(int() as number):
            return Expression("number", _written(node), number=int(number))
        case ast.Name(name):
            return Expression("name", _written(node), name=name)
        case ast.Attribute(owner, name):
            return _operation("member", node, owner)._replace(name=name)
        case ast.Subscript(array, index):
            indices = index.elts if isinstance(index, ast.Tuple) else [index]
            if all(map(_only_adds_an_axis, indices)):
                return _expression(array)
            is_view = any(isinstance(subscript, ast.Slice) for subscript in indices)
            return _operation("unknown" if is_view else "element", node, array, *indices)
        case ast.NamedExpr(target, value):
            return _operation("=", node, target, value)
        case ast.Tuple(items):
            return _operation("tuple", node, *items)
        case ast.IfExp(test, then, otherwise):
            return _operation("select", node, test, then, otherwise)
        case ast.UnaryOp(ast.USub(), operand):
            return Expression("-", _written(node), (Expression("number", _written(node)), _expression(operand)))
        case ast.UnaryOp(operator, operand):
            return _operation(_OPERATORS.get(type(operator), "unknown"), node, operand)
        case ast.BinOp(left, operator, right):
            return _operation(_OPERATORS.get(type(operator), "unknown"), node, left, right)
        case ast.BoolOp(operator, values):
            return _operation(_OPERATORS[type(operator)], node, *values)
        case ast.Compare(first, operators, others):
            pairs = zip(operators, (first, *others), others, strict=False)
            links = tuple(_operation(_OPERATORS.get(type(link), "unknown"), node, *sides) for link, *sides in pairs)
            return Expression("&&", _written(node), links) if links[1:] else links[0]
        case ast.Call():
            return _call(node)
    parts = (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))
    return _operation("unknown", node, *parts)


def _call(call: ast.Call) -> Expression:
    if isinstance(call.func, ast.Attribute) and call.func.attr == "to":
        return _operation("cast", call, call.func.value)
    name = ast.unparse(call.func)
    if isinstance(call.func, ast.Attribute) and not name.replace(".", "").isidentifier():
        return _operation("call", call, call.func.value, *call.args)._replace(name=f".{call.func.attr}")
    keywords = (_operation("keyword", call, word.value)._replace(name=word.arg or "") for word in call.keywords)
    return Expression("call", _written(call), (*map(_expression, call.args), *keywords), name)


def _only_adds_an_axis(index: ast.expr) -> bool:
    """True for each subscript of Triton's `offsets[:, None]`."""
    return ast.unparse(index) in (":", "None")


def _operation(op: str, node: ast.expr, *operands: ast.expr) -> Expression:
    return Expression(op, _written(node), tuple(map(_expression, operands)))


def _written(node: ast.expr) -> Written:
    return Written(node.lineno, node.col_offset + 1, ast.unparse(node))
