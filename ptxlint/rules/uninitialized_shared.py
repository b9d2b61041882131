"""A thread uses shared memory that nothing has written.

## What it finds

A load of shared bytes that no thread of the block has stored, in a full block or in the last one, where a tail guard
kept some threads from storing. The block is run again with garbage in those bytes, and the load is reported only if
what the kernel writes to global memory then changes.

It is an error where the launch is known and nothing was made up, and otherwise a warning.

Under `ptxlint run` the value is followed through registers, shuffles and shared memory. It is an error once it decides
a branch or an address, or goes into a result in global memory. It is a warning if it is only copied there.

It is silent on values that are read and then discarded, on an array that data indexes when it is stored, and after
anything that ptxlint does not model.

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

from ptxlint.analysis.dryrun.taint import DATA
from ptxlint.analysis.faults.thread import index_of
from ptxlint.analysis.faults.unwritten import unwritten_uses
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.run import Run
from ptxlint.analysis.safety.scenarios import Scenarios
from ptxlint.analysis.safety.uninitialized import uninitialized_reads
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.rules.rule import Advice, Checks, Diagnosis, Harm
from ptxlint.rules.run_wording import USES, VERBS, actor_name, touched, witness
from ptxlint.rules.witnesses import array_name, assumed_values, block_name, thread_name

_FOR_LAST_BLOCK = Advice(
    "let the threads past the end of the data store a neutral value, such as 0, or guard this read too"
)
_FOR_ANY = Advice("write every element before the barrier: loop over the array if it is larger than the block")


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    kernel = launched.kernel
    for read in uninitialized_reads(launched):
        access, scenarios = read.touch.access, launched.once(Scenarios)
        array, is_last = array_name(kernel, read.array.variable, access.size), read.trace is not scenarios.interior
        who = (
            thread_name(read.thread, launched.shape)
            + f" of {block_name(read.trace.inputs.block_index, kernel)}" * is_last
        )
        yield Diagnosis(
            access.instruction,
            Confidence.PROVEN if scenarios.is_certain(read.taint) else Confidence.LIKELY,
            f"{'in the last block, ' * is_last}part of {array} is read that no thread has written",
            _FOR_LAST_BLOCK if is_last else _FOR_ANY,
            label="reads garbage",
            related=((array.declaration, "declared here"),) if array.declaration else (),
            evidence=(
                Evidence(
                    "note",
                    f"{who} reads {array.element(read.address - read.array.address)}, and the result depends on it",
                ),
            ),
            assumes=assumed_values(kernel, read.trace, read.taint),
            depends_on_data=bool(read.taint & DATA),
        )


def check_run(run: Run) -> Iterator[Diagnosis]:
    for fault, access in unwritten_uses(run, "shared"):
        memory = touched(run, fault.region, fault.space, fault.size, access)
        who = f"{actor_name(run, fault.actor)} {VERBS[fault.action]} {memory.element}"
        yield Diagnosis(
            run.position(fault.actor.site),
            Confidence.OBSERVED,
            f"part of {memory.array} is read that no thread has written",
            _FOR_LAST_BLOCK if _is_at_the_end(run, fault.actor.block) else _FOR_ANY,
            label="reads garbage",
            related=memory.declared_here,
            evidence=(witness(fault, f"{who}, and {USES[fault.use]}"),),
            harm=Harm.FORGIVEN if fault.use == "copy" else Harm.BREAKS,
        )


def _is_at_the_end(run: Run, block: int) -> bool:
    """Blocks run in order, so a witness at the grid's edge shows that the full blocks before it have no such fault."""
    return any(
        0 < index == (size or 0) - 1
        for index, size in zip(index_of(block, run.launch.grid), run.launch.grid, strict=True)
    )


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
