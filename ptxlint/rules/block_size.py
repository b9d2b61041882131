"""A large grid has blocks of half a warp or less, so most of the GPU's lanes stay idle.

## What it finds

A launch whose blocks have 16 threads or fewer. It is a warning where the grid has 1,024 blocks or more. Where the
grid's size is known only at run time, it is a warning if the kernel indexes by block and could take any block size, and
a note if its threads share memory or a barrier, since the size may then be the algorithm's.

It is silent on small grids, such as the `<<<1, 1>>>` of a set-up kernel: those leave the GPU idle with any block.

## Why it matters

A warp never spans two blocks, so a block of 8 threads takes a whole warp's slot and uses a quarter of it. An SM also
holds at most 32 blocks, so blocks this small fill at most half of its warp slots.

## Measured cost

On an H100, blocks of 8 threads take 23 times as long as blocks of 256 when the data streams from DRAM, and 31 times
when it is in L2, in both languages. The samples do almost nothing in each thread, and the bad ones take the same time
wherever the data lies, so a kernel with more work loses less.

## Bad

```cuda
scale<<<n / 8, 8>>>(x);
```

## Good

```cuda
scale<<<n / 256, 256>>>(x);
```

## When to ignore it

When each thread takes a long path of its own, so that the lanes of a full warp would only wait for each other.
"""

from collections.abc import Iterator
from math import prod

from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.threads.vectors import sides_of
from ptxlint.core.block import legal_block
from ptxlint.core.finding import Confidence, Evidence, Frame
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.core.launch import launch_text
from ptxlint.core.phrases import counted
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis

_LARGE_GRID = 1024
"""About twice the warp schedulers of the largest GPU. With fewer blocks, fuller warps would only leave some idle."""
_ADVICE = Advice(
    "use fewer blocks, of 128 or 256 threads, and index by both the block and the thread",
    cuda="use fewer blocks, of 128 or 256 threads, and index by `blockIdx.x * blockDim.x + threadIdx.x`",
    numba="use fewer blocks, of 128 or 256 threads, and index by `cuda.grid`",
    opencl="use work-groups of 128 or 256 items, and index by `get_global_id`",
)


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    kernel, launch = launched.kernel, launched.launch
    block = legal_block(launch.block)
    if block is None or 2 * (threads := prod(block)) > WARP_SIZE:
        return
    is_large = prod(filter(None, launch.grid)) >= _LARGE_GRID
    open_axes = [axis for axis, extent in zip("xyz", launch.grid, strict=True) if extent is None]
    if not is_large and not any(f"%ctaid.{axis}" in kernel.ssa.specials for axis in open_axes):
        return
    uses_shared = any(access.space == "shared" for access in kernel.accesses)
    cooperates = kernel.values_of("bar", "barrier", "shfl") or uses_shared
    lanes = sides_of((1 << threads) - 1, -1 << threads)
    advice = _ADVICE
    if block[0] == 1 and threads > 1:
        # The lanes run along a later axis. A wider x would turn them across the rows.
        axis = "y" if block[1] > 1 else "z"
        advice = Advice(f"use fewer blocks, of 128 or 256 threads along {axis}, and keep one thread along x")
    confidence = Confidence.PROVEN if is_large else Confidence.LIKELY
    if cooperates and not is_large:
        confidence = Confidence.POSSIBLE
    diagnosis = Diagnosis(
        launch.frame,
        confidence,
        f"a block has {counted(threads, 'thread')}, so {WARP_SIZE - threads} of each warp's {WARP_SIZE} lanes are idle",
        advice,
        label="launched here" if launch.frame else "",
        evidence=(Evidence("lanes", launch_text(launch), lanes, sides=("have a thread", "are idle")),),
        assumes=() if is_large else ("the grid is large",),
        cost=1 - threads / WARP_SIZE,
    )
    if launch.frame and launch.block_line:
        at = Frame(launch.frame.path, launch.block_line)
        diagnosis = diagnosis._replace(cause=Decision(at, "block", diagnosis.message, advice, "gives the block"))
    yield diagnosis


CHECKS = Checks(check_launch=check_launch)
