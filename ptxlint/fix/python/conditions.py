"""Turns `a[i] > 0 and b[i] > 0` into `(a[i] > 0) & (b[i] > 0)`, and keeps each `and` that may guard what follows."""

import ast
import re
from collections.abc import Iterator

from ptxlint.core.remedy import JoinOperands
from ptxlint.fix.draft import Draft, NoFixError, Request
from ptxlint.fix.proof.operands import Operand, is_safe_to_join, joinable_runs
from ptxlint.fix.python.code import PythonCode
from ptxlint.fix.python.flow import PythonFlow
from ptxlint.fix.python.operands import Operands

_COMMENT_OR_OPERATOR = re.compile(r"#[^\r\n]*|\b(and|or)\b")


def join_operands(code: PythonCode, _: JoinOperands, request: Request) -> Iterator[Draft]:
    chains = [node for node in code.expressions_on(request.at.line) if isinstance(node, ast.BoolOp)]
    function = code.function_around(chains[0]) if chains else None
    if function is None:
        return
    joiner = _Joiner(PythonFlow(code, function, is_kernel=False))
    outermost = [chain for chain in chains if set(chains).isdisjoint(code.ancestors(chain))]
    changes = [code.replace(chain, text) for chain in outermost if (text := joiner.text(chain)) != code.text(chain)]
    if not changes:
        raise NoFixError("an operand may guard the next, has an effect, or is not a Boolean")
    yield Draft("evaluate every operand, and branch once", changes, is_safe=joiner.is_safe)


class _Joiner:
    def __init__(self, flow: PythonFlow) -> None:
        self._code = flow.code
        self._operands = Operands(flow)
        self.is_safe = flow.is_plain
        """Of all that `text` has joined."""

    def text(self, chain: ast.expr) -> str:
        """Returns the expression with its chains joined. All between the operands stays as it is written."""
        code = self._code
        if not isinstance(chain, ast.BoolOp):
            return code.text(chain)
        parts, (start, end) = chain.values, code.span(chain)
        edges = [start, *(edge for part in parts for edge in code.span(part)), end]
        gaps = [code.file.text[left:right] for left, right in zip(edges[::2], edges[1::2], strict=True)]
        texts, described = [self.text(part) for part in parts], [self._describe(part) for part in parts]
        sign = "&" if isinstance(chain.op, ast.And) else "|"
        for run in (run for run in joinable_runs(described) if len(run) > 1):
            self.is_safe = self.is_safe and is_safe_to_join(described[run.start : run.stop])
            for position in run:
                if not _is_boolean(parts[position]):
                    texts[position] = f"({code.as_operand(parts[position])} != 0)"
                elif "(" not in _COMMENT_OR_OPERATOR.sub("", gaps[position]):
                    texts[position] = f"({texts[position]})"
            for position in run[1:]:
                gaps[position] = _COMMENT_OR_OPERATOR.sub(lambda found: sign if found[1] else found[0], gaps[position])
        return "".join(gap + text for gap, text in zip(gaps, [*texts, ""], strict=True))

    def _describe(self, node: ast.expr) -> Operand:
        operand = self._operands.describe(node)
        if _is_boolean(node):
            return operand
        # Elsewhere than in a test, `2 and 3` is 3. And the truth of a tuple or an optional value is not that of `!= 0`.
        is_a_number = not isinstance(node, ast.BoolOp) and self._is_only_tested(node)
        return operand._replace(is_proven=False) if is_a_number else Operand(is_pure=False)

    def _is_only_tested(self, node: ast.AST) -> bool:
        parent = self._code.parents[node]
        if isinstance(parent, ast.BoolOp):
            return self._is_only_tested(parent)
        return isinstance(parent, ast.If | ast.IfExp | ast.While) and parent.test is node


def _is_boolean(node: ast.expr) -> bool:
    if isinstance(node, ast.BoolOp):
        return all(map(_is_boolean, node.values))
    return isinstance(node, ast.Compare) or (isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not))
