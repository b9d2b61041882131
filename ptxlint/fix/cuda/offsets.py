"""Whether widening leaves every result as it was, but for an offset that overflowed.

Two things can go wrong. The code may want its 32 bits, as a hash does, or a guard that takes -1 for a huge number.
Or a part that stays narrow may have wrapped, and counted on the sum to wrap back: `row * width + (threadIdx.x - 1)`.
So the sum, and each variable made from it, may only be an offset or be tested against a bound, and no part that stays
narrow may be an unsigned number that could stand for a negative one.
"""

from collections.abc import Sequence

from tree_sitter import Node

from ptxlint.fix.cuda.code import CudaCode, holder, unwrapped
from ptxlint.fix.cuda.flow import CudaFlow
from ptxlint.fix.cuda.names import COMPARISONS, UNSIGNED, Variable
from ptxlint.fix.proof.terms import Op, has_hash_multiplier, value_of
from ptxlint.fix.text import Change
from ptxlint.source.syntax import declared_name, descendants, operands

_NEVER_NEGATIVE = {Op.NUMBER, Op.THREAD, Op.BLOCK, Op.EXTENT, Op.ADD, Op.MULTIPLY, Op.DIVIDE, Op.REMAINDER, Op.MASK}


def is_arithmetic(code: CudaCode, node: Node) -> bool:
    return node.type == "binary_expression" and code.field(node, "operator") in ("+", "-", "*")


def sum_around(code: CudaCode, node: Node) -> Node:
    while is_arithmetic(code, holder(node)):
        node = holder(node)
    return node


def keeps_every_offset(flow: CudaFlow, totals: Sequence[Node], changes: Sequence[Change]) -> bool:
    """`changes` are the casts in those sums, and the new types of the variables that hold them."""
    if not flow.is_plain or flow.code.has_placeholder(flow.body):
        return False
    if _are_guarded_in_32_bits(flow, totals) or any(has_hash_multiplier(flow.term(total)) for total in totals):
        return False
    return all(_Widening(flow, changes, total).is_sound(total) for total in totals)


def _are_guarded_in_32_bits(flow: CudaFlow, totals: Sequence[Node]) -> bool:
    """A test that computes the product again would still wrap, and let the wide offset out of its array."""
    code = flow.code

    def products(scope: Node) -> list[Node]:
        return [each for each in descendants(scope, {"binary_expression"}) if code.field(each, "operator") == "*"]

    tested = [it for it in products(flow.body) if code.field(holder(sum_around(code, it)), "operator") in COMPARISONS]
    return any(code.is_same(one, other) for total in totals for one in products(total) for other in tested)


class _Widening:
    def __init__(self, flow: CudaFlow, changes: Sequence[Change], total: Node) -> None:
        self._flow, self._code, self._names = flow, flow.code, flow.names
        self._casts = {change.start for change in changes if change.start == change.end}
        self._retyped = {change.start for change in changes if change.start != change.end}
        self._followed: set[Variable] = set()
        # A key that is loaded, multiplied and then tested is a hash, even with no remainder in sight.
        self._may_want_to_wrap = Op.UNKNOWN in flow.sources([flow.term(total)]) or any(
            descendants(total, {"subscript_expression"})
        )

    def is_sound(self, total: Node) -> bool:
        """For a sum that is widened, or that holds a variable that is."""
        user, operator = holder(total), self._code.field(holder(total), "operator")
        if self._names.is_in_a_macro(total) or not self._has_sound_parts(total):
            return False
        match user.type:
            case "subscript_argument_list":
                return user.parent is not None and self._is_pointer(operands(user.parent)[0])
            case "init_declarator":
                return self._goes_to(declared_name(user), total)
            case "assignment_expression" if operator in ("=", "+="):
                is_alone = holder(user).type in ("expression_statement", "for_statement")
                return is_alone and self._goes_to(unwrapped(operands(user)[0]), total)
            case "binary_expression" if operator in ("<", "<=", ">", ">="):
                return self._compares_alike(total, next(it for it in map(unwrapped, operands(user)) if it != total))
        return self._is_pointer(total)

    def _goes_to(self, name: Node | None, total: Node) -> bool:
        variable = name and self._names.variable(name)
        if name is None or variable is None or variable.is_reference:
            return False
        if variable.depth:
            return self._is_pointer(name)
        kind = self._names.scalar(name)
        if kind is None or not kind.is_integer or not self._is_wide(name):
            return False
        # A negative sum that was unsigned came out huge, and would now come out negative.
        if kind.kind == "signed" and kind.bits == 64 and self._names.scalar(total) == UNSIGNED:
            self._may_want_to_wrap = self._may_want_to_wrap or not self._is_never_negative(total)
        if variable in self._followed:
            return True
        self._followed.add(variable)
        if variable.first_value and not self._has_sound_parts(variable.first_value):
            return False
        return not self._flow.is_named_by_a_macro(variable) and all(map(self._is_sound_use, self._flow.uses(variable)))

    def _is_sound_use(self, use: Node) -> bool:
        user = holder(use)
        if user.type == "update_expression":
            return holder(user).type in ("expression_statement", "for_statement")
        if user.type == "assignment_expression" and unwrapped(operands(user)[0]) == use:
            return self.is_sound(unwrapped(operands(user)[-1]))
        return self.is_sound(sum_around(self._code, use))

    def _compares_alike(self, total: Node, bound: Node) -> bool:
        """A test against a number, as `at < 0` is, may be there to catch the overflow."""
        own, other = self._names.scalar(total), self._names.scalar(bound)
        if own is None or other is None or not other.is_integer:
            return False
        if self._may_want_to_wrap or bound.type == "number_literal":
            return False
        # The end of a row wraps with its start, and must be widened with it.
        if not self._is_wide(bound) and Op.BLOCK in self._flow.sources([self._flow.term(bound)]):
            return False
        return own != UNSIGNED and (other != UNSIGNED or own.bits == 64)

    def _has_sound_parts(self, node: Node) -> bool:
        node = unwrapped(node)
        kind = self._names.scalar(node)
        if is_arithmetic(self._code, node) and (self._is_wide(node) or kind is None):
            return all(map(self._has_sound_parts, operands(node)))
        if kind is None:
            return self._is_pointer(node)
        return kind.is_integer and (kind != UNSIGNED or self._is_never_negative(node))

    def _is_never_negative(self, node: Node) -> bool:
        parts = list(self._flow.term(node).parts())
        return all(part.op in _NEVER_NEGATIVE and (value_of(part) or 0) >= 0 for part in parts)

    def _is_wide(self, node: Node) -> bool:
        """After the changes."""
        node = unwrapped(node)
        if is_arithmetic(self._code, node):
            return any(map(self._is_wide, operands(node)))
        kind, variable = self._names.scalar(node), self._names.variable(node)
        written = variable and variable.declaration.child_by_field_name("type")
        is_retyped = written is not None and written.start_byte in self._retyped
        return node.start_byte in self._casts or is_retyped or (kind is not None and kind.bits == 64)

    def _is_pointer(self, node: Node) -> bool:
        node = unwrapped(node)
        if is_arithmetic(self._code, node):
            return sum(map(self._is_pointer, operands(node))) == 1
        variable = self._names.variable(node)
        return variable is not None and variable.depth > 0 and not variable.is_reference
