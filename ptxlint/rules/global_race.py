"""Two threads touch the same global memory, one of them writing, and nothing orders them.

## What it finds

Two accesses of one launch, in one block or in two, that no barrier, grid sync or fence and atomic order.

`check` runs neighbouring blocks along each axis of the grid, with invented inputs. It finds an update that loses
another, such as `sum[c] += x` or `if (x > *top) *top = x`. Where no data picks the threads or the addresses, it also
finds a load beside another thread's store, as in `a[i] = a[i - 1] + a[i + 1]`, and a store beside an atomic. The race
is an error if the launch is known and nothing invented decides it, and a warning if it shows at two sets of sizes.
A kernel that waits on a flag in global memory is listed as skipped.

Where data picks the element of a plain update, it is a warning if the code shows that threads very likely meet:

| The update | Example |
| --- | --- |
| A count | `counts[key[i]]++`, or `if (guess[i] == truth[i]) *right += 1` |
| A bin from data: rounding, a remainder, a quotient or a search | `hist[(int)(x[i] * scale)] += w[i]` |
| Fewer elements than updates, by an allocation or the index's range | `hist[pixel[i]] += w[i]`, for bytes |
| An index that the kernel also counts by, or uses in an atomic | `sums[label[i]] += x[i]` beside `sizes[label[i]]++` |
| The thread's own index, modulo a size | `out[i % m] += x[i]` |

Any other `a[index[i]] += x` is a note, since the indices may all differ. So is an update under a test that may admit
one thread for each element, such as `colour[i] == c`, and a gradient step in the manner of Hogwild.

It also finds one random state that several threads advance, a total or a histogram that is cleared in the launch whose
atomics add to it, and a count that is read back after `__syncthreads()` while other blocks still add to it. In Triton
and Warp it reports only lost updates and cleared totals.

`blockIdx.x * gridDim.x` in the index of a store, where `blockDim.x` is meant, is a warning. `check` then looks for
no other race in that kernel's global memory, since they most likely follow from it.

`ptxlint run` also finds two plain stores, and races that the data decides. A race that it sees is an error.

There are exceptions:

- A warning between two instructions of one warp, where data gives two stores one address, and for a maximum or its like
  that is kept with a plain store.
- A warning from `run` where an atomic picks the last block to read the others' results, and only the fence is missing.
- A note from `run` where the race is mostly meant: any winner may do, as in `if (hit) *found = i`; all threads store
  one value, as in `if (!seen[v]) seen[v] = 1`; or the array is a lock-free structure, as in a union-find.
- Nothing for a load that only saves an atomic, as in `if (x > *top) atomicMax(top, x)`, or that starts a loop of
  compare-and-swap; for `volatile` accesses; and for a store of the value that is already there.

## Why it matters

Both threads load the old value before either stores, so one update is lost. With a whole warp at one address, 31 of
32 are.

## Measured cost

On an H100 every total of both bad samples is wrong: one is 4.9 where it should be 497.8. The fixed versions are right.
memcheck reports nothing.

## Bad

```cuda
for (int r = blockIdx.x; r < rows; r += gridDim.x) sum[c] += data[r * columns + c];
```

## Good

```cuda
float own = 0;
for (int r = blockIdx.x; r < rows; r += gridDim.x) own += data[r * columns + c];
atomicAdd(&sum[c], own);
```

## When to ignore it

When the kernel is only ever launched with one block or one thread, when a count's indices never repeat, or when
lost updates are part of the method.
"""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.patterns.block_pitches import WrongPitch, wrong_pitches
from ptxlint.analysis.proofs.protocols import awaited_flags, unmodelled_instructions
from ptxlint.analysis.run import Run
from ptxlint.analysis.searches.compiled_layouts import has_compiled_layout, is_reported, may_race
from ptxlint.analysis.searches.races import global_races, rereads_global_memory
from ptxlint.analysis.searches.updates import lost_updates, unfinished_totals
from ptxlint.analysis.trials import Trials
from ptxlint.core.finding import Confidence
from ptxlint.rules.race_wording import UNFINISHED, races_of_run, races_of_trials, unmodelled
from ptxlint.rules.rule import Advice, Checks, Diagnosis, Unmodelled
from ptxlint.rules.wording import pointing_at


def check_launch(launched: Launched) -> Iterator[Diagnosis | Unmodelled]:
    kernel = launched.kernel
    if pitches := list(wrong_pitches(launched)):
        # Any other race of the kernel very likely follows from this.
        yield from map(_overlapping_blocks, pitches)
        return
    if not (may_race(launched) if has_compiled_layout(launched) else kernel.once(rereads_global_memory)):
        return
    if kernel.once(unmodelled_instructions):
        yield from unmodelled(kernel)
    elif flag := next(awaited_flags(kernel), None):
        reason = (
            "races in global memory are not looked for: what a flag that threads wait on holds at first is not known"
        )
        yield Unmodelled(flag.instruction, reason)
    else:
        found = [*lost_updates(launched, "global"), *global_races(launched), *unfinished_totals(launched)]
        if has_compiled_layout(launched):
            found = [verdict for verdict in found if is_reported(launched, verdict.fault)]
        yield from races_of_trials(found)
        if launched.once(Trials).typical.execution.ending != "finished":
            yield UNFINISHED


def _overlapping_blocks(found: WrongPitch) -> Diagnosis:
    axis = found.axis
    return Diagnosis(
        found.store.instruction,
        Confidence.LIKELY,
        "blocks store to the same elements, since the index steps by the number of blocks and not by their size",
        Advice(
            "multiply the block's index by the block's size",
            cuda=f"write `blockIdx.{axis} * blockDim.{axis}` in place of `blockIdx.{axis} * gridDim.{axis}`",
            numba=f"multiply `cuda.blockIdx.{axis}` by `cuda.blockDim.{axis}`, not by `cuda.gridDim.{axis}`",
            opencl="use `get_global_id`, or multiply `get_group_id` by `get_local_size`, not by `get_num_groups`",
        ),
        label="neighbouring blocks overlap here",
        related=pointing_at(found.product, "this multiplies by the number of blocks"),
        assumes=("the grid has several blocks, and fewer than a block has threads",),
        holds_for_any_block=True,
    )


def check_run(run: Run) -> Iterator[Diagnosis]:
    return races_of_run(run, "global")


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
