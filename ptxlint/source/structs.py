"""The structs, type aliases and constants that a C, C++ or OpenCL text defines, in every arm of every `#if`.

Braces are matched, as in `definitions.py`: a macro like `HOST_DEVICE` before a method derails a class's syntax tree.
"""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from ptxlint.core.finding import Frame
from ptxlint.core.sources import C_SUFFIXES, OPENCL_SUFFIXES, Sources, suffix
from ptxlint.ptx.names import split_items
from ptxlint.source.syntax import DIRECTIVE

_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"')
_COMMENT = r"//.*|/\*(?s:.*?)(?:\*/|\Z)"
_COMMENT_IN_PYTHON = r"""//.*|(?<![\w"'.}*])/\*(?s:.*?)\*/"""
"""In a Python file, the `/*` of a path such as "data/*.npy" opens no comment."""
_LITERAL = r"""\"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'"""
_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_ARGUMENTS = r"<(?:[^<>]|<[^<>]*>)*>"
ATTRIBUTE = re.compile(rf"\b(?:alignas|__align__|__attribute__|__declspec)\s*{_PARENTHESES}|\[\[[^\]]*\]\]")
_KEYWORD = re.compile(r"\b(?:(enum)\s+)?(struct|class|union)\b")
_HEAD = re.compile(
    rf"(?P<words>(?:\s*\w+\b(?:\s*{_PARENTHESES})?)*)\s*(?P<specialized>{_ARGUMENTS})?\s*(?::(?!:)(?P<bases>[^()]*))?"
)
_TEMPLATE = re.compile(rf"\btemplate\s*({_ARGUMENTS})")
_NAMESPACE = re.compile(r"\bnamespace\s+([\w:]+)\s*$")
_MACRO = re.compile(r"#[ \t]*define[ \t]+(\w+)(?:\([^)]*\))?((?s:.*))")
_TYPEDEF = re.compile(r"\btypedef\s+([^;{}()]*[\s*>])(\w+)\s*;")
_USING = re.compile(r"\busing\s+(\w+)\s*=([^;{}]+);")
_CONSTANT = re.compile(r"\bconst(?:expr)?\b[\w \t:]{0,80}[ \t](\w+)\s*=([^;{},]+);")
_ENUM = re.compile(r"\benum\s+(?:class\s+|struct\s+)?(\w*)\s*(?::([\w\s:]+))?\{[^{}]*\}\s*(\w*)")
_PACK = re.compile(r"#[ \t]*pragma[ \t]+pack[ \t]*\(([^)]*)\)")
_ACCESS = re.compile(r"\b(?:public|protected|private)\s*:(?!:)")
_METHOD_BODY = re.compile(r"\)[^;(){}=]*\{\}(?:\s*,\s*\w+\s*\{\})*(?:\s*\{\})?")
"""With the initialisers in braces that may come before a constructor's."""
_NO_DATA = re.compile(r"\b(?:static|typedef|using|friend|operator|template)\b")
_DECLARATOR = re.compile(
    r"(?P<type>(?s:.*?))(?P<stars>[*&][\s*&\w]*?)?\b(?P<name>\w+)\s*(?P<extents>(?:\[[^\]]*\]\s*)*)"
)
_LONGEST_HEAD = 1000


class Member(NamedTuple):
    """A data member, as it is declared."""

    name: str
    type: str
    stars: int = 0
    """The levels of pointers and references."""
    extents: tuple[str, ...] = ()


class Struct(NamedTuple):
    """The definition of a struct, a class or a union."""

    name: str
    """Its tag, or else its typedef's name. It is empty if it has neither."""
    keyword: str
    at: Frame
    """Of the keyword."""
    offset: int
    """Of the keyword, in the file's text."""
    scopes: tuple[str, ...]
    """The namespaces and classes around it."""
    parameters: tuple[str, ...]
    """The names of its template's parameters."""
    attributes: str
    """All that stands beside its name, before its body and after it."""
    bases: tuple[str, ...]
    members: tuple[Member, ...] | None
    """None where the text does not give them: for bit fields, virtual functions, and members under an `#if`."""
    body: str
    has_tag: bool
    is_specialization: bool
    is_under_pragma_pack: bool


class Definitions:
    """What one file defines. Each table is read on demand."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        # The CUDA of a Python file is itself in a literal.
        is_c = suffix(path) in C_SUFFIXES | OPENCL_SUFFIXES
        self.text = re.sub(f"{_COMMENT}|{_LITERAL}" if is_c else _COMMENT_IN_PYTHON, _blanked, text)
        """Without comments and literals, at the same offsets."""
        self._code = DIRECTIVE.sub(_blanked, self.text)

    @cached_property
    def structs(self) -> list[Struct]:
        return sorted(self._structs(), key=lambda struct: struct.offset)

    @cached_property
    def macros(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for macro in filter(None, map(_MACRO.search, DIRECTIVE.findall(self.text))):
            found[macro[1]].append(macro[2].replace("\\", " ").strip())
        return dict(found)

    @cached_property
    def aliases(self) -> dict[str, list[str]]:
        """The types that each name of a typedef, a `using` or an enum stands for."""
        found = defaultdict(list)
        for type, name in _TYPEDEF.findall(self._code):
            if type.split()[-1:] != [name]:  # `typedef struct Point Point;` adds nothing.
                found[name].append(type)
        for name, type in _USING.findall(self._code):
            found[name].append(type)
        for tag, type, after in _ENUM.findall(self._code):
            for name in {tag, after} - {""}:
                found[name].append(type or "int")
        for struct in self.structs:
            if struct.has_tag and (name := self._typedef_name(struct)) not in ("", struct.name):
                found[name].append(struct.name)
        return dict(found)

    @cached_property
    def constants(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name, value in _CONSTANT.findall(self._code):
            found[name].append(value)
        return dict(found)

    def _typedef_name(self, struct: Struct) -> str:
        end = self._code.index("{", struct.offset) + len(struct.body) + 2
        return _name_after(self._code, struct.offset, end)

    def _structs(self) -> Iterator[Struct]:
        opened: list[tuple[int, int]] = []  # For each open brace, where its statement starts and where it stands.
        statement = 0
        for mark in re.finditer("[{};]", self._code):
            if mark[0] == "{":
                opened.append((max(statement, mark.start() - _LONGEST_HEAD), mark.start()))
            elif mark[0] == "}" and opened:
                start, brace = opened.pop()
                if struct := self._struct(start, brace, mark.end(), opened):
                    yield struct
            statement = mark.end()

    def _struct(self, start: int, brace: int, end: int, around: list[tuple[int, int]]) -> Struct | None:
        head = _struct_head(self._code[start:brace])
        if head is None:
            return None
        offset = start + head.offset
        body = self._code[brace + 1 : end - 1]
        is_conditional = _has_conditional_member(self.text[brace + 1 : end - 1])
        after = self._code[end : end + _LONGEST_HEAD].partition(";")[0]
        line_start = self._code.rfind("\n", 0, offset) + 1
        return Struct(
            head.tag or _name_after(self._code, offset, end),
            head.keyword,
            Frame(self.path, self._code.count("\n", 0, offset) + 1, offset - line_start + 1),
            offset,
            tuple(name for first, last in around for name in _scope_names(self._code[first:last])),
            head.parameters,
            f"{head.attributes} {after}",
            head.bases,
            None if is_conditional else _members(body),
            body,
            has_tag=bool(head.tag),
            is_specialization=head.is_specialization,
            is_under_pragma_pack=self._is_packed_at(offset),
        )

    def _is_packed_at(self, offset: int) -> bool:
        is_packed = False
        pushed: list[bool] = []
        for pragma in _PACK.finditer(self.text, 0, offset):
            words = pragma[1].replace(",", " ").split()
            if "pop" in words:
                is_packed = pushed.pop() if pushed else False
            elif "push" in words:
                pushed.append(is_packed)
                is_packed |= len(words) > 1
            else:
                is_packed = bool(words)
        return is_packed


@functools.lru_cache(maxsize=256)
def definitions_in(path: str, text: str) -> Definitions:
    return Definitions(path, text)


def definitions_for(sources: Sources, paths: Iterable[str]) -> list[Definitions]:
    """Returns those of these files, and of the headers that they include by a path relative to themselves."""
    found = []
    pending = list(dict.fromkeys(map(os.path.abspath, paths)))
    for path in pending:
        if lines := sources.lines(path):
            text = "\n".join(lines)
            found.append(definitions_in(path, text))
            headers = (os.path.normpath(os.path.join(os.path.dirname(path), name)) for name in _INCLUDE.findall(text))
            pending += [header for header in dict.fromkeys(headers) if header not in pending]
    return found


class _Head(NamedTuple):
    keyword: str
    offset: int
    tag: str
    parameters: tuple[str, ...]
    attributes: str
    bases: tuple[str, ...]
    is_specialization: bool


def _struct_head(code: str) -> _Head | None:
    """Reads what precedes an opening brace. Returns None unless the brace opens the body of a struct."""
    keywords = list(_KEYWORD.finditer(_TEMPLATE.sub(_blanked, code)))
    if not keywords or keywords[-1][1]:
        return None
    keyword = keywords[-1]
    rest = code[keyword.end() :]
    head = _HEAD.fullmatch(ATTRIBUTE.sub(_blanked, rest))
    # A list after the last word makes it a function that returns a struct.
    if head is None or head["words"].endswith(")"):
        return None
    words = [word for word in re.sub(_PARENTHESES, " ", head["words"]).split() if word != "final"]
    tag = words[-1] if words else ""
    templates = _TEMPLATE.findall(code[: keyword.start()])
    parameters = split_items(templates[-1][1:-1]) if templates else []
    bases = split_items(re.sub(r"\b(?:public|protected|private)\b", "", head["bases"] or ""))
    return _Head(
        keyword[2],
        keyword.start(),
        tag,
        tuple(name for parameter in parameters for name in re.findall(r"\w+", parameter.partition("=")[0])[-1:]),
        re.sub(rf"\b{tag}\b", " ", rest[: head.start("bases") if head["bases"] else None]) if tag else rest,
        tuple(filter(None, bases)),
        head["specialized"] is not None,
    )


def _name_after(code: str, keyword: int, end: int) -> str:
    """Returns `P` for `typedef struct { ... } P, *Pointer;`, and nothing where the struct is in no typedef."""
    if not re.search(r"\btypedef\s+(?:const\s+)?$", code[max(keyword - _LONGEST_HEAD, 0) : keyword]):
        return ""
    declarators = ATTRIBUTE.sub("", code[end : end + _LONGEST_HEAD].partition(";")[0]).split(",")
    return next((words[-1] for words in map(str.split, declarators) if "".join(words).isidentifier()), "")


def _scope_names(head: str) -> list[str]:
    if namespace := _NAMESPACE.search(head):
        return namespace[1].split("::")
    struct = _struct_head(head)
    return [struct.tag] if struct and struct.tag else []


def _has_conditional_member(body: str) -> bool:
    """True if a directive bears on the data. Those around methods do not."""
    if "#" not in body:
        return False
    governed = re.findall(r"(?s)#[ \t]*if.*?#[ \t]*endif", _without_blocks(body))
    is_included = re.search(r"#[ \t]*include", body) is not None
    return is_included or any(_members(DIRECTIVE.sub("", part)) != () for part in governed)


def _members(body: str) -> tuple[Member, ...] | None:
    body = body.strip()
    if body.startswith("{") and body.endswith("}"):
        body = body[1:-1]  # A Python format string doubles its braces.
    found: list[Member] = []
    for statement in _METHOD_BODY.sub(");", _without_blocks(_ACCESS.sub("", body))).split(";"):
        declared = _declared_by(statement)
        if declared is None:
            return None
        found += declared
    return tuple(found)


def _declared_by(statement: str) -> list[Member] | None:
    """Returns no members for a method or a type, and None for data whose place or size the text does not give."""
    declaration = statement.partition("=")[0].strip()
    if re.search(r"\bvirtual\b", declaration):
        return None
    if not declaration or _NO_DATA.search(declaration):
        return []
    if re.search(r"\(\s*\*|\bdecltype\b", declaration):
        return None
    if "(" in re.sub(r"\[[^\]]*\]", "", ATTRIBUTE.sub("", declaration)):
        return []
    if re.search(r"\b(?:struct|class|union|enum)\b.*\{", declaration, re.DOTALL):
        return [] if _is_only_a_type(declaration) else None
    return None if ATTRIBUTE.search(declaration) else _variables(statement)


def _is_only_a_type(declaration: str) -> bool:
    """True for `struct Inner { ... }`. An anonymous one, or one with a declarator, holds data."""
    head = _struct_head(declaration.partition("{")[0])
    return declaration.endswith("}") and (head is None or bool(head.tag))


def _variables(statement: str) -> list[Member] | None:
    """Reads `float x = 0, y{}, *p, v[2]`."""
    members: list[Member] = []
    for item in split_items(statement.replace("{}", "")):
        declarator = _DECLARATOR.fullmatch(item.partition("=")[0].strip())
        if declarator is None or re.search(r"(?<!:):(?!:)", item.partition("=")[0]):
            return None
        type = members[0].type if members else declarator["type"].strip()
        if not type:
            return None
        stars = len(re.findall(r"[*&]", declarator["stars"] or ""))
        members.append(
            Member(declarator["name"], type, stars, tuple(re.findall(r"\[([^\]]*)\]", declarator["extents"])))
        )
    return members


def _without_blocks(code: str) -> str:
    """Empties each pair of braces."""
    kept, depth = [], 0
    for piece in re.split("([{}])", code):
        depth -= piece == "}"
        if depth <= 0:
            kept.append(piece)
        depth += piece == "{"
    return "".join(kept)


def _blanked(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])
