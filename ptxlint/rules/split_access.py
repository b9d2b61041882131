"""An array element moves in several narrow accesses where one wide access would do.

## What it finds

Adjacent loads or stores of the fields of one element, such as a struct of four floats, that would be a single 32-, 64-
or 128-bit access if the element's type were aligned to its size, or if no store between them could alias them.

It is silent on a stencil's neighbours, on 12-byte elements, on fields that are stored under different conditions, and
on shared accesses that ptxas merges. It is a note in shared memory, for the bytes or halves of a single word, for
Numba's 16-byte elements, and where all the accesses of one array are under 2% of their kernel's work (15% if none is in
a loop, except in Numba). A struct of your own that one `alignas` would move whole is a warning at any cost.

## Why it matters

The compiler may use a wide access only where it knows the address to be a multiple of the width, and a struct is only
as aligned as its largest field. Each narrow access then asks for every 32-byte sector that the warp's elements lie in,
and uses a part of each. The L1 cache absorbs most of the repeated loads, but each store goes on to L2.

## Measured cost

On an H100 the CUDA sample (four floats, read and written) takes 3.0 times as long as the fixed version when its data is
in L2, and 1.02 times from DRAM. The Numba sample (two floats) takes 1.9 and 1.16 times as long.

## Bad

```cuda
struct Pixel { float r, g, b, a; };
Pixel p = image[i];
```

## Good

```cuda
struct alignas(16) Pixel { float r, g, b, a; };
Pixel p = image[i];
```

`--fix --unsafe-fixes` adds `alignas` to the struct.

## When to ignore it

When the array may start at an address that is no multiple of the element's size, such as a row of a caller's image or a
view into a packed file: a wide access would fault there. Also when the kernel only streams from DRAM.
"""

from collections.abc import Iterator
from functools import partial

from ptxlint.analysis.cases.reach import place_in_source
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.traffic import Traffic, Usage
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.patterns.elements import Elements, SplitElement
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.language import Language
from ptxlint.core.phrases import counted, listed
from ptxlint.core.remedy import AlignStruct
from ptxlint.rules.declarations import pointee
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, EditKind
from ptxlint.rules.statements import C_LANGUAGES
from ptxlint.rules.weighing import Waste, weighed
from ptxlint.rules.wording import of_array, parameter_text, ptxas_assumptions

_VECTOR_BASES = {(True, 4): "float", (True, 8): "double", (False, 1): "uchar", (False, 2): "ushort", (False, 4): "int"}
_WIDEST_IN_NUMBA = 8


def check_and_weigh(launched: Launched) -> Iterator[Diagnosis]:
    return weighed(launched, _diagnoses(launched))


def _diagnoses(launched: Launched) -> Iterator[tuple[Diagnosis, Waste]]:
    kernel = launched.kernel
    causes: dict[object, Decision] = {}
    edit = _edit(kernel)
    for element in kernel.once(Elements).split:
        first, obstacle = element.fields[0], element.obstacle
        if kernel.library.owns(first.value):
            continue
        count, wide_count = len(element.fields), element.size // element.width
        is_shared = first.space == "shared"
        wide = f"{'one' if wide_count == 1 else wide_count} of {8 * element.width} bits"
        assumes = [f"{stride} is the item size" for stride in sorted(map(parameter_text, element.assumed))]
        # Numba has no type to align, so all its arrays of one element have the same cure.
        is_numba = kernel.language is Language.NUMBA
        key = is_numba or kernel.aliasing.arrays(first) or first.base, element.size, element.is_struct
        has_cause = obstacle is None or is_numba
        if has_cause and key not in causes:
            causes[key] = _struct_cause(kernel, element) or _array_cause(kernel, element)
        diagnosis = Diagnosis(
            first.instruction,
            Confidence.LIKELY if assumes else Confidence.PROVEN,
            f"each {element.size}-byte element{of_array(kernel, first)} takes {count} {first.verb}s of "
            f"{8 * first.size} bits, where {wide} would do",
            _advice_on_alignment(element) if obstacle is None else _advice_on_aliasing(element),
            label=f"{count} narrow {first.verb}s",
            related=((obstacle.instruction, f"this {obstacle.verb} may alias the element"),) if obstacle else (),
            evidence=() if is_shared else (_sectors(element),),
            assumes=(*assumes, *(ptxas_assumptions(kernel) if is_shared else ())),
            cause=causes[key] if has_cause else None,
            edit=edit if _gains_by_a_wide_access(kernel, element) else EditKind.NONE,
            is_always_shown=has_cause and isinstance(causes[key].remedy, AlignStruct),
        )
        if others := _on_other_lines(element):
            diagnosis = diagnosis._replace(cause=diagnosis.cause or diagnosis.as_cause("fields apart"))
        yield diagnosis, partial(_waste, launched, element)
        for field in others:
            # The first line stands for the element, and has its cost. These are the other lines to edit.
            message = (
                f"this {field.verb} moves one more field of a {element.size}-byte element{of_array(kernel, field)}"
            )
            own = Diagnosis(
                field.instruction,
                diagnosis.confidence,
                message,
                diagnosis.advice,
                label=f"a narrow {field.verb}",
                related=((first.instruction, "another field is moved here"),),
                assumes=diagnosis.assumes,
                cause=diagnosis.cause,
                edit=EditKind.NONE,
            )
            yield own, lambda _: 0


def _gains_by_a_wide_access(kernel: Kernel, element: SplitElement) -> bool:
    """False in shared memory, which has no sectors, for the parts of one word, and for a load that Numba lacks."""
    first = element.fields[0]
    is_one_word = first.size < 4 and element.size < 8 and not element.is_struct
    is_too_wide = kernel.language is Language.NUMBA and element.width > _WIDEST_IN_NUMBA
    return not (first.space == "shared" or is_one_word or is_too_wide)


def _edit(kernel: Kernel) -> EditKind:
    """Numba needs only a view of the array. Elsewhere its layout must be aligned, which one pass seldom repays."""
    is_in_a_loop = any(element.fields[0].value.block.loop for element in kernel.once(Elements).split)
    return EditKind.LOCAL if is_in_a_loop or kernel.language is Language.NUMBA else EditKind.STRUCTURAL


def _on_other_lines(element: SplitElement) -> list[Access]:
    """The first field on each line of the source after the first."""
    placed = [field for field in element.fields if field.instruction.location and field.instruction.location.line]
    own = place_in_source(element.fields[0].instruction)
    by_line = {place_in_source(field.instruction): field for field in reversed(placed)}
    return [field for site, field in reversed(by_line.items()) if site != own]


def _waste(launched: Launched, element: SplitElement, work: Work) -> float:
    """Each wide access would ask for what one narrow access does."""
    usages = [usage for field in element.fields for usage in launched.once(_usages).get(field, ())]
    # Invented data scatters a gather. Real data may pick from a few elements, so only that much counts.
    is_gathered = launched.once(Paths).to(element.fields[0].base).load is not None
    taken = sum(usage.ideal if is_gathered else usage.taken for usage in usages)
    return work.share_of_traffic(taken * (1 - element.size // element.width / len(element.fields)))


def _usages(launched: Launched) -> dict[Access, list[Usage]]:
    found: dict[Access, list[Usage]] = {}
    for traffic in launched.once(Traffic).accesses:
        found.setdefault(traffic.access, []).append(traffic.written)
    return found


def _struct_cause(kernel: Kernel, element: SplitElement) -> Decision | None:
    """The definition of the struct that the kernel's parameter points to."""
    parameter = kernel.aliasing.parameter(element.fields[0])
    name = pointee(kernel, parameter) if parameter and element.is_struct and kernel.language in C_LANGUAGES else None
    if name is None or (definition := kernel.find_struct(name)) is None:
        return None
    width, copy = element.width, "and copy each element whole to or from a local variable"
    return Decision(
        definition,
        f"align {name}",
        f"`{name}` is aligned to less than {width} bytes, so its fields are moved one by one",
        Advice(
            f"write `struct alignas({width}) {name}`, {copy}",
            opencl=f"write `struct __attribute__((aligned({width}))) {name}`, {copy}",
        ),
        f"{element.size} bytes",
        AlignStruct(width),
    )


def _array_cause(kernel: Kernel, element: SplitElement) -> Decision:
    first = element.fields[0]
    piece = counted(first.size, "byte")
    arrays = of_array(kernel, first)
    if kernel.language is Language.NUMBA:
        alike = (other.fields[0] for other in kernel.once(Elements).split if other.size == element.size)
        parameters = filter(None, map(kernel.aliasing.parameter, alike))
        names = dict.fromkeys(parameter_text(parameter) for parameter in parameters if parameter.name)
        arrays = f" of {listed(list(names))}" if names else ""
    message = f"the {element.size}-byte elements{arrays} are moved {piece} at a time"
    label = f"{len(element.fields)} narrow {first.verb}s"
    return Decision(first.instruction, f"widen{of_array(kernel, first)}", message, _advice_on_alignment(element), label)


def _sectors(element: SplitElement) -> Evidence:
    """32 lanes of `size` bytes span `size` sectors of 32 bytes."""
    size, count = element.size, len(element.fields)
    sectors = min(size, 32)
    wide = size // element.width * sectors
    text = f"on consecutive elements a warp asks for {count} x {sectors} sectors, against {wide}"
    return Evidence("sectors", text, tuple(lane * size // 32 for lane in range(32)))


def _advice_on_alignment(element: SplitElement) -> Advice:
    width, first = element.width, element.fields[0]
    count = width // first.size
    base = _VECTOR_BASES.get((first.value.opcode.is_float, first.size))
    vector = f"`{base}{count}`" if base and count <= 4 else f"`int{width // 4}`"
    plain = f"move each element as one value of a type that is aligned to {width} bytes"
    numba = (
        "keep each field in an array of its own: Numba aligns an element only to its widest field"
        if width > _WIDEST_IN_NUMBA
        else f"pass the array as `.view(np.uint{8 * width})` and take each element apart with shifts and `.view()`, "
        "or keep each field in an array of its own"
    )
    vectors = f".v{count}.{first.value.opcode.type}" if count <= 4 else f".v{width // 4}.b32"
    ptx = f"align the elements to {width} bytes and move them with `{first.value.op}.{first.space}{vectors}`"
    if element.is_struct and not element.is_of_numbers:
        cuda = f"declare the element's type `alignas({width})`, and copy the element whole to or from a local variable"
        opencl = f"declare the element's type `__attribute__((aligned({width})))`, and copy the element whole"
    else:
        cuda = f"if the data is aligned to {width} bytes, access it through a pointer to {vector}"
        opencl = f"if the data is aligned to {width} bytes, access it through a pointer to `{base or 'long'}{count}`"
    return Advice(plain, cuda=cuda, numba=numba, opencl=opencl, ptx=ptx.replace(".generic", ""))


def _advice_on_aliasing(element: SplitElement) -> Advice:
    aligned = _advice_on_alignment(element)
    order = "load all of the element into a local variable before storing any field"
    plain = f"{order}, and align its type to {element.width} bytes"
    if not element.is_struct or element.is_of_numbers:
        return Advice(*(f"{order}; then {advice}" for advice in aligned))
    return Advice(
        plain,
        cuda=f"{order}, and store the result whole; its type must be `alignas({element.width})`",
        numba=f"{order}; then {aligned.numba}",
        ptx=f"issue the loads before the stores; then {aligned.ptx}",
    )


CHECKS = Checks(check_and_weigh=check_and_weigh)
