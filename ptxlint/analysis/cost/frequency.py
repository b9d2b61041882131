"""How often each block runs in a typical launch, counted in warps.

The dry run also takes the sides that its made-up inputs skip. Each of those counts for a fraction, by what decides it.
"""

from collections import defaultdict

import numpy as np

from ptxlint.analysis.dryrun.run import dry_run
from ptxlint.analysis.dryrun.taint import BLOCK, PARAMETER, PER_LANE
from ptxlint.analysis.dryrun.trace import Branch, Mask, Visit
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.threads.vectors import WARP_SIZE

_BY_A_FLAG, _BY_RARE_DATA, _AT_AN_EDGE = 1 / 2, 1 / 8, 1 / 64


class Frequency:
    def __init__(self, launched: Launched) -> None:
        self._kernel = launched.kernel
        self._trace = launched.once(dry_run)
        self._chances = self._chances_of_detours()
        self._runs: dict[Block, float] = defaultdict(float)
        warps: dict[int, int] = {}
        for visit in self._trace.visits:
            if id(visit.mask) not in warps:
                warps[id(visit.mask)] = _active_warps(visit.mask)
            self._runs[visit.block] += warps[id(visit.mask)] * self.weight(visit)

    def runs(self, block: Block) -> float:
        """By all the warps of one block of threads."""
        return self._runs.get(block, 0)

    def weight(self, visit: Visit) -> float:
        """How many executions `visit` stands for."""
        return visit.round.weight * self._chances[visit.detour]

    def is_at_edge(self, visit: Visit) -> bool:
        """Only threads at the edge of the data run it, so the dry run's mask says nothing of its lanes."""
        return visit.detour in self._at_edge

    def _chances_of_detours(self) -> dict[int, float]:
        chances: dict[int, float] = {0: 1}
        self._at_edge: set[int] = set()
        branches = {event.visit: event for event in self._trace.events if isinstance(event, Branch)}
        latest: dict[Block, Branch] = {}
        for visit in self._trace.visits:
            if visit.detour not in chances:
                skipping = next((latest[it] for it in reversed(visit.block.predecessors) if it in latest), None)
                chance = self._chance(skipping, visit.block) if skipping else _BY_A_FLAG
                outer = skipping.visit.detour if skipping else 0
                chances[visit.detour] = chances[outer] * chance
                if chance == _AT_AN_EDGE or outer in self._at_edge:
                    self._at_edge.add(visit.detour)
            if visit in branches:
                latest[visit.block] = branches[visit]
        return chances

    def _chance(self, branch: Branch, side: Block) -> float:
        block = branch.visit.block
        if branch.taint & PER_LANE:
            return _BY_RARE_DATA
        tests = comparisons(block.condition) if block.condition else []
        positions = [(test, it) for test in tests for it in test.args if self._is_position(it)]
        if not positions:
            return _BY_A_FLAG
        if all(test.opcode.comparison in ("eq", "ne") and self._trace.values[it][0].size > 1 for test, it in positions):
            return _AT_AN_EDGE
        if any(self._trace.values[it][1] & PARAMETER for _, it in positions):
            # A made-up offset has moved the thread, so where it seems to be means nothing.
            return _BY_A_FLAG
        arm = self._kernel.arms.of(block)[block.successors.index(side)]
        return _BY_A_FLAG if arm.size >= len(self._kernel.body.instructions) / 2 else _AT_AN_EDGE

    def _is_position(self, value: Value) -> bool:
        """True if the value depends on the index of the thread or of the block."""
        known = self._trace.values.get(value)
        return known is not None and (known[0].size > 1 or bool(known[1] & BLOCK))


def _active_warps(mask: Mask) -> int:
    return int(np.count_nonzero(mask.reshape(-1, WARP_SIZE).any(axis=1)))
