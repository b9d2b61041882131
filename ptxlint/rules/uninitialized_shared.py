"""A thread uses shared memory that nothing has written.

## What it finds

A load of shared bytes that no thread of the block has stored, in a full block or in the last one, where a tail guard
kept some threads from storing. The value is followed through registers, shuffles and shared memory, and the load is
reported only if it decides a branch or an address, or reaches global memory.

It is an error where the code and its launch alone decide it, or `ptxlint run` sees it. It is a warning if it shows at
every size that ptxlint invents, or if the value is only copied to global memory.

It is silent on values that are read and then discarded. Without `ptxlint run` it is also silent where loaded data
decides which elements are stored or read.

## Why it matters

Shared memory is not cleared. It holds what the last block left there, which in a small test is often zero, so the
fault shows only in production.

## Measured cost

On an H100, after another kernel has left large numbers in shared memory, the last block's result is wrong in both bad
samples. The fixed versions are right. memcheck reports nothing.

## Bad

```cuda
if (i < n) partial[t] = in[i];
__syncthreads();
// ... add up all of partial
```

## Good

```cuda
partial[t] = i < n ? in[i] : 0.0f;
__syncthreads();
```

## When to ignore it

When every launch fills its last block, so that the guard never fails.
"""

from collections.abc import Iterator

from ptxlint.analysis.faults.unwritten import UnwrittenUse, unwritten_uses
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.run import Run
from ptxlint.analysis.searches.unwritten import unwritten_arrays
from ptxlint.core.block import index_of
from ptxlint.core.finding import Confidence
from ptxlint.rules.rule import Advice, Checks, Diagnosis, Harm
from ptxlint.rules.run_wording import USES, VERBS, actor_name, touched, witness
from ptxlint.rules.witnesses import DATA_LEADS_HERE, assumptions

_FOR_LAST_BLOCK = Advice(
    "let the threads past the end of the data store a neutral value, such as 0, or guard this read too"
)
_FOR_ANY = Advice("write every element before the barrier: loop over the array if it is larger than the block")


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    for use, trial, confidence, operations, is_partial in unwritten_arrays(launched):
        block = use.fault.actor.block
        assumes = assumptions(trial, operations, block)
        diagnosis = _diagnosis(trial, use, is_in_last_block=is_partial or _is_at_the_end(trial, block))
        yield diagnosis._replace(confidence=confidence, assumes=assumes, depends_on_data=DATA_LEADS_HERE in assumes)


def check_run(run: Run) -> Iterator[Diagnosis]:
    for use in unwritten_uses(run, "shared"):
        yield _diagnosis(run, use, is_in_last_block=_is_at_the_end(run, use.fault.actor.block))


def _diagnosis(run: Run, use: UnwrittenUse, *, is_in_last_block: bool) -> Diagnosis:
    fault, access = use
    memory = touched(run, fault.region, fault.space, fault.size, access)
    who = f"{actor_name(run, fault.actor)} {VERBS[fault.action]} {memory.element}"
    where = "in the last block, " if is_in_last_block else ""
    return Diagnosis(
        run.position(fault.actor.site),
        Confidence.OBSERVED,
        f"{where}part of {memory.array} is read that no thread has written",
        _FOR_LAST_BLOCK if is_in_last_block else _FOR_ANY,
        label="reads garbage",
        related=memory.declared_here,
        evidence=(witness(fault, f"{who}, and {USES[fault.use]}", is_counted=run.is_real),),
        harm=Harm.FORGIVEN if fault.use == "copy" else Harm.BREAKS,
    )


def _is_at_the_end(run: Run, block: int) -> bool:
    """Blocks run in order, so a witness at the grid's edge shows that the full blocks before it have no such fault."""
    return any(
        0 < index == (size or 0) - 1
        for index, size in zip(index_of(block, run.launch.grid), run.launch.grid, strict=True)
    )


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
