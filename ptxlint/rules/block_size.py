"""A launch has too few blocks to reach each multiprocessor, or blocks too small to fill a warp.

## What it finds

**Few blocks.** A grid of known size that has fewer blocks than the GPU has multiprocessors, and may keep them busy for
5 microseconds or more. The GPU is a common card of `--arch`, such as an H100 with 132. It is a warning if all of these
hold, and otherwise a note:

- The launch proves 20 microseconds of work. A launch that was recorded, or seen by `ptxlint run`, may have a test's
  sizes, so it needs 500 unless its loop strides by the grid.
- Only the launch has to change: the threads are numbered across the grid, and share neither memory nor a barrier.
- The change would save time. A few warps that mostly wait for their own results run as fast together as apart.

It is silent on a kernel that never reads its block's index, on a single block whose threads cooperate, and on a grid
that reaches over half of the multiprocessors and would gain nothing.

**Small blocks.** Blocks of 16 threads or fewer, in a grid of 1,024 blocks or more or of unknown size. It is a note
where full warps would save little, as when each thread walks a row of its own. It is also a note where the threads
share memory or a barrier, since the size may then be the algorithm's.

## Why it matters

A block runs on one multiprocessor, so 8 blocks use 8 of them however much work they have.

A warp never spans two blocks, so a block of 8 threads takes a whole warp's slot and uses a quarter of it. An SM also
holds at most 32 blocks, so blocks this small fill at most half of its warp slots.

## Measured cost

On an H100, blocks of 8 threads take 23 times as long as blocks of 256 when the data streams from DRAM, and 31 times
when it is in L2, in both languages. The samples do almost nothing in each thread, so a kernel with more work loses
less.

On an H200, 8 blocks of 256 threads take 4 times as long as 64 blocks of 32 if each thread sums a row, 1.6 times for
independent multiply-adds, and no longer for one chain of them.

## Bad

```cuda
scale<<<n / 8, 8>>>(x);
sum_rows<<<8, 256>>>(table, sums);
```

## Good

```cuda
scale<<<n / 256, 256>>>(x);
sum_rows<<<64, 32>>>(table, sums);
```

## When to ignore it

When other streams fill the rest of the GPU, or the real sizes are larger than those of this launch. For small blocks,
when each thread takes a long path of its own, so that the lanes of a full warp would only wait for each other.
"""

from collections.abc import Iterator
from math import prod

from ptxlint.analysis.cost.duration import target_card
from ptxlint.analysis.cost.grids import FewBlocks, Spread, cooperates, few_blocks, packing
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.threads.vectors import sides_of
from ptxlint.core.block import BlockShape, legal_block
from ptxlint.core.finding import Confidence, Evidence, Frame
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.core.launch import Launch, launch_text
from ptxlint.core.phrases import counted
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, EditKind
from ptxlint.rules.severity import WORTH_A_LOCAL_EDIT

_LARGE_GRID = 1024
"""About twice the warp schedulers of the largest GPU. With fewer blocks, fuller warps would only leave some idle."""
_NOTED_MICROSECONDS = 5
_LONG_MICROSECONDS = 20
_LONGER_THAN_A_TEST = 500
"""In microseconds. A test's small sizes give few blocks too, but seldom this much work."""
_SHARE_THE_ROW = Advice(
    "give each block a warp or more, and split each thread's work among neighbouring threads; larger blocks alone "
    "would make the accesses uncoalesced"
)


def check_launch(launched: Launched) -> Iterator[Diagnosis]:
    launch = launched.launch
    if (block := legal_block(launch.block)) is None:
        return
    if diagnosis := _small_blocks(launched, block) or _few_blocks(launched):
        yield diagnosis._replace(label="launched here" if launch.frame else "")


def _small_blocks(launched: Launched, block: BlockShape) -> Diagnosis | None:
    kernel, launch, threads = launched.kernel, launched.launch, prod(block)
    is_large = prod(filter(None, launch.grid)) >= _LARGE_GRID
    open_axes = [axis for axis, extent in zip("xyz", launch.grid, strict=True) if extent is None]
    may_be_large = is_large or any(f"%ctaid.{axis}" in kernel.ssa.specials for axis in open_axes)
    if 2 * threads > WARP_SIZE or not may_be_large:
        return None
    threads_cooperate = cooperates(kernel) or bool(kernel.values_of("shfl"))
    packed = packing(launched)
    confidence = Confidence.PROVEN if is_large else Confidence.LIKELY
    if cooperates(kernel) or (threads_cooperate and not is_large):
        confidence = Confidence.POSSIBLE
    lanes = sides_of((1 << threads) - 1, -1 << threads)
    diagnosis = Diagnosis(
        launch.frame,
        confidence,
        f"a block has {counted(threads, 'thread')}, so {WARP_SIZE - threads} of each warp's {WARP_SIZE} lanes are idle",
        _SHARE_THE_ROW if packed.scatters else _pack(block, packed.threads),
        evidence=(Evidence("lanes", launch_text(launch), lanes, sides=("have a thread", "are idle")),),
        assumes=() if is_large else ("the grid is large",),
        cost=packed.saving,
        edit=EditKind.STRUCTURAL if threads_cooperate or packed.scatters else EditKind.LOCAL,
    )
    return _caused_by_block(launch, diagnosis, "block")


def _pack(block: BlockShape, threads: int) -> Advice:
    if block[0] == 1 and prod(block) > 1:
        # The lanes run along a later axis. A wider x would turn them across the rows.
        axis = "y" if block[1] > 1 else "z"
        return Advice(f"use fewer blocks, of {threads} threads along {axis}, and keep one thread along x")
    fewer = f"use fewer blocks, of {threads} threads, and index by"
    return Advice(
        f"{fewer} both the block and the thread",
        cuda=f"{fewer} `blockIdx.x * blockDim.x + threadIdx.x`",
        numba=f"{fewer} `cuda.grid`",
        opencl=f"use work-groups of {threads} items, and index by `get_global_id`",
    )


def _few_blocks(launched: Launched) -> Diagnosis | None:
    launch, found = launched.launch, few_blocks(launched)
    if found is None or _is_brief(found) or _is_one_block_on_purpose(found):
        return None
    card, blocks = target_card(launched.kernel), found.grid.blocks
    idle = card.multiprocessors - blocks
    has_little_to_gain = found.spread is Spread.REWRITE or found.saving < WORTH_A_LOCAL_EDIT
    if idle < blocks and has_little_to_gain:
        return None
    diagnosis = Diagnosis(
        launch.frame,
        Confidence.PROVEN if _is_long(launch, found) else Confidence.POSSIBLE,
        f"the grid has {counted(blocks, 'block')}, so {idle} of the {card.name}'s {card.multiprocessors} "
        f"multiprocessors {'is' if idle == 1 else 'are'} idle",
        _spread(found, launched.shape),
        evidence=(Evidence("note", launch_text(launch)),),
        assumes=_assumptions(launch, found),
        cost=found.saving,
        edit=EditKind.NONE if found.spread is Spread.REWRITE else EditKind.LOCAL,
    )
    return _caused_by_block(launch, diagnosis, "grid") if found.spread is Spread.SMALLER_BLOCKS else diagnosis


def _is_brief(found: FewBlocks) -> bool:
    return found.microseconds < _NOTED_MICROSECONDS and not found.has_open_loops


def _is_one_block_on_purpose(found: FewBlocks) -> bool:
    """One block that cannot be split is how a last reduction or a serial step is written."""
    return found.grid.blocks == 1 and (found.spread is Spread.REWRITE or found.grid.threads == 1)


def _may_be_a_test(launch: Launch, found: FewBlocks) -> bool:
    """Larger sizes would make a larger grid, unless the kernel's loop takes up whatever the grid leaves."""
    return (launch.is_observed or launch.is_recorded) and found.spread is not Spread.MORE_BLOCKS


def _is_long(launch: Launch, found: FewBlocks) -> bool:
    return found.proven_microseconds >= (_LONGER_THAN_A_TEST if _may_be_a_test(launch, found) else _LONG_MICROSECONDS)


def _assumptions(launch: Launch, found: FewBlocks) -> tuple[str, ...]:
    if _is_long(launch, found):
        return ()
    if _may_be_a_test(launch, found):
        return ("these are the real sizes",)
    return ("its loops are long",) if found.has_open_loops else ()


def _spread(found: FewBlocks, block: BlockShape) -> Advice:
    grid, better = found.grid, found.better
    if found.spread is Spread.MORE_BLOCKS:
        return Advice(f"launch {better.blocks} blocks in place of {grid.blocks}; the loop already strides by the grid")
    if found.spread is Spread.REWRITE:
        return Advice("split the work among more blocks, or run other work beside it in another stream")
    smaller = f"launch {better.blocks} blocks of {better.threads} threads in place of {grid.blocks} of {grid.threads}"
    return Advice(f"{smaller}; shorten the block's last axis first" if max(block) < grid.threads else smaller)


def _caused_by_block(launch: Launch, diagnosis: Diagnosis, key: str) -> Diagnosis:
    """Launches that share the block's variable are mended by one edit."""
    if not (launch.frame and launch.block_line):
        return diagnosis
    at = Frame(launch.frame.path, launch.block_line)
    return diagnosis._replace(cause=Decision(at, key, diagnosis.message, diagnosis.advice, "sets the block size"))


CHECKS = Checks(check_launch=check_launch)
