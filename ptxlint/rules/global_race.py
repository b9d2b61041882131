"""Two threads touch the same global memory, one of them writing, and nothing orders them.

## What it finds

A store of something computed from, or chosen by, a load of the same address, such as `sum[c] += x` or
`if (x > *top) *top = x`, where a run of one block and of its neighbours shows two threads at that address. Also an
array that is changed in place while neighbouring threads read it, as in `a[i] = a[i - 1] + a[i + 1]`.

It is an error where the launch is known and nothing was made up. It is a warning where the race survives a change of
what was made up. `a[index[i]] += x` is a note, since the indices may all differ.

It is silent where every thread stores one value, in a last block that an atomic picks, and under a lock. Blocks are not
compared in a kernel that has a fence or a grid sync. It does not look for two plain stores, a store beside an atomic,
or an array that is permuted in place.

`ptxlint run` finds those too: any two accesses of one launch, in one block or in two, that no barrier, grid sync or
fence and atomic order. A race that it sees is an error, with these exceptions:

- A warning between two instructions of one warp, where data gives two stores one address, and for a maximum or its like
  that is kept with a plain store.
- A warning where an atomic picks the last block, which then reads the others' results, and only the fence is missing.
- A note where the race is mostly meant: any winner may do, as in `if (hit) *found = i`; all threads store one value, as
  in `if (!seen[v]) seen[v] = 1`; or the array is a lock-free structure, as in a union-find.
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

When the kernel is only ever launched with one block or one thread, or when lost updates are part of the method.
"""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.run import Run
from ptxlint.analysis.safety.global_races import GlobalRace, global_races
from ptxlint.analysis.safety.scenarios import Scenarios
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.rules.race_wording import FOR_GLOBAL_UPDATE, FOR_IN_PLACE, races_of_run
from ptxlint.rules.rule import Advice, Checks, Diagnosis, RaceSide, RaceWitness
from ptxlint.rules.witnesses import assumed_values, block_name, thread_name
from ptxlint.rules.wording import of_array


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    for race in global_races(launched):
        store = race.update.store
        element = f"one element{of_array(launched.kernel, store)}"
        if race.sharers is None:
            message = f"threads whose indices are equal update {element} with no atomic, and lose updates"
            evidence = (Evidence("note", "each thread's own data gives the address"),)
            yield Diagnosis(
                store.instruction,
                Confidence.POSSIBLE,
                message,
                FOR_GLOBAL_UPDATE,
                "not atomic",
                evidence=evidence,
                depends_on_data=True,
            )
        else:
            yield _shown(launched, race, element)


def check_run(run: Run) -> Iterator[Diagnosis]:
    return races_of_run(run, "global")


def _shown(launched: Launched, race: GlobalRace, element: str) -> Diagnosis:
    (load, store, _, is_in_place), sharers, kernel = race.update, race.sharers, launched.kernel
    assert sharers is not None
    is_across_blocks = sharers.blocks[0] != sharers.blocks[1]
    reader, writer = (
        thread_name(thread, launched.shape) + f" of {block_name(block, kernel)}" * is_across_blocks
        for thread, block in zip(sharers.threads, sharers.blocks, strict=True)
    )
    who = "blocks" if is_across_blocks else "threads"
    outcome = "" if is_in_place else ", so one of their updates can be lost"
    assumes = assumed_values(kernel, launched.once(Scenarios).interior, sharers.taint)
    if is_across_blocks and not all(launched.launch.grid):
        assumes = tuple(dict.fromkeys((*assumes, "the grid has several blocks")))
    return Diagnosis(
        store.instruction,
        Confidence.PROVEN if race.is_certain else Confidence.LIKELY,
        f"one thread overwrites {element} that another reads"
        if is_in_place
        else f"several {who} update {element} with no atomic, so updates are lost",
        FOR_IN_PLACE if is_in_place else FOR_GLOBAL_UPDATE,
        label="in place" if is_in_place else "not atomic",
        related=((load.instruction, "the old value is loaded here"),),
        assumes=assumes,
        race=RaceWitness(
            (RaceSide(reader, "reads", load.instruction), RaceSide(writer, "writes", store.instruction)),
            element.replace("`", ""),
            Advice(""),
            f"{writer} writes on $second what {reader} reads on $first{outcome}",
        ),
    )


CHECKS = Checks(check_launch=check_launch, check_run=check_run)
