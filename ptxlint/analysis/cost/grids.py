"""Would another grid finish sooner? Blocks may be too few to reach each multiprocessor, or too small to fill a warp."""

from collections.abc import Sequence
from enum import Enum, auto
from math import ceil, prod
from typing import NamedTuple

from ptxlint.analysis.cases.case import syncs_the_grid
from ptxlint.analysis.cases.loops import fixed_loops
from ptxlint.analysis.cases.reach import cooperation
from ptxlint.analysis.cost.demand import SLOTS_A_CYCLE
from ptxlint.analysis.cost.duration import (
    CYCLES_A_MICROSECOND,
    L2_SECTORS_A_CYCLE,
    Duration,
    Grid,
    known_blocks,
    saving,
    target_card,
)
from ptxlint.analysis.cost.requests import SECTOR_BYTES, WORD_BYTES
from ptxlint.analysis.cost.traffic import AccessTraffic, Traffic
from ptxlint.analysis.ir.graph import Loop
from ptxlint.analysis.ir.values import is_special
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.memory.affine import Sum
from ptxlint.core.gpu import WARP_SIZE

_BLOCK_SIZES = (256, 128, 64, 32)
_BLOCKS_OF_A_FULL_GRID = 4
"""A grid fills the GPU with this many blocks for each multiprocessor."""
_SHORTEST_LONG_CODE = 500
"""Fewer instructions than this, with no loop, end about as soon as an empty kernel does."""
_LEAST_SPEEDUP = 1.02
_MOST_IMBALANCE = 1.1
"""A block size will do if the busiest multiprocessor gets at most this multiple of the threads of the best size."""


class Spread(Enum):
    """How the work of a few blocks can reach more multiprocessors."""

    MORE_BLOCKS = auto()
    """A loop strides by the grid, so any number of blocks does the same work."""
    SMALLER_BLOCKS = auto()
    """The threads are independent, and numbered across the grid."""
    REWRITE = auto()


class FewBlocks(NamedTuple):
    grid: Grid
    spread: Spread
    better: Grid
    saving: float
    """The share of the time that `better` saves. For a rewrite, it is what the same threads would save if spread."""
    microseconds: float
    proven_microseconds: float
    """The time without the loops whose counts the launch leaves open."""

    @property
    def has_open_loops(self) -> bool:
        return self.proven_microseconds < self.microseconds


class Packing(NamedTuple):
    threads: int
    """The size of the block that would be fastest."""
    saving: float
    scatters: bool
    """True if full warps would spend most of their time in loops whose accesses are not coalesced."""


def few_blocks(launched: Launched) -> FewBlocks | None:
    """Returns None unless the grid is known, and has fewer blocks than the GPU has multiprocessors."""
    kernel, blocks = launched.kernel, known_blocks(launched)
    if blocks is None or not launched.is_known or syncs_the_grid(launched) or not _reads(kernel, "%ctaid"):
        return None
    is_short = not kernel.graph.loops and len(kernel.body.instructions) < _SHORTEST_LONG_CODE
    if is_short or blocks >= target_card(kernel).multiprocessors:
        return None
    duration = launched.once(Duration)
    warp, grid = duration.warp_cycles, duration.grid
    strided = [loop for loop in kernel.graph.loops if _strides_by(kernel, loop, "%nctaid")]
    # More blocks help only while each thread has an iteration left.
    iterations = max((_iterations(duration, loop) for loop in strided), default=0)
    if iterations >= 2:
        spread = Spread.MORE_BLOCKS
        better = grid._replace(blocks=_BLOCKS_OF_A_FULL_GRID * duration.card.multiprocessors)
        factor = min(better.blocks / blocks, iterations)
        in_loops = duration.weighted(lambda block: 1 / factor if any(block in loop for loop in strided) else 1)
        after = duration.cycles(in_loops, grid._replace(blocks=ceil(blocks * factor)))
    else:
        spread = Spread.SMALLER_BLOCKS if _takes_any_block(launched) else Spread.REWRITE
        sizes = [threads for threads in _BLOCK_SIZES if threads < grid.threads] or [grid.threads]
        better = _best_spread(duration, grid, sizes)
        after = duration.cycles(warp, better)
    before = duration.cycles(warp)
    # Up to four warps have a scheduler each, so spreading them helps only if they compete for memory.
    is_futile = before < _LEAST_SPEEDUP * after and grid.threads <= SLOTS_A_CYCLE * WARP_SIZE
    if cooperates(kernel) or is_futile or better == grid:
        spread = Spread.REWRITE
    fixed = fixed_loops(launched)
    proven = duration.cycles(duration.weighted(lambda block: fixed.issuperset(block.loops())))
    return FewBlocks(
        grid, spread, better, saving(before, after), before / CYCLES_A_MICROSECOND, proven / CYCLES_A_MICROSECOND
    )


def packing(launched: Launched) -> Packing:
    """Returns what the threads of blocks smaller than a warp would save in full warps."""
    duration = launched.once(Duration)
    warp, grid = duration.warp_cycles, duration.grid
    added = scattered = 0.0
    for counted in launched.once(Traffic).in_space("global"):
        sectors = _sectors_of_a_full_warp(launched, counted)
        # Each lane of a scattered access has a cache line of its own, and L1 serves one line a cycle.
        request_cycles = WARP_SIZE if sectors == WARP_SIZE else sectors / L2_SECTORS_A_CYCLE
        cycles = duration.per_warp(counted.written.requests) * request_cycles
        added += max(cycles - duration.traffic(counted.access).caches, 0)
        scattered += cycles if sectors == WARP_SIZE and counted.access.value.block.loop else 0
    # A block of a few threads uses only a part of each sector, and L2 keeps the rest for the next block.
    warp = warp._replace(dram=warp.dram * min(grid.threads * WORD_BYTES / SECTOR_BYTES, 1))
    packed = warp._replace(caches=warp.caches + added, dram=warp.dram * WARP_SIZE / grid.threads)
    better = _best_spread(duration, grid, _BLOCK_SIZES)
    # The limit on blocks kept half of the warps' slots empty.
    after = duration.cycles(packed, better, resident_warps=2 * duration.resident_warps)
    scatters = scattered > packed.issue + packed.caches - scattered
    return Packing(better.threads, saving(duration.cycles(warp), after), scatters)


def cooperates(kernel: Kernel) -> bool:
    """True if the threads of a block share memory or a barrier, so that its size may be the algorithm's."""
    return any(cooperation(kernel))


def _best_spread(duration: Duration, grid: Grid, sizes: Sequence[int]) -> Grid:
    """Returns the same threads in the largest blocks that spread them about as evenly as any size does."""
    grids = [Grid(ceil(grid.blocks * grid.threads / threads), threads) for threads in sizes]
    loads = [ceil(other.blocks / duration.card.multiprocessors) * other.threads for other in grids]
    return next(other for other, load in zip(grids, loads, strict=True) if load <= _MOST_IMBALANCE * min(loads))


def _iterations(duration: Duration, loop: Loop) -> float:
    entries = duration.runs(loop.preheader)
    return duration.runs(loop.header) / entries if entries else 0


def _takes_any_block(launched: Launched) -> bool:
    """True if a thread's number is its block's times the block's size, plus its own, along some axis."""
    kernel = launched.kernel
    if "reqntid" in kernel.function.directives:
        return False
    for loop in kernel.graph.loops:
        if _strides_by(kernel, loop, "%ntid") and not _strides_by(kernel, loop, "%nctaid"):
            return False  # Each block has a task of its own, which fewer threads would only share.
    sums = [kernel.addresses.of(value) for value in kernel.values_of("mad", "add", "or")]
    for axis, extent in zip("xyz", launched.shape, strict=True):
        if extent > 1 and any(_numbers_threads(_named_terms(kernel, total), axis, extent) for total in sums):
            return True
    return False


def _numbers_threads(terms: dict[tuple[str, ...], int], axis: str, extent: int) -> bool:
    step = terms.get((f"%tid.{axis}",))
    blocks = (f"%ctaid.{along}" for along in "xyz") if step else ()
    return any(
        terms.get((block, f"%ntid.{axis}")) == step or terms.get((block,), 0) / extent == step for block in blocks
    )


def _strides_by(kernel: Kernel, loop: Loop, register: str) -> bool:
    """True if a counter's step has a multiple of the register in it, so that the loop scales with that register."""
    steps = kernel.counters.of(loop).step_values
    factors = (factor for step in steps for factor in kernel.addresses.values_in(kernel.addresses.of(step).terms))
    return any(is_special(factor, register) for factor in factors)


def _sectors_of_a_full_warp(launched: Launched, counted: AccessTraffic) -> float:
    """The distance between neighbouring threads decides. With one thread a block, those are neighbouring blocks."""
    kernel, access, threads = launched.kernel, counted.access, prod(launched.shape)
    if not any(is_special(source, "%tid", "%ctaid") for source in kernel.dependence.of(access.base)):
        return 1
    if threads > 1:
        return min(counted.written.taken / counted.written.requests / threads, 1) * WARP_SIZE
    terms = _named_terms(kernel, kernel.addresses.at(access))
    stride = terms.get(("%ctaid.x",)) or terms.get(("%ctaid.x", "%ntid.x"))
    return min(abs(stride), WARP_SIZE) if stride else WARP_SIZE


def _named_terms(kernel: Kernel, total: Sum) -> dict[tuple[str, ...], int]:
    """Returns the scale of each term that is a product of special registers alone, by their sorted names."""
    named = {}
    for atoms, scale in total.terms:
        names = [value.name for value in kernel.addresses.values_in([(atoms, scale)]) if value.op == "special"]
        if len(names) == len(atoms):
            named[tuple(sorted(names))] = scale
    return named


def _reads(kernel: Kernel, register: str) -> bool:
    return any(name.startswith(register) for name in kernel.ssa.specials)
