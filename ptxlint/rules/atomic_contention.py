"""The lanes of a warp all update one address with an atomic, and take turns.

## What it finds

An atomic add, minimum, maximum, increment or bitwise operation in which eight or more lanes of a warp share an address,
and which ptxas does not combine into one for the warp. The machine code says which it combines: usually those on 32-bit
integers at an address that it can prove uniform, and never those on floats.

A kernel's contended atomics are one cause, since the slowest sets its time and all must be combined to gain anything.
It is a warning where that would save 15% of the kernel's time or more. It is a note in colder code, and where data
decides which lanes take part, or an argument which of them share an address. Under `ptxlint run` those are measured.

One atomic for each warp or block is a note, if the grid is known to be so large that even those set the kernel's time.
It is silent on addresses that data gives, as in a histogram, on exchanges, and on an `atomicInc` or `atomicDec` that
wraps at a small constant.

## Why it matters

Atomics on one address run one after the other. In global memory the whole GPU shares that queue, so a kernel with an
atomic for each thread runs no faster on many multiprocessors than on one. In shared memory an atomic on a float is a
loop that retries until each lane has had its turn.

## Measured cost

On an H100 a dot product with an atomic for each thread takes 32 times as long as one with an atomic for each warp, in
both languages, from DRAM and in L2 alike. On an H200 one address takes a float every 1.8 ns and an integer every 0.7
ns, however many multiprocessors send them.

## Bad

```cuda
atomicAdd(total, a[i] * b[i]);
```

## Good

```cuda
float term = a[i] * b[i];
for (int step = 16; step > 0; step /= 2) term += __shfl_down_sync(0xffffffff, term, step);
if (threadIdx.x % 32 == 0) atomicAdd(total, term);
```

## When to ignore it

When the grid is small, or each thread has done much work before its one atomic.
"""

from collections.abc import Iterator

from ptxlint.analysis.cost.atomics import (
    WRAPPING,
    Contention,
    combined_atomics,
    contended_atomics,
    costs_of,
    saving_of,
    thinned_atomics,
)
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.ptx.model import Instruction
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, EditKind
from ptxlint.rules.wording import of_array, ptxas_assumptions

_SETS_THE_TIME = 0.15
"""The share of a kernel's time from which a queue is one of its limits."""
_FEWER_ATOMICS = Advice(
    "let each block sum more before its atomic, or spread the blocks over 32 totals, each 128 bytes from the next, "
    "and add those up afterwards"
)
_COUNT_WITH_ADD = Advice(
    "if the count never reaches its limit, count with an atomic addition, which ptxas combines for a warp",
    cuda="if the count never reaches its limit, use `atomicAdd` or `atomicSub`, which ptxas combines for a warp",
    numba="if the count never reaches its limit, use `cuda.atomic.add`, which ptxas combines for a warp",
)
_SHARE_THE_RESULT = Advice(
    "let one lane do the atomic with the warp's total, and give each lane its result plus a prefix sum of the values",
    opencl="let one work-item do the atomic with the group's total, and give each its result plus a prefix sum",
    warp="write each thread's value to an array, and take its prefix sums with `wp.utils.array_scan`",
)


def _diagnoses(subject: Run | Launched) -> Iterator[Diagnosis]:
    contended = contended_atomics(subject)
    for space in ("global", "shared"):
        if atomics := [found for found in contended if found.space == space]:
            yield from _contended_within_warps(subject, atomics)
    if not contended and (combined := combined_atomics(subject)):
        yield from _contended_across_the_grid(subject, combined)


def _contended_within_warps(subject: Run | Launched, atomics: list[Contention]) -> Iterator[Diagnosis]:
    kernel, space = subject.kernel, atomics[0].space
    sure = [found for found in atomics if found.is_ordinary]
    if sure and saving_of(subject, sure) >= _SETS_THE_TIME:
        # Once those are combined, a long queue that data fills is the kernel's next limit.
        others = [found for found in (*atomics, *thinned_atomics(subject)) if not found.is_ordinary]
        sure += [found for found in others if found.space == space and saving_of(subject, [found]) >= _SETS_THE_TIME]
    doubtful = [found for found in atomics if found not in sure]
    for group, confidence in ((sure, Confidence.LIKELY), (doubtful, Confidence.POSSIBLE)):
        if not group:
            continue
        advice = _advice(kernel, group)
        diagnoses = [_diagnosis(kernel, found, confidence, advice) for found in group]
        yield from _as_one_cause(subject, diagnoses, group)


def _contended_across_the_grid(subject: Run | Launched, atomics: list[Contention]) -> Iterator[Diagnosis]:
    ordinary = [found for found in atomics if found.is_ordinary]
    if not ordinary or saving_of(subject, ordinary) < _SETS_THE_TIME:
        return
    diagnoses = [
        Diagnosis(
            found.access.instruction,
            Confidence.POSSIBLE,
            f"all blocks update one global address{of_array(subject.kernel, found.access)}, one after the other",
            _FEWER_ATOMICS,
            label="serialized across the whole grid",
            edit=EditKind.NONE,
        )
        for found in ordinary
    ]
    yield from _as_one_cause(subject, diagnoses, ordinary)


def _diagnosis(kernel: Kernel, found: Contention, confidence: Confidence, advice: Advice) -> Diagnosis:
    who = "all lanes" if found.lanes > 31 else f"{found.lanes:.0f} lanes"
    where = f"one {found.space} address{of_array(kernel, found.access)}"
    operation = f"{found.operation}.{found.access.value.opcode.type}"
    return Diagnosis(
        found.access.instruction,
        confidence,
        f"{who} of a warp update {where} with this atomic, one after the other",
        advice,
        label=f"{found.lanes:.0f} updates in a row, where 1 would do",
        evidence=(Evidence("note", f"ptxas does not combine this `{operation}`"),),
        assumes=ptxas_assumptions(kernel),
        edit=EditKind.STRUCTURAL,
    )


def _as_one_cause(subject: Run | Launched, diagnoses: list[Diagnosis], group: list[Contention]) -> Iterator[Diagnosis]:
    first, cause = diagnoses[0], None
    if (count := len({_place(found.access.instruction) for found in group})) > 1:
        message = f"{count} atomics in {group[0].space} memory are serialized, and the slowest sets the time"
        advice = Advice(*(wording and f"for each of the {count} atomics, {wording}" for wording in first.advice))
        cause = Decision(first.at, f"atomics in {group[0].space}", message, advice, first.label)
    costs = costs_of(subject, group)
    for diagnosis, cost in zip(diagnoses, costs, strict=True):
        yield diagnosis._replace(cost=cost, saving=sum(costs), cause=cause)


def _place(instruction: Instruction) -> object:
    """Equal for the copies that unrolling makes."""
    return instruction.location.lines if instruction.location else instruction


def _advice(kernel: Kernel, group: list[Contention]) -> Advice:
    if all(found.operation in WRAPPING for found in group):
        return _COUNT_WITH_ADD
    if any(kernel.users.get(found.access.value) for found in group):
        return _SHARE_THE_RESULT
    combine = "combine the lanes' values first"
    if any(found.is_repeated for found in group):
        combine = "keep a thread's total in a variable until any loop ends, then combine the lanes' totals"
    then = "outside any bounds guard, and let one lane do the atomic"
    return Advice(
        f"{combine}, and let one thread do the atomic",
        cuda=f"{combine} with `__shfl_down_sync` or `cub::WarpReduce`, {then}",
        numba=f"{combine} with `cuda.shfl_down_sync`, {then}",
        opencl=f"{combine} in local memory, and let one work-item do the atomic",
        ptx=f"{combine} with `shfl.sync.down`, {then}",
        warp="sum the block's values with `wp.tile_sum(wp.tile(value))`, and add that with `wp.tile_atomic_add`; "
        "or let each thread combine many elements before its atomic",
    )


CHECKS = Checks(check_launch=_diagnoses, check_run=_diagnoses)
