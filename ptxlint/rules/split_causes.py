"""Names the one edit that would move a split element whole, and words that edit."""

from collections.abc import Sequence

from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.memory.affine import lowest_bit
from ptxlint.analysis.patterns.elements.element import SplitElement
from ptxlint.analysis.pointees import layouts_for
from ptxlint.core.language import Language
from ptxlint.core.phrases import counted, listed, listed_as_code
from ptxlint.core.remedy import AlignStruct
from ptxlint.rules.declarations import pointee
from ptxlint.rules.rule import Advice, Decision
from ptxlint.rules.statements import C_LANGUAGES
from ptxlint.rules.wording import parameter_text
from ptxlint.source.holders import moved_holders
from ptxlint.source.layouts import Layout, Layouts
from ptxlint.source.structs import Member, Struct

WIDEST_IN_NUMBA = 8
_VECTOR_BASES = {(True, 4): "float", (True, 8): "double", (False, 1): "uchar", (False, 2): "ushort", (False, 4): "int"}
_MOST_MERGED_FIELDS = 4
"""The compiler merges no more accesses than this into one, unless the source copies the struct whole."""
_COPY = "copy each element whole to or from a local variable"


def struct_to_align(kernel: Kernel, element: SplitElement) -> Struct | None:
    """Returns the struct of the user's that lacks only an `alignas` for this element to move whole."""
    layout = element.layout
    if element.obstacle is not None:
        return None
    if layout is not None:
        return None if layout.is_packed or layout.alignment >= element.width else layout.struct
    # The source does not give its layout, but the signature names it and the address gives its size.
    parameter = kernel.aliasing.parameter(element.fields[0])
    name = pointee(kernel, parameter) if parameter and element.is_struct and kernel.language in C_LANGUAGES else None
    if name is None:
        return None
    layouts = _layouts(kernel, element)
    structs = layouts.structs(name)
    return structs[0] if len(structs) == 1 and not layouts.named(name) else None


def struct_cause(kernel: Kernel, element: SplitElement, struct: Struct) -> Decision:
    """The cause stands at the struct's definition, so that all its kernels and instances share it."""
    layouts, layout = _layouts(kernel, element), element.layout
    remedy = _remedy(layouts, struct, layout, element.width) if layout else None
    alignment = remedy.expression if remedy and remedy.expression else str(element.width)
    afterword = f", and {_COPY}" if element.width // element.fields[0].size > _MOST_MERGED_FIELDS else ""
    if array := _only_array(struct):
        alignment = f"{array.extents[0]} * sizeof({array.type})"
        afterword += f", if `{array.extents[0]}` is a power of two in every instance"
    elif layout and remedy is None:
        afterword += f"; that also pads any instance or build of it whose size is no multiple of {element.width} bytes"
    elif layout and (holders := moved_holders(kernel.definitions, struct, alignment)):
        afterword += f"; that may also change the layout of {listed_as_code(holders)}"
    enough = "its size" if remedy and remedy.expression else f"{element.width} bytes"
    return Decision(
        struct.at,
        f"align {struct.name}",
        f"`{struct.name}` is aligned to less than {enough}, so its fields are moved one by one",
        Advice(
            f"write `{_declaration(struct, f'alignas({alignment})')}`{afterword}",
            opencl=f"write `{_declaration(struct, f'__attribute__((aligned({alignment})))')}`{afterword}",
        ),
        f"{element.size} bytes",
        remedy,
    )


def _layouts(kernel: Kernel, element: SplitElement) -> Layouts:
    first = element.fields[0]
    return kernel.once(layouts_for, first.size // first.value.opcode.vector)


def _remedy(layouts: Layouts, struct: Struct, layout: Layout, width: int) -> AlignStruct | None:
    """Returns None if no one alignment keeps the struct's size in every instance and build."""
    members = struct.members or ()
    types = {*struct.bases, *(member.type for member in members if not member.stars)}
    if any(layouts.may_vary(struct, extent) for member in members for extent in member.extents):
        return None
    if not any(layouts.may_vary(struct, type) for type in types):
        return AlignStruct(width)
    if len(types) > 1 or struct.bases or any(member.stars for member in members):
        return None
    return AlignStruct(width, f"{lowest_bit(layout.size // layout.fields[0].layout.size)} * sizeof({types.pop()})")


def _only_array(struct: Struct) -> Member | None:
    """Returns `items` of `template <class T, int N> struct Vector { T items[N]; }`."""
    match struct.members:
        case (Member(stars=0, extents=(length,)) as array,) if length in struct.parameters and not struct.bases:
            return array
    return None


def _declaration(struct: Struct, attribute: str) -> str:
    if struct.has_tag:
        return f"{struct.keyword} {attribute} {struct.name}"
    return f"typedef {struct.keyword} {attribute} {{ ... }} {struct.name}"


def array_key(kernel: Kernel, element: SplitElement) -> object:
    """Equal for the elements of a kernel that one kind of edit widens."""
    needs_order = element.obstacle is not None and kernel.language is not Language.NUMBA
    if element.record is not None:
        return "records", element.record.is_aligned
    if element.layout is not None:
        return "structs", element.size, needs_order, element.layout.is_packed
    return "rows" if element.row else "elements", element.size, needs_order, element.is_struct


def array_cause(kernel: Kernel, alike: Sequence[SplitElement]) -> Decision:
    """The cause stands at the first access, and names all the arrays that are moved alike."""
    element, first = alike[0], alike[0].fields[0]
    parameters = filter(None, (kernel.aliasing.parameter(other.fields[0]) for other in alike))
    names = list(dict.fromkeys(parameter_text(parameter) for parameter in parameters if parameter.name))
    arrays = f" of {listed(names)}" if names else ""
    elements = "records" if element.record else f"{element.size}-byte {'rows' if element.row else 'elements'}"
    message = f"the {elements}{arrays} are moved {counted(first.size, 'byte')} at a time"
    label = f"{element.narrow_count} narrow {first.verb}s"
    return Decision(first.instruction, f"widen {elements}", message, advice_on(kernel, alike), label)


def advice_on(kernel: Kernel, alike: Sequence[SplitElement]) -> Advice:
    element = alike[0]
    if kernel.language is Language.NUMBA:
        return Advice(_advice_in_numba(element))
    if layouts := [other.layout for other in alike if other.layout]:
        return _advice_on_structs(element, layouts)
    advice = _advice_on_alignment(element)
    if element.obstacle is None:
        return advice
    return advice.within("load all of the element before storing any of it; then {}")


def _advice_on_structs(element: SplitElement, layouts: Sequence[Layout]) -> Advice:
    names = listed_as_code(_names(layouts))
    if layouts[0].is_packed:
        return Advice(f"unless a file or a protocol fixes the layout, do not pack {names}")
    copy = f"copy each {names} whole to or from a local variable"
    if element.obstacle is not None:
        copy += ", so that no other access comes between its fields"
    unaligned = _names([layout for layout in layouts if layout.alignment < element.width])
    if not unaligned:
        return Advice(copy)
    also = f"{copy}; {listed_as_code(unaligned)} must also be"
    return Advice(f"{also} `alignas({element.width})`", opencl=f"{also} `__attribute__((aligned({element.width})))`")


def _names(layouts: Sequence[Layout]) -> list[str]:
    return list(dict.fromkeys(layout.struct.name for layout in layouts if layout.struct))


def _advice_in_numba(element: SplitElement) -> str:
    view = f"`.view(np.uint{8 * element.width})`"
    if element.record is not None:
        if element.record.is_aligned:
            return "assign a record field by field, since Numba copies a whole one byte by byte"
        return "create the dtype with `align=True`; only a record that is assigned whole then still moves in bytes"
    if element.row is not None:
        return (
            f"pass the array as {view}, which leaves one number on its last axis, "
            "and take the channels apart with shifts and masks"
        )
    if element.width > WIDEST_IN_NUMBA:
        return "keep each field in an array of its own: Numba aligns an element only to its widest field"
    return (
        f"pass the array as {view} and take each element apart with shifts and `.view()`, "
        "or keep each field in an array of its own"
    )


def _advice_on_alignment(element: SplitElement) -> Advice:
    width, first = element.width, element.fields[0]
    count = width // first.size
    base = _VECTOR_BASES.get((first.value.opcode.is_float, first.size))
    vector = f"`{base}{count}`" if base and count <= 4 else f"`int{width // 4}`"
    plain = f"move each element as one value of a type that is aligned to {width} bytes"
    vectors = f".v{count}.{first.value.opcode.type}" if count <= 4 else f".v{width // 4}.b32"
    ptx = f"align the elements to {width} bytes and move them with `{first.value.op}.{first.space}{vectors}`"
    if element.is_struct and not element.is_of_numbers:
        cuda = f"declare the element's type `alignas({width})`, and {_COPY}"
        opencl = f"declare the element's type `__attribute__((aligned({width})))`, and {_COPY}"
    else:
        cuda = f"if the data is aligned to {width} bytes, access it through a pointer to {vector}"
        opencl = f"if the data is aligned to {width} bytes, access it through a pointer to `{base or 'long'}{count}`"
    return Advice(plain, cuda=cuda, opencl=opencl, ptx=ptx.replace(".generic", ""))
