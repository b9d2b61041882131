"""Lanes of a warp want different words of one shared-memory bank, and take turns.

## What it finds

A shared load, store or atomic that takes at least twice the wavefronts that it needs. Its width is taken from the
machine code, since ptxas merges adjacent floats. The advice is a padding or a swizzle under which the same model finds
no conflict in any access to that array.

It is a note where the stride is known only at run time, where each lane's data is its index, and for a two-way
conflict outside a loop between 8- or 16-bit elements, or one that only a padding's gaps cause.

It is silent on broadcasts, and on padded and swizzled tiles.

## Why it matters

Shared memory has 32 banks, each serving one 4-byte word at a time. A column of a `float[32][32]` tile lies in a single
bank, so a warp that reads it is served in 32 steps instead of one.

## Measured cost

On an H100 the CUDA sample, a transpose, takes 3.9 times as long as its padded twin when its data is in L2, and 1.8
times from DRAM. The Numba sample takes 2.2 and 1.8 times as long.

## Bad

```cuda
__shared__ float tile[32][32];
float x = tile[threadIdx.x][k];
```

## Good

```cuda
__shared__ float tile[32][33];
float x = tile[threadIdx.x][k];
```

## When to ignore it

When a two-way conflict runs once beside much other work, or when the padding would cost a resident block.
"""

from collections.abc import Iterator

from ptxlint.analysis.cost.banks import ROW_OF_BANKS, WORD_BYTES, Banks, Layout, Wavefronts
from ptxlint.analysis.cost.footprints import Spread, lane_step
from ptxlint.analysis.cost.sectors import Sectors
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.threads.vectors import WARP_SIZE
from ptxlint.analysis.typical.causes import cause_of
from ptxlint.analysis.typical.warps import Warps
from ptxlint.core.finding import Evidence, Severity
from ptxlint.rules.rule import Advice, Diagnosis, Family
from ptxlint.rules.wording import counted, of_array, parameter_text, ptxas_assumptions

FAMILY = Family.MEMORY

_CHECKED = "no access to this array conflicts then"


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    for access in launched.once(Warps).accesses("shared"):
        served = launched.once(Banks).wavefronts(access)
        if served is None or not (served.is_conflict or served.spread is Spread.GATHER):
            continue
        if served.spread is Spread.FIXED:
            yield _conflict(launched, access, served)
        else:
            yield _possible_conflict(launched, access, served)


def _conflict(launched: Launched, access: Access, served: Wavefronts) -> Diagnosis:
    words = tuple(None if address is None else address // WORD_BYTES for address in served.worst)
    step = lane_step(served.worst)
    how = f"are {step} bytes apart, so several fall" if step > served.width else "want different words"
    is_two_way_once = served.taken <= 2 * served.ideal and access.value.block.loop is None
    is_padded_already = step <= served.width and launched.shape[0] >= WARP_SIZE
    is_slight = is_two_way_once and (served.width < WORD_BYTES or is_padded_already)
    return Diagnosis(
        access.instruction,
        Severity.NOTE if is_slight else Severity.WARNING,
        f"lanes of this shared {access.verb}{of_array(launched.kernel, access)} {how} in one bank",
        Advice(_remedy(launched.once(Banks).remedy(access, served), access.size, served)),
        label=f"{served.taken / served.ideal:.2g}-way bank conflict",
        related=cause_of(launched.once(Warps).typical.samples, access.base),
        evidence=(Evidence("banks", f"{served.taken:.3g} wavefronts against {served.ideal:.3g}", words),),
        assumes=ptxas_assumptions(launched.kernel),
    )


def _remedy(layout: Layout | None, item: int, served: Wavefronts) -> str:
    if layout is None:
        return "let neighbouring threads take neighbouring elements: no simple padding mends every access to this array"
    row, padding = layout.row // item, layout.padding // item
    if not layout.padding:
        number = "row" if layout.rows_alike == 1 else f"row / {layout.rows_alike}"
        scale = f" * {layout.unit // item}" if layout.unit > item else ""
        return f"in rows of {row} elements, keep each at `column ^ ({number} % {layout.columns}{scale})`: {_CHECKED}"
    if layout.row == ROW_OF_BANKS != lane_step(served.worst):
        spread = f"i / {row}" + (f" * {padding}" if padding > 1 else "")
        return f"let neighbouring threads take neighbouring elements, or keep element `i` at `i + {spread}`: {_CHECKED}"
    return f"pad each row of {row} elements with {counted(padding, 'more element')}, to {row + padding}: {_CHECKED}"


def _possible_conflict(launched: Launched, access: Access, served: Wavefronts) -> Diagnosis:
    subject = f"this shared {access.verb}{of_array(launched.kernel, access)}"
    if served.spread is Spread.GATHER:
        message = f"each lane's data gives the address of {subject}, so lanes may meet in one bank"
        advice = "if this is the kernel's hot spot, keep a copy of the table for each bank or each warp"
        evidence = "32 random words take about 3.5 wavefronts, against 1"
    else:
        parameter = launched.once(Sectors).stride(access).parameter
        stride = parameter_text(parameter) if parameter else "a run-time stride"
        message = f"lanes of {subject} are {stride} apart, and conflict whenever that is even"
        advice = "round the stride up to an odd number of words, or let neighbouring threads take neighbouring elements"
        evidence = f"a multiple of 32 words takes {served.taken:.3g} wavefronts against {served.ideal:.3g}"
    return Diagnosis(
        access.instruction,
        Severity.NOTE,
        message,
        Advice(advice),
        label="may conflict",
        related=cause_of(launched.once(Warps).typical.samples, access.base),
        evidence=(Evidence("note", evidence),),
    )
