"""Turns `a[i] > 0 && b[i] > 0` into `(a[i] > 0) & (b[i] > 0)`, and keeps each `&&` that may guard what follows."""

from collections.abc import Iterator

from tree_sitter import Node

from ptxlint.core.remedy import JoinOperands
from ptxlint.fix.cuda.code import CudaCode, holder, unwrapped
from ptxlint.fix.cuda.context import Context
from ptxlint.fix.cuda.flow import CudaFlow, flow_around
from ptxlint.fix.cuda.grouping import require_plain_grouping
from ptxlint.fix.cuda.names import scalar_named
from ptxlint.fix.cuda.operands import Operands, joining_operator
from ptxlint.fix.draft import Draft, NoFixError, Request
from ptxlint.fix.proof.operands import Operand, is_safe_to_join, joinable_runs
from ptxlint.source.syntax import ancestors, operands


def join_operands(code: CudaCode, _: JoinOperands, request: Request) -> Iterator[Draft]:
    context = Context(code, request.inputs)
    chains = [node for node in code.found_on(request.at.line, {"binary_expression"}) if joining_operator(code, node)]
    outermost = [chain for chain in chains if set(chains).isdisjoint(ancestors(chain))]
    flow = flow_around(code, outermost[0], context) if outermost else None
    if flow is None:
        return
    joiner, changes = _Joiner(flow), []
    for chain in outermost:
        require_plain_grouping(flow.names, chain)
        if (joined := joiner.text(chain)) != code.text(chain):
            changes.append(code.replace(chain, joined if _takes_an_int(flow, chain) else f"bool({joined})"))
    if not changes:
        raise NoFixError("an operand may guard the next, or has an effect")
    yield Draft("evaluate every operand, and branch once", changes, is_safe=joiner.is_safe and flow.is_plain)


class _Joiner:
    def __init__(self, flow: CudaFlow) -> None:
        self._code = flow.code
        self._operands = Operands(flow)
        self._names = flow.names
        self.is_safe = True
        """Of all that `text` has joined."""

    def text(self, node: Node) -> str:
        """Returns the expression with its chains joined. All between the operands stays as it is written."""
        code, chain = self._code, unwrapped(node)
        if not (operator := joining_operator(code, chain)):
            return code.text(node)
        parts, tokens = _flattened(code, chain, operator)
        described = [self._describe(part) for part in parts]
        texts, signs = [self.text(part) for part in parts], [code.text(token) for token in tokens]
        runs = joinable_runs(described)
        for run in (run for run in runs if len(run) > 1):
            self.is_safe = self.is_safe and is_safe_to_join(described[run.start : run.stop])
            for position in run:
                texts[position] = self._as_boolean(parts[position], texts[position])
            signs[run.start : run.stop - 1] = [operator] * (len(run) - 1)
            if len(runs) > 1:
                texts[run[0]] = f"({texts[run[0]]}"
                texts[run[-1]] += ")"
        written, done = "", node.start_byte
        for piece, text in sorted(zip(parts + tokens, texts + signs, strict=True), key=lambda pair: pair[0].start_byte):
            written += code.file.text[done : piece.start_byte] + text
            done = piece.end_byte
        return written + code.file.text[done : node.end_byte]

    def _as_boolean(self, node: Node, text: str) -> str:
        if not self._operands.is_boolean(unwrapped(node)):
            return f"({text} != 0)"
        return f"({text})" if node.type in ("binary_expression", "unary_expression") else text

    def _describe(self, node: Node) -> Operand:
        # `x & 1 != 0` would bind otherwise, and an unknown type may have no `!=`.
        is_a_number = self._names.scalar(node) is not None and node.type != "binary_expression"
        has_truth = is_a_number or self._operands.is_boolean(unwrapped(node))
        return self._operands.describe(node) if has_truth else Operand(is_pure=False)


def _flattened(code: CudaCode, chain: Node, operator: str) -> tuple[list[Node], list[Node]]:
    """Returns the operands of `a && b && c`, and the tokens between them."""
    parts: list[Node] = []
    tokens: list[Node] = []
    while joining_operator(code, chain) == operator and (token := chain.child_by_field_name("operator")):
        chain, right = operands(chain)
        parts.insert(0, right)
        tokens.insert(0, token)
    return [chain, *parts], tokens


def _takes_an_int(flow: CudaFlow, chain: Node) -> bool:
    """`&` gives an `int` where `&&` gave a `bool`, which `auto`, an overload or a template would notice."""
    code, user = flow.code, holder(chain)
    match user.type:
        case "condition_clause":
            return True
        case "unary_expression":
            return code.field(user, "operator") == "!"
        case "conditional_expression":
            return unwrapped(operands(user)[0]) == chain
        case "assignment_expression":
            return flow.names.scalar(operands(user)[0]) is not None
        case "init_declarator":
            return scalar_named(code.field(user.parent, "type")) is not None
    return False
