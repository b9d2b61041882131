"""What a mangled entry name says: the kernel's own name, its C++ signature, or Numba's argument types."""

import re
from functools import lru_cache
from typing import NamedTuple

_LONGEST_TEMPLATE_ARGUMENTS = 100
_NUMBA = re.compile(r"_ZN.*?B\d+v\d+B(\d+)")
_NUMBA_MLIR = re.compile(r"_Z(\d{1,4})(?=.*5ArrayI.+Li\dE1[CFA]\d+(?:mutable|readonly))")
_START = re.compile(r"_Z(N?)")
_COMPONENT = re.compile(r"L?(\d{1,4})")
_TEMPLATE = re.compile(r"_Z.*?\w(?=I(?:L[a-z]|[a-z]+E|[NP\d]))")
_POINTER = re.compile(r"(\w+)(?:<[^<>]*>)?\s*(?:const\s*)?\*$")
_NUMBER_TYPES = frozenset(("char", "short", "int", "long", "float", "double", "__half", "__nv_bfloat16"))


class NumbaTypes(NamedTuple):
    mangled: str
    is_mlir: bool


def is_mangled(entry: str) -> bool:
    return entry.startswith("_Z")


def numba_types(entry: str) -> NumbaTypes | None:
    """None for a name that Numba did not make."""
    prefix = _NUMBA.match(entry) or _NUMBA_MLIR.match(entry)
    if prefix is None:
        return None
    return NumbaTypes(entry[prefix.end() + int(prefix[1][:6]) :].removeprefix("E"), prefix.re is _NUMBA_MLIR)


def is_numba_name(entry: str) -> bool:
    return numba_types(entry) is not None


def source_name(entry: str) -> str:
    """The name without modules, namespaces or template arguments: the last of its length-prefixed words."""
    start = _START.search(entry)
    if start is None:
        return entry
    name, position = entry, start.end()
    while component := _COMPONENT.match(entry, position):
        position = component.end() + int(component[1])
        name = entry[component.end() : position]
        if not start[1]:
            break
    return name


@lru_cache(maxsize=1 << 10)
def readable_name(entry: str) -> str:
    """`void ns::scale<float>(float*, int)` for C++, and the function's name for Numba."""
    if not is_mangled(entry):
        return entry
    if is_numba_name(entry):
        return source_name(entry)
    import pycxxfilt

    try:
        return pycxxfilt.demangle(entry) or entry
    except ValueError:
        return entry


def variable_name(symbol: str) -> str:
    """`tile`, for a variable that is mangled with its function or its namespace, or that clang calls `k_$_tile`."""
    # The optimiser may split a small array into one variable for each element: `tile_$_0`.
    return re.split(r"::|_\$_", readable_name(re.sub(r"_\$_\d+$", "", symbol)))[-1]


def is_symbol_of(symbol: str, name: str) -> bool:
    """True if a compiler may have made `symbol` of the variable `name`. It may add a function and a number."""
    return re.search(rf"(?:^|{len(name)}|\$_|\.){re.escape(name)}(?:_\d+)?$", symbol) is not None


def instance_name(readable: str) -> str:
    """`ns::scale<float>`, from a readable name."""
    return without_final_group(readable.replace("(anonymous namespace)::", "").removeprefix("void "), "(", ")")


def template_name(readable: str) -> str:
    """`ns::scale`, which all instances of the template share."""
    return instance_name(readable).partition("<")[0]


def brief_name(readable: str) -> str:
    """As `instance_name`, but `ns::sort<...>` where the template's arguments are long, as Thrust's are."""
    instance = instance_name(readable)
    template, bracket, arguments = instance.partition("<")
    return f"{template}{bracket}...>" if len(arguments) > _LONGEST_TEMPLATE_ARGUMENTS else instance


def aliases(readable: str) -> list[str]:
    """What a user may call the kernel, the most particular first: `ns::scale<float>`, `ns::scale`, `scale`."""
    instance = instance_name(readable)
    template = instance.partition("<")[0]
    return [instance, template, template.rpartition("::")[2]]


def parameter_types(entry: str) -> list[str]:
    """As C++ spells them; none where the name does not say."""
    readable = readable_name(entry)
    return split_items(readable[len(without_final_group(readable, "(", ")")) + 1 : -1])


def pointee_name(type: str) -> str | None:
    """Returns `Pixel` for `ns::Pixel<3> const*`, one of `parameter_types`. Other types than pointers give None."""
    pointer = _POINTER.search(type)
    return pointer[1] if pointer else None


def points_to_numbers(type: str) -> bool:
    return pointee_name(type) in _NUMBER_TYPES


def template_arguments(entry: str) -> list[str]:
    """As C++ spells them: `float`, `3u`, `true`."""
    instance = instance_name(readable_name(entry))
    return split_items(instance[len(without_final_group(instance, "<", ">")) + 1 : -1])


def template_prefix(entry: str) -> str | None:
    """The part of the name that all instances of one template share."""
    match = _TEMPLATE.match(entry)
    return match[0] if match else None


def without_final_group(name: str, opening: str, closing: str) -> str:
    if name.endswith(closing):
        depth = 0
        for index in range(len(name) - 1, 0, -1):
            depth += (name[index] == closing) - (name[index] == opening)
            if depth == 0:
                return name[:index]
    return name


def split_items(listed: str) -> list[str]:
    items, depth = [""], 0
    for character in listed:
        depth += (character in "<([") - (character in ">)]")
        if character == "," and not depth:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items if item]
