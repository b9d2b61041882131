"""Lanes of a warp want different words of one shared-memory bank, and take turns.

## What it finds

A shared load, store, atomic, asynchronous copy or matrix load that takes at least twice the wavefronts that it needs.
Its width is taken from the machine code, since ptxas merges adjacent floats.

The conflicts of one array share a cause, at its declaration. The advice is a padding or a swizzle under which the
sampled requests of every access to that array have no conflict, and which keeps the widest of them aligned. If there is
none, it says what the best one leaves. A padding must fit in 48 KiB and keep 70% of the resident warps. The cost is
what the layout would save, less the merged loads that it would undo. Where swapped thread axes are the cause, or each
thread has a few adjacent elements of several arrays, that is the one cause.

A cause is a warning if its edit would save 5% of its kernel's time, or 15% for swapped axes, another block shape, or a
padding of an array that has no rows. It is a note in a launch whose stated grid is too small to gain, where no layout
helps, as in a bit reversal, where the stride is known only at run time, where each lane's data is its index, and for a
two-way conflict that the author's own padding leaves, or among lanes that data picks. So is a 64- or 128-bit access
whose few active lanes are spread over the warp. It is silent on broadcasts, and on padded and swizzled tiles.

Under `ptxlint run` the wavefronts are counted. A run-time stride or an index from data is reported only if it does
conflict. The stride is then a warning like any other, and the index from 15% of the time.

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

When the launch has so few warps that they wait for each other's results and not for the banks.
"""

from collections import defaultdict
from collections.abc import Generator, Iterator

from ptxlint.analysis.cost.banks import Banks, Conflict, Tile, TriedLayout, better_pitch
from ptxlint.analysis.cost.conflict_shapes import has_narrow_block, is_padded_by_hand, spans_rows
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.requests import ROW_OF_BANKS, WORD_BYTES
from ptxlint.analysis.cost.traffic import Traffic
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.proofs.alignment import constant_pitch
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.ptx.opcodes import Form
from ptxlint.rules.bank_causes import ADJACENT, INDEX_STEP_KEY, layout_cause
from ptxlint.rules.causes import differs_from, swapped_axes
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, EditKind
from ptxlint.rules.weighing import noted_if_launch_is_small
from ptxlint.rules.wording import is_struct, parameter_text, ptxas_assumptions

_COPY_THE_TABLE = "keep a copy of the table for each bank or each warp"
_ODD_STRIDE = f"round the stride up to an odd number of words, or {ADJACENT}"


def _diagnoses(subject: Run | Launched) -> Iterator[Diagnosis]:
    banks, launched = subject.once(Banks), subject.once(Traffic).launched
    by_tile: dict[int, list[Conflict]] = defaultdict(list)
    for conflict in banks.conflicts:
        if conflict.only_has_idle_lanes:
            yield _by_idle_lanes(launched, conflict)
        elif not conflict.is_fixed:
            yield _by_inputs(launched, conflict)
        elif axes := swapped_axes(subject, conflict.access):
            cause, saving = axes
            yield _caused(launched, conflict, cause)._replace(edit=EditKind.STRUCTURAL, saving=saving)
        else:
            by_tile[id(banks.tile(conflict))].append(conflict)
    of_tiles = [diagnosis for conflicts in by_tile.values() for diagnosis in _of_tile(launched, banks, conflicts)]
    yield from _with_one_cause_for_a_stride(of_tiles)


def _with_one_cause_for_a_stride(diagnoses: list[Diagnosis]) -> Iterator[Diagnosis]:
    """One index, such as `threadIdx.x * 4 + k`, often serves several arrays, and one edit changes it for all."""
    by_key: dict[str, list[Diagnosis]] = defaultdict(list)
    for diagnosis in diagnoses:
        if diagnosis.cause and diagnosis.cause.key.startswith(INDEX_STEP_KEY):
            by_key[diagnosis.cause.key].append(diagnosis)
        else:
            yield diagnosis
    for alike in by_key.values():
        cause = max(alike, key=lambda diagnosis: diagnosis.cost or 0).cause
        saving = sum(diagnosis.cost or 0 for diagnosis in alike if diagnosis.edit is not EditKind.NONE)
        yield from (diagnosis._replace(cause=cause, saving=saving) for diagnosis in alike)


def _of_tile(launched: Launched, banks: Banks, conflicts: list[Conflict]) -> Iterator[Diagnosis]:
    worst = max(conflicts, key=lambda conflict: conflict.cost)
    tried = banks.remedy(worst)
    if tried is None or tried.left:
        conflicts = yield from _by_stride(launched, conflicts)
        if not conflicts:
            return
        if worst not in conflicts:
            worst = max(conflicts, key=lambda conflict: conflict.cost)
            tried = banks.remedy(worst)
    cause, is_padded = layout_cause(launched, banks.tile(worst), worst, tried), is_padded_by_hand(conflicts)
    worthwhile = [conflict for conflict in conflicts if _is_worth_fixing(launched, conflict, tried, is_padded)]
    # A new layout may leave some conflicts, or undo wide accesses.
    whole = sum(conflict.cost for conflict in conflicts)
    saved_part = min(tried.saving / whole, 1) if tried and whole and not worst.is_of_own_elements else 1
    saving = saved_part * sum(conflict.cost for conflict in worthwhile)
    for conflict in conflicts:
        edit = _edit(launched, banks.tile(worst), worst, tried) if conflict in worthwhile else EditKind.NONE
        diagnosis = _caused(launched, conflict, cause)
        if tried and conflict.access in tried.left:
            diagnosis = diagnosis._replace(evidence=(*diagnosis.evidence, _left_by(tried, conflict)))
        yield diagnosis._replace(cost=saved_part * conflict.cost, edit=edit, saving=saving)


def _edit(launched: Launched, tile: Tile, worst: Conflict, tried: TriedLayout | None) -> EditKind:
    """Without rows to pad, every index needs more arithmetic, or else the block and its tile need another shape."""
    has_rows = tried is not None and not tried.layout.is_flat and tile.has_fixed_rows(worst)
    is_local = has_rows or (worst.is_of_own_elements and not spans_rows(launched, worst))
    return EditKind.LOCAL if is_local else EditKind.STRUCTURAL


def _by_stride(launched: Launched, conflicts: list[Conflict]) -> Generator[Diagnosis, None, list[Conflict]]:
    """A buffer may hold `wmma` tiles of several strides in turn, and each is a cause. Returns the other conflicts."""
    by_pitch: dict[int | None, list[Conflict]] = defaultdict(list)
    for conflict in conflicts:
        by_pitch[constant_pitch(launched.kernel, conflict.access)].append(conflict)
    others = []
    for pitch, alike in by_pitch.items():
        first = alike[0].access
        better = pitch and better_pitch(alike, pitch)
        if not pitch or not better or first.tile is None:
            others += alike
            continue
        old, new = (size // first.tile.element_bytes for size in (pitch, better))
        cause = Decision(
            first.instruction,
            f"stride {pitch}",
            f"the rows of this matrix are {pitch} bytes apart, so several fall in one bank",
            Advice(f"pad the rows in shared memory, and this stride, from {old} to {new} elements"),
            "conflicts",
        )
        yield from (_caused(launched, conflict, cause) for conflict in alike)
    return others


def _is_worth_fixing(launched: Launched, conflict: Conflict, tried: TriedLayout | None, is_padded: bool) -> bool:
    """The conflict must have a fix, and a two-way one must not be what its author's own padding leaves."""
    if conflict.waste.usage.taken > 2 * conflict.waste.usage.ideal:
        return tried is not None or conflict.is_of_own_elements or spans_rows(launched, conflict)
    if is_padded:
        # `tile[16][17]` leaves two lanes in one bank where a warp spans two rows.
        return False
    if conflict.has_adjacent_lanes:
        # Adjacent lanes meet only across gaps: those of a padding, or those between the rows of a narrow block.
        return has_narrow_block(launched)
    return tried is not None


def _caused(launched: Launched, conflict: Conflict, cause: Decision) -> Diagnosis:
    confidence = Confidence.PROVEN if launched.is_known else Confidence.LIKELY
    diagnosis = _drawn(launched, conflict, cause.advice, confidence)._replace(cause=cause)
    return diagnosis.at_most(Confidence.POSSIBLE) if conflict.waste.needs_many_lanes else diagnosis


def _drawn(launched: Launched, conflict: Conflict, advice: Advice, confidence: Confidence) -> Diagnosis:
    access, usage = conflict.access, conflict.waste.usage
    request = conflict.waste.traffic.example(usage)
    if access.form in (Form.ROWS, Form.TILE):
        message = f"rows of this matrix {access.verb} fall in one bank"
    elif request.step > usage.width and (conflict.is_fixed or request.is_regular):
        message = f"lanes of this shared {access.verb} are {request.step} bytes apart, so several fall in one bank"
    else:
        message = f"lanes of this shared {access.verb} want different words in one bank"
    first_row = request.addresses[request.active].min() // ROW_OF_BANKS * ROW_OF_BANKS
    words = request.lanes((request.addresses - first_row) // WORD_BYTES)
    return Diagnosis(
        access.instruction,
        confidence,
        message,
        advice,
        label=f"{usage.taken / usage.ideal:.2g}-way bank conflict",
        related=differs_from(launched, access.base, access.instruction),
        evidence=(Evidence("banks", "{} wavefronts against {}".format(*usage.per_request), words, usage.width),),
        assumes=ptxas_assumptions(launched.kernel),
        cost=conflict.cost,
    )


def _left_by(tried: TriedLayout, conflict: Conflict) -> Evidence:
    usage = tried.left[conflict.access]
    return Evidence("note", f"a {usage.taken / usage.ideal:.2g}-way conflict would remain here")


def _by_idle_lanes(launched: Launched, conflict: Conflict) -> Diagnosis:
    advice = Advice(
        "give this work to consecutive threads, since a wide access serves 8 or 16 neighbouring lanes at a time"
    )
    message = f"this shared {conflict.access.verb} takes extra wavefronts, since its few active lanes are spread out"
    diagnosis = _drawn(launched, conflict, advice, Confidence.POSSIBLE)
    return diagnosis._replace(message=message, label=diagnosis.evidence[0].text, edit=EditKind.NONE)


def _by_inputs(launched: Launched, conflict: Conflict) -> Diagnosis:
    """Data or a run-time stride decides the conflict, so no layout is tried on it."""
    access, is_by_data = conflict.access, conflict.path.load is not None
    advice = f"if this is the kernel's hot spot, {_COPY_THE_TABLE}" if is_by_data else _ODD_STRIDE
    edit = EditKind.STRUCTURAL if is_by_data else EditKind.LOCAL
    diagnosis = _drawn(launched, conflict, Advice(advice), Confidence.POSSIBLE)._replace(edit=edit)
    if conflict.waste.traffic.run.is_real:
        return diagnosis
    subject, counts = f"this shared {access.verb}", diagnosis.evidence[0].text
    if is_by_data:
        message = f"each lane's data gives the address of {subject}, so lanes may meet in one bank"
        evidence = f"random data takes {counts}"
    else:
        parameter = next(iter(launched.once(Paths).stride_parameters(conflict.path)), None)
        stride = "a run-time stride"
        if parameter and not is_struct(launched.kernel, parameter):
            stride = parameter_text(parameter)
        message = f"lanes of {subject} are {stride} apart, and conflict whenever that is even"
        evidence = f"a multiple of 32 words takes {counts}"
    return diagnosis._replace(message=message, label="may conflict", evidence=(Evidence("note", evidence),), assumes=())


def check_launch(launched: Launched) -> list[Diagnosis]:
    return noted_if_launch_is_small(launched, "shared", _diagnoses(launched))


CHECKS = Checks(check_launch=check_launch, check_run=_diagnoses)
