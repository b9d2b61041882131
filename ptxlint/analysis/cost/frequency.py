"""How often each block runs in a typical launch, counted in warps.

The dry run also takes the sides that its made-up inputs skip. Each of those counts for a fraction, by what decides it.
"""

from collections import defaultdict

import numpy as np

from ptxlint.analysis.dryrun.run import dry_run
from ptxlint.analysis.dryrun.taint import BLOCK, PER_LANE
from ptxlint.analysis.dryrun.trace import Branch, Mask, Visit
from ptxlint.analysis.ir.graph import Block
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
        return self._chances[visit.detour] <= _AT_AN_EDGE and visit.detour in self._at_edge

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
        arm = self._kernel.arms.of(block)[block.successors.index(side)]
        is_main_work = arm.size >= len(self._kernel.body.instructions) / 2
        return _AT_AN_EDGE if branch.taint & BLOCK and not is_main_work else _BY_A_FLAG


def _active_warps(mask: Mask) -> int:
    return int(np.count_nonzero(mask.reshape(-1, WARP_SIZE).any(axis=1)))
