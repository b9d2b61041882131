"""An array element moves in several narrow accesses where one wide access would do.

## What it finds

Adjacent loads or stores of the fields of one element, such as a struct of four floats, that would be a single access of
up to 128 bits if the element's type were aligned to its size, or if no access between them could alias them.

A struct or class of your own that one `alignas` would move in one access is a warning at any cost, and the report says
when that cost is small. That includes one that all lanes read in a loop. Its cause stands at the definition, for all
kernels and instances. Of nested structs it blames the one that gives the widest access, and then the innermost.

Other elements are a warning from a share of their kernel's time:

| Element | Edit | From |
| --- | --- | --- |
| A struct of over 16 bytes | `alignas(16)` | 2% |
| A struct with an access between its fields that may alias them | a copy to a local variable | 2%; 5% once aligned |
| A few adjacent fields of a struct that all lanes read in a loop | `alignas` | 5% |
| Consecutive numbers, as in `a[2 * i]` and `a[2 * i + 1]` | a pointer to `float2` | 15%; 5% in Numba |
| Numba's `complex64`, and records of up to 8 bytes | a `.view()` as one integer | any |
| Numba's records that move a byte at a time | `align=True`, or assigning field by field | any |
| Numba's larger records | an array for each field | 2% |
| Numba's `image[y, x, c]`, with 4 bytes or 2 or 4 halves a row | a `.view()` as one integer | 2% |

It is a note in shared memory, for a packed struct and for `complex128`. It is silent on one element that all lanes use
outside a loop, on a stencil's neighbours, on 12-byte elements, on fields that are used under different conditions, and
on shared accesses that ptxas merges.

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

A template takes `alignas(2 * sizeof(T))`. `--fix --unsafe-fixes` adds either, unless the project shows that this could
move data or misalign a pointer.

## When to ignore it

When the array may start at an address that is no multiple of the element's size, such as a row of a caller's image or a
view into a packed file: a wide access would fault there. Also when the kernel only streams from DRAM.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from ptxlint.analysis.cases.reach import place_in_source
from ptxlint.analysis.cost.widening import Widening
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.patterns.elements.element import WIDEST_ACCESS, SplitElement
from ptxlint.analysis.patterns.elements.splits import Splits
from ptxlint.core.errors import LimitError
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.language import Language
from ptxlint.ptx.opcodes import Kind
from ptxlint.rules.rule import Checks, Diagnosis, EditKind
from ptxlint.rules.split_causes import WIDEST_IN_NUMBA, advice_on, array_cause, array_key, struct_cause, struct_to_align
from ptxlint.rules.weighing import Waste, weighed
from ptxlint.rules.wording import of_array, parameter_text, ptxas_assumptions

_SMALL_COST = 0.05
_WORTH_MOVING_A_STRUCT = 0.02
"""The least cost at which a struct is shown that no one edit turns into one access. It is low since the model streams
all data from DRAM: from a cache the edit gains far more."""


def check_and_weigh(launched: Launched) -> Iterator[Diagnosis]:
    kernel = launched.kernel
    by_edit: dict[object, list[SplitElement]] = defaultdict(list)
    for element in _reported(launched):
        struct = struct_to_align(kernel, element)
        by_edit[struct.at if struct else array_key(kernel, element)].append(element)
    stopped = None
    for elements in by_edit.values():
        found: list[Diagnosis] = []
        try:
            found.extend(weighed(launched, _diagnoses(launched, elements)))
        except LimitError as error:
            stopped = error
        yield from found if stopped else _by_total_cost(elements[0], found)
    if stopped:
        raise stopped


def _diagnoses(launched: Launched, elements: list[SplitElement]) -> Iterator[tuple[Diagnosis, Waste]]:
    """One edit widens all of `elements`."""
    kernel, widening = launched.kernel, Widening(launched, elements)
    struct = struct_to_align(kernel, elements[0])
    cause = struct_cause(kernel, elements[0], struct) if struct else array_cause(kernel, elements)
    for element in elements:
        is_one_access = element.size <= WIDEST_ACCESS and not element.is_partly_used
        moves_at_once = is_one_access if struct else _is_numbas_struct(kernel, element)
        diagnosis = _diagnosis(launched, element)._replace(cause=cause, is_always_shown=moves_at_once)
        yield diagnosis, partial(widening.share, element)
        # The first line stands for the element, and has its cost. These are the other lines to edit.
        for field in _on_other_lines(element):
            yield _one_more_field(kernel, element, field, diagnosis), lambda _: 0


def _by_total_cost(element: SplitElement, found: list[Diagnosis]) -> Iterator[Diagnosis]:
    """A struct is shown at a cost that would hide plain numbers, so the reader is told when it is small."""
    total = sum(diagnosis.cost or 0 for diagnosis in found)
    is_shown = found[0].is_always_shown or (_is_shown_when_cheap(element) and total >= _WORTH_MOVING_A_STRUCT)
    cause = found[0].cause
    if cause and is_shown and total < _SMALL_COST:
        cause = cause._replace(message=f"{cause.message}; the cost is small")
    return (diagnosis._replace(cause=cause, is_always_shown=is_shown) for diagnosis in found)


def _is_shown_when_cheap(element: SplitElement) -> bool:
    """False for a struct that is already aligned, or mostly unused. Its edit must pay as any other does."""
    is_aligned = element.layout is not None and element.layout.alignment >= element.width
    return _is_struct(element) and not is_aligned and not element.is_partly_used


def _reported(launched: Launched) -> Iterator[SplitElement]:
    kernel = launched.kernel
    elements = [
        element for element in launched.once(Splits).elements if not kernel.library.owns(element.fields[0].value)
    ]
    copies = Counter(map(_statement, elements))
    for element in elements:
        # A statement that has several elements is in a loop that the compiler unrolled.
        is_repeated = element.fields[0].value.block.loop is not None or copies[_statement(element)] > 1
        if not _is_one_for_all_lanes(launched, element) or (is_repeated and element.fields[0].kind is Kind.LOAD):
            yield element


def _statement(element: SplitElement) -> object:
    first = element.fields[0]
    return first.instruction.position or first.instruction, first.kind


def _is_one_for_all_lanes(launched: Launched, element: SplitElement) -> bool:
    return element.is_struct and launched.facts.lanes.of(element.fields[0].base).is_warp_uniform


def _diagnosis(launched: Launched, element: SplitElement) -> Diagnosis:
    kernel, first = launched.kernel, element.fields[0]
    count, is_shared = element.narrow_count, first.space == "shared"
    assumes = [f"{stride} is the item size" for stride in sorted(map(parameter_text, element.assumed))]
    if element.row and launched.arguments.number(element.row) is None:
        assumes.append(f"{parameter_text(element.row)} is {element.size // first.size}")
    wide = f"{'one' if element.wide_count == 1 else element.wide_count} of {8 * element.wide_bytes} bits"
    bits = f" of {8 * first.size} bits" if all(field.size == first.size for field in element.fields) else ""
    has_own_sectors = not is_shared and element.record is None and not _is_one_for_all_lanes(launched, element)
    # A view leaves one access, so in Numba it does not matter what lies between the fields.
    obstacle = None if kernel.language is Language.NUMBA else element.obstacle
    return Diagnosis(
        first.instruction,
        Confidence.LIKELY if assumes else Confidence.PROVEN,
        f"each {element.size}-byte element{of_array(kernel, first)} takes {count} {first.verb}s{bits}, "
        f"where {wide} would do",
        advice_on(kernel, [element]),
        label=f"{count} narrow {first.verb}s",
        related=((obstacle.instruction, f"this {obstacle.verb} may alias the element"),) if obstacle else (),
        evidence=(_sectors(element),) if has_own_sectors else (),
        assumes=(*assumes, *(ptxas_assumptions(kernel) if is_shared else ())),
        edit=_edit(launched, element),
    )


def _one_more_field(kernel: Kernel, element: SplitElement, field: Access, first: Diagnosis) -> Diagnosis:
    return Diagnosis(
        field.instruction,
        first.confidence,
        f"this {field.verb} moves one more field of the {element.size}-byte element{of_array(kernel, field)}",
        first.advice,
        label=f"a narrow {field.verb}",
        related=((element.fields[0].instruction, "another field is moved here"),),
        assumes=first.assumes,
        cause=first.cause,
        edit=EditKind.NONE,
    )


def _edit(launched: Launched, element: SplitElement) -> EditKind:
    """None pays in shared memory, which has no sectors. Plain numbers need aligned data, and code for the tail."""
    first = element.fields[0]
    if first.space == "shared" or (element.layout is not None and element.layout.is_packed):
        return EditKind.NONE
    if launched.kernel.language is not Language.NUMBA:
        return EditKind.LOCAL if _is_struct(element) else EditKind.STRUCTURAL
    if element.width <= WIDEST_IN_NUMBA:
        return EditKind.LOCAL
    # Only an array for each field helps then. It saves nothing on a broadcast, and nobody splits up a complex128.
    is_worth_splitting = len(element.fields) > 2 and not _is_one_for_all_lanes(launched, element)
    return EditKind.LOCAL if is_worth_splitting else EditKind.NONE


def _is_numbas_struct(kernel: Kernel, element: SplitElement) -> bool:
    """True for a record or a complex number. A view, or `align=True`, is to these what `alignas` is to a struct."""
    is_item = kernel.language is Language.NUMBA and element.is_struct and element.row is None
    return is_item and element.width <= WIDEST_IN_NUMBA


def _is_struct(element: SplitElement) -> bool:
    return element.row is not None or (element.is_struct and not element.is_of_numbers)


def _on_other_lines(element: SplitElement) -> list[Access]:
    """The first field on each line of the source after the first."""
    placed = [field for field in element.fields if field.instruction.location and field.instruction.location.line]
    own = place_in_source(element.fields[0].instruction)
    by_line = {place_in_source(field.instruction): field for field in reversed(placed)}
    return [field for site, field in reversed(by_line.items()) if site != own]


def _sectors(element: SplitElement) -> Evidence:
    """32 lanes of `size` bytes span `size` sectors of 32 bytes."""
    size, count = element.size, element.narrow_count
    sectors = min(size, 32)
    wide = element.wide_count * sectors
    text = f"on consecutive elements a warp asks for {count} x {sectors} sectors, against {wide}"
    return Evidence("sectors", text, tuple(lane * size // 32 for lane in range(32)))


CHECKS = Checks(check_and_weigh=check_and_weigh)
