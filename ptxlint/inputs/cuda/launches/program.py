"""An index of the user's preprocessed code: what is declared outside functions, and what a name means in a scope."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial

from tree_sitter import Node

from ptxlint.inputs.cuda.launches.types import builtin_type
from ptxlint.source.syntax import LOOPS, SyntaxTree, ancestors, declared_name, descendants, operands

Scope = tuple[str, ...]

_CLASSES = ("struct_specifier", "class_specifier", "union_specifier")
_LAUNCH = re.compile(rb"<<\s*<|\bcudaLaunch")
_WORD = re.compile(rb"[A-Za-z_]\w*")
_CALLED = re.compile(rb"\b(\w++)\s*+(?=(?:<[^;(){}]{0,200}>\s*)?\()")
_IN_PARENTHESES = rb"\(\s*[A-Za-z_]\w*\s*\)(?=\s*[-+*&(])"
_MAY_BE_CONSTRUCTED = rb"[\w>]\s+\w+\s*\((?=\s*[A-Za-z_])"


@dataclass(frozen=True, eq=False)
class Declared:
    """A function, variable, type or enumerator that is declared outside any function."""

    name: str
    """With its namespaces and classes, but no anonymous ones."""
    scope: Scope
    node: Node
    """The whole definition or declaration."""
    declarator: Node | None
    templates: tuple[Node, ...]
    """The parameter lists of the templates around it."""
    is_member: bool
    is_internal: bool
    """No other file can name it, or each has its own copy."""

    @property
    def base_name(self) -> str:
        return self.name.rpartition("::")[2]

    @cached_property
    def parameters(self) -> list[Node] | None:
        """None if it is not a function."""
        function = function_declarator(self.declarator)
        if function is None or self.node.type == "type_definition":
            return None
        return [each for each in operands(function.child_by_field_name("parameters")) if each.text != b"void"]

    @property
    def body(self) -> Node | None:
        return self.node.child_by_field_name("body") if self.node.type == "function_definition" else None

    @property
    def never_returns(self) -> bool:
        head = (self.node.text or b"").partition(b"{")[0]
        return b"noreturn" in head

    @cached_property
    def is_kernel(self) -> bool:
        return has_word(self.node, "__global__")


class Program:
    def __init__(self, text: str) -> None:
        self.declared: dict[str, list[Declared]] = {}
        self._used_namespaces: set[str] = set()
        self._used_names: dict[str, str] = {}
        self._ordered_operands: dict[Declared, frozenset[str]] = {}
        self._as_written = SyntaxTree(text)
        self.tree = _disambiguated(self._as_written)
        self._index(self.tree.root, (), (), is_member=False, is_internal=False)
        self.all = [each for group in self.declared.values() for each in group]
        self.functions = sorted((each for each in self.all if each.body), key=lambda each: each.node.start_byte)
        self.kernel_names = {each.name for each in self.all if each.is_kernel}
        # A constructor hides nothing.
        self._members = {each.base_name for each in self.all if each.is_member and (each.base_name,) != each.scope[-1:]}

    def look_up(self, name: str, scope: Scope, *, in_class: bool = False) -> list[Declared]:
        """The user's declarations that the name means; none if it is a library's, or if that is in doubt."""
        if name.startswith("::"):
            name, scope = name[2:], ()
        for depth in range(len(scope), -1, -1):
            if found := self.declared.get("::".join((*scope[:depth], name))):
                # A base class may have a member of this name.
                return [] if in_class and name in self._members and not found[0].is_member else found
        prefixes = {
            "::".join((*scope[:depth], each)) for each in self._used_namespaces for depth in range(len(scope) + 1)
        }
        names = {self._used_names.get(name, ""), *(f"{prefix}::{name}" for prefix in prefixes)} & self.declared.keys()
        return self.declared[names.pop()] if len(names) == 1 else []

    def has_braces(self, initialiser: Node) -> bool:
        """True if the user wrote them: the tree also has braces for the parentheses of `dim3 block(n)`."""
        return self._as_written.data.startswith(b"{", initialiser.start_byte)

    def has_caller(self, function: Declared) -> bool:
        """True if another host function of the file may call it. The bindings of a Python module do not."""
        return any(caller is not function for caller in self._callers.get(function.base_name.encode(), ()))

    @cached_property
    def _callers(self) -> dict[bytes, list[Declared]]:
        callers: dict[bytes, list[Declared]] = {}
        for function in self.functions:
            for name in set(_CALLED.findall(self._body_text(function))):
                callers.setdefault(name, []).append(function)
        return callers

    def ordered_operands(self, function: Declared) -> frozenset[str]:
        """The text of what the function tests with `<` or `>`: not against 0 or 1, and not to end a loop."""
        if function not in self._ordered_operands:
            found: set[str] = set()
            for node in descendants(function.node, {"binary_expression"}):
                if self.tree.text(node.child_by_field_name("operator")) in ("<", "<=", ">", ">="):
                    sides = set(map(self.tree.text, operands(node)))
                    if sides.isdisjoint({"0", "1"}) and not _is_loop_test(node):
                        found |= sides
            self._ordered_operands[function] = frozenset(found)
        return self._ordered_operands[function]

    @cached_property
    def launchers(self) -> set[Declared]:
        """The functions that name a kernel or launch one, or that name such a function."""
        found: set[Declared] = set()
        names = {name.rpartition("::")[2].encode() for name in self.kernel_names}
        while more := [
            each
            for each in self.functions
            if each not in found and (not names.isdisjoint(self.words[each]) or _LAUNCH.search(self._body_text(each)))
        ]:
            found.update(more)
            names.update(each.base_name.encode() for each in more)
        return found

    @cached_property
    def words(self) -> dict[Declared, frozenset[bytes]]:
        """Of each function's body."""
        return {each: frozenset(_WORD.findall(self._body_text(each))) for each in self.functions}

    @cached_property
    def is_whole(self) -> bool:
        """True if there is a `main` and nothing for another file to define, so no other code can change the data."""
        defined = {each.base_name for each in self.functions}
        return "main" in defined and not any(
            has_word(each.node, "extern") if each.parameters is None else each.base_name not in defined
            for each in self.all
            if not has_word(each.node, "__shared__")
        )

    def _body_text(self, function: Declared) -> bytes:
        return self.tree.data[slice(*function.body.byte_range)] if function.body else b""

    def _index(
        self, node: Node, scope: Scope, templates: tuple[Node, ...], *, is_member: bool, is_internal: bool
    ) -> None:
        def declare(name: str, whole: Node, declarator: Node | None, within: Scope = ()) -> None:
            *outer, last = re.sub(r"<.*>|\s", "", name).split("::")
            inner = (*scope, *within, *outer)
            is_own_copy = is_internal or has_word(whole, "inline") or (has_word(whole, "static") and not is_member)
            in_class = is_member or any(each.node.type in _CLASSES for each in self.look_up("::".join(outer), scope))
            declared = Declared("::".join((*inner, last)), inner, whole, declarator, templates, in_class, is_own_copy)
            self.declared.setdefault(declared.name, []).append(declared)

        name, body = self.tree.text(node.child_by_field_name("name")), node.child_by_field_name("body")
        children = operands(node)
        if node.type == "namespace_definition":
            scope, is_internal = (*scope, *re.findall(r"\w+", name)), is_internal or not name
            if has_word(node, "inline"):
                self._used_namespaces.add("::".join(scope))
            children = operands(body)
        elif node.type == "template_declaration":
            templates, children = (*templates, children[0]), children[1:]
        elif node.type in _CLASSES:
            if name and body:
                declare(name, node, None)
            scope, is_member, children = (*scope, re.sub(r"<.*", "", name) or "?"), True, operands(body)
        elif node.type == "enum_specifier":
            if name and body:
                declare(name, node, None)
            is_scoped = has_word(node, "class") or has_word(node, "struct")
            for each in operands(body):
                for within in [(name,)] * bool(name) + [()] * (not is_scoped):
                    declare(self.tree.text(each.child_by_field_name("name")), each, None, within)
            return
        elif node.type == "using_declaration":
            used = self.tree.text(children[-1]).removeprefix("::")
            if has_word(node, "namespace"):
                self._used_namespaces.add(used)
            else:
                self._used_names[used.rpartition("::")[2]] = used
            return
        elif node.type == "alias_declaration":
            declare(name, node, None)
            return
        elif node.type in ("function_definition", "declaration", "field_declaration", "type_definition"):
            for declarator in node.children_by_field_name("declarator"):
                declare(self.tree.text(declared_name(declarator)), node, declarator)
            children = node.children_by_field_name("type")
        elif node.type not in ("translation_unit", "linkage_specification", "declaration_list", "ERROR"):
            return
        for child in children:
            self._index(child, scope, templates, is_member=is_member, is_internal=is_internal)


def has_word(declaration: Node, word: str) -> bool:
    """Whether a keyword, such as `static` or `const`, stands among the declaration's own specifiers."""
    return any(child.child_count <= 1 and child.text == word.encode() for child in declaration.children)


def declarator_layers(declarator: Node | None) -> Iterator[Node]:
    """From the outside in: the initialiser, pointers, references, arrays and parameter lists around a name."""
    while declarator is not None and declarator.type.endswith("_declarator"):
        yield declarator
        declarator = declarator.child_by_field_name("declarator") or next(iter(operands(declarator)), None)


def function_declarator(declarator: Node | None) -> Node | None:
    """None for a pointer to a function."""
    layers = list(declarator_layers(declarator))
    return layers[-1] if layers and layers[-1].type == "function_declarator" else None


def _is_loop_test(node: Node) -> bool:
    tests = (loop.child_by_field_name("condition") for loop in ancestors(node) if loop.type in LOOPS)
    return any(test and test.start_byte <= node.start_byte < test.end_byte for test in tests)


def _disambiguated(tree: SyntaxTree) -> SyntaxTree:
    """Settles what a grammar cannot: `dim3 block(n);` declares no function, and `(n) - 1` is no cast."""
    data = bytearray(tree.data)
    for match in re.finditer(_MAY_BE_CONSTRUCTED, tree.data):
        node = tree.root.descendant_for_byte_range(match.end() - 1, match.end())
        declaration = _local_declaration(node.parent) if node and node.parent else None
        for declarator in declaration.children_by_field_name("declarator") if declaration else ():
            parameters = declarator.child_by_field_name("parameters")
            if parameters and operands(parameters) and not any(map(_is_parameter, operands(parameters))):
                data[parameters.start_byte], data[parameters.end_byte - 1] = b"{}"
    is_variable = cache(partial(_is_only_a_variable, tree))
    for node in tree.nodes_at(_IN_PARENTHESES):
        type = node.child_by_field_name("type") if node.type == "cast_expression" else None
        if type and is_variable(tree.text(type)):
            data[node.start_byte] = data[tree.data.index(b")", type.end_byte)] = ord(" ")
    return tree if data == tree.data else SyntaxTree(data.decode())


def _is_only_a_variable(tree: SyntaxTree, spelling: str) -> bool:
    name = re.escape(spelling)
    as_type = rf"\b(?:typename|class|struct|using|enum)\s+{name}\b|\btypedef\b[^;]*\b{name}\s*;"
    as_variable = rf"\b(?:int|unsigned|long|size_t|u?int\d+_t|auto)\s+(?:\w+\s*(?:=[^,;]*)?,\s*)*{name}\b"
    if builtin_type(name) or not re.search(as_variable.encode(), tree.data):
        return False
    return not re.search(as_type.encode(), tree.data)


def _local_declaration(arguments: Node) -> Node | None:
    declaration = arguments.parent.parent if arguments.parent else None
    if declaration is None or declaration.type != "declaration":
        return None
    return declaration if any(each.type == "compound_statement" for each in ancestors(declaration)) else None


def _is_parameter(node: Node) -> bool:
    """As `int` and `T n` are, and `n` and `n * m` may not be."""
    type, declarator = map(node.child_by_field_name, ("type", "declarator"))
    is_cast = declarator is not None and "(" in (declarator.text or b"").decode()
    return bool(declarator and declarator.type == "identifier") or bool(
        type and type.type == "primitive_type" and not is_cast
    )
