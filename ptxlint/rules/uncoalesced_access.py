"""A warp's global access touches at least twice the memory sectors that it needs.

## What it finds

A global load, store or atomic whose lanes lie far apart: by a constant stride, by a stride that is a parameter (which
the finding names), or because each lane loads its own index.

A constant stride is a warning. So is a run-time stride beside an index that steps through single elements, as in
`row * ld + k`, since `ld` is then not 1, and so is a walk along each lane's own row of a sparse matrix. A bare
`i * inc` and other gathers are notes, and so is an access whose sectors the same thread goes on to use up nearby, or
that only a few threads run, once.

It is silent on broadcasts, on permutations and small offsets, on accesses that together use every sector they touch,
and on what `split-access` explains.

## Why it matters

Global memory moves in sectors of 32 bytes. A warp that reads 32 adjacent floats needs 4 of them; one that reads a
float from each of 32 rows needs 32, and uses an eighth of what it moves.

## Measured cost

On an H100 the CUDA sample takes 3.0 times as long as its fixed twin from DRAM, and 5.5 times when its data is in L2.
The Numba sample takes 2.6 times as long in both.

## Bad

```cuda
for (int k = 0; k < columns; ++k) sum += matrix[row * columns + k];        // one thread a row
```

## Good

```cuda
for (int k = lane; k < columns; k += 32) sum += matrix[row * columns + k]; // one warp a row
```

## When to ignore it

When the access runs once beside much other work, when the array is small enough to stay in L1, or when the stride is 1
in every launch.
"""

from collections.abc import Iterator

from ptxlint.analysis.cost.footprints import Spread
from ptxlint.analysis.cost.sectors import SECTOR_BYTES, Sectors, Stride, Traffic
from ptxlint.analysis.ir.parameters import Role
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.patterns.elements import Elements
from ptxlint.analysis.typical.causes import cause_of
from ptxlint.analysis.typical.warps import Warps
from ptxlint.core.finding import Evidence, Severity
from ptxlint.rules.rule import Advice, Diagnosis, Family
from ptxlint.rules.wording import of_array, parameter_text

FAMILY = Family.MEMORY

_MOSTLY_USED = 0.53
_LONG_RUN = 16
"""In elements. A thread that walks this many evicts its own sectors before it has used them."""
_ADJACENT = "let neighbouring threads take neighbouring elements"
_FOR_ROWS = Advice(
    f"{_ADJACENT}: give the fastest-varying index to the x thread index, transpose the array, or share a row in a warp",
    cuda=f"{_ADJACENT}: give the fastest-varying index to `threadIdx.x`, transpose the array, or share a row in a warp",
    numba=f"{_ADJACENT}: use `threadIdx.x`, the first result of `cuda.grid`, as the last subscript, or pass the array "
    "in the other order",
    opencl=f"{_ADJACENT}: give the fastest-varying index to `get_global_id(0)`, or transpose the array",
    ptx=f"{_ADJACENT}: give the fastest-varying index to `%tid.x`, or transpose the array",
)
_FOR_FIELDS = Advice(f"{_ADJACENT}: keep each field in an array of its own, or step each thread by the block's width")
_FOR_RUNS = Advice("if the runs are long, let a warp share each; if they are short, store them interleaved")
_FOR_GATHER = Advice("if the indices are scattered, sort or renumber them so that neighbouring threads use near ones")


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    for access in launched.once(Warps).accesses("global"):
        traffic = launched.once(Sectors).traffic(access)
        if not (traffic.is_wasteful or traffic.spread is Spread.GATHER) or launched.kernel.library.owns(access.value):
            continue
        if traffic.spread is Spread.GATHER:
            yield _gather(launched, access)
        elif not launched.kernel.once(Elements).is_split(access) and (severity := _severity(launched, access, traffic)):
            yield _strided(
                launched, access, traffic, Severity.NOTE if launched.once(Warps).is_seldom_run(access) else severity
            )


def _severity(launched: Launched, access: Access, traffic: Traffic) -> Severity | None:
    sectors = launched.once(Sectors)
    if traffic.spread is Spread.RUN_TIME:
        is_wide = sectors.stride(access).is_row_length and not sectors.takes_a_pixel(access)
        return Severity.WARNING if is_wide else Severity.NOTE
    is_long_run = traffic.step >= _LONG_RUN * access.size
    if sectors.use_with_neighbours(access, traffic, in_block=True) > _MOSTLY_USED:
        return Severity.WARNING if is_long_run else None
    if sectors.use_with_neighbours(access, traffic, in_block=False) > _MOSTLY_USED:
        return Severity.NOTE
    return Severity.NOTE if sectors.walks_in_a_loop(access) and not is_long_run else Severity.WARNING


def _strided(launched: Launched, access: Access, traffic: Traffic, severity: Severity) -> Diagnosis:
    stride = launched.once(Sectors).stride(access) if traffic.spread is Spread.RUN_TIME else None
    apart = _run_time_distance(stride) if stride else f"{traffic.step} bytes"
    picture = tuple(None if address is None else address // SECTOR_BYTES for address in traffic.worst)
    if stride is not None:
        # The distances are only a sample's, so the sectors are numbered in order.
        ranks = sorted({sector for sector in picture if sector is not None})
        picture = tuple(None if sector is None else ranks.index(sector) for sector in picture)
    return Diagnosis(
        access.instruction,
        severity,
        f"neighbouring lanes of this {access.verb}{of_array(launched.kernel, access)} are {apart} apart",
        _FOR_ROWS if stride or traffic.step >= _LONG_RUN * access.size else _FOR_FIELDS,
        label=f"{traffic.sectors:.3g} sectors a warp, where {traffic.ideal:.3g} would do",
        related=cause_of(launched.once(Warps).typical.samples, access.base),
        evidence=(Evidence("sectors", f"{traffic.sectors:.3g} sectors against {traffic.ideal:.3g}", picture),),
        assumes=(f"{_stride_name(stride)} is not small",) if stride else (),
    )


def _stride_name(stride: Stride) -> str:
    return parameter_text(stride.parameter) if stride.parameter else "the run-time stride"


def _run_time_distance(stride: Stride) -> str:
    if stride.parameter is None:
        return "a run-time stride"
    kind = "a row" if stride.parameter.role in (Role.STRIDE, Role.EXTENT) else "a stride"
    return f"{kind} ({parameter_text(stride.parameter)})"


def _gather(launched: Launched, access: Access) -> Diagnosis:
    is_run = launched.once(Sectors).walks_own_run(access)
    subject = f"this {access.verb}{of_array(launched.kernel, access)}"
    return Diagnosis(
        access.instruction,
        Severity.WARNING if is_run else Severity.NOTE,
        f"each lane walks a run of its own with {subject}, so lanes are a run's length apart"
        if is_run
        else f"each lane's data gives the address of {subject}",
        _FOR_RUNS if is_run else _FOR_GATHER,
        label="up to 32 sectors a warp",
        related=cause_of(launched.once(Warps).typical.samples, access.base),
        evidence=(
            Evidence("note", f"scattered indices touch up to 32 sectors, against {access.size} for adjacent ones"),
        ),
    )
