"""A warp's global access touches at least twice the memory sectors that it needs.

## What it finds

A global load, store, atomic or asynchronous copy whose lanes lie far apart: by a constant stride, by a stride that is a
parameter (which the finding names), or because each lane loads its own index.

Accesses that one change would fix share a cause: swapped thread axes, a row for each thread, or the fields of a struct.
A cause may be a warning if it holds for any data, as a constant stride does, or a run-time stride beside an index that
steps through single elements (in `row * ld + k`, `ld` is not 1). The harder its edit, the more of its kernel's time it
must save:

- 5% to change a bare index such as `a[2 * i]`, or to give each row of a sparse matrix to a warp.
- 15% to move 16 bytes at a time, to swap two axes, or to transpose through shared memory.
- 25% for a new layout of the data, or to widen a block whose rows take half a sector or less.

None is a warning where the source states a grid so small that all together would save it under 5%, unless they would
take half of the time on a full GPU.

Where a thread goes through its own row without gaps, wider accesses are advised first. A warp for each row is not
advised where each element needs the result of the one before, as in a hash or a running sum, nor where a thread takes
only a few elements. A recurrence that updates its row in place is not told to transpose it.

A short row of which its thread uses all mostly comes from L1, and is a note where a sector holds fewer than four of its
elements. But each store goes on to L2. So a row of 24 bytes or more that is stored in three pieces or more is a warning
if the edit would save 25% with the data in L2, and the finding says that it assumes so.

The rest are notes: cold code, a bare `i * inc`, the step of a sliding window, gathers, random indices, rows that data
picks and lanes may share, a column or an edge of a matrix, slots that an atomic hands out, a slight waste among lanes
that data picks, cuRAND's states, and `wmma` tiles. It is silent on broadcasts, on permutations and small offsets, on
idle lanes, and on what `split-access` explains.

Under `ptxlint run` the sectors are counted. A gather or a run-time stride that the launch shows to be harmless is not
reported. One that is not harmless is a warning from 15% of the time.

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

When the rows have only a few elements in every launch, when the kernel takes only a few microseconds, or when another
kernel needs the layout as it is.
"""

from collections.abc import Iterator

from ptxlint.analysis.cost.requests import SECTOR_BYTES, Request
from ptxlint.analysis.cost.sectors import BY_DATA, Pattern, Sectors, Uncoalesced
from ptxlint.analysis.cost.traffic import Traffic
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.patterns.elements.splits import Splits
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.rules.causes import differs_from
from ptxlint.rules.rule import Checks, Diagnosis
from ptxlint.rules.uncoalesced_causes import Caused, with_causes
from ptxlint.rules.weighing import noted_if_launch_is_small
from ptxlint.rules.wording import of_array, stride_words

_IN_STRETCHES = (Pattern.NARROW, Pattern.TILE)


def _diagnoses(subject: Run | Launched) -> Iterator[Diagnosis]:
    accesses = [found for found in subject.once(Sectors).uncoalesced if not _is_split(subject.typical, found)]
    for caused in with_causes(subject, accesses):
        yield _diagnosis(subject.once(Traffic).launched, caused)


def _is_split(launched: Launched, found: Uncoalesced) -> bool:
    """True if `split-access` explains it."""
    return launched.once(Splits).explains(found.access, found.step, is_own_row=found.pattern is Pattern.SHORT_ROWS)


def _diagnosis(launched: Launched, caused: Caused) -> Diagnosis:
    found = caused.found
    traffic, usage = found.waste.traffic, found.waste.usage
    access, request, (taken, ideal) = found.access, traffic.example(usage), usage.per_request
    sectors = request.addresses // SECTOR_BYTES
    lanes = request.lanes(sectors - sectors[request.active].min())
    diagnosis = Diagnosis(
        access.instruction,
        Confidence.LIKELY if found.is_ordinary else Confidence.POSSIBLE,
        _message(found, request, _subject(launched.kernel, access)),
        caused.cause.advice,
        label=f"{taken} sectors a warp, where {ideal} would do",
        related=differs_from(launched, access.base, access.instruction),
        evidence=(Evidence("sectors", f"{taken} sectors against {ideal}", lanes),),
        assumes=caused.assumes,
        cost=found.cost,
        cause=caused.cause,
        edit=caused.edit,
        saving=caused.saving,
    )
    return diagnosis if traffic.run.is_real else _without_invented_numbers(launched, found, request, diagnosis)


def _message(found: Uncoalesced, request: Request, subject: str) -> str:
    if found.pattern is Pattern.SPARSE_ROWS and found.path.has_a_condition:
        return f"each lane of {subject} is in a row of its own"
    if found.pattern in BY_DATA:
        return f"each lane's data gives the address of {subject}"
    if found.pattern in _IN_STRETCHES:
        return f"the lanes of {subject} lie in several short stretches"
    if found.pattern is Pattern.ROWS and not request.is_regular and found.path.run_time_factor is None:
        return f"neighbouring lanes of {subject} are about {found.step} bytes apart"
    if found.pattern is Pattern.SCATTERED or not request.is_regular:
        return f"neighbouring lanes of {subject} are scattered"
    return f"neighbouring lanes of {subject} are {request.step} bytes apart"


def _without_invented_numbers(
    launched: Launched, found: Uncoalesced, request: Request, diagnosis: Diagnosis
) -> Diagnosis:
    """Names the data or the stride, in place of the distances that a case made of it."""
    if found.pattern in BY_DATA:
        spread = f"scattered indices touch up to 32 sectors, against {found.access.size} for adjacent ones"
        evidence = Evidence("note", spread)
        return diagnosis._replace(label="up to 32 sectors a warp", evidence=(evidence,), depends_on_data=True)
    if found.pattern in (*_IN_STRETCHES, Pattern.SCATTERED) or found.path.run_time_factor is None:
        return diagnosis
    name, stride = stride_words(launched, found.path)
    if found.pattern is Pattern.SHORT_ROWS:
        diagnosis = diagnosis._replace(label=f"up to {diagnosis.label}")
    else:
        diagnosis = diagnosis._replace(assumes=(*diagnosis.assumes, f"{name} is not small"))
    sectors = request.addresses // SECTOR_BYTES
    ranks = sorted(set(sectors[request.active].tolist()))
    lanes = tuple(None if sector is None else ranks.index(sector) for sector in request.lanes(sectors))
    return diagnosis._replace(
        message=f"neighbouring lanes of {_subject(launched.kernel, found.access)} are {stride} apart",
        evidence=(diagnosis.evidence[0]._replace(lanes=lanes, stride=stride),),
    )


def _subject(kernel: Kernel, access: Access) -> str:
    return f"this {access.verb}{of_array(kernel, access)}"


def check_launch(launched: Launched) -> list[Diagnosis]:
    return noted_if_launch_is_small(launched, "global", _diagnoses(launched))


CHECKS = Checks(check_launch=check_launch, check_run=_diagnoses)
