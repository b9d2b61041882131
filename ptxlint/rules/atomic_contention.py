"""The lanes of a warp all update one address with an atomic, and take turns.

## What it finds

An atomic add, minimum, maximum, increment or bitwise operation in which eight or more lanes of a warp share an address,
and which ptxas does not combine into one for the warp. The machine code says which it combines: usually those on 32-bit
integers at an address that it can prove uniform, and never those on floats.

It is a warning where the turns cost 15% of the kernel's work or more. It is a note in colder code, and where data
decides which lanes take part, or an argument which of them share an address. Under `ptxlint run` those are
measured.

It is silent on one atomic for each warp or block, on addresses that data gives, as in a histogram, and on exchanges.

## Why it matters

Atomics on one address run one after the other. In global memory the whole GPU shares that queue, so a kernel with an
atomic for each thread runs no faster on many multiprocessors than on one. In shared memory an atomic on a float is a
loop that retries until each lane has had its turn.

## Measured cost

On an H100 a dot product with an atomic for each thread takes 32 times as long as one with an atomic for each warp, in
both languages, from DRAM and in L2 alike.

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

from ptxlint.analysis.cost.atomics import contended_atomics
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.rules.rule import Advice, Checks, Diagnosis, EditKind
from ptxlint.rules.wording import of_array, ptxas_assumptions

_COMBINE = "combine the lanes' values first"
_THEN = "outside any bounds guard, and let one lane do the atomic"
_ADVICE = Advice(
    f"{_COMBINE} with shuffles, {_THEN}",
    cuda=f"{_COMBINE} with `__shfl_down_sync` or `cub::WarpReduce`, {_THEN}",
    numba=f"{_COMBINE} with `cuda.shfl_down_sync`, {_THEN}",
    opencl=f"{_COMBINE} in local memory, and let one work-item do the atomic",
    ptx=f"{_COMBINE} with `shfl.sync.down`, {_THEN}",
)


def _diagnoses(subject: Run | Launched) -> Iterator[Diagnosis]:
    for found in contended_atomics(subject):
        access = found.access
        who = "all lanes" if found.lanes > 31 else f"{found.lanes:.0f} lanes"
        where = f"one {found.space} address{of_array(subject.kernel, access)}"
        yield Diagnosis(
            access.instruction,
            Confidence.LIKELY if found.is_ordinary else Confidence.POSSIBLE,
            f"{who} of a warp update {where} with this atomic, one after the other",
            _ADVICE,
            label=f"{found.lanes:.0f} turns, where 1 would do",
            evidence=(Evidence("note", f"ptxas does not combine this `{found.operation}.{access.value.opcode.type}`"),),
            assumes=ptxas_assumptions(subject.kernel),
            cost=found.cost,
            edit=EditKind.STRUCTURAL,
        )


CHECKS = Checks(check_launch=_diagnoses, check_run=_diagnoses)
