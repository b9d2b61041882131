"""The size, alignment and fields of a C++ type, from the user's files alone.

A name that the files leave open, such as a template's parameter or a `real` that an `#if` chooses, is taken for a
number of a given size, and the layout says so. Bit fields, virtual functions and specializations have no layout.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple

from ptxlint.core.finding import Frame
from ptxlint.ptx.names import split_items
from ptxlint.source.structs import ATTRIBUTE, Definitions, Member, Struct

_POINTER_BYTES = 8
_WIDEST_VECTOR = 16
_DEEPEST = 12
"""Types and names within one another. It also ends a name that is defined by itself."""
_NUMBERS = {
    1: "char bool uchar byte int8_t uint8_t __nv_fp8_e4m3 __nv_fp8_e5m2",
    2: "short ushort int16_t uint16_t half __half __nv_bfloat16 nv_bfloat16",
    4: "int uint unsigned signed float int32_t uint32_t half2 __half2 __nv_bfloat162 nv_bfloat162",
    8: "long ulong longlong ulonglong double int64_t uint64_t size_t ptrdiff_t intptr_t uintptr_t cuComplex",
    16: "cuDoubleComplex",
}
_NUMBER_BYTES = {name: size for size, names in _NUMBERS.items() for name in names.split()}
_VECTOR = re.compile(r"(u?(?:char|short|int|long|longlong)|float|double)([1-4])")
_QUALIFIER = re.compile(r"\b(?:const|volatile|mutable|struct|class|union|enum|typename)\b|\(anonymous namespace\)::")
_NAMED = re.compile(r"(?:::)?(?P<path>\w+(?:::\w+)*)\s*(?:<(?P<arguments>(?s:.*))>)?")
_ALIGNMENT = re.compile(r"\b(?:alignas|__align__|aligned|__aligned__|align)\s*\(((?:[^()]|\([^()]*\))*)\)")


class Field(NamedTuple):
    offset: int
    layout: "Layout"
    items: int
    """1, or all the elements of an array."""


class Layout(NamedTuple):
    size: int
    alignment: int
    struct: Struct | None = None
    """None for a number, a pointer or a built-in vector."""
    fields: tuple[Field, ...] = ()
    open_names: frozenset[str] = frozenset()
    """The types within it whose size was assumed."""
    is_packed: bool = False

    @property
    def is_one_array(self) -> bool:
        return len(self.fields) == 1 and self.fields[0].items > 1

    @property
    def places(self) -> tuple[object, ...]:
        """Equal for two layouts of one type if every byte of it stays where it is."""
        return self.size, *((field.offset, field.layout.places) for field in self.fields)


_Bindings = Mapping[str, Layout | int | None]
"""What a template's parameters stand for. None is a parameter that is left open."""


class Layouts:
    """The types of some files, nearest first."""

    def __init__(
        self, files: Sequence[Definitions], open_bytes: int, aligned: Mapping[Frame, str] | None = None
    ) -> None:
        """`open_bytes` is the size of an open type. `aligned` adds an `alignas` to the structs at these places."""
        self._files = files
        self._open_bytes = open_bytes
        self._aligned = aligned or {}

    def named(self, type: str) -> list[Layout]:
        """Returns a layout for each definition of a type, as a declaration or a demangled name spells it."""
        return [layout for layout in self._candidates(type, {}, _DEEPEST) if layout]

    def of_struct(self, struct: Struct) -> Layout | None:
        """The parameters of a template are left open."""
        return self._of_struct(struct, dict.fromkeys(struct.parameters), _DEEPEST)

    def structs(self, name: str) -> list[Struct]:
        """Returns the definitions that a name may mean. It may have namespaces, but no template arguments."""
        *scopes, last = name.split("::")
        found = [struct for file in self._naming(last) for struct in file.structs if struct.name == last]
        exact = [struct for struct in found if list(struct.scopes) == scopes]
        return exact or [struct for struct in found if not scopes or list(struct.scopes[-len(scopes) :]) == scopes]

    def member_pointees(self, name: str) -> list[str]:
        """Returns the types that the pointers of this name in any struct lead to."""
        members = (member for file in self._naming(name) for struct in file.structs for member in struct.members or ())
        return [member.type for member in members if member.name == name and member.stars == 1]

    def may_vary(self, struct: Struct, text: str) -> bool:
        """True if a type or an extent in a struct's body may be another one in another instance or build."""
        names = re.findall(r"\w+", text)
        if any(name in struct.parameters or name in file.macros for name in names for file in self._naming(name)):
            return True
        is_number = self._number(text, {}, _DEEPEST) is not None
        return not is_number and any(layout.open_names for layout in self.named(text))

    def _naming(self, name: str) -> Iterator[Definitions]:
        return (file for file in self._files if name in file.text)

    def _only(self, type: str, bindings: _Bindings, depth: int) -> Layout | None:
        candidates = self._candidates(type, bindings, depth)
        return candidates[0] if len(candidates) == 1 else None

    def _candidates(self, type: str, bindings: _Bindings, depth: int) -> list[Layout | None]:
        type = _QUALIFIER.sub(" ", type).strip()
        if not depth:
            return []
        if type.endswith(("*", "&")):
            return [Layout(_POINTER_BYTES, _POINTER_BYTES)]
        if type in bindings:
            bound = bindings[type]
            return [bound if isinstance(bound, Layout) else self._open(type)]
        if size := _number_bytes(type):
            return [Layout(size, size)]
        named = _NAMED.fullmatch(type)
        if named is None:
            return []
        if structs := self.structs(named["path"]):
            arguments = [self._argument(item, bindings, depth) for item in split_items(named["arguments"] or "")]
            return [self._instance(struct, structs, arguments, bindings, depth) for struct in structs]
        if named["arguments"] is not None:
            return []
        return [_vector(type) or self._aliased(named["path"].rpartition("::")[2], bindings, depth)]

    def _instance(
        self,
        struct: Struct,
        namesakes: list[Struct],
        arguments: list[Layout | int | None],
        outer: _Bindings,
        depth: int,
    ) -> Layout | None:
        if any(other.is_specialization for other in namesakes):
            return None
        own = dict.fromkeys(struct.parameters) | dict(zip(struct.parameters, arguments, strict=False))
        return self._of_struct(struct, {**outer, **own}, depth - 1)

    def _argument(self, text: str, bindings: _Bindings, depth: int) -> Layout | int | None:
        number = self._number(text, bindings, depth - 1)
        return number if number is not None else self._only(text, bindings, depth - 1)

    def _aliased(self, name: str, bindings: _Bindings, depth: int) -> Layout | None:
        types = [type for file in self._naming(name) for type in file.aliases.get(name, []) + file.macros.get(name, [])]
        layouts = [self._only(type, bindings, depth - 1) for type in types]
        if None in layouts:
            return None
        return layouts[0] if layouts and all(layout == layouts[0] for layout in layouts) else self._open(name)

    def _open(self, name: str) -> Layout:
        return Layout(self._open_bytes, self._open_bytes, open_names=frozenset((name,)))

    def _of_struct(self, struct: Struct, bindings: _Bindings, depth: int) -> Layout | None:
        attributes = self._with_macros(struct.attributes)
        stated = _ALIGNMENT.findall(attributes) + ([self._aligned[struct.at]] if struct.at in self._aligned else [])
        alignments = [self._number(text, bindings, depth) for text in stated]
        if struct.members is None or None in alignments:
            return None
        is_packed = struct.is_under_pragma_pack or re.search(r"\b(?:__)?packed", attributes) is not None
        fields: list[Field] = []
        end = 0
        for member in (*(Member("", base) for base in struct.bases), *struct.members):
            layout = self._only(member.type + "*" * member.stars, bindings, depth)
            extents = [self._number(extent, bindings, depth) or 0 for extent in member.extents]
            if layout is None or 0 in extents:
                return None
            if layout.struct and not layout.fields and not member.name:
                continue  # An empty base takes no room.
            offset = 0 if struct.keyword == "union" else _rounded_up(end, 1 if is_packed else layout.alignment)
            fields.append(Field(offset, layout, prod(extents)))
            end = max(end, offset + layout.size * prod(extents))
        natural = [] if is_packed else [field.layout.alignment for field in fields]
        alignment = max([1, *natural, *filter(None, alignments)])
        open_names = frozenset().union(*(field.layout.open_names for field in fields))
        return Layout(_rounded_up(max(end, 1), alignment), alignment, struct, tuple(fields), open_names, is_packed)

    def _with_macros(self, attributes: str) -> str:
        """Adds the bodies of the macros beside a struct's name. One with an argument then has an unknown alignment."""
        names = re.findall(r"\w+", ATTRIBUTE.sub("", attributes))
        bodies = (body for name in names for file in self._naming(name) for body in file.macros.get(name, ()))
        return " ".join((attributes, *bodies))

    def _number(self, text: str, bindings: _Bindings, depth: int) -> int | None:
        """Reads a product of literals, constants and `sizeof`s, or the lesser of two, as in `a < b ? a : b`."""
        if not depth:
            return None
        if lesser := re.fullmatch(r"(.+) < (\d+) \? \1 : \2", text):
            number = self._number(lesser[1], bindings, depth - 1)
            return number and min(number, int(lesser[2]))
        factors = [self._factor(factor.strip(), bindings, depth) for factor in text.split("*")]
        known = [factor for factor in factors if factor is not None]
        return prod(known) if len(known) == len(factors) else None

    def _factor(self, text: str, bindings: _Bindings, depth: int) -> int | None:
        if measured := re.fullmatch(r"sizeof\s*\((.*)\)", text):
            layout = self._only(measured[1], bindings, depth - 1)
            return layout.size if layout else None
        text = text.strip("() ")
        if literal := re.fullmatch(r"([0-9]{1,9})[uUlL]*", text):
            return int(literal[1])
        if text in bindings:
            bound = bindings[text]
            return bound if isinstance(bound, int) else None
        files = self._naming(text) if text.isidentifier() else ()
        values = [value for file in files for value in file.macros.get(text, []) + file.constants.get(text, [])]
        numbers = {self._number(value, bindings, depth - 1) for value in values}
        return numbers.pop() if len(numbers) == 1 else None


def is_built_in(type: str) -> bool:
    """True for a number, a built-in vector or `void`, which no file has to be read for."""
    type = _QUALIFIER.sub(" ", type).strip()
    return type == "void" or bool(_number_bytes(type) or _vector(type))


def _number_bytes(type: str) -> int:
    """Returns 0 for what is no number. In `unsigned short int`, the word that is not 4 bytes long decides."""
    sizes = [_NUMBER_BYTES.get(word.rpartition("::")[2], 0) for word in type.split()]
    return 0 if not sizes or 0 in sizes else next((size for size in sizes if size != 4), 4)


def _vector(type: str) -> Layout | None:
    vector = _VECTOR.fullmatch(type)
    if vector is None:
        return None
    item, count = _NUMBER_BYTES[vector[1]], int(vector[2])
    return Layout(item * count, item if count == 3 else min(item * count, _WIDEST_VECTOR))


def _rounded_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment
