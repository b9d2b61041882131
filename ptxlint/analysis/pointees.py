"""Which of the user's structs an access goes through. PTX has no types, so the signature and the source say.

    Pixel* row = (Pixel*)(bytes + y * pitch);      The access comes from the parameter `bytes`. Of the pointers on
    Pixel p = row[x];                              its line, only `row` is computed from that one, so it is a `Pixel`.

Where no pointer on the line names the parameter, its own type counts. For a pointer that was loaded, or that lies in a
struct, every pointer on the line may be the one, so the caller must check a layout against the address.
"""

from functools import partial
from typing import NamedTuple

from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.accesses import Access
from ptxlint.core.language import Language
from ptxlint.ptx.names import parameter_types, pointee_name
from ptxlint.source.layouts import Layout, Layouts, is_built_in
from ptxlint.source.queries.line import Pointer

_SCALAR_BYTES = {
    **dict.fromkeys(("char", "uchar", "bool", "int8_t", "uint8_t"), 1),
    **dict.fromkeys(("short", "ushort", "half", "__half", "__nv_bfloat16", "int16_t", "uint16_t"), 2),
    **dict.fromkeys(("int", "uint", "unsigned", "float", "int32_t", "uint32_t"), 4),
    **dict.fromkeys(("long", "ulong", "longlong", "ulonglong", "double", "size_t", "int64_t", "uint64_t"), 8),
}
_TYPE_BYTES = _SCALAR_BYTES | {
    f"{name}{count}": size * count for name, size in _SCALAR_BYTES.items() for count in (1, 2, 3, 4)
}
"""With the vector types, such as `float4`."""


class Pointees(NamedTuple):
    structs: tuple[Layout, ...] = ()
    """The likeliest first."""
    may_be_numbers: bool = False
    """True if a pointer to numbers of the access's size may be the one."""


def pointees(kernel: Kernel, access: Access) -> Pointees:
    if kernel.language not in (Language.CUDA, Language.OPENCL):
        return Pointees()
    parameter = kernel.aliasing.parameter(access)
    declared = declared_pointee(kernel, parameter) if parameter else None
    pointers = _possible_pointers(kernel, access, parameter, is_pointer=declared is not None)
    types = [pointer.pointee for pointer in pointers if pointer.pointee]
    if declared and not any(pointer.is_cast for pointer in pointers):
        # The signature has a template's arguments filled in.
        types.insert(0, declared)
    members = [pointer.member for pointer in pointers if pointer.member and not declared]
    if not members and all(map(is_built_in, types)):
        return Pointees(may_be_numbers=bool(types))
    layouts = kernel.once(layouts_for, access.size // access.value.opcode.vector)
    types += [name for member in members for name in layouts.member_pointees(member)]
    line = access.instruction.location.line if access.instruction.location else 0
    likelihood = partial(_rank_among_namesakes, line)
    found = [layout for name in dict.fromkeys(types) for layout in sorted(layouts.named(name), key=likelihood)]
    numbers = (layout for layout in found if not layout.struct and not layout.open_names)
    structs = tuple(layout for layout in found if layout.struct)
    return Pointees(structs, any(layout.size == access.size for layout in numbers))


def _rank_among_namesakes(line: int, layout: Layout) -> tuple[int, bool, int]:
    """Of the arms of an `#if`, the less aligned explains a narrow access. Of local structs, the last before it does."""
    defined = layout.struct.at.line if layout.struct else 0
    return layout.alignment, defined > line, abs(line - defined)


def layouts_for(kernel: Kernel, open_bytes: int) -> Layouts:
    return Layouts(kernel.definitions, open_bytes)


def declared_pointee(kernel: Kernel, parameter: Parameter) -> str | None:
    """Returns the type that a parameter points to, with its namespaces and its template's arguments."""
    if types := parameter_types(kernel.function.name):
        spelling = types[parameter.position] if parameter.position < len(types) else ""
        return spelling.removesuffix("*") if spelling.endswith("*") else None
    head = kernel.source(kernel.body.first_location)
    return head.pointee(parameter.name) if head and parameter.name else None


def element_bytes(kernel: Kernel, parameter: Parameter) -> int:
    """Returns the size of the numbers that a C pointer is declared to point to, or 0 for any other or unknown type."""
    type = declared_pointee(kernel, parameter) if parameter.role is Role.SCALAR else None
    return _TYPE_BYTES.get(pointee_name(f"{type}*") or "", 0) if type else 0


def field_at(kernel: Kernel, parameter: Parameter, offset: int) -> str | None:
    """Returns the name of the number that starts at an offset in a struct that is passed by value."""
    types = parameter_types(kernel.function.name) or ()
    layouts = kernel.once(layouts_for, 4).named(types[parameter.position]) if parameter.position < len(types) else []
    if len(layouts) != 1 or layouts[0].open_names:
        return None
    struct, fields = layouts[0].struct, layouts[0].fields
    if struct is None or struct.bases or struct.keyword == "union":
        return None
    for member, field in zip(struct.members or (), fields, strict=True):
        if field.offset == offset and not member.extents and field.layout.struct is None:
            return member.name
    return None


def _possible_pointers(
    kernel: Kernel, access: Access, parameter: Parameter | None, *, is_pointer: bool
) -> list[Pointer]:
    location = access.instruction.location
    lines = [kernel.source(frame) for frame in location.chain()] if location else []
    *inner, outermost = [line.pointers() if line else [] for line in lines] or [[]]
    in_callees = [pointer for pointers in inner for pointer in pointers]
    own = [pointer for pointer in outermost if parameter and parameter.name in pointer.origins]
    if is_pointer:
        return own + [pointer for pointer in in_callees if pointer.is_cast]
    return in_callees + (own or [pointer for pointer in outermost if not _is_a_parameter(kernel, pointer)])


def _is_a_parameter(kernel: Kernel, pointer: Pointer) -> bool:
    names = {parameter.name for parameter in kernel.parameters.values()}
    return bool(pointer.pointee and pointer.origins) and not pointer.is_cast and pointer.origins <= names
