"""One C, C++ or OpenCL text: the syntax on each line, and the macros and names that the text itself declares."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, dropwhile
from typing import TYPE_CHECKING, NamedTuple

from ptxlint.source.syntax import (
    LITERALS,
    LOOPS,
    SyntaxTree,
    ancestors,
    declared_name,
    one_byte_a_character,
    operands,
    parsed,
    word,
)

if TYPE_CHECKING:
    from tree_sitter import Node

HEADED_STATEMENTS = frozenset(("if_statement", "switch_statement", *LOOPS))
PARAMETERS = frozenset(("parameter_declaration", "optional_parameter_declaration"))
NAMES = frozenset(("identifier", "type_identifier", "field_identifier"))
_CONTAINERS = HEADED_STATEMENTS | {
    *("translation_unit", "declaration_list", "field_declaration_list", "compound_statement", "ERROR"),
    *("namespace_definition", "linkage_specification", "template_declaration", "function_definition"),
    *("else_clause", "case_statement", "labeled_statement", "attributed_statement"),
    *("preproc_if", "preproc_ifdef", "preproc_elif", "preproc_elifdef", "preproc_else"),
}
_DECLARATIONS = PARAMETERS | {"declaration", "field_declaration", "type_definition"}
_SCOPES = {"compound_statement", "for_statement", "field_declaration_list", "function_definition", "lambda_expression"}
_PARAMETER_SCOPES = _SCOPES | {"template_declaration", "declaration", "field_declaration"}
_LONGEST_DAMAGED_STATEMENT = 8
"""In lines. A longer one with a syntax error is more likely a whole function that a macro derailed."""


class Declaration(NamedTuple):
    name: "Node"
    declarator: "Node"
    """The name with all its pointers, extents and initialiser."""
    node: "Node"
    """The whole declaration."""

    @property
    def scope(self) -> "Node | None":
        """The block or function in which the name is visible; None for the rest of the file."""
        scopes = _PARAMETER_SCOPES if self.node.type in PARAMETERS else _SCOPES
        return next((outer for outer in ancestors(self.node) if outer.type in scopes), None)

    def is_visible_at(self, number: int) -> bool:
        scope = self.scope
        return self.name.start_point.row < number and (scope is None or number <= scope.end_point.row + 1)

    @property
    def wrappers(self) -> list["Node"]:
        """The declarators around the name, innermost first."""
        wrappers, node = [], self.name
        while node != self.declarator and node.parent is not None:
            node = node.parent
            wrappers.append(node)
        return wrappers


class CFile:
    """Offsets and columns count characters."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._declarations: dict[str, list[Declaration]] = {}
        self._expansions: dict[str, list[Node]] = {}

    @cached_property
    def tree(self) -> SyntaxTree:
        return parsed(one_byte_a_character(self._text))

    def text(self, node: "Node | None") -> str:
        """Returns a node of this file's own tree as it is written."""
        return self._text[node.start_byte : node.end_byte] if node else ""

    def statement_nodes(self, number: int) -> list["Node"]:
        """Returns, in order, every node and token of the statements on a line, and the blocks that they open."""
        start, end = self._extent(number)
        node = self.tree.root.descendant_for_byte_range(start, end) if start < end else None
        if node is None:
            return []
        while not _is_container(node) and node.parent is not None:
            if _is_container(node.parent) and not _is_in_head(node):
                break
            node = node.parent
        found, pending = [], [node]
        while pending:
            node = pending.pop()
            if node.type != "comment" and not node.is_missing:
                found.append(node)
            if node.type not in LITERALS:
                pending += reversed(_children_within(node, start, end) if _is_container(node) else node.children)
        return found

    def with_macros(self, nodes: Iterable["Node"]) -> list["Node"]:
        """Adds the nodes of every macro that these use, directly or not. Read those with `word`, not with `text`."""
        found, expanded = list(nodes), set[str]()
        for node in found if self._macros else ():
            if node.type in NAMES and (name := word(node)) in self._macros and name not in expanded:
                expanded.add(name)
                found += self._expansion(name)
        return found

    def macro_bodies(self, name: str) -> list[str]:
        """Returns one for each `#define` of the name."""
        return [self.text(macro.child_by_field_name("value")) for macro in self._macros.get(name, [])]

    def macro_parameters(self, name: str) -> list[str]:
        """Returns those of the name's first `#define`."""
        lists = (macro.child_by_field_name("parameters") for macro in self._macros.get(name, [])[:1])
        return [word(parameter) for parameters in lists for parameter in operands(parameters)]

    def functions(self, name: str) -> list["Node"]:
        """Returns the definitions of the functions that have this name."""
        uses = self.tree.nodes_at(rb"\b%b(?=\s*\()" % re.escape(one_byte_a_character(name)).encode())
        owners = (next(dropwhile(_is_declarator, ancestors(use)), None) for use in uses)
        return [owner for owner in owners if owner is not None and owner.type == "function_definition"]

    def declarations(self, name: str) -> list[Declaration]:
        """Returns those of variables, parameters and typedefs, in order."""
        if name not in self._declarations:
            uses = self.tree.nodes_at(rb"\b%b\b" % re.escape(one_byte_a_character(name)).encode())
            self._declarations[name] = list(filter(None, map(declaration_of, uses)))
        return self._declarations[name]

    @cached_property
    def arrays(self) -> list[Declaration]:
        """The variables that are declared as arrays, in order."""
        brackets = (node for node in self.tree.nodes_at(rb"\[") if node.type == "[")
        declarators = (node.parent for node in brackets if node.parent and node.parent.type == "array_declarator")
        names = dict.fromkeys(filter(None, map(declared_name, declarators)))
        declarations = filter(None, map(declaration_of, names))
        return [_past_unknown_specifier(found) for found in declarations if found.node.type == "declaration"]

    def specifiers(self, declaration: Declaration) -> set[str]:
        """Returns the words before the declarators, and those of their macros: the type, `static`, `__shared__`.

        They come from the text, since the tree lacks the words that the grammar does not know.
        """
        before, first = declaration.node.prev_sibling, declaration.node.child_by_field_name("declarator")
        start = before.end_byte if before else declaration.node.start_byte
        if before is None and declaration.node.parent == self.tree.root:
            start = 0
        end = (first or declaration.declarator).start_byte
        code = self._text[start:end]
        for comment in (token for token in self.tree.tokens(start, end) if token.type == "comment"):
            code = code.replace(self.text(comment), " ")
        words = set(code.split())
        return words.union(*(body.split() for name in words for body in self.macro_bodies(name)))

    def _extent(self, number: int) -> tuple[int, int]:
        """Returns the offsets of a line without the blanks around it."""
        if number >= len(self._line_starts):
            return 0, 0
        start, end = self._line_starts[number - 1 : number + 1]
        line = self._text[start:end]
        return start + len(line) - len(line.lstrip()), start + len(line.rstrip())

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self._text.split("\n"))]

    @cached_property
    def _macros(self) -> dict[str, list["Node"]]:
        macros = defaultdict(list)
        for directive in self.tree.nodes_at(rb"#[ \t]*define"):
            if directive.type == "#define" and (definition := directive.parent) is not None:
                macros[self.text(definition.child_by_field_name("name"))].append(definition)
        return dict(macros)

    def _expansion(self, name: str) -> list["Node"]:
        if name not in self._expansions:
            self._expansions[name] = [node for body in self.macro_bodies(name) for node in subtree(parse_macro(body))]
        return self._expansions[name]


def parse_macro(body: str) -> "Node":
    """Returns the body of a macro as the statements of a block."""
    return SyntaxTree("{" + body.replace("#", " ") + "\n;}").root


def subtree(node: "Node") -> Iterator["Node"]:
    """Yields the node, and the nodes and tokens inside it, in order. A literal is one token."""
    pending = [node]
    while pending:
        node = pending.pop()
        if node.type != "comment":
            yield node
        if node.type not in LITERALS:
            pending += reversed(node.children)


def declaration_of(name: "Node") -> Declaration | None:
    """Returns None where the name is only used."""
    declarator = name
    for outer in ancestors(name):
        if outer.type in _DECLARATIONS and declarator in outer.children_by_field_name("declarator"):
            return Declaration(name, declarator, outer)
        if outer.type == "alias_declaration" and outer.child_by_field_name("name") == name:
            return Declaration(name, name, outer)
        if not outer.type.endswith("_declarator") or declared_name(outer) != name:
            break
        declarator = outer
    return None


def _past_unknown_specifier(declaration: Declaration) -> Declaration:
    """In `SHARED float tile[4]` the parser takes the macro for the type, `float` for the name, and skips `tile`."""
    skipped = declaration.name.next_sibling
    if skipped is None or skipped.type != "ERROR" or not skipped.child_count or skipped.children[-1].type not in NAMES:
        return declaration
    return declaration._replace(name=skipped.children[-1])


def _is_declarator(node: "Node") -> bool:
    return node.type.endswith("_declarator")


def _is_container(node: "Node") -> bool:
    """True for a node of which a line takes only the children that it touches."""
    if node.type in _CONTAINERS:
        return True
    return node.has_error and node.end_point.row - node.start_point.row >= _LONGEST_DAMAGED_STATEMENT


def _is_in_head(node: "Node") -> bool:
    is_body = node.type.endswith("_statement") or node.type == "else_clause"
    return node.parent is not None and node.parent.type in HEADED_STATEMENTS and not is_body


def _children_within(node: "Node", start: int, end: int) -> list["Node"]:
    """A cursor skips to the first, where a list of all children would make long functions quadratic."""
    children = []
    cursor = node.walk()
    has_more = cursor.goto_first_child_for_byte(start) is not None
    while has_more and cursor.node is not None and cursor.node.start_byte < end:
        if cursor.node.end_byte > start:
            children.append(cursor.node)
        has_more = cursor.goto_next_sibling()
    return children
