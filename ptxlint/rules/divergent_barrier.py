"""Only some threads reach a barrier that waits for all of them.

## What it finds

- A block barrier, cluster sync or grid sync under a condition that differs between threads, or in a loop that threads
  leave or `continue` at different times. Calls that were not inlined are followed.
- A `__syncthreads()` in each arm of a branch that splits the block, which the ISA forbids, and arms that wait at
  barriers of different names.
- A grid or cluster sync that only some blocks reach.
- A named barrier whose count the threads that can come do not make up, whose users give different counts, or that only
  part of a warp reaches.

It is an error where the code and the known launch alone decide who is missing, and a warning where data, an atomic or a
run-time bound decides. Where the missing threads only return it is a note, since a block barrier does not wait for
threads that have exited. A grid sync does.

It is silent on conditions that the whole block shares, on named barriers whose counts match, on threads that meet at
two `barrier.sync` instructions without `.aligned` (as cooperative groups emit), and where it cannot tell why a
condition would differ.

Under `ptxlint run` a launch that can never end is an error here: a barrier that some threads never come to, or a loop
that repeats with nothing changed, as when it waits for a block that is not resident, or for a lock that is never freed.

## Why it matters

The threads that skip the barrier run ahead, or meet the others at the next barrier instead. The kernel then reads
shared memory that is not yet written, or hangs.

## Measured cost

On an H100, 88% of the CUDA sample's results are wrong, and all of the Numba sample's. The fixed versions are right.

## Bad

```cuda
if (t < half) {
    partial[t] += partial[t + half];
    __syncthreads();
}
```

## Good

```cuda
if (t < half) partial[t] += partial[t + half];
__syncthreads();
```

## When to ignore it

When every launch makes the condition the same across each block, as a size that is a multiple of the block's does.
"""

from collections.abc import Iterator

from ptxlint.analysis.agreement import Agreement
from ptxlint.analysis.faults.stalls import awaited_load, stalls
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.proofs.barriers import Barriers, Divergence, Fault, Scope, Shortfall
from ptxlint.analysis.proofs.deciding_tests import blamed_test
from ptxlint.analysis.run import Run
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.execute.results import Stall
from ptxlint.rules.rule import Advice, Checks, Diagnosis
from ptxlint.rules.run_wording import actor_name
from ptxlint.rules.sync_wording import arrival_evidence, confidence_of, divergence_labels, surest_of_each
from ptxlint.rules.wording import of_array, pointing_at

_WORDS = {
    Fault.RETURNED: (
        "some threads return before this {}",
        "if these threads have a share of the work, keep them, and put only their own accesses under the condition",
    ),
    Fault.SKIPPED: (
        "only some threads of a block reach this {}",
        "keep the work under the condition, and move the {} out of it",
    ),
    Fault.UNEVEN_LOOP: (
        "threads reach this {} different numbers of times",
        "let every thread make the same number of iterations, and put only the work under its own bound",
    ),
    Fault.UNEVEN_ARMS: (
        "this arm of a branch that splits the block runs a {} more often than the other",
        "end the branch before each {}, so that all threads run the same ones",
    ),
    Fault.COUNTS_DIFFER: (
        "the threads that meet at this {} give it different counts",
        "give each instruction that names the barrier the same count: all the threads that arrive at it",
    ),
    Fault.BOTH_ARMS: (
        "each arm of a branch that splits the block has a {} of its own",
        "end the branch before the {}, so that all threads run the same one, and branch again after it",
    ),
    Fault.OTHER_BARRIER: (
        "some threads wait at this {} while the others wait at a different one",
        "let all threads wait at one barrier, or give each named barrier the count of the threads that use it",
    ),
    Fault.SOME_BLOCKS: (
        "only some blocks reach this {}",
        "keep the work under the condition, and let every block run the {} the same number of times",
    ),
}
_KEEP_THREADS = "keep all threads until the last grid sync, and put only their accesses under the condition"
_FOR_DEADLOCK = Advice("let every thread that the barrier counts come to it, and to no other barrier first")
_FOR_WAITING = Advice(
    "check that some thread does make the change that it waits for. If another block does, end the kernel there, or "
    "launch cooperatively with no more blocks than the GPU holds at once"
)
_FOR_ENDLESS = Advice(
    "make the loop's condition change; if it waits for another thread, read with an atomic",
    cuda="make the loop's condition change; if it waits for another thread, read with an atomic or through `volatile`",
)


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    barriers, agreement = Barriers(launched), launched.once(Agreement)
    divergences = [
        found._replace(confidence=agreement.confidence(found.confidence, found.split))
        for found in barriers.divergences()
    ]
    divergences = surest_of_each(divergences, lambda found: found.barrier, _rank)
    divergences = surest_of_each(divergences, lambda found: found.fork.condition, _rank)
    yield from (_divergence(launched, found) for found in divergences)
    yield from (_shortfall(launched, found) for found in barriers.shortfalls())


def _rank(found: Divergence) -> int:
    """Of two that are as sure, the one at a grid sync comes first."""
    return 2 * found.confidence.rank + (found.barrier.scope is Scope.GRID)


def _divergence(launched: Launched, found: Divergence) -> Diagnosis:
    barrier, fault, confidence, fork, split, other = found
    message, advice = (text.format(barrier.scope.value) for text in _WORDS[fault])
    related = list(divergence_labels(launched.kernel, split, barrier.value))
    if split is None and fork.branch:
        test = blamed_test(launched.kernel, fork.branch, barrier.value.instruction)
        related.append((test, "the other blocks branch away here"))
    return Diagnosis(
        barrier.value.instruction,
        confidence_of(confidence, launched),
        message,
        Advice(_KEEP_THREADS if (fault, barrier.scope) == (Fault.RETURNED, Scope.GRID) else advice),
        label="not reached by every thread" if split else "not reached by every block",
        related=[*related, *pointing_at(other.value if other else None, "the others wait here")],
        evidence=(arrival_evidence(launched, split) if split else Evidence("note", "the block's index decides"),),
    )


def _shortfall(launched: Launched, found: Shortfall) -> Diagnosis:
    barrier, confidence, expected, arriving = found
    reach = f"at most {arriving} reach it" if arriving < expected else f"{arriving % expected} are left over"
    return Diagnosis(
        barrier.value.instruction,
        confidence_of(confidence, launched),
        f"this barrier waits for {expected} threads, but {reach}",
        Advice("make the barrier's count the number of threads that arrive at it"),
        label="never completes",
        evidence=(Evidence("note", f"{arriving} threads are in the warps that name this barrier"),),
    )


def check_run(run: Run) -> Iterator[Diagnosis]:
    yield from (_endless_loop(run, stall) for stall in stalls(run, "spin"))
    at_barriers = stalls(run, "barrier")
    for stall in at_barriers[:1]:
        account = (
            f"{actor_name(run, stall.actor)} waits here; {stall.waiting:,} of {stall.expected:,} threads have come"
        )
        yield Diagnosis(
            run.position(stall.actor.site),
            Confidence.OBSERVED,
            "this barrier waits for threads that never come, so the kernel hangs",
            _FOR_DEADLOCK,
            label="never completes",
            related=[(run.position(other.actor.site), "others wait here") for other in at_barriers[1:]],
            evidence=(Evidence("note", account),),
        )


def _endless_loop(run: Run, stall: Stall) -> Diagnosis:
    load, who = awaited_load(run, stall), actor_name(run, stall.actor)
    if load is None:
        at, message = run.position(stall.actor.site), "this loop repeats with nothing changed, so the kernel hangs"
    else:
        at = load.instruction
        message = f"this loop waits for a change{of_array(run.kernel, load)} that never comes, so the kernel hangs"
    return Diagnosis(
        at,
        Confidence.OBSERVED,
        message,
        _FOR_WAITING if load else _FOR_ENDLESS,
        label="never ends",
        evidence=(Evidence("note", f"{who} is in it, and no thread that can still run changes any memory"),),
    )


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
