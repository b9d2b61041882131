"""Aligns a struct, unless the project shows that this could move its data or misalign a pointer to it.

The fix is never safe: code outside the project may hold the struct, and any pointer may have been computed from bytes.
"""

import os
import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from ptxlint.core.paths import shown_path
from ptxlint.core.phrases import listed_as_code
from ptxlint.core.remedy import AlignStruct
from ptxlint.core.sources import C_SUFFIXES, OPENCL_SUFFIXES, suffix
from ptxlint.fix.cuda.code import CudaCode, unwrapped
from ptxlint.fix.draft import Draft, NoFixError, Request
from ptxlint.fix.project import files_naming, with_includes
from ptxlint.fix.text import Change, SourceFile
from ptxlint.source.holders import moved_holders, names_holding
from ptxlint.source.queries.pointers import pointer_cast
from ptxlint.source.structs import Definitions, Struct, definitions_in
from ptxlint.source.syntax import descendants, operands, read_source

_STATED = re.compile(r"\s*(?:alignas|__align__)\s*\(\s*(\d+)\s*\)")
_ALLOCATION = re.compile(r"(?:std::)?(?:malloc|calloc|realloc|aligned_alloc|mmap)")
"""A project's own allocator may hand out any byte of an arena."""
_WITHOUT_ALIGNAS = frozenset((".c", *OPENCL_SUFFIXES))
"""These languages cannot put it on a struct."""
_HEAP_ALIGNMENT = 16
_DEEPEST = 4
"""Pointers that are initialised from one another."""


def align_struct(code: CudaCode, remedy: AlignStruct, request: Request) -> Iterator[Draft]:
    own = definitions_in(code.file.path, code.tree.data.decode() if code.file.is_python else code.file.plain)
    on_line = [struct for struct in own.structs if struct.at.line == request.at.line and struct.name]
    if not on_line:
        return
    struct = min(on_line, key=lambda struct: abs(struct.at.column - request.at.column))
    if struct.is_under_pragma_pack or "packed" in struct.attributes.lower():
        raise NoFixError(f"`{struct.name}` is packed, so it may lie at any address")
    if "__cplusplus" in own.text:
        raise NoFixError("the file is also written for C, which has no `alignas` for a struct")
    files = _files_around(own, struct, request)
    alignment = _alignment(remedy)
    if moved := moved_holders(files, struct, alignment):
        raise NoFixError(f"aligning `{struct.name}` may change the size or the layout of {listed_as_code(moved)}")
    names = names_holding(files, struct)
    for file in files:
        if _may_cast_to(names, file):
            _require_aligned_pointers(code if file is own else CudaCode(SourceFile(file.path)), names)
    keyword_end = struct.offset + len(struct.keyword)
    change = code.insert(keyword_end, f" alignas({alignment})")
    if stated := _STATED.match(own.text, keyword_end):
        change = Change(code.file, *stated.span(1), alignment)
    elif not re.match(rf"\s*(?:{struct.name}\s*(?:final\s*)?)?[:{{]", code.bare[keyword_end:]):
        # The host compiler is not run, and GCC before 13 rejects `alignas` beside an `__attribute__`.
        raise NoFixError(f"`{struct.name}` has another attribute, which some compilers do not accept with `alignas`")
    yield Draft(f"align `{struct.name}` to {'its size' if remedy.expression else f'{alignment} bytes'}", [change])


def _alignment(remedy: AlignStruct) -> str:
    """Four doubles would ask for more than `malloc` gives, and a host compiler may rely on that."""
    expression = remedy.expression
    if not expression or re.fullmatch(r"2 \* sizeof\(\w+\)", expression):
        return expression or str(remedy.alignment)
    return f"{expression} < {_HEAP_ALIGNMENT} ? {expression} : {_HEAP_ALIGNMENT}"


def _files_around(own: Definitions, struct: Struct, request: Request) -> list[Definitions]:
    """Returns the files that use the struct or what holds it, and their headers. Raises NoFixError if one is C."""
    if suffix(own.path) not in C_SUFFIXES:
        return [own]
    files = {own.path: own}
    users = [*(path for path in request.inputs if suffix(path) in C_SUFFIXES), own.path]
    searched: set[str] = set()
    names = {struct.name, os.path.basename(own.path)}
    while names:
        for name in names:
            naming = (path for path, _ in files_naming(name, own.path, C_SUFFIXES | OPENCL_SUFFIXES))
            users += [path for path in naming if path not in users and _may_see(path, own.path)]
        for path in with_includes(users):
            files[path] = files.get(path) or definitions_in(path, read_source(path))
        searched |= names
        names = names_holding(list(files.values()), struct) - searched
    if other := next((path for path in users if suffix(path) in _WITHOUT_ALIGNAS), None):
        raise NoFixError(
            f"{shown_path(other)} uses `{struct.name}` too, and its language has no `alignas` for a struct"
        )
    return list(files.values())


def _may_see(path: str, defining: str) -> bool:
    """A source file has to include the struct. A header may follow it in any file that includes both."""
    if defining in with_includes([path]):
        return True
    return not _is_source(path) and not _is_source(defining)


def _is_source(path: str) -> bool:
    return suffix(path) in (".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".cl", ".hip")


def _may_cast_to(names: set[str], file: Definitions) -> bool:
    """A search of the text, which spares most files their parse."""
    return any(re.search(rf"\b{name}\b[^;(){{}}]*[*&][\s\w]*[)>]", file.text) for name in names)


def _require_aligned_pointers(code: CudaCode, names: set[str]) -> None:
    for node in descendants(code.tree.root, ("cast_expression", "call_expression")):
        cast = pointer_cast(node)
        if cast and not names.isdisjoint(re.findall(r"\w+", cast[0])) and not _starts_a_buffer(code, cast[1], _DEEPEST):
            place = f"{shown_path(code.file.path)}:{code.file.line_of(node.start_byte)}"
            raise NoFixError(f"{place} casts an address to `{cast[0]}` that may not be aligned for it")


def _starts_a_buffer(code: CudaCode, value: Node, depth: int) -> bool:
    """True for an allocation, and for a pointer that is only ever given one, or that a caller gives."""
    value = unwrapped(value)
    if value.type == "argument_list" and len(operands(value)) == 1:
        return _starts_a_buffer(code, operands(value)[0], depth)
    if cast := pointer_cast(value):
        return _starts_a_buffer(code, cast[1], depth)
    if value.type == "call_expression":
        return _ALLOCATION.fullmatch(code.field(value, "function")) is not None
    if value.type in ("new_expression", "null", "number_literal"):
        return True
    declared = code.declaration_of(value) if value.type == "identifier" and depth else None
    if declared is None:
        return False
    declaration, declarator = declared
    if "[" in code.text(declarator).partition("=")[0] and declaration.type == "declaration":
        # Dynamic shared memory starts at a multiple of 16 bytes. Another array is only as aligned as its items.
        return "extern" in code.text(declaration)
    return all(_starts_a_buffer(code, given, depth - 1) for given in _values_of(code, value, declarator))


def _values_of(code: CudaCode, name: Node, declarator: Node) -> Sequence[Node]:
    """Returns what a variable is initialised with or assigned. A step, such as `p += 3`, stands for itself."""
    values = declarator.children_by_field_name("value")
    for mention in code.mentions(code.text(name)):
        user = mention.parent
        if user is not None and user.type == "update_expression":
            values.append(user)
        elif user is not None and user.type == "assignment_expression" and user.children[0] == mention:
            values.append(user.children[-1] if code.field(user, "operator") == "=" else user)
    return values
