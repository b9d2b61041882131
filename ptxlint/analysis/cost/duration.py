"""How many cycles a launch takes, so that an edit to its grid or to one of its resources can be priced.

`Work` counts what some warps do, and prices that for a GPU that is full. Here those counts meet the grid. A launch
lasts as long as its busiest multiprocessor, which is held up by the slowest of these, while the others overlap with it:

    latency   one warp's chain of dependent instructions, once for each wave of resident warps
    issue     the instructions of all its warps, four a cycle
    caches    their wavefronts in L1 and shared memory, or their sectors from L2
    DRAM      its part of the bandwidth, which is larger while other multiprocessors are idle
    starts    the time to hand it each block
    queue     the turns of contended atomics

The prices were measured on an H200. Latency is taken to be high, so that a gain is seldom overstated.
"""

from collections.abc import Callable
from math import ceil, prod
from typing import NamedTuple

from ptxlint.analysis.cost.demand import DRAM_SLOTS, SLOTS_A_CYCLE, Demand
from ptxlint.analysis.cost.issue import block_slots, issue_slots
from ptxlint.analysis.cost.occupancy import occupancy_of
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.core.gpu import MAX_SM_WARPS, Card, card_of, warp_count
from ptxlint.ptx.opcodes import Kind

CYCLES_A_MICROSECOND = 2000
L2_SECTORS_A_CYCLE = 2
"""What one multiprocessor can load. It stores half as many."""
LAUNCH_CYCLES = 3000
"""What an empty kernel takes."""
_BLOCK_START_CYCLES = 160
_INSTRUCTION_LATENCY = 4
_HIT_LATENCY = 40
_MISS_LATENCY = 400
_IN_DEVICE_MEMORY = ("global", "generic")
_OVERLAP = 4
"""The power of the norm that joins the limits: two equal ones take 1.19 times as long as either."""
_BLOCKS_OF_AN_OPEN_GRID = 256
"""A grid whose size is not known is taken to be large, with this many blocks for each multiprocessor."""


class WarpCycles(NamedTuple):
    """What one warp asks of its multiprocessor, in cycles."""

    latency: float = 0
    issue: float = 0
    caches: float = 0
    dram: float = 0
    """This holds while all multiprocessors are busy."""
    queue: float = 0

    def plus(self, other: "WarpCycles") -> "WarpCycles":
        return WarpCycles(*(own + added for own, added in zip(self, other, strict=True)))

    def without(self, other: "WarpCycles") -> "WarpCycles":
        return WarpCycles(*(max(own - removed, 0) for own, removed in zip(self, other, strict=True)))

    def times(self, factor: float) -> "WarpCycles":
        return WarpCycles(*(own * factor for own in self))


class Grid(NamedTuple):
    blocks: int
    threads: int
    """The threads of one block."""


class Duration:
    def __init__(self, subject: Run | Launched) -> None:
        kernel = subject.kernel
        launched = subject.launched
        self._work = subject.once(Work)
        self._warps = max(self._work.runs(kernel.graph.blocks[0]), 1)
        self.card = target_card(kernel)
        blocks = known_blocks(launched) or _BLOCKS_OF_AN_OPEN_GRID * self.card.multiprocessors
        self.grid = Grid(blocks, prod(launched.shape))
        occupancy = occupancy_of(launched)
        self.resident_warps = (occupancy and occupancy.warps) or MAX_SM_WARPS
        self._by_block = {block: self._of_code(kernel, block) for block in kernel.graph.blocks if self.runs(block)}
        for access in kernel.accesses:
            if (block := access.value.block) in self._by_block and access.kind is not Kind.ATOMIC:
                self._by_block[block] = self._by_block[block].plus(self.traffic(access))
        self.warp_cycles = self.weighted(lambda _: 1)
        """One warp's cycles in the whole kernel, without atomics and local memory, which their own analyses price."""

    def per_warp(self, count: float) -> float:
        """Returns one warp's part of a count of `Work`'s."""
        return count / self._warps

    def runs(self, block: Block) -> float:
        """Returns how many times one warp runs the block."""
        return self.per_warp(self._work.runs(block))

    def traffic(self, access: Access) -> WarpCycles:
        """Returns the cycles of all the times that one warp runs the access."""
        return self.cycles_of(self._work.traffic(access), L2_SECTORS_A_CYCLE if access.kind is Kind.LOAD else 1)

    def cycles_of(self, counts: Demand, sectors_a_cycle: int = 1) -> WarpCycles:
        """Returns one warp's part of some traffic that `Work` counted."""
        caches = max(counts.wavefronts, counts.l2_sectors / sectors_a_cycle)
        return WarpCycles(caches=caches, dram=counts.dram_sectors * DRAM_SLOTS / SLOTS_A_CYCLE).times(1 / self._warps)

    def weighted(self, weight: Callable[[Block], float]) -> WarpCycles:
        """Returns what one warp would ask for if each block of code ran `weight` times as often."""
        total = WarpCycles()
        for block, cycles in self._by_block.items():
            total = total.plus(cycles.times(weight(block)))
        return total

    def cycles(self, warp: WarpCycles, grid: Grid | None = None, resident_warps: int | None = None) -> float:
        """Returns the length of this launch, or of one with another grid or occupancy."""
        grid = grid or self.grid
        blocks = ceil(grid.blocks / self.card.multiprocessors)
        warps = blocks * warp_count(grid.threads)
        waves = max(warps / (resident_warps or self.resident_warps), 1)
        dram = warp.dram * min(grid.blocks / self.card.multiprocessors, 1)
        shared_limits = (warps * cycles for cycles in (warp.issue, warp.caches, dram, warp.queue))
        limits = (waves * warp.latency, blocks * _BLOCK_START_CYCLES, *shared_limits)
        return LAUNCH_CYCLES + float(sum(limit**_OVERLAP for limit in limits) ** (1 / _OVERLAP))

    def _of_code(self, kernel: Kernel, block: Block) -> WarpCycles:
        runs, slots = self.runs(block), block_slots(block)
        # A miss is counted for the first warp that asks, but the block's others may wait for the same sector.
        misses = min(self.per_warp(self._work.load_waits(block)) * warp_count(self.grid.threads), runs)
        chains = (runs - misses) * kernel.once(_longest_chain, block, _HIT_LATENCY)
        chains += misses * kernel.once(_longest_chain, block, _MISS_LATENCY) if misses else 0
        return WarpCycles(latency=runs * slots + chains, issue=runs * slots / SLOTS_A_CYCLE)


def saving(before: float, after: float) -> float:
    """Returns the share of `before` cycles that is saved."""
    return max(1 - after / before, 0)


def known_blocks(launched: Launched) -> int | None:
    """Returns the blocks of the grid, or None if the launch leaves an axis open."""
    extents = [extent for extent in launched.launch.grid if extent is not None and extent > 0]
    return prod(extents) if len(extents) == len(launched.launch.grid) else None


def target_card(kernel: Kernel) -> Card:
    return card_of(kernel.machine.arch if kernel.machine else "")


def _longest_chain(kernel: Kernel, block: Block, load_latency: int) -> int:
    """Loads start together, unless one needs another's result or must follow a store that may alias it."""
    ready: dict[Value, int] = {}
    last_store = 0
    for value in block.values:
        if value.op == "phi":
            continue
        start = max((ready.get(argument, 0) for argument in value.args), default=0)
        access = next(iter(kernel.accesses_of.get(value, ())), None)
        if access is None:
            ready[value] = start + _INSTRUCTION_LATENCY * issue_slots(value.opcode) * (value.op != "part")
        elif access.space not in _IN_DEVICE_MEMORY:
            ready[value] = start + (_HIT_LATENCY if access.kind is Kind.LOAD and access.space != "param" else 0)
        elif access.kind is Kind.LOAD:
            ready[value] = max(start, 0 if "nc" in value.opcode.qualifiers else last_store) + load_latency
        else:
            last_store = max(last_store, start)
    return max(ready.values(), default=0)
