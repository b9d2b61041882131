"""What a kernel asks of the GPU in a launch, and which share of its time the removal of each part would save.

The counts are the executor's, and `demand.py` turns them into time. Shares add up, so a rule may sum them.
That is exact for small parts, and too high for a large one, for which `saving` is better.
"""

from dataclasses import replace
from math import prod
from typing import NamedTuple

from ptxlint.analysis.cases.loops import BoundedLoop, bounded_loops
from ptxlint.analysis.cost.demand import Demand
from ptxlint.analysis.cost.flow import Flow
from ptxlint.analysis.cost.issue import block_slots
from ptxlint.analysis.cost.merges import Merges
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.ir.graph import Block, DominatedSums, Loop
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.leads import Cause, find_leads
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.run import Run
from ptxlint.analysis.trials import USUAL_ITERATIONS, Trial, Trials
from ptxlint.execute import results
from ptxlint.ptx.opcodes import Kind

_CHANCES = {Cause.ARGUMENTS: 1 / 2, Cause.DATA: 1 / 8, Cause.EDGE: 1 / 64}
"""How much code counts that the typical case does not reach, by what had to change to reach it."""


class Counted(NamedTuple):
    """An execution with counts, and how much they weigh."""

    run: Run
    weight: float = 1
    """Multiplies the run's counts and traffic."""
    is_at_edge: bool = False
    """True if the run was moved to the edge of the data, so that its lanes are not typical."""


class Work:
    """The work of one real run, or of a launch's typical case plus a part of the code that only other cases reach."""

    def __init__(self, subject: Run | Launched) -> None:
        self._blocks = subject.kernel.graph.blocks
        self._counted: dict[Block, Counted] = {}
        self._runs = [0.0] * len(self._blocks)
        self._traffic: dict[Access, Demand] = {}
        self._load_waits = [0.0] * len(self._blocks)
        executions = [Counted(subject)] if isinstance(subject, Run) else _invented_runs(subject)
        for counted in executions:
            self._add_new_blocks(counted)
            self._add_traffic(counted.run)
        self._issued = [
            runs and runs * block_slots(block) for block, runs in zip(self._blocks, self._runs, strict=True)
        ]
        self._issued_in_arms = DominatedSums(self._blocks, self._issued)
        self._waits_in_arms = DominatedSums(self._blocks, self._load_waits)
        barriers = (barrier for barrier in subject.kernel.values_of("bar", "barrier") if _waits_for_a_block(barrier))
        waits = sum(self._load_waits) + sum(self.runs(barrier.block) for barrier in barriers)
        self.demand = sum(self._traffic.values(), Demand(slots=sum(self._issued), waits=waits))
        self.total = max(self.demand.time, 1)
        """The time of the warps that were counted, in issue slots."""

    def counted(self, block: Block) -> Counted | None:
        """Returns the execution whose counts stand for the block, or None if no counted warp ran it.

        The weight includes the iterations that were left out of the loops around the block.
        """
        return self._counted.get(block)

    def runs(self, block: Block) -> float:
        """Returns how many times the warps that were counted run a block of code, together."""
        return self._runs[block.index]

    def traffic(self, access: Access) -> Demand:
        """Returns the wavefronts and sectors of all runs of an access, without its issue and its wait."""
        return self._traffic.get(access, Demand())

    def load_waits(self, block: Block) -> float:
        """Returns how many of the block's runs wait for a load that misses L1."""
        return self._load_waits[block.index]

    def share_of(self, part: Demand) -> float:
        """Returns the share of the time that `part` takes. The shares of all parts add up to 1."""
        return min(self.demand.time_of(part) / self.total, 1)

    def share_with_uncounted(self, part: Demand, uncounted: Demand) -> float:
        """Returns the share of `part`, which may be negative, together with work that the counts lack."""
        extra = self.demand.time_of(uncounted)
        return min(max(self.demand.time_of(part) + extra, 0) / (self.total + extra), 1)

    def saving(self, part: Demand) -> float:
        """Returns the share of the time that removing all of `part` at once would save. It is at most `share_of`."""
        return max(self.demand.time - self.demand.time_without(part), 0) / self.total

    def saved_fraction(self, whole: Demand) -> float:
        """Returns the factor that makes the shares of the parts of `whole` add up to its saving."""
        return self.saving(whole) / (self.share_of(whole) or 1)

    def saving_from_l2(self, part: Demand) -> float:
        """Returns what `saving` would if no data came from DRAM."""
        whole = replace(self.demand, dram_sectors=0)
        return 1 - whole.time_without(part) / max(whole.time, 1)

    def share(self, slots: float) -> float:
        """Returns the share of so many issue slots."""
        return self.share_of(Demand(slots=slots))

    def share_each_run(self, block: Block, slots: float) -> float:
        """Returns the share of something that takes `slots` each time that a warp runs `block`."""
        return self.share(self.runs(block) * slots)

    def share_of_block(self, block: Block) -> float:
        """Returns the share of the block's instructions, without their traffic and waits."""
        return self.share(self._issued[block.index])

    def warp_costs_of_arm(self, start: Block) -> Demand:
        """Returns the issue and the waits of all that `start` dominates. A warp pays them however few lanes work."""
        return Demand(slots=self._issued_in_arms.under(start), waits=self._waits_in_arms.under(start))

    def warp_costs_of_loop(self, loop: Loop) -> Demand:
        slots = sum(self._issued[block.index] for block in loop.blocks)
        return Demand(slots=slots, waits=sum(map(self.load_waits, loop.blocks)))

    def _add_new_blocks(self, counted: Counted) -> None:
        flow = counted.run.once(Flow)
        unseen = _unseen_iterations(counted.run)
        for block in self._blocks:
            if block not in self._counted and (warps := flow.through(block).warps):
                weight = (
                    counted.weight * counted.run.repeats(block) * prod(unseen.get(loop, 1) for loop in block.loops())
                )
                self._counted[block] = counted._replace(weight=weight)
                self._runs[block.index] = weight * warps

    def _add_traffic(self, run: Run) -> None:
        """Adds the accesses of the blocks that the run stands for. The copies of a called function share its counts."""
        merges = run.kernel.once(Merges)
        for counts in run.execution.traffic:
            copies = [access for access in run.accesses(counts.site) if access.space in (counts.space, "generic")]
            for access in copies:
                block = access.value.block
                counted = self._counted.get(block)
                if counted is None or counted.run is not run or not merges.width(access):
                    continue
                weight = counted.weight / len(copies)
                self._traffic[access] = self.traffic(access) + _demand(access, counts) * weight
                if access.kind is Kind.LOAD and not access.is_async:
                    misses = weight * min(counts.requests, counts.new_sectors)
                    self._load_waits[block.index] = max(self._load_waits[block.index], misses)


def _unseen_iterations(run: Run) -> dict[Loop, float]:
    """Returns how much longer than in a case each loop usually runs, if invented floats made it break off early.

    A fractal's or a solver's loop does so, since its parameters are not those that it was written for.
    """
    if not isinstance(run, Trial):
        return {}
    flow = run.once(Flow)
    found = {}
    for bounded in run.launched.once(bounded_loops):
        entries = flow.into(bounded.loop).warps
        iterations = flow.through(bounded.loop.header).warps
        has_ended_early = not run.has_cut(bounded.loop) and 0 < iterations < USUAL_ITERATIONS * entries
        if has_ended_early and not bounded.is_fixed and _may_break_on_a_float(run, bounded):
            found[bounded.loop] = USUAL_ITERATIONS * entries / iterations
    return found


def _may_break_on_a_float(run: Run, bounded: BoundedLoop) -> bool:
    """True if the loop has a bound, and also leaves on a comparison of floats that are not each lane's data."""
    tests = [test for block in bounded.exits if block.condition for test in comparisons(block.condition)]
    of_floats = [test for test in tests if test.opcode.is_float]
    paths = run.launched.once(Paths)
    return len(of_floats) < len(tests) and any(paths.to(test).load is None for test in of_floats)


def _invented_runs(launched: Launched) -> list[Counted]:
    typical, leads = launched.once(Trials).typical, launched.once(find_leads)
    return [Counted(typical), *(Counted(lead.trial, _CHANCES[lead.cause], lead.cause is Cause.EDGE) for lead in leads)]


def _waits_for_a_block(barrier: Value) -> bool:
    return barrier.opcode.qualifiers.isdisjoint(("warp", "arrive"))


def _demand(access: Access, counts: results.Traffic) -> Demand:
    """L1 keeps what was loaded, and passes every store on to L2."""
    to_l2 = counts.new_sectors if access.kind is Kind.LOAD or counts.space == "shared" else counts.taken
    return Demand(wavefronts=counts.wavefronts, l2_sectors=to_l2, dram_sectors=counts.new_sectors)
