"""A thread uses device memory that nothing has written.

## What it finds

Under `ptxlint run`, a load of global memory that no copy, no fill and no thread has written since it was allocated, or
an atomic that updates such memory. The value is followed through the thread's registers, shuffles and shared memory. It
is an error once it decides a branch or an address, or once something computed from it is stored to global memory.

It is a note where the value is only copied to global memory. The copy counts as unwritten too, so its first real use is
reported. It is silent on values that are read and then discarded, and on a struct's padding. It does not follow a value
into a matrix instruction. Managed and pinned memory count as written, since the host may write them at any time.
`ptxlint check` cannot know what the host has written, and never reports this.

## Why it matters

`cudaMalloc`, `cuda.device_array` and `cp.empty` do not clear memory. A new process mostly gets zeros, so a small test
passes. Later allocations hold whatever was freed before them.

## Measured cost

On an H100 the CUDA sample's first batch is right, and every count of its second is twice what it should be. initcheck
reports the bad sample and passes the fixed one.

## Bad

```cuda
cudaMalloc(&counts, BINS * sizeof(int));
histogram<<<blocks, 256>>>(values, counts, n);
```

## Good

```cuda
cudaMalloc(&counts, BINS * sizeof(int));
cudaMemset(counts, 0, BINS * sizeof(int));
histogram<<<blocks, 256>>>(values, counts, n);
```

## When to ignore it

When nobody looks at the results, as in a run that only warms up or measures time.
"""

from collections.abc import Iterator

from ptxlint.analysis.faults.unwritten import may_define_each_bit, unwritten_uses
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, Harm
from ptxlint.rules.run_wording import USES, VERBS, actor_name, touched, witness

_OR_WRITE = "or write each element before it is read"
_ADVICE = Advice(
    f"clear or fill the array before the launch, {_OR_WRITE}",
    cuda=f"clear or fill the array before the launch, as `cudaMemset` and `cp.zeros` do, {_OR_WRITE}",
    numba=f"`cuda.device_array` does not clear: start from `cuda.to_device(np.zeros(...))`, {_OR_WRITE}",
)


def check_run(run: Run) -> Iterator[Diagnosis]:
    causes: dict[object, Decision] = {}
    for fault, access in unwritten_uses(run, "global"):
        memory = touched(run, fault.region, fault.space, fault.size, access)
        does = "is read" if fault.action == "read" else "is updated by an atomic"
        who = f"{actor_name(run, fault.actor)} {VERBS[fault.action]} {memory.element}"
        diagnosis = Diagnosis(
            run.position(fault.actor.site),
            Confidence.OBSERVED,
            f"part of {memory.array} {does} before anything has written it",
            _ADVICE,
            label="reads garbage" if fault.action == "read" else "starts from garbage",
            evidence=(witness(fault, f"{who}, and {USES[fault.use]}"),),
            harm=Harm.MAY_BE_MEANT if fault.use == "copy" or may_define_each_bit(run, fault) else Harm.BREAKS,
        )
        # One fill mends every use of an allocation.
        yield diagnosis._replace(
            cause=causes.setdefault((fault.region.address, fault.use), diagnosis.as_cause("unwritten"))
        )


CHECKS = Checks(check_run=check_run)
