"""Lanes of a warp want different words of one shared-memory bank, and take turns.

## What it finds

A shared load, store, atomic, asynchronous copy or matrix load that takes at least twice the wavefronts that it needs.
Its width is taken from the machine code, since ptxas merges adjacent floats.

The conflicts of one array share a cause, at its declaration. The advice is a padding or a swizzle under which the dry
run finds no conflict in any access to that array, and which keeps the widest of them aligned. If there is none, it
says what the best one leaves. Where swapped thread axes are the cause, it says so instead.

A cause is a warning if it wastes 2% of its kernel's work or more. It is a note where the stride is known only
at run time, where each lane's data is its index, and for a two-way conflict that no layout clears or that the author's
own padding leaves. It is silent on broadcasts, and on padded and swizzled tiles.

Under `ptxlint run` the wavefronts are counted. A run-time stride or an index from data is reported only if it does
conflict. The stride is then a warning like any other, and the index from 15% of the work.

## Why it matters

Shared memory has 32 banks, each serving one 4-byte word at a time. A column of a `float[32][32]` tile lies in a single
bank, so a warp that reads it is served in 32 steps instead of one.

## Measured cost

On an H100 the CUDA sample, a transpose, takes 3.9 times as long as its padded version when its data is in L2, and 1.8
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

`--fix` pads the rows of a tile that is only ever subscripted. Swapping axes needs `--unsafe-fixes`.

## When to ignore it

When the kernel waits for DRAM anyway, or when the padding would cost a resident block.
"""

from collections import defaultdict
from collections.abc import Generator, Iterator
from math import prod
from typing import NamedTuple

from ptxlint.analysis.cost.banks import Banks, Conflict, Layout, Tile, Trial
from ptxlint.analysis.cost.requests import ROW_OF_BANKS, WORD_BYTES
from ptxlint.analysis.cost.sectors import Pattern, Sectors
from ptxlint.analysis.cost.strides import better_pitch, constant_pitch
from ptxlint.analysis.dryrun.taint import PER_LANE
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.observed.traffic import Measured, seen_pattern, wasted_wavefronts
from ptxlint.analysis.run import Run
from ptxlint.analysis.threads.vectors import WARP_SIZE
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.remedy import PadArray
from ptxlint.ptx.opcodes import Form
from ptxlint.rules.causes import differs_from, lines_of, swapped_axes
from ptxlint.rules.declarations import shared_declaration
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, EditKind
from ptxlint.rules.witnesses import array_name
from ptxlint.rules.wording import parameter_text, ptxas_assumptions

_CHECKED = "no access to it conflicts then"
_ADJACENT = "let neighbouring threads take neighbouring elements"
_COPY_THE_TABLE = "keep a copy of the table for each bank or each warp"
_ODD_STRIDE = f"round the stride up to an odd number of words, or {_ADJACENT}"


class _Caused(NamedTuple):
    conflict: Conflict
    cause: Decision
    saving: float
    """The cost of all the cause's conflicts that are worth fixing. It is 0 if this one is not."""


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    conflicts = launched.once(Banks).conflicts
    yield from (_possible_conflict(launched, conflict) for conflict in conflicts if not conflict.is_certain)
    for conflict, cause, saving in _with_causes(launched, [each for each in conflicts if each.is_certain]):
        confidence = Confidence.PROVEN if launched.is_known else Confidence.LIKELY
        if conflict.needs_many_lanes:
            confidence = Confidence.POSSIBLE
        start = launched.once(Banks).tile(conflict.site).base
        yield _drawn(launched, conflict, start, cause.advice, confidence)._replace(cause=cause, saving=saving)


def check_run(run: Run) -> Iterator[Diagnosis]:
    wasteful = {measured.access: measured for measured in wasted_wavefronts(run)}
    if not wasteful:
        return
    launched = run.typical
    estimates = {conflict.access: conflict for conflict in launched.once(Banks).conflicts if conflict.is_certain}
    explained = [estimates[access]._replace(cost=it.cost) for access, it in wasteful.items() if access in estimates]
    for conflict, cause, saving in _with_causes(launched, explained):
        diagnosis = _drawn(launched, wasteful[conflict.access], 0, cause.advice, Confidence.OBSERVED)
        yield diagnosis._replace(cause=cause, saving=saving)
    yield from (_unforeseen(run, measured) for access, measured in wasteful.items() if access not in estimates)


def _with_causes(launched: Launched, conflicts: list[Conflict]) -> Iterator[_Caused]:
    banks = launched.once(Banks)
    groups: dict[int, list[Conflict]] = defaultdict(list)
    for conflict in conflicts:
        if axes := swapped_axes(launched, conflict.site):
            yield _Caused(conflict, *axes)
        else:
            groups[id(banks.tile(conflict.site))].append(conflict)
    for group in groups.values():
        worst = max(group, key=lambda each: each.cost)
        trial = banks.remedy(worst)
        if trial is None or trial.left:
            group = yield from _by_stride(launched, group)
            if not group:
                continue
            worst = max(group, key=lambda each: each.cost)
            trial = banks.remedy(worst)
        cause = _cause(launched, worst, trial)
        columns = (each.request.step for each in group if each.request.step >= ROW_OF_BANKS // 2)
        is_padded = any(step // WORD_BYTES % 2 for step in columns)
        worthwhile = {id(each): each.cost for each in group if _is_worth_fixing(launched, each, trial, is_padded)}
        cost = sum(worthwhile.values())
        yield from (_Caused(each, cause, cost if id(each) in worthwhile else 0) for each in group)


def _by_stride(launched: Launched, group: list[Conflict]) -> Generator[_Caused, None, list[Conflict]]:
    """A buffer may hold `wmma` tiles of several strides in turn, and each is a cause. Returns the other conflicts."""
    by_pitch: dict[int | None, list[Conflict]] = defaultdict(list)
    for conflict in group:
        by_pitch[constant_pitch(launched.kernel, conflict.site.access)].append(conflict)
    others = []
    for pitch, conflicts in by_pitch.items():
        first = conflicts[0].site.access
        better = pitch and better_pitch([each.site.access for each in conflicts], pitch)
        if not pitch or not better or first.tile is None:
            others += conflicts
            continue
        old, new = (size // first.tile.element_bytes for size in (pitch, better))
        cause = Decision(
            first.instruction,
            f"stride {pitch}",
            f"the rows of this matrix are {pitch} bytes apart, so several fall in one bank",
            Advice(f"pad the rows in shared memory, and this stride, from {old} to {new} elements"),
            "conflicts",
        )
        yield from (_Caused(each, cause, sum(it.cost for it in conflicts)) for each in conflicts)
    return others


def _is_worth_fixing(launched: Launched, conflict: Conflict, trial: Trial | None, is_padded: bool) -> bool:
    """A two-way conflict is so only if it has a fix, and is not what its author's own padding leaves."""
    if conflict.count_.taken > 2 * conflict.count_.ideal:
        return True
    if is_padded:
        # `tile[16][17]` leaves two lanes in one bank where a warp spans two rows.
        return False
    if conflict.request.step <= conflict.width:
        # Adjacent lanes meet only across gaps: those of a padding, or those between the rows of a narrow block.
        return _is_narrow(launched)
    return trial is not None


def _is_narrow(launched: Launched) -> bool:
    return launched.shape[0] < min(WARP_SIZE, prod(launched.shape))


def _drawn(
    launched: Launched, conflict: Conflict | Measured, start: int, advice: Advice, confidence: Confidence
) -> Diagnosis:
    """The picture counts words from the address `start`."""
    access, request = conflict.access, conflict.request
    count = conflict if isinstance(conflict, Measured) else conflict.count_
    is_strided = request.step > conflict.width and (isinstance(conflict, Conflict) or request.is_regular)
    how = f"are {request.step} bytes apart, so several fall" if is_strided else "want different words"
    words = request.lanes((request.addresses - start) // WORD_BYTES)
    return Diagnosis(
        access.instruction,
        confidence,
        f"rows of this matrix {access.verb} fall in one bank"
        if access.form in (Form.ROWS, Form.TILE)
        else f"lanes of this shared {access.verb} {how} in one bank",
        advice,
        label=f"{count.taken / count.ideal:.2g}-way bank conflict",
        related=differs_from(launched, access.base, access.instruction),
        evidence=(Evidence("banks", "{} wavefronts against {}".format(*count.per_request), words, conflict.width),),
        assumes=ptxas_assumptions(launched.kernel),
        cost=conflict.cost,
    )


def _cause(launched: Launched, worst: Conflict, trial: Trial | None) -> Decision:
    tile = launched.once(Banks).tile(worst.site)
    declared = tile.variable and shared_declaration(launched.kernel, tile.variable, [it.access for it in tile.sites])
    subject = f"`{declared.name}`" if declared else "this shared array"
    is_part = tile.variable is None or not tile.variable.size
    if tile.variable is not None and is_part:
        subject = f"the part of {subject if declared else 'dynamic shared memory'} that starts at byte {tile.offset}"
        subject = subject if tile.is_offset_exact else "this part of the dynamic shared memory"
    # The rows of a dynamic buffer are laid out where it is indexed, and not where it is declared.
    at = declared.at if declared and not is_part else worst.site.access.instruction
    key = f"pitch of {declared.name if declared else ''}" + (f" at {tile.offset}" if is_part else "")
    layout = trial.layout if trial else None
    if trial is None or layout is None or layout.is_flat:
        message = f"the lanes of a warp meet in the banks of {subject}"
        if worst.request.step <= worst.width and _is_narrow(launched):
            message = f"a warp spans several rows of {subject}, which overlap in the banks"
            advice = "make the block 32 threads wide in x, so that each warp stays within one row"
            return Decision(at, key, message, Advice(advice), "conflicts")
        return Decision(
            worst.site.access.instruction,
            key,
            message,
            Advice(_flat_advice(launched.kernel, tile, layout)),
            "conflicts",
        )
    item, unit = _unit(launched.kernel, tile, layout)
    row, padding = layout.row // item, layout.padding // item
    if padding:
        advice = f"pad each row of {subject} from {row} to {row + padding} {unit}"
        advice += ", and enlarge the launch's shared size to match" if is_part else ""
    else:
        number = "row" if layout.rows_alike == 1 else f"row / {layout.rows_alike}"
        scale = f" * {layout.unit // item}" if layout.unit > item else ""
        advice = f"counting in {unit}, keep each column at `column ^ ({number} % {layout.columns}{scale})`"
    return Decision(
        at,
        key,
        f"the rows of {subject} are {layout.row} bytes long, which puts several lanes of a warp in one bank",
        Advice(f"{advice}: {_what_remains(trial)}"),
        f"rows of {row} {unit}",
        PadArray(declared.name, row, padding) if declared and padding and unit == "elements" and not is_part else None,
    )


def _what_remains(trial: Trial) -> str:
    if not trial.left:
        return _CHECKED
    ways = max(each.taken / each.ideal for each in trial.left)
    return f"a {ways:.2g}-way conflict remains at {lines_of([each.site for each in trial.left])}"


def _unit(kernel: Kernel, tile: Tile, layout: Layout) -> tuple[int, str]:
    """An element's size is known from the declaration, or if every access moves one number of one size."""
    sizes = {site.width if site.access.value.opcode.bits == 8 * site.width else 0 for site in tile.sites}
    item = sizes.pop() if len(sizes) == 1 else 0
    if tile.variable is not None and tile.variable.size:
        item = array_name(kernel, tile.variable, item or 1).item_bytes
    is_whole = item > 1 and not any(size % item for size in (layout.row, layout.padding, layout.unit))
    return (item, "elements") if is_whole else (1, "bytes")


def _flat_advice(kernel: Kernel, tile: Tile, layout: Layout | None) -> str:
    if layout is None:
        return f"{_ADJACENT}: no simple padding clears every access to this array"
    item, unit = _unit(kernel, tile, layout)
    row, padding = layout.row // item, layout.padding // item
    spread = f"i / {row}" + (f" * {padding}" if padding > 1 else "")
    return f"{_ADJACENT}, or keep {unit[:-1]} `i` at `i + {spread}`: {_CHECKED}"


def _possible_conflict(launched: Launched, conflict: Conflict) -> Diagnosis:
    access = conflict.site.access
    subject, counts = f"this shared {access.verb}", "{} wavefronts against {}".format(*conflict.count_.per_request)
    if conflict.site.taint & PER_LANE:
        message = f"each lane's data gives the address of {subject}, so lanes may meet in one bank"
        advice = f"if this is the kernel's hot spot, {_COPY_THE_TABLE}"
        evidence = f"random data takes {counts}"
    else:
        parameter = next(iter(launched.once(Sectors).stride_parameters(conflict.path)), None)
        stride = parameter_text(parameter) if parameter else "a run-time stride"
        message = f"lanes of {subject} are {stride} apart, and conflict whenever that is even"
        advice = _ODD_STRIDE
        evidence = f"a multiple of 32 words takes {counts}"
    return Diagnosis(
        access.instruction,
        Confidence.POSSIBLE,
        message,
        Advice(advice),
        label="may conflict",
        related=differs_from(launched, access.base, access.instruction),
        evidence=(Evidence("note", evidence),),
        cost=conflict.cost,
    )


def _unforeseen(run: Run, conflict: Measured) -> Diagnosis:
    """The conflict needs this launch's data or arguments, so no layout has been tried on it."""
    pattern = seen_pattern(run, conflict)
    advice = {Pattern.GATHER: _COPY_THE_TABLE, Pattern.INCREMENT: _ODD_STRIDE}.get(pattern, _ADJACENT)
    edit = EditKind.LOCAL if pattern is Pattern.INCREMENT else EditKind.STRUCTURAL
    return _drawn(run.typical, conflict, 0, Advice(advice), Confidence.OBSERVED)._replace(edit=edit)


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
