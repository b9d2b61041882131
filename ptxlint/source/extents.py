"""The extents with which C or Python declares an array, where simple constants above the declaration give them."""

import ast
import operator
import re
from collections.abc import Callable, Sequence

_CONSTANT = re.compile(r"^\s*#\s*define\s+(\w+)\s+(.+)|\b(\w+)\s*=\s*([\w\s+*/<()-]+)(?:[;,}#]|$)")
_SUBSCRIPTS = r"\b{}\s*((?:\[[^\[\]]+\]\s*)+)"
_SHAPE = re.compile(r"\.array\(\s*(?:shape\s*=\s*)?(?:\(([^()]*)\)|([^,()]+)),")
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.FloorDiv: operator.floordiv,
}
_DEEPEST = 6


def declared_extents(name: str, lines: Sequence[str]) -> tuple[int | None, ...]:
    """The last of `lines` declares the array. An extent is None where a name in it has no one definition."""
    if shape := _SHAPE.search(lines[-1]):
        texts = [text for text in (shape[1] or shape[2]).split(",") if text.strip()]
    else:
        subscripts = re.search(_SUBSCRIPTS.format(re.escape(name)), lines[-1])
        texts = re.findall(r"\[(.+?)\]", subscripts[1]) if subscripts else []
    constants: dict[str, str] = {}
    for match in (match for line in lines[:-1] for match in _CONSTANT.finditer(line.partition("// ")[0])):
        constant, text = match[1] or match[3], match[2] or match[4]
        constants[constant] = text if constants.get(constant, text) == text else ""
    return tuple(_number(text, constants, _DEEPEST) for text in texts)


def _number(text: str, constants: dict[str, str], depth: int) -> int | None:
    def value(node: ast.expr) -> int | None:
        if isinstance(node, ast.Name):
            return _number(constants.get(node.id, ""), constants, depth - 1) if depth else None
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            left, right = value(node.left), value(node.right)
            return _OPERATORS[type(node.op)](left, right) if left and right else None
        return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None

    try:
        return value(ast.parse(text.strip()[:200], mode="eval").body)
    except (SyntaxError, ValueError):
        return None
