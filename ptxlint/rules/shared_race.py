"""Two threads touch the same shared memory, one of them writing, with no barrier between.

## What it finds

Two accesses that nothing orders: a load after another thread's store, the next iteration's store while a thread may
still be reading, two reductions through one buffer, lanes of a warp with no `__syncwarp` between them, an atomic beside
a plain access, and a `cp.async` in flight. Named barriers, the masks of warp syncs, fences and locks are followed.

`check` runs a few blocks on the CPU, with invented inputs of several sizes. `ptxlint run` runs every block on the real
inputs.

| Severity | When |
| --- | --- |
| Error | `run` sees the race, or the block is known and nothing invented decides it |
| Warning | A quarter of the sizes show it, or nine tenths if an address comes from data |
| Warning | It is between two instructions of one warp, or the thread may discard what it loads |
| Warning | A count or a bin, such as `bins[key[i]]++`, as listed under `global-race` |
| Warning | Under `run`, data gives two stores one address |
| Note | Fewer sizes show it, or any winner may do, as in `if (hit) found = i` |
| Note | Any other `sums[key[i]] += x` under `check`, since the keys may all differ |

It is silent on a load whose result the thread discards, on atomics alone, on double buffers and on slices that one warp
keeps to itself. A store of the value that is already there races with nothing, so data that is all zeros can hide a
race. `check` is also silent where threads meet only because invented indices repeat.

A kernel that uses `mbarrier`, bulk copies or clusters is listed as skipped. So is a shared access or a barrier that no
invented input leads to.

## Why it matters

Warps run in any order, and since Volta the lanes of a warp may too. A race often gives right results in tests, and
wrong ones on another GPU or under load.

## Measured cost

On an H100, racecheck reports both bad samples and passes the fixed versions. In a plain run 48% of the Numba sample's
results are wrong, while all of the CUDA sample's were right, so a test would have passed it.

## Bad

```cuda
for (int k = 0; k < tiles; ++k) {
    tile[t] = in[k * BLOCK + t];
    __syncthreads();
    sum += tile[BLOCK - 1 - t];
}
```

## Good

```cuda
for (int k = 0; k < tiles; ++k) {
    tile[t] = in[k * BLOCK + t];
    __syncthreads();
    sum += tile[BLOCK - 1 - t];
    __syncthreads();
}
```

`--fix` adds the barrier or the `__syncwarp()`, where all threads are proved to arrive in every launch.

## When to ignore it

When either order gives a right answer, as with a flag that only cuts a search short.
"""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.leads import unreached_cooperation
from ptxlint.analysis.proofs.protocols import unmodelled_instructions, uses_shared_memory
from ptxlint.analysis.run import Run
from ptxlint.analysis.searches.races import shared_races
from ptxlint.analysis.searches.updates import lost_updates
from ptxlint.analysis.trials import Trials
from ptxlint.rules.race_wording import UNFINISHED, races_of_run, races_of_trials, unmodelled, unreached
from ptxlint.rules.rule import Checks, Diagnosis, Unmodelled


def check_launch(launched: Launched) -> Iterator[Diagnosis | Unmodelled]:
    kernel = launched.kernel
    if kernel.once(unmodelled_instructions):
        yield from unmodelled(kernel)
    elif kernel.once(uses_shared_memory):
        yield from races_of_trials([*lost_updates(launched, "shared"), *shared_races(launched)])
        yield from _gaps(launched)


def check_run(run: Run) -> Iterator[Diagnosis]:
    return races_of_run(run, "shared")


def _gaps(launched: Launched) -> Iterator[Unmodelled]:
    trials = launched.once(Trials)
    tried = trials.resized(trials.typical)
    if all(trial.execution.ending != "finished" for trial in tried):
        yield UNFINISHED
    elif instruction := unreached_cooperation(launched, tried):
        yield unreached(instruction)


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
