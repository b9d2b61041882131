"""What each mention of a variable may do to it. A mention that is not known to be harmless lets the variable escape."""

import re
from enum import Enum, auto

from tree_sitter import Node

from ptxlint.inputs.cuda.launches.argument_arrays import ArgumentArrays, is_filled
from ptxlint.inputs.cuda.launches.program import declarator_layers
from ptxlint.inputs.cuda.launches.types import builtin_type
from ptxlint.source.syntax import SyntaxTree, ancestors, operands

_READERS = frozenset(
    {"unary_expression", "sizeof_expression", "subscript_argument_list", "condition_clause", "kernel_call_syntax"}
    | {"expression_statement", "for_statement", "do_statement", "conditional_expression", "case_statement"}
    | {"lambda_capture_specifier", "template_argument_list", "decltype", "declaration", "parameter_declaration"}
    | {"optional_parameter_declaration", "enumerator", "for_range_loop", "subscript_expression", "call_expression"}
)
_BY_VALUE = re.compile(r"(?:static|reinterpret)_cast\s*<[^&]*|(?:std::|thrust::\w+_)?(?:vector|array)\s*<.*", re.DOTALL)
ALLOCATOR = re.compile(r"(?:::)?cuda(?:Malloc(?:Managed|Host|Async|FromPoolAsync)?|HostAlloc)(?:\s*<.*>)?")
"""Each takes the address of a pointer, and then a size in bytes."""
SCANNER = re.compile(r"(?:std)?(?:::)?[fs]?scanf")
_STANDARD_INPUT = re.compile(r"(?:std::)?cin\b")
_MUTATING_METHOD = (
    rb"\b%b\s*(?:\.|->)\s*(?!(?:sizes?|numel|length|strides?|dim|data|data_ptr|c?begin|c?end|empty|is_\w+|device"
    rb"|options|scalar_type|dtype|type|contiguous|packed_accessor\w*)\b)\w+\s*(?:<[^;()]*>\s*)?\("
)
_LIST = r"\s*\(((?:[^();{}]|\([^();{}]*\))*+)\)"
_ITEM = re.compile(r"(?:<[^<>]*>|\([^()]*\)|[^,])+")
_PARAMETER = re.compile(r"[\w>*&]\s+[*&]*\w|^\s*(?:\.\.\.|int|unsigned|size_t|float|double)\s*$|&\s*$")


class Use(Enum):
    READ = auto()
    WRITE = auto()
    ESCAPE = auto()
    """Other code may change it, at any time."""


class Uses:
    def __init__(self, tree: SyntaxTree, declarations: str) -> None:
        """`declarations` is all the preprocessed text, in which the libraries' functions are declared."""
        self._tree = tree
        self.argument_arrays = ArgumentArrays(tree)
        self._declarations = declarations
        self._changes: dict[tuple[str, int, int], list[tuple[int, Use]]] = {}
        self._parameter_lists: dict[str, list[list[str]]] = {}

    def changes(self, name: str, within: Node) -> list[tuple[int, Use]]:
        """The offset of each write or escape of any variable with this name."""
        key = (name, *within.byte_range)
        if key not in self._changes:
            mentions = re.compile(rb"\b%b\b" % re.escape(name.encode())).finditer(self._tree.data, *within.byte_range)
            nodes = (within.descendant_for_byte_range(*each.span()) for each in mentions)
            uses = ((node.start_byte, self._use(node)) for node in nodes if node and node.type.endswith("identifier"))
            self._changes[key] = [(offset, use) for offset, use in uses if use is not Use.READ]
        return self._changes[key]

    def is_stable(self, name: str, within: Node) -> bool:
        """True if no object of this name is assigned, escapes, or has a method called that may change it."""
        methods = re.compile(_MUTATING_METHOD % re.escape(name.encode()))
        return not self.changes(name, within) and not methods.search(self._tree.data, *within.byte_range)

    def is_extraction(self, node: Node) -> bool:
        """True for `cin >> n`."""
        is_shift = self._tree.text(node.child_by_field_name("operator")) == ">>"
        return is_shift and _STANDARD_INPUT.match(self._tree.text(node)) is not None

    def _is_filled_by_call(self, address: Node) -> bool:
        """True for the `&p` of `cudaMalloc(&p, size)` or of `scanf("%d", &p)`, which do not keep the address."""
        item = self.argument_arrays.with_casts(address)
        if item.parent is None or item.parent.type != "argument_list" or not self.argument_arrays.target(item):
            return False
        callee = self._callee(item.parent)
        return bool(SCANNER.fullmatch(callee) or (ALLOCATOR.fullmatch(callee) and item == operands(item.parent)[0]))

    def _use(self, node: Node) -> Use:
        if node.type == "field_identifier":
            return Use.READ
        if self.argument_arrays.is_one(node):
            return Use.WRITE if is_filled(node) else Use.READ
        is_pointed_at = False
        while (parent := node.parent) and _stands_for(parent, node):
            is_pointed_at |= self._tree.text(parent.child_by_field_name("operator")) == "->"
            node = parent
        if parent is None or parent.type == "ERROR":
            return Use.ESCAPE
        symbol = self._tree.text(parent.child_by_field_name("operator"))
        match parent.type:
            case "assignment_expression" if node == parent.child_by_field_name("right"):
                return Use.READ
            case "assignment_expression" | "update_expression":
                return _write_at(parent)
            case "pointer_expression" if self._is_filled_by_call(parent):
                return _write_at(parent)
            case "binary_expression" if node.type == "identifier" and self.is_extraction(parent):
                return _write_at(parent)
            case "binary_expression":
                left = operands(parent)[0]
                is_read = symbol != ">>" or node == left or left.type == "number_literal"  # Not `cin >> n`.
            case "pointer_expression":
                is_read = symbol == "*" or self._callee(parent.parent).startswith("cudaLaunchKernelEx")
                is_read = is_read or self.argument_arrays.holds(parent)
            case "cast_expression":
                is_read = "&" not in self._tree.text(parent.child_by_field_name("type"))
            case "init_declarator":
                is_read = node != parent.child_by_field_name("value") or not _is_reference(parent)
            case "return_statement":
                function = next((each for each in ancestors(parent) if each.type == "function_definition"), None)
                is_read = not (function and _is_reference(function.child_by_field_name("declarator")))
            case "argument_list" | "initializer_list" if parent.parent and parent.parent.type == "field_initializer":
                is_read = True
            case "argument_list" | "initializer_list":
                is_read = self._is_passed_by_value(parent, operands(parent).index(node))
            case other:
                is_read = other in _READERS or other.endswith("_declarator") or node.type == "type_identifier"
        # Whatever is done to `p->x`, `p` stays.
        return Use.READ if is_read or is_pointed_at else Use.ESCAPE

    def _callee(self, arguments: Node | None) -> str:
        """The function, or the type whose constructor, takes these arguments."""
        call = arguments.parent if arguments else None
        if call is None or (call.type == "init_declarator" and _is_reference(call)):
            return ""
        if call.type == "init_declarator" and call.parent:
            call = call.parent
        return self._tree.text(call.child_by_field_name("function") or call.child_by_field_name("type"))

    def _is_passed_by_value(self, arguments: Node, position: int) -> bool:
        callee, before = self._callee(arguments), arguments.prev_named_sibling
        if callee == "cudaLaunchKernelEx" and position > 0:
            return True
        if builtin_type(callee) or _BY_VALUE.fullmatch(callee) or (before and before.type == "kernel_call_syntax"):
            return True
        name = re.search(r"(\w+)\s*(?:<.*>)?$", callee, re.DOTALL)
        if name is None:
            return False
        if name[1] not in self._parameter_lists:
            lists = re.findall(rf"{name[1]}(?<!\w{name[1]}){_LIST}", self._declarations)
            self._parameter_lists[name[1]] = [_ITEM.findall(each) for each in set(lists)]
        # Calls are among these, and can only make the answer more careful.
        parameters = [
            each[min(position, len(each) - 1)].partition("=")[0]
            for each in self._parameter_lists[name[1]]
            if position < len(each) or (each and "..." in each[-1])
        ]
        is_declared = any(_PARAMETER.search(each) for each in parameters)
        return is_declared and not any(map(_may_change_argument, parameters))


def _may_change_argument(parameter: str) -> bool:
    is_reference_to_pointer = re.search(r"\*\s*&", parameter) is not None
    return is_reference_to_pointer or (re.search(r"[\w>]\s*&", parameter) is not None and "const" not in parameter)


def _write_at(node: Node) -> Use:
    is_deferred = any(outer.type == "lambda_expression" for outer in ancestors(node))
    return Use.ESCAPE if is_deferred else Use.WRITE


def _stands_for(parent: Node, node: Node) -> bool:
    """Whether changing `parent` changes `node`."""
    if parent.type == "conditional_expression":
        return node != parent.child_by_field_name("condition")
    return parent.type in ("parenthesized_expression", "field_expression", "qualified_identifier", "comma_expression")


def _is_reference(declarator: Node | None) -> bool:
    return any(each.type == "reference_declarator" for each in declarator_layers(declarator))
