"""The kernel needs more registers than it may use, so ptxas spills some to local memory.

## What it finds

A kernel for which ptxas reports spill stores, and the launch bound or register limit that causes them. It is a warning
where lifting that limit would save 15% of the kernel's time or more. It is a note where the kernel already has all the
registers that a thread can, since a rewrite that keeps fewer values alive must load them from elsewhere.

The spills of the functions that the kernel calls count too, but not the registers that a virtual, recursive or
separately compiled function saves on entry. A spill in a function that a pointer may or may not lead to is a note.

Without ptxas it finds only the plain case: a loop that carries more values than the kernel's limit allows.

## Why it matters

A spilled value is stored to local memory and loaded again at each use. In a loop that turns arithmetic on registers
into memory traffic. A few spills hide behind the kernel's other work, and cost less than the lower occupancy would.

## Measured cost

On an H100 the CUDA sample, held to 32 registers, takes 5.1 times as long as the fixed version from DRAM and 5.5 times
in L2. The Numba sample takes 4.1 and 4.2 times as long.

## Bad

```cuda
__global__ void __launch_bounds__(256, 8) power_sums(const float* series, float* sums)
```

## Good

```cuda
__global__ void __launch_bounds__(256) power_sums(const float* series, float* sums)
```

## When to ignore it

When you have timed the kernel with and without the limit, and the limit wins.
"""

from collections.abc import Iterator
from functools import partial

from ptxlint.analysis.cost.local import spill_saving
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.patterns.stack import carried_registers, register_limit, spills
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.gpu import MAX_THREAD_REGISTERS
from ptxlint.ptx.names import instance_name, readable_name
from ptxlint.rules.rule import WITHOUT_PTXAS, Advice, Checks, Diagnosis, EditKind
from ptxlint.rules.weighing import weighed
from ptxlint.toolchain.machine import MachineFunction

_MESSAGE = "the kernel needs more registers than it may use, so some spill to local memory"
_FEWER_VALUES = "keep fewer values alive at once: unroll less, shrink the tile that a thread holds, or split the kernel"
_ADVICE = {
    "minnctapersm": Advice(
        "ask for fewer resident blocks on each SM, which leaves each thread more registers",
        cuda="lower or drop the second argument of `__launch_bounds__`, which leaves each thread more registers",
        numba="lower or drop the second number of `launch_bounds=`, which leaves each thread more registers",
        ptx="lower or drop `.minnctapersm`, which leaves each thread more registers",
    ),
    "maxntid": Advice(
        f"use smaller blocks, or {_FEWER_VALUES}",
        cuda=f"use smaller blocks and lower `__launch_bounds__` to match, or {_FEWER_VALUES}",
        numba=f"use smaller blocks and lower `launch_bounds=` to match, or {_FEWER_VALUES}",
        opencl=f"lower `reqd_work_group_size`, or {_FEWER_VALUES}",
        ptx=f"lower `.maxntid` or `.reqntid`, or {_FEWER_VALUES}",
    ),
    "maxnreg": Advice(
        f"raise the limit on registers, or {_FEWER_VALUES}",
        cuda=f"raise or drop `__maxnreg__`, or {_FEWER_VALUES}",
        numba=f"raise or drop `max_registers=`, or {_FEWER_VALUES}",
        ptx=f"raise or drop `.maxnreg`, or {_FEWER_VALUES}",
    ),
    "option": Advice(
        f"raise any limit on registers that the build sets, or {_FEWER_VALUES}",
        cuda=f"raise `-maxrregcount` if the build sets it, state the block's size with `__launch_bounds__`, "
        f"or {_FEWER_VALUES}",
        numba=f"raise `max_registers=` if it is set, state the block's size with `launch_bounds=`, or {_FEWER_VALUES}",
    ),
    "": Advice(_FEWER_VALUES),
}
_LIMITS = {
    "minnctapersm": "the number of resident blocks that it asks for allows {}",
    "maxntid": "its block size allows {}",
    "maxnreg": "its declared limit is {}",
    "": "a thread can have {}",
}


def check_and_weigh(launched: Launched) -> Iterator[Diagnosis]:
    kernel = launched.kernel
    limit, directive = register_limit(kernel.function)
    allowed, machine = _LIMITS[directive].format(limit), kernel.machine
    if machine is None:
        carried = max(map(carried_registers, kernel.graph.loops), default=0)
        if carried > limit:
            evidence = Evidence("note", f"a loop keeps {carried} registers alive, and {allowed}")
            yield Diagnosis(
                None, Confidence.LIKELY, _MESSAGE, _ADVICE[directive], evidence=(evidence,), assumes=(WITHOUT_PTXAS,)
            )
    elif stored := machine.spill_store_bytes:
        in_loops = [(block.loop.depth, instruction) for block, instruction in spills(kernel) if block.loop]
        deepest = max(in_loops, key=lambda spill: spill[0], default=(0, None))[1]
        is_at_limit = machine.registers >= min(limit, MAX_THREAD_REGISTERS - 1)
        used = f"it uses {machine.registers} registers" + f", and {allowed}" * is_at_limit
        callee = instance_name(readable_name(machine.assumed_callee))
        diagnosis = Diagnosis(
            None,
            Confidence.POSSIBLE if callee else Confidence.PROVEN,
            _MESSAGE,
            _ADVICE[directive if is_at_limit else "option"],
            related=((deepest, "a spill inside a loop"),) if deepest else (),
            evidence=(
                Evidence("note", f"{stored} bytes of spill stores and {machine.spill_load_bytes} of spill loads"),
                Evidence("note", used),
            ),
            assumes=(f"a call through a pointer reaches `{callee}`",) if callee else (),
            edit=_edit(directive, is_at_limit=is_at_limit),
        )
        yield from weighed(launched, [(diagnosis, partial(_saving, launched, machine))])


def _edit(directive: str, *, is_at_limit: bool) -> EditKind:
    """More registers mean fewer resident warps. The saving leaves that out, so it must be large."""
    return EditKind.NONE if is_at_limit and not directive else EditKind.STRUCTURAL


def _saving(launched: Launched, machine: MachineFunction, _: Work) -> float:
    return spill_saving(launched, machine.spill_store_bytes, machine.spill_load_bytes)


CHECKS = Checks(check_and_weigh=check_and_weigh)
