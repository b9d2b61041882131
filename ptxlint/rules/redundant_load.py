"""A value is loaded again because a store to another array might have changed it.

## What it finds

A global load of an address that the thread has already read, earlier or in the loop's last iteration, with nothing in
between but stores through other pointers.

It is silent on volatile and atomic accesses, on loads across a barrier or a call, and where a store to the same array
may really have changed the value.

It is a warning where a loop loads the same values in every iteration, and the reloads take 15% of the kernel's time or
more. Otherwise it is a note.

## Why it matters

Unless it is told that two arrays do not overlap, the compiler must assume that a store to one changes the other. It
loads the value again, and cannot start that load, or the work that needs it, until the store has been issued.

## Measured cost

On an H100 the samples reload 16 values in every iteration of a loop. The CUDA one takes 2.2 times as long as the fixed
version when its data is in L1, and 1.4 times from DRAM; the Numba one 1.7 and 1.3 times. A single reload costs 2% or
3%, since the L1 cache serves it.

## Bad

```cuda
sum[i] = a[i] + b[i];
difference[i] = a[i] - b[i];
```

## Good

```cuda
float x = a[i], y = b[i];
sum[i] = x + y;
difference[i] = x - y;
```

`--fix --unsafe-fixes` declares the kernel's pointers `__restrict__`.

## When to ignore it

When callers do pass overlapping arrays and the second load must see the store, or when holding the value would make the
kernel spill registers.
"""

from collections.abc import Iterator
from functools import partial

from ptxlint.analysis.cost.demand import Demand
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.patterns.reloads import Reload, find_reloads, has_invariant_address
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.phrases import listed_as_code
from ptxlint.core.remedy import AddRestrict
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, EditKind
from ptxlint.rules.statements import C_LANGUAGES
from ptxlint.rules.weighing import Waste, weighed
from ptxlint.rules.wording import of_array


def check_and_weigh(launched: Launched) -> Iterator[Diagnosis]:
    return weighed(launched, _diagnoses(launched.kernel))


def _diagnoses(kernel: Kernel) -> Iterator[tuple[Diagnosis, Waste]]:
    reloads = [(reload, _pointers(kernel, reload)) for reload in find_reloads(kernel)]
    shared_cause = _missing_restrict(kernel, {name for _, names in reloads for name in names})
    for (load, earlier, stores), names in reloads:
        read, written = of_array(kernel, load), of_array(kernel, stores[0])
        again = "again" if earlier else "in every iteration"
        once = f"read the element{read} into a local variable before the {'store' if earlier else 'loop'}"
        related = [(earlier.instruction, "it was loaded here")] if earlier else []
        diagnosis = Diagnosis(
            load.instruction,
            Confidence.PROVEN,
            f"the same value is loaded {again}, because a store might have changed it",
            Advice(
                once, ptx="reuse the first load's register, or use `ld.global.nc` if the kernel never writes this array"
            ),
            label=f"loaded {again}",
            related=(*related, (stores[0].instruction, "this store may alias it")),
            evidence=(
                Evidence("note", f"the stored element{written} is not known to lie apart from the loaded one{read}"),
            ),
            cause=shared_cause if names else None,
            # L1 serves a second load, which seldom shows in the time. Hoisting one takes a register.
            edit=EditKind.STRUCTURAL if has_invariant_address(kernel, load) else EditKind.NONE,
        )
        yield diagnosis, partial(_cost, load, [reload.load for reload, _ in reloads])


def _pointers(kernel: Kernel, reload: Reload) -> list[str]:
    """The parameters that the load and the stores go through. None unless each is a pointer that can be restricted."""
    names = []
    for access in (reload.load, *reload.stores):
        parameter = kernel.aliasing.parameter(access)
        if parameter is None or parameter.name is None or kernel.language not in C_LANGUAGES:
            return []
        is_struct = kernel.variables[kernel.aliasing.arrays(access)[0].name].type == "b8"
        if is_struct:
            return []
        names.append(parameter.name)
    return names


def _missing_restrict(kernel: Kernel, involved: set[str]) -> Decision | None:
    if not involved:
        return None
    names = tuple(
        parameter.name for parameter in kernel.parameters.values() if parameter.name and parameter.name in involved
    )
    quoted = listed_as_code(names, most=len(names))
    otherwise = "or else read each value into a local variable once"
    return Decision(
        None,
        "restrict",
        f"{quoted} might overlap, so values are loaded again after each store",
        Advice(
            f"if the arrays never overlap, declare {quoted} `__restrict__`; {otherwise}",
            opencl=f"if the arrays never overlap, declare {quoted} `restrict`; {otherwise}",
        ),
        remedy=AddRestrict(names),
    )


def _saving(work: Work, loads: list[Access]) -> float:
    """L1 serves a reload, so only its instruction and its wavefronts go."""
    slots = sum(work.runs(load.value.block) for load in loads)
    return work.saving(Demand(slots=slots, wavefronts=sum(work.traffic(load).wavefronts for load in loads)))


def _cost(load: Access, reloads: list[Access], work: Work) -> float:
    """The load's part of what removing all the kernel's reloads would save."""
    runs = sum(work.runs(other.value.block) for other in reloads)
    return _saving(work, reloads) * work.runs(load.value.block) / runs if runs else 0


CHECKS = Checks(check_and_weigh=check_and_weigh)
