"""The arrays of addresses in which `cudaLaunchKernel` and its kin take a kernel's arguments.

    void* arguments[] = {&data, &n};

Taking an address lets a variable escape, except into such an array: the runtime only reads through it.
"""

import re

from tree_sitter import Node

from ptxlint.source.syntax import SyntaxTree, ancestors, declared_name, operands

TAKES_AN_ARRAY = re.compile(r"(?:::)?cudaLaunch(?:Kernel|KernelExC|CooperativeKernel)\b")
_CAST = re.compile(r"(?:static|reinterpret|const)_cast\b")


class ArgumentArrays:
    def __init__(self, tree: SyntaxTree) -> None:
        self._tree = tree
        self._verdicts: dict[tuple[str, int], bool] = {}

    def is_one(self, name: Node | None) -> bool:
        """Whether its function declares an array of this name, and only fills it and gives it to launches."""
        function = name and next((each for each in ancestors(name) if each.type == "function_definition"), None)
        if function is None or self._tree.data.find(b"cudaLaunch", *function.byte_range) < 0:
            return False
        key = self._tree.text(name), function.start_byte
        if key not in self._verdicts:
            pattern = re.compile(rb"\b%b\b" % re.escape(key[0].encode()))
            spans = (match.span() for match in pattern.finditer(self._tree.data, *function.byte_range))
            mentions = (function.descendant_for_byte_range(*span) for span in spans)
            roles = {self._role(mention) for mention in mentions if mention and mention.type == "identifier"}
            self._verdicts[key] = roles - {"filled"} == {"declared", "launched"}
        return self._verdicts[key]

    def holds(self, address: Node) -> bool:
        """Whether `address`, as `&n`, goes straight into such an array."""
        parent = self.with_casts(address).parent
        if parent is not None and parent.type == "initializer_list":
            declarator = parent.parent
            return bool(declarator and declarator.type == "init_declarator" and self.is_one(declared_name(declarator)))
        is_assigned = parent is not None and parent.type == "assignment_expression"
        return is_assigned and self.is_one(subscripted(parent and parent.child_by_field_name("left")))

    def target(self, item: Node) -> Node | None:
        """The `n` of `(void*)&n`."""
        while item.type == "parenthesized_expression" or self._is_cast(item):
            is_call = item.type == "call_expression"
            item = (operands(operands(item)[-1]) or [item.children[0]])[-1] if is_call else operands(item)[-1]
        is_address = item.type == "pointer_expression" and self._tree.text(item).startswith("&")
        name = item.child_by_field_name("argument") if is_address else None
        return name if name is not None and name.type in ("identifier", "qualified_identifier") else None

    def _role(self, mention: Node) -> str:
        parent = mention.parent
        if is_filled(mention):
            return "filled"
        if parent is not None and parent.type == "field_expression" and self._tree.text(parent).endswith(".data"):
            mention = parent.parent or mention
        items = self.with_casts(mention).parent
        if items is not None and items.type == "argument_list" and items.parent is not None:
            return "launched" if TAKES_AN_ARRAY.match(self._tree.text(items.parent)) else "other"
        declaration = next((each for each in ancestors(mention) if each.type == "declaration"), None)
        declarators = declaration.children_by_field_name("declarator") if declaration else ()
        return "declared" if mention in map(declared_name, declarators) else "other"

    def with_casts(self, node: Node) -> Node:
        while (parent := node.parent) is not None:
            outer = parent.parent if parent.type == "argument_list" else parent
            if outer is None or not (outer.type == "parenthesized_expression" or self._is_cast(outer)):
                break
            node = outer
        return node

    def _is_cast(self, node: Node) -> bool:
        is_named_cast = node.type == "call_expression" and _CAST.match(self._tree.text(node)) is not None
        return node.type == "cast_expression" or is_named_cast


def subscripted(node: Node | None) -> Node | None:
    """The `a` of `a[i]`."""
    return node.child_by_field_name("argument") if node and node.type == "subscript_expression" else None


def is_filled(name: Node) -> bool:
    """Whether it is the `a` of `a[i] = x`."""
    statement = name.parent and name.parent.parent
    is_assignment = statement is not None and statement.type == "assignment_expression"
    return is_assignment and subscripted(statement and statement.child_by_field_name("left")) == name
