"""Syntax trees of CUDA C++ and OpenCL C, by tree-sitter-cuda. Macros are not expanded.

The grammar lacks a few things that kernels often have. They are overwritten before parsing, so every offset and line
is still that of the text. Whatever else it cannot parse becomes an error node, and its tokens are still in the tree.
"""

import functools
import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from ptxlint.core.overlay import open_text

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

LITERALS = frozenset({"string_literal", "raw_string_literal", "char_literal"})
LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement")
NAMED_CASTS = ("static_cast", "reinterpret_cast", "const_cast")
DIRECTIVE = re.compile(r"(?m)^[ \t]*#(?:\\\r?\n|.)*")

_ARGUMENTS = rb"""\s*\((?:[^()"'/;]|/(?![/*])|\((?:[^()"';]|\([^()"';]*\))*\))*\)"""
_UNKNOWN_TO_THE_GRAMMAR = re.compile(
    rb"\b(?:__align__|__maxnreg__|__cluster_dims__|__block_size__)%b|\b__(?:global|local|constant|private)\b"
    rb"|\b(?:__)?(?:read|write)_only\b|\b(?:global|local|constant)(?= +\w+ *\*)|^\xef\xbb\xbf|\0" % _ARGUMENTS
)
_OPENCL_KERNEL = re.compile(rb"\b(?:__kernel\b|kernel(?=\s+(?:void|__attribute__)\b))")
_SPACED_LAUNCH = re.compile(rb"(<<[ \t]+<)([^;]*?)(>>[ \t]*>)(?=\s*\()")


def read_source(path: str) -> str:
    with open_text(path) as file:
        return file.read()


class SyntaxTree:
    """Offsets and columns count bytes of UTF-8, as compilers do."""

    def __init__(self, text: str) -> None:
        self.data = text.encode(errors="replace")
        self.root = _parser().parse(_parsable(self.data)).root_node

    def text(self, node: "Node | None") -> str:
        return self.data[node.start_byte : node.end_byte].decode(errors="replace") if node else ""

    def tokens(self, start: int = 0, end: int | None = None) -> Iterator["Node"]:
        """The leaves that overlap a range of offsets, in order. A literal is one token, and so is a macro's body."""
        end = len(self.data) if end is None else end
        pending = [self.root]
        while pending:
            node = pending.pop()
            if node.start_byte >= end or node.end_byte <= start or node.is_missing:
                continue
            if node.child_count and node.type not in LITERALS:
                pending += reversed(node.children)
            else:
                yield node

    def comments_and_literals(self) -> Iterator[tuple[int, int, bool]]:
        """The start and end of each, in order, and whether it is a comment. Those in a macro's body count too."""
        done = 0
        for node in self.nodes_at(rb"""//|/\*|["']"""):
            node = node.parent if node.parent and node.parent.type in LITERALS else node
            if node.start_byte < done:
                continue
            if node.type == "preproc_arg":
                inner = SyntaxTree(self.text(node).replace("#", " ")).comments_and_literals()
                yield from ((node.start_byte + start, node.start_byte + end, kind) for start, end, kind in inner)
            elif node.type == "comment" or node.type in LITERALS:
                yield node.start_byte, node.end_byte, node.type == "comment"
            else:
                continue
            done = node.end_byte

    def nodes_at(self, pattern: bytes) -> Iterator["Node"]:
        """The smallest node around each match, which is far quicker than a walk of the whole tree."""
        for match in re.finditer(pattern, self.data):
            if node := self.root.descendant_for_byte_range(*match.span()):
                yield node


@functools.lru_cache(maxsize=8)
def _parsed(text: str) -> SyntaxTree:
    return SyntaxTree(text)


def parsed(text: str) -> SyntaxTree:
    """Returns the tree of a whole file. Its readers share one, whether or not they kept the last newline."""
    return _parsed(text.rstrip("\n") + "\n")


def one_byte_a_character(text: str) -> str:
    """Returns a text whose tree has the offsets of `text`'s characters."""
    return text if text.isascii() else re.sub(r"[^\x00-\x7f]", "_", text)


def descendants(node: "Node", types: Collection[str]) -> Iterator["Node"]:
    """In the order of the text, `node` itself included."""
    pending = [node]
    while pending:
        node = pending.pop()
        if node.type in types:
            yield node
        pending += reversed(node.named_children)


def ancestors(node: "Node") -> Iterator["Node"]:
    """Innermost first."""
    while (parent := node.parent) is not None:
        yield (node := parent)


def word(node: "Node | None") -> str:
    """Returns a name, an operator or a number as the parser saw it, to compare it with a known one."""
    return (node.text or b"").decode(errors="replace") if node else ""


def operands(node: "Node | None") -> list["Node"]:
    """The items of a list, or the parts of an expression, without punctuation and comments."""
    return [child for child in node.named_children if child.type != "comment"] if node else []


def declared_name(declarator: "Node | None") -> "Node | None":
    """The name inside a declarator, whatever pointers, arrays and initialiser are around it."""
    while declarator is not None and declarator.type.endswith("_declarator"):
        inner = [operand for operand in operands(declarator) if operand.type != "type_qualifier"]
        is_abstract = declarator.type.startswith("abstract")
        declarator = None if is_abstract else declarator.child_by_field_name("declarator") or next(iter(inner), None)
    return declarator


def _parsable(data: bytes) -> bytes:
    data = _UNKNOWN_TO_THE_GRAMMAR.sub(lambda match: re.sub(rb"[^\n]", b" ", match[0]), data)
    data = _OPENCL_KERNEL.sub(lambda match: b"inline".ljust(len(match[0])), data)
    # Visual Studio's formatter writes `k << <1, 2 >> > ()`.
    return _SPACED_LAUNCH.sub(_joined_chevrons, data)


def _joined_chevrons(match: re.Match[bytes]) -> bytes:
    return b"<<<".ljust(len(match[1])) + match[2] + b">>>".ljust(len(match[3]))


@functools.cache
def _parser() -> "Parser":
    import tree_sitter
    import tree_sitter_cuda

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_cuda.language()))
