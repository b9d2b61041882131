"""CUDA C++ under repair: its tree, and the few kinds of change that fixers make to it."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property

from tree_sitter import Node

from ptxlint.core.finding import Frame
from ptxlint.fix.text import Change, SourceFile
from ptxlint.source.syntax import DIRECTIVE, SyntaxTree, ancestors, declared_name, descendants, operands

STATEMENT_LISTS = frozenset(
    {"compound_statement", "case_statement", "preproc_if", "preproc_ifdef", "preproc_elif", "preproc_else"}
)
CONTROL_STATEMENTS = frozenset(
    {"if_statement", "else_clause", "for_statement", "for_range_loop", "while_statement", "do_statement"}
    | {"switch_statement", "labeled_statement"}
)
_HOLDERS = STATEMENT_LISTS | CONTROL_STATEMENTS | {"translation_unit", "declaration_list", "function_definition"}
_TIGHT = frozenset(
    {"identifier", "number_literal", "parenthesized_expression"}
    | {"call_expression", "subscript_expression", "field_expression"}
)
_DECLARATIONS = ("declaration", "parameter_declaration", "optional_parameter_declaration")
_UNROLL = re.compile(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+(?:no)?unroll\b[ \t\w()]*(?=\r?$|/[/*])")
"""The grammar has no place for it between a loop's head and a body without braces."""
_ARM = re.compile(r"(?m)^[ \t]*#[ \t]*(?:if|el|endif)")


class CudaCode:
    """Offsets in the tree are those of the file."""

    def __init__(
        self, file: SourceFile, code: str | None = None, *, has_lines: bool = True, doubles_braces: bool = False
    ) -> None:
        """For a string, `code` is the file with all else blanked. `has_lines` says if a line may be broken there."""
        self.file = file
        self.tree = SyntaxTree(_UNROLL.sub(lambda pragma: " " * len(pragma[0]), file.plain if code is None else code))
        self.has_lines = has_lines
        self.braces = ("{{", "}}") if doubles_braces else ("{", "}")
        self._declared_in = cache(self._declarations)
        self._words = cache(lambda node: [self.text(token) for token in self.tree.tokens(*node.byte_range)])

    @cached_property
    def bare(self) -> str:
        """The code with comments and literals blanked."""
        data = bytearray(self.tree.data)
        for start, end, _ in self.tree.comments_and_literals():
            data[start:end] = re.sub(rb"[^\n]", b" ", bytes(data[start:end]))
        return data.decode()

    @cached_property
    def comments(self) -> list[tuple[int, int]]:
        """The start and the end of each."""
        return [(start, end) for start, end, is_comment in self.tree.comments_and_literals() if is_comment]

    @cached_property
    def without_directives(self) -> str:
        """`bare`, with the code of every `#if` arm."""
        return DIRECTIVE.sub(lambda directive: re.sub(r"[^\n]", " ", directive[0]), self.bare)

    def splits_a_statement(self, node: Node) -> bool:
        """True if an `#if` arm in it starts or ends within a statement, so that builds differ in what governs what."""
        code = self.without_directives
        edges = (arm.start() for arm in _ARM.finditer(self.bare, *node.byte_range))
        return any(not self.follows_a_statement(edge) or re.match(r"\s*else\b", code[edge:]) for edge in edges)

    def follows_a_statement(self, offset: int) -> bool:
        """False after the head of an `if` or a loop, which a macro or an `#if` may hide from the tree."""
        return self.code_before(offset)[-1:] in ("", ";", "{", "}", ":")

    def code_before(self, offset: int) -> str:
        """Up to its last token, so without the comments and directives that follow that."""
        return self.without_directives[:offset].rstrip()

    def has_placeholder(self, node: Node) -> bool:
        """True if Python fills in some of it."""
        pairs = zip(self.bare[node.start_byte : node.end_byte], self.text(node), strict=True)
        return any(seen == "_" != written and written.isascii() for seen, written in pairs)

    def drops_a_comment(self, changes: Iterable[Change]) -> bool:
        return any(
            change.start <= start < change.end and self.file.text[start:end].rstrip() not in change.text
            for change in changes
            if change.file is self.file
            for start, end in self.comments
        )

    def text(self, node: Node | None) -> str:
        """As it is written, so that it can be written elsewhere."""
        return self.file.text[node.start_byte : node.end_byte] if node else ""

    def field(self, node: Node | None, name: str) -> str:
        return self.text(node.child_by_field_name(name)) if node else ""

    def is_same(self, one: Node, other: Node) -> bool:
        return self._words(one) == self._words(other)

    def mentions(self, name: str, scope: Node | None = None) -> Iterator[Node]:
        """Found in the text, so that none hides in a part that did not parse."""
        start, end = scope.byte_range if scope else (0, len(self.bare))
        for match in re.compile(rf"\b{re.escape(name)}\b").finditer(self.bare, start, end):
            yield self.tree.root.descendant_for_byte_range(*match.span()) or self.tree.root

    def parts_on(self, line: int) -> list[Node]:
        """The simple statements, and the conditions and loop heads, that have code on a line."""
        tokens = self.tree.tokens(*self.file.line_span(line))
        parts = (part_around(token) for token in tokens if token.type != "comment")
        return list(dict.fromkeys(part for part in parts if part.is_named and not part.has_error))

    def parts_at(self, frame: Frame) -> list[Node]:
        """Those on its line, or the one at its column if it has one."""
        parts, offset = self.parts_on(frame.line), self.file.offset(frame.line, frame.column - 1)
        if not frame.column:
            return parts
        around = [part for part in parts if part.start_byte <= offset < part.end_byte]
        return around[-1:] or [part for part in parts if part.start_byte > offset][:1] or parts

    def found_on(self, line: int, types: Collection[str]) -> Iterator[Node]:
        return (node for part in self.parts_on(line) for node in descendants(part, types))

    def calls_on(self, line: int, names: Collection[str]) -> Iterator[tuple[Node, list[Node]]]:
        """Each call of one of these functions, with its arguments."""
        for call in self.found_on(line, {"call_expression"}):
            if self.field(call, "function") in names:
                yield call, operands(call.child_by_field_name("arguments"))

    def function_at(self, line: int) -> Node | None:
        tokens = self.tree.tokens(*self.file.line_span(line))
        return next(filter(None, map(function_around, tokens)), None)

    def declaration_of(self, use: Node) -> tuple[Node, Node] | None:
        """The declaration and the declarator that a name means, from the scopes around it."""
        name = self.text(use)
        for scope in ancestors(use):
            for declaration, declarator in self._declared_in(scope).get(name, ()):
                if declaration.start_byte <= use.start_byte:
                    return declaration, declarator
        return None

    def _declarations(self, scope: Node) -> dict[str, list[tuple[Node, Node]]]:
        """Returns the declarations and declarators that stand directly in a scope, by name, the last first."""
        found: dict[str, list[tuple[Node, Node]]] = {}
        for declaration in reversed(parameters(scope) if scope.type == "function_definition" else operands(scope)):
            if declaration.type in _DECLARATIONS:
                for declarator in declaration.children_by_field_name("declarator"):
                    found.setdefault(self.text(declared_name(declarator)), []).append((declaration, declarator))
        return found

    def replace(self, node: Node, text: str) -> Change:
        return Change(self.file, node.start_byte, node.end_byte, text)

    def insert(self, offset: int, text: str) -> Change:
        return Change(self.file, offset, offset, text)

    def as_operand(self, node: Node) -> str:
        """In parentheses, unless it binds more tightly than any binary operator."""
        may_be_any_text = node.type == "identifier" and self.has_placeholder(node)
        is_tight = node.type in _TIGHT and not may_be_any_text
        return self.text(node) if is_tight else f"({self.text(node)})"


def function_around(node: Node) -> Node | None:
    return next((each for each in ancestors(node) if each.type == "function_definition"), None)


def parameters(function: Node) -> list[Node]:
    declarator = function.child_by_field_name("declarator")
    return operands(declarator and next(descendants(declarator, {"parameter_list"}), None))


def unwrapped(node: Node) -> Node:
    """Without the parentheses around it."""
    while node.type == "parenthesized_expression" and len(operands(node)) == 1:
        node = operands(node)[0]
    return node


def is_whole_value(node: Node) -> bool:
    """True if it has parentheses, or is all that a statement assigns or returns. A macro's argument is neither."""
    parent = node.parent
    if parent is not None and parent.type == "assignment_expression":
        return parent.parent is not None and parent.parent.type == "expression_statement"
    return parent is not None and parent.type in ("parenthesized_expression", "init_declarator", "return_statement")


def holder(node: Node) -> Node:
    """The nearest node above that is more than parentheses."""
    return next((each for each in ancestors(node) if each.type != "parenthesized_expression"), node)


def part_around(node: Node) -> Node:
    """The simple statement, condition or loop head that holds a node, or else the node itself."""
    while node.parent is not None and node.parent.type not in _HOLDERS:
        node = node.parent
    return node
