"""An address is not a multiple of the access's size, which stops the kernel with a fault.

## What it finds

A load, store or atomic for which some thread that runs it provably has a misaligned address: two lanes are a wrong
distance apart, or the address is a wrong distance from the start of a declared array. That is an error.

It is a warning where the address is a wrong distance from a pointer parameter, since that faults only if the pointer
itself is aligned, as every allocation is; and where only some threads are at fault and the block's shape is not known.

It is silent on offsets that are known only at run time, and on accesses behind a test of the address.

## Why it matters

The hardware moves 2, 4, 8 or 16 bytes only at a multiple of that size. Anything else ends the kernel with
`cudaErrorMisalignedAddress`, and every later call in that process fails too.

## Measured cost

On an H100 the bad sample ends with `cudaErrorMisalignedAddress`. Its twin runs and is right.

## Bad

```cuda
__shared__ __align__(16) float tile[1 + 4 * BLOCK];
*reinterpret_cast<float4*>(&tile[1 + 4 * t]) = samples[i];
```

## Good

```cuda
__shared__ __align__(16) float tile[4 + 4 * BLOCK];
*reinterpret_cast<float4*>(&tile[4 + 4 * t]) = samples[i];
```

## When to ignore it

When it is a warning and the caller offsets the pointer to make up for it.
"""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.safety.alignment import Misalignment, misalignments
from ptxlint.analysis.typical.causes import cause_of
from ptxlint.analysis.typical.warps import Warps
from ptxlint.core.finding import Evidence, Severity
from ptxlint.rules.rule import Advice, Diagnosis, Family
from ptxlint.rules.wording import counted, of_array

FAMILY = Family.MEMORY
FINDS_WRONG_RESULTS = True


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    for found in misalignments(launched.once(Warps)):
        access, size = found.access, found.access.size
        yield Diagnosis(
            access.instruction,
            Severity.ERROR if found.is_proven and (launched.is_known or not found.lanes) else Severity.WARNING,
            f"this {size}-byte {access.verb}{of_array(launched.kernel, access)} is not aligned to "
            f"{size} bytes, so the kernel faults",
            Advice(
                f"make the offset and each row's length a multiple of {size} bytes, or move the elements one by one"
            ),
            label="misaligned",
            related=cause_of(launched.once(Warps).typical.samples, access.base) if found.lanes else (),
            evidence=(Evidence("note", _proof(found)),),
            assumes=() if found.is_proven else (f"the array starts at a multiple of {size} bytes",),
        )


def _proof(found: Misalignment) -> str:
    past = f"{counted(found.remainder, 'byte')} past a multiple of {found.access.size}"
    if len(found.lanes) == 2:
        return f"the distance from thread {found.lanes[0]}'s address to thread {found.lanes[1]}'s is {past}"
    return f"the address is {past} in {f'thread {found.lanes[0]}' if found.lanes else 'every thread'}"
