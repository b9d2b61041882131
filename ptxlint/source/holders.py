"""The types that hold a struct by value, and whether aligning the struct would move any of their bytes."""

import re
from collections.abc import Iterator, Sequence

from ptxlint.source.layouts import Layout, Layouts
from ptxlint.source.structs import Definitions, Struct

_SIZES = (1, 2, 4, 8)
"""Those that are tried for a type that the files leave open."""
_ON_THE_HEAP = re.compile(r"\b(?:\w*vector|\w+_ptr|\w*span|list|deque|function)\s*<[^;]*>")
"""The containers that hold only a pointer to their items."""
_INSTANCE = re.compile(r"\b(\w+(?:::\w+)*)\s*<((?:[^<>;{}()]|<[^<>;{}()]*>)*)>")
_LIBRARY_HOLDERS = ("pair", "tuple", "KeyValuePair", "optional", "variant")


def moved_holders(files: Sequence[Definitions], struct: Struct, alignment: str) -> list[str]:
    """Returns the types whose size or offsets would change, or may: the struct's own instances among them."""
    names = names_holding(files, struct)
    sizes = [(Layouts(files, size), Layouts(files, size, {struct.at: alignment})) for size in _SIZES]
    moved = [
        holder.name or _by_first_member(holder)
        for file in files
        for holder in file.structs
        if (holder.at == struct.at or _holds(holder, names))
        and not all(_is_unmoved(before.of_struct(holder), after.of_struct(holder)) for before, after in sizes)
    ]
    for template, type in _instances(files, names):
        if sizes[0][0].structs(template):
            layouts = [(before.named(type), after.named(type)) for before, after in sizes]
            if not all(len(old) == len(new) == 1 and _is_unmoved(old[0], new[0]) for old, new in layouts):
                moved.append(type)
        elif template.rpartition("::")[2] in _LIBRARY_HOLDERS:
            moved.append(type)
    return list(dict.fromkeys(moved))


def names_holding(files: Sequence[Definitions], struct: Struct) -> set[str]:
    """Returns the struct's name, its aliases, and those of the structs that hold any of these."""
    names: set[str] = set()
    found = {struct.name}
    while found:
        names |= found
        naming = [file for file in files if any(name in file.text for name in names)]
        found = {holder.name for file in naming for holder in file.structs if _holds(holder, names)}
        for file in naming:
            for table in (file.aliases, file.macros):
                found |= {name for name, types in table.items() if any(_is_type_of(type, names) for type in types)}
        found -= {"", *names}
    return names


def _by_first_member(struct: Struct) -> str:
    """Describes a struct that has no name. A line number would be wrong in a notebook, and would name no file."""
    first_member = " ".join(struct.body.partition(";")[0].split())
    return f"{struct.keyword} {{ {first_member}; ... }}"


def _is_type_of(text: str, names: set[str]) -> bool:
    """False for a macro that is more than a type, such as `sizeof(Pixel)`."""
    return "(" not in text and _names_by_value(text, names)


def _holds(holder: Struct, names: set[str]) -> bool:
    by_value = [member.type for member in holder.members or () if not member.stars]
    types = [holder.body] if holder.members is None else by_value
    return any(_names_by_value(type, names - {holder.name}) for type in (*holder.bases, *types))


def _names_by_value(text: str, names: set[str]) -> bool:
    words = re.findall(r"\b\w+\b(?!\s*(?:const\s*)?[*&])", _ON_THE_HEAP.sub("", text))
    return not text.rstrip().endswith("*") and not names.isdisjoint(words)


def _instances(files: Sequence[Definitions], names: set[str]) -> Iterator[tuple[str, str]]:
    """Yields the template and the whole spelling of each `Box<Pixel>` and `Pixel<float>`."""
    for file in files:
        if any(name in file.text for name in names):
            for instance in _INSTANCE.finditer(file.text):
                if instance[1].rpartition("::")[2] in names or _names_by_value(instance[2], names):
                    yield instance[1], " ".join(instance[0].split())


def _is_unmoved(before: Layout | None, after: Layout | None) -> bool:
    """One size stands for all open types, so two of them prove nothing. A packed holder ignores an alignment."""
    if before is None or after is None or before.is_packed or len(before.open_names) > 1:
        return False
    return before.places == after.places and after.alignment.bit_count() == 1
