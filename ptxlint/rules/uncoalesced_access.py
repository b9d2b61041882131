"""A warp's global access touches at least twice the memory sectors that it needs.

## What it finds

A global load, store, atomic or asynchronous copy whose lanes lie far apart: by a constant stride, by a stride that is a
parameter (which the finding names), or because each lane loads its own index.

Accesses that one change would fix share a cause: swapped thread axes, a row for each thread, or the fields of a struct.
A cause is a warning if it holds for any data, as a constant stride does, or a run-time stride beside an index that
steps through single elements (in `row * ld + k`, `ld` is not 1). The harder its fix, the more of its kernel's work it
must waste: 2% for swapped axes or a struct's fields, and 15% for an array to transpose or a loop over each
thread's own row of a sparse matrix, whose start and length its data gives.

A row of up to 32 bytes, of which its thread uses all, mostly comes from L1. It is a warning only in a loop, if it has
four or more elements and wastes 15% of the work. Outside a loop, loading all of a record of up to 64 bytes is a
note too.

The rest are notes: cold code, a bare `i * inc`, the step of a sliding window, gathers, rows that data picks and lanes
may share, slots that an atomic hands out, cuRAND's states, `wmma` tiles, and the rows of a narrow block. It is silent
on broadcasts, on permutations and small offsets, and on what `split-access` explains.

Under `ptxlint run` the sectors are counted. A gather or a run-time stride that the launch shows to be harmless is not
reported. One that wastes is a warning: a gather or a narrow block's rows from 15% of the work.

## Why it matters

Global memory moves in sectors of 32 bytes. A warp that reads 32 adjacent floats needs 4 of them; one that reads a
float from each of 32 rows needs 32, and uses an eighth of what it moves.

## Measured cost

On an H100 the CUDA sample takes 3.0 times as long as its fixed version from DRAM, and 5.5 times when its data is in L2.
The Numba sample takes 2.6 times as long in both.

## Bad

```cuda
for (int k = 0; k < columns; ++k) sum += matrix[row * columns + k];        // one thread a row
```

## Good

```cuda
for (int k = lane; k < columns; k += 32) sum += matrix[row * columns + k]; // one warp a row
```

`--fix --unsafe-fixes` swaps two axes, in the kernel and in every launch of it.

## When to ignore it

When the array is small enough to stay in L1, or when the rows have only a few elements in every launch.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.cost.axes import best_swap
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.requests import SECTOR_BYTES
from ptxlint.analysis.cost.sectors import Pattern, Sectors, Uncoalesced
from ptxlint.analysis.cost.work import with_copies
from ptxlint.analysis.ir.parameters import Parameter, Role
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.observed.traffic import Measured, seen_pattern, wasted_sectors
from ptxlint.analysis.patterns.elements import Elements
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.language import Language
from ptxlint.core.phrases import listed
from ptxlint.core.remedy import TransposeArray
from ptxlint.ptx.model import Instruction
from ptxlint.rules.causes import differs_from, swapped_axes
from ptxlint.rules.declarations import pointee
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, EditKind
from ptxlint.rules.severity import WORTH_A_LOCAL_EDIT
from ptxlint.rules.wording import of_array, parameter_text

_LARGEST_SPLIT_ELEMENT = 64
_LARGEST_WARP_VALUE = 144
"""A `wp.spatial_matrix`."""
_ADJACENT = "let neighbouring threads take neighbouring elements"
_SHARE_A_ROW = "give each row to a warp, whose lanes step along it together"
_BY_DATA = (Pattern.GATHER, Pattern.SPARSE_ROWS)
_IN_STRETCHES = (Pattern.NARROW, Pattern.TILE)
_CAUSES = {
    Pattern.ROWS: ("each thread takes its own row{}, so the lanes of a warp are a row apart", ""),
    Pattern.SHORT_ROWS: (
        "each thread takes a short row{} of its own, one element at a time",
        "keep each column in an array of its own, or move each row as one vector",
    ),
    Pattern.FIELDS: (
        "each thread uses a part of its own record{}, and the rest of each sector is wasted",
        f"keep each field in an array of its own, or {_ADJACENT}",
    ),
    Pattern.INCREMENT: ("the thread's index{} is multiplied by a run-time stride", f"unless that is 1, {_ADJACENT}"),
    Pattern.NARROW: (
        "a warp covers several short stretches{}, and uses a part of each sector",
        "make the block wider in x, and start each row at a multiple of 32 bytes",
    ),
    Pattern.SCATTERED: (
        "the index{} scatters neighbouring threads",
        f"{_ADJACENT}, and reorder them in shared memory",
    ),
    Pattern.SPARSE_ROWS: (
        "each thread loops over its own row{}, whose start its data gives",
        f"if the rows are long, {_SHARE_A_ROW}; if they are short, store them interleaved",
    ),
    Pattern.GATHER: (
        "each lane's data gives the index{}",
        "if the indices are scattered, sort or renumber them so that neighbouring threads use near ones",
    ),
    Pattern.TILE: (
        "`wmma` moves tiles{} straight through global memory, using a part of each sector at a time",
        "pass them through a padded tile in shared memory, which the block copies with 16-byte accesses",
    ),
}
"""The message, with room for the arrays' names, and the advice."""


class _Caused(NamedTuple):
    found: Uncoalesced
    cause: Decision
    edit: EditKind
    saving: float
    is_certain: bool


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    estimates = [found for found in launched.once(Sectors).uncoalesced if not _is_split(launched.kernel, found)]
    for found, cause, edit, saving, is_certain in _with_causes(launched, estimates, is_measured=False):
        is_corner_case = found.needs_other_arguments and found.cost < WORTH_A_LOCAL_EDIT
        confidence = Confidence.LIKELY if is_certain and not is_corner_case else Confidence.POSSIBLE
        yield _diagnosis(launched, found, cause, confidence)._replace(edit=edit, saving=saving)


def check_run(run: Run) -> Iterator[Diagnosis]:
    wasteful = {measured.access: measured for measured in wasted_sectors(run)}
    if not wasteful:
        return
    launched = run.typical
    estimates = {found.site.access: found for found in launched.once(Sectors).uncoalesced}
    costs = with_copies({access.instruction: measured.cost for access, measured in wasteful.items()})
    explained = []
    for access, measured in wasteful.items():
        if _is_split(run.kernel, measured):
            continue
        if access in estimates:
            explained.append(estimates[access]._replace(cost=measured.cost))
        else:
            yield _unforeseen(run, measured, costs[access.instruction])
    for found, cause, edit, saving, _ in _with_causes(launched, explained, is_measured=True):
        diagnosis = _measured(launched, wasteful[found.site.access], found.pattern, cause)
        # The gathers of one line may have their indices, and so their causes, from several loads.
        of_line = costs[found.access.instruction] if found.pattern in _BY_DATA else 0
        yield diagnosis._replace(edit=edit, saving=max(saving, of_line))


def _is_split(kernel: Kernel, found: Uncoalesced | Measured) -> bool:
    """True if `split-access` explains it."""
    return found.request.step <= _LARGEST_SPLIT_ELEMENT and kernel.once(Elements).is_split(found.access)


def _with_causes(launched: Launched, accesses: list[Uncoalesced], *, is_measured: bool) -> Iterator[_Caused]:
    groups: dict[tuple[Pattern, bool, bool, object], list[Uncoalesced]] = defaultdict(list)
    swaps = {found.site: axes for found in accesses if (axes := swapped_axes(launched, found.site))}
    measured_gain = sum(found.cost for found in accesses if found.site in swaps)
    for found in accesses:
        if found.site in swaps:
            cause, estimated_gain = swaps[found.site]
            yield _Caused(found, cause, EditKind.LOCAL, measured_gain if is_measured else estimated_gain, True)
        elif state := _random_state(launched.kernel, found):
            yield _Caused(found, state, EditKind.NONE, found.cost, True)
        else:
            is_certain = is_measured or found.is_certain
            groups[found.pattern, is_certain, _waits_for_a_swap(launched, found), _shared_by(found)].append(found)
    for (_, is_certain, waits, _), group in groups.items():
        cause, saving = _cause(launched, group), _saving(launched, group)
        edit = EditKind.NONE if waits else _edit(launched.kernel, group)
        yield from (_Caused(found, cause, edit, saving, is_certain) for found in group)


def _edit(kernel: Kernel, group: list[Uncoalesced]) -> EditKind:
    if all(_moves_a_warp_value(kernel, each) for each in group):
        return EditKind.NONE
    is_index_at_fault = group[0].pattern in (Pattern.FIELDS, Pattern.INCREMENT, Pattern.SCATTERED)
    uses_half_of_each_sector = all(2 * each.site.width >= SECTOR_BYTES for each in group)
    return EditKind.LOCAL if is_index_at_fault and not uses_half_of_each_sector else EditKind.STRUCTURAL


def _saving(launched: Launched, group: list[Uncoalesced]) -> float:
    """Leaves out the accesses whose thread at once uses the rest of each sector, which L1 then still holds."""
    if group[0].pattern is Pattern.SHORT_ROWS:
        return sum(each.cost for each in group if each.site.access.value.block.loop)
    if group[0].pattern is Pattern.ROWS:
        return sum(each.cost for each in group if not launched.once(Sectors).loads_a_whole_record(each))
    return sum(each.cost for each in group)


def _random_state(kernel: Kernel, found: Uncoalesced) -> Decision | None:
    """cuRAND lays out a generator's state, and its manual has each thread keep one."""
    array = kernel.aliasing.parameter(found.site.access)
    if array is None or not (pointee(kernel, array) or "").startswith("curandState"):
        return None
    message = f"each thread moves its own cuRAND state in {parameter_text(array)}"
    advice = "draw more numbers in each launch, or seed a Philox state inside the kernel and store none"
    return Decision(None, f"states {array.position}", message, Advice(advice))


def _waits_for_a_swap(launched: Launched, found: Uncoalesced) -> bool:
    """A layout that suits today's axes would be the wrong one after the swap that this kernel needs."""
    swap = launched.once(best_swap)
    return swap is not None and swap.pays and found.site in swap.narrowed


def _moves_a_warp_value(kernel: Kernel, found: Uncoalesced) -> bool:
    """Warp's own vectors and matrices are moved whole, one number at a time, which their user cannot change."""
    is_whole = found.pattern in (Pattern.ROWS, Pattern.SHORT_ROWS) and found.path.run_time_factor is None
    return kernel.language is Language.WARP and is_whole and found.request.step <= _LARGEST_WARP_VALUE


def _shared_by(found: Uncoalesced) -> object:
    """What the accesses of one cause have in common, besides their pattern. All long rows have one cure."""
    if found.pattern is Pattern.SHORT_ROWS and found.path.run_time_factor is None:
        return found.request.step // found.site.width
    return None if found.pattern is Pattern.ROWS else _decider(found)


def _decider(found: Uncoalesced) -> object:
    """The place of the load or the multiplication that parts the lanes. Unrolled copies share it."""
    return _line(_deciding_instruction(found))


def _deciding_instruction(found: Uncoalesced) -> Instruction:
    is_by_data = found.pattern in _BY_DATA
    values = [found.path.load] if is_by_data else [each.product for each in found.path.scalings]
    placed = (it.instruction for it in values if it and it.instruction and it.instruction.location)
    return next((it for it in placed if it.location and it.location.line), found.site.access.instruction)


def _place_of_cause(launched: Launched, group: list[Uncoalesced]) -> Instruction:
    """The line that computes the index, or the one line that uses it, or else the line that reads the thread's."""
    first, site = group[0], group[0].site.access.instruction
    deciding = _deciding_instruction(first)
    # A compiler gives what it hoists the line of the `for` or the `if` that it lands beside.
    line = launched.kernel.source(deciding)
    is_own_line = first.path.load is not None or (line is not None and line.assigns_a_product())
    if is_own_line and len({_decider(each) for each in group}) == 1:
        return deciding
    if len({_line(each.site.access.instruction) for each in group}) == 1:
        return site
    return launched.once(Paths).start(first.path, site) or site


def _line(instruction: Instruction) -> tuple[int, int] | None:
    return (instruction.location.file, instruction.location.line) if instruction.location else None


def _cause(launched: Launched, group: list[Uncoalesced]) -> Decision:
    first, kernel = group[0], launched.kernel
    at = _place_of_cause(launched, group)
    costliest_first = sorted(group, key=lambda each: -each.cost)
    arrays = {it: each for each in costliest_first if (it := kernel.aliasing.parameter(each.site.access)) and it.name}
    names = [parameter_text(array) for array in arrays]
    message, advice = _CAUSES[first.pattern]
    message = message.format(f" of {listed(names)}" if names else "")
    key = first.pattern.name.lower()
    if kernel.language is Language.TRITON:
        return _cause_in_tile(at, first.pattern, listed(names))
    if kernel.language is Language.WARP and first.pattern is Pattern.ROWS:
        stored = listed(names, 8) or "the array"
        advice = f"make the last result of `wp.tid()` the last subscript, or store {stored} transposed"
        return Decision(at, key, message, Advice(advice), "parts neighbouring lanes")
    if first.pattern is Pattern.SHORT_ROWS and kernel.language is Language.NUMBA and arrays:
        advice = _reordering(launched, arrays)
    if first.pattern is not Pattern.ROWS:
        return Decision(at, key, message, Advice(advice), "parts neighbouring lanes")
    swap = launched.once(best_swap)
    if swap is not None and first.site in swap.cleared:
        advice = "pass the data through a tile in shared memory, so that every access runs along rows"
        return Decision(at, key, message, Advice(advice), "parts neighbouring lanes")
    if any(launched.once(Sectors).is_coalesced_elsewhere(each.site.access) for each in group):
        return Decision(at, key, message, Advice(_SHARE_A_ROW), "parts neighbouring lanes")
    if kernel.language is Language.NUMBA and arrays:
        advice = _reordering(launched, arrays)
    else:
        advice = f"store {listed(names, 8) or 'the array'} transposed, with the thread's index varying fastest"
    remedy = TransposeArray(first_name) if len(arrays) == 1 and (first_name := next(iter(arrays)).name) else None
    return Decision(at, key, message, Advice(f"{advice}, or {_SHARE_A_ROW}"), "parts neighbouring lanes", remedy)


def _cause_in_tile(at: Instruction, pattern: Pattern, names: str) -> Decision:
    """Triton's author chooses offsets, and not threads."""
    offsets = f"the offsets into {names}" if names else "the offsets"
    if pattern in _BY_DATA:
        message, advice = (
            f"loaded data gives {offsets}",
            "if they are scattered, sort them, or load a whole row at each",
        )
    else:
        message = f"{offsets} are not consecutive along any axis of the tile"
        advice = "let one `tl.arange` run along the tensor's contiguous axis, as in a 2-D tile, or transpose the tensor"
    return Decision(at, pattern.name.lower(), message, Advice(advice), "spreads the tile out")


def _reordering(launched: Launched, arrays: dict[Parameter, Uncoalesced]) -> str:
    """The other order helps only if the thread's index is the subscript that varies slowest."""
    by_order: dict[str, list[str]] = defaultdict(list)
    for array, found in arrays.items():
        own = [it for it in launched.kernel.parameters.values() if it.position == array.position]
        strides = [it for it in own if it.role is Role.STRIDE]
        scaled_by = launched.once(Sectors).stride_parameters(found.path)
        is_slowest = len(strides) > 1 and (
            sum(it.role is Role.EXTENT and it.position == array.position for it in scaled_by) >= len(strides) - 1
            or strides[-1 if strides[0].usual_value else 0] in scaled_by
        )
        by_order["" if not is_slowest else "C" if strides[0].usual_value else "F"].append(parameter_text(array))
    return ", and ".join(
        f'allocate {listed(names, 8)} with `order="{order}"` (in any signature too)'
        if order
        else f"lay out {listed(names, 8)} so that the thread's index varies fastest"
        for order, names in by_order.items()
    )


def _diagnosis(launched: Launched, found: Uncoalesced, cause: Decision, confidence: Confidence) -> Diagnosis:
    access, request = found.access, found.request
    diagnosis = _drawn(launched, found, found.count_.per_request, found.pattern, cause, confidence)
    if found.pattern in _BY_DATA:
        spread = f"scattered indices touch up to 32 sectors, against {access.size} for adjacent ones"
        return diagnosis._replace(
            label="up to 32 sectors a warp", evidence=(Evidence("note", spread),), depends_on_data=True
        )
    if found.pattern in (*_IN_STRETCHES, Pattern.SCATTERED) or found.path.run_time_factor is None:
        return diagnosis
    parameter = next(iter(launched.once(Sectors).stride_parameters(found.path)), None)
    name = parameter_text(parameter) if parameter else "a run-time stride"
    kind = "a row" if parameter and parameter.role in (Role.STRIDE, Role.EXTENT) else "a stride"
    stride = f"{kind} ({name})" if parameter else name
    if found.pattern is Pattern.SHORT_ROWS:
        diagnosis = diagnosis._replace(label=f"up to {diagnosis.label}")
    else:
        diagnosis = diagnosis._replace(assumes=(f"{name if parameter else 'the run-time stride'} is not small",))
    sectors = request.addresses // SECTOR_BYTES
    ranks = sorted(set(sectors[request.active].tolist()))
    lanes = tuple(None if sector is None else ranks.index(sector) for sector in request.lanes(sectors))
    return diagnosis._replace(
        message=f"neighbouring lanes of {_subject(launched.kernel, access)} are {stride} apart",
        evidence=(diagnosis.evidence[0]._replace(lanes=lanes, stride=stride),),
    )


def _measured(launched: Launched, found: Measured, pattern: Pattern, cause: Decision) -> Diagnosis:
    if pattern not in (*_BY_DATA, *_IN_STRETCHES) and not found.request.is_regular:
        pattern = Pattern.SCATTERED
    return _drawn(launched, found, found.per_request, pattern, cause, Confidence.OBSERVED)


def _unforeseen(run: Run, found: Measured, cost_of_line: float) -> Diagnosis:
    """The waste needs this launch's data or arguments, so its addresses are all that tells the cause."""
    pattern = seen_pattern(run, found)
    message, advice = _CAUSES[pattern]
    message = message.format(of_array(run.kernel, found.access))
    cause = Decision(
        found.access.instruction, pattern.name.lower(), message, Advice(advice), "parts neighbouring lanes"
    )
    return _measured(run.typical, found, pattern, cause)._replace(edit=EditKind.STRUCTURAL, saving=cost_of_line)


def _drawn(
    launched: Launched,
    found: Uncoalesced | Measured,
    per_request: tuple[str, str],
    pattern: Pattern,
    cause: Decision,
    confidence: Confidence,
) -> Diagnosis:
    """A diagnosis that takes the request's addresses as they are."""
    access, request, (taken, ideal) = found.access, found.request, per_request
    subject = _subject(launched.kernel, access)
    if pattern in _BY_DATA:
        message = f"each lane's data gives the address of {subject}"
    elif pattern in _IN_STRETCHES:
        message = f"the lanes of {subject} lie in several short stretches"
    elif pattern is Pattern.SCATTERED:
        message = f"neighbouring lanes of {subject} are scattered"
    else:
        message = f"neighbouring lanes of {subject} are {request.step} bytes apart"
    sectors = request.addresses // SECTOR_BYTES
    lanes = request.lanes(sectors - sectors[request.active].min())
    return Diagnosis(
        access.instruction,
        confidence,
        message,
        cause.advice,
        label=f"{taken} sectors a warp, where {ideal} would do",
        related=differs_from(launched, access.base, access.instruction),
        evidence=(Evidence("sectors", f"{taken} sectors against {ideal}", lanes),),
        cost=found.cost,
        cause=cause,
    )


def _subject(kernel: Kernel, access: Access) -> str:
    return f"this {access.verb}{of_array(kernel, access)}"


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
