"""Which loops the lanes of a warp leave at different times, and for how long they then wait.

A lane that makes no trip leaves at the guard which the compiler puts before the loop, and waits as the others do.

Trips that data decides are assumed. Those that random numbers or the index decide are alike in every launch, so they
are counted, in a trial that runs the loop to its end.
"""

from statistics import fmean
from typing import NamedTuple

from ptxlint.analysis.cases.case import invented_inputs
from ptxlint.analysis.cases.randomness import random_values
from ptxlint.analysis.cases.uses import Meaning, Uses
from ptxlint.analysis.cost.deciders import Decider, decider_of
from ptxlint.analysis.cost.flow import Flow
from ptxlint.analysis.cost.unrolling import guards_of
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.run import Run
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.ptx.opcodes import Kind

LEAST_IDLE_SHARE = 0.25
"""An arm or a loop is called divergent if this share of the lanes is idle in it."""
_LEAST_IDLE_SHARE_OF_DRAWS = 0.4
"""One loop that draws until it has a dozen samples is the cure for rejection, and still idles a third of its lanes."""


class Trips(NamedTuple):
    """Means over the times that a warp comes to a loop."""

    of_lane: float
    of_warp: float
    splits: float
    """How often some lanes leave while others go on."""

    @property
    def idle_share(self) -> float:
        return 1 - self.of_lane / self.of_warp

    @property
    def has_two_counts(self) -> bool:
        """True if lanes split once at the most, as they do at the ragged end of a grid-stride loop."""
        return self.splits <= 1


_BY_INVENTED_DATA = Trips(of_lane=15, of_warp=30, splits=15)
"""Invented data may end a search at once in every lane, or never. So lanes are taken to be idle for half of it."""


class UnevenLoop(NamedTuple):
    loop: Loop
    exits: list[Block]
    """The exits at which lanes diverge."""
    decider: Decider
    trips: Trips
    is_invented: bool
    """True if invented data decided, so that `trips` means little."""
    cost: float
    is_counted: bool
    """True if each lane's count is settled before the loop starts, unlike that of a search or an iteration."""


def uneven_loops(subject: Run | Launched) -> list[UnevenLoop]:
    work, found = subject.once(Work), []
    for loop in subject.kernel.graph.loops:
        counted = work.counted(loop.header)
        if counted and not counted.is_at_edge and (uneven := _uneven(subject.typical, counted.run, loop, work)):
            found.append(uneven)
    return found


def _uneven(launched: Launched, run: Run, loop: Loop, work: Work) -> UnevenLoop | None:
    kernel, flow = run.kernel, run.once(Flow)
    ways_out = [block for block in loop.exits if block.loop is loop and not kernel.library.owns_branch(block)]
    ways_out = [block for block in ways_out if not kernel.arms.is_error_check(block)]
    tests = [block for block in (*ways_out, *guards_of(loop)) if not run.is_real or flow.splits_at(block)]
    if not ways_out or not tests or kernel.counters.of(loop).is_remainder:
        return None
    deciders = {block: decider_of(launched, block.condition, run) for block in tests if block.condition}
    # A loop that waits on an atomic is meant to be uneven.
    if Decider.ATOMIC in deciders.values():
        return None
    by_data = [block for block, decider in deciders.items() if decider is not Decider.INDEX]
    exits = [block for block in ways_out if block in by_data or flow.splits_at(block)] or ways_out[-1:]
    is_counted = all(_compares_counters(kernel, loop, block) for block in exits)
    is_walk = bool(by_data) and _is_a_repeated_walk(launched, loop, exits)
    decider = Decider.RANDOM if is_walk else _main_decider([deciders[block] for block in by_data])
    share = work.share_of(work.warp_costs_of_loop(loop))
    is_invented = bool(by_data) and not run.is_real
    trips = _BY_INVENTED_DATA if is_invented else _trips(run, loop, exits)
    if isinstance(run, Trial) and _needs_a_whole_run(decider, trips, is_counted=is_counted):
        whole = _trips_to_the_end(run, loop, exits)
        # An invented step may be as long as the way, so that every walk ends at once.
        if whole and (whole.splits or not is_walk or not _has_invented_scale(launched, exits)):
            trips = whole
            share = _corrected_share(whole, run, loop, share)
            is_invented = False
        elif decider is Decider.RANDOM and not is_walk:
            if not is_counted and _draws_many_samples(run, loop, exits):
                return None
            decider = Decider.DATA
    may_be_merged_already = decider is Decider.RANDOM and not is_counted and not is_walk
    least_idle = _LEAST_IDLE_SHARE_OF_DRAWS if may_be_merged_already else LEAST_IDLE_SHARE
    if trips is None or trips.idle_share < least_idle or (not by_data and trips.has_two_counts):
        return None
    return UnevenLoop(loop, exits, decider, trips, is_invented, trips.idle_share * share, is_counted)


def _needs_a_whole_run(decider: Decider, estimate: Trips | None, *, is_counted: bool) -> bool:
    """True unless data decides, or the estimate is even. That is of one warp, and `j < tid` is worst in the first."""
    if decider is Decider.INDEX:
        return not is_counted or (estimate is not None and not estimate.has_two_counts)
    return decider is Decider.RANDOM


def _draws_many_samples(trial: Trial, loop: Loop, exits: list[Block]) -> bool:
    """True for a loop that draws until it has an open number of samples. It is even, since that number is large."""
    return trial.has_cut(loop) and not any(test.opcode.is_float for test in _tests_at(exits))


def _main_decider(deciders: list[Decider]) -> Decider:
    """Random numbers decide a loop only if data has no part in it, and the index only if nothing else has."""
    others = (decider for decider in deciders if decider is not Decider.RANDOM)
    return next(others, Decider.RANDOM) if deciders else Decider.INDEX


def _is_a_repeated_walk(launched: Launched, loop: Loop, exits: list[Block]) -> bool:
    """True if an outer loop repeats this one, which goes on until its own random steps take a float past a bound.

    Such walks differ in length wherever they start, so data may have a part in the test.
    """
    tests = _tests_at(exits)
    if loop.parent is None or not any(test.opcode.is_float for test in tests):
        return False

    def inputs(value: Value) -> list[Value]:
        is_load = value.opcode.kind is Kind.LOAD
        return [] if is_load else [operand for operand in launched.facts.lanes.inputs(value) if operand.block in loop]

    return not launched.kernel.once(random_values).isdisjoint(walk(tests, inputs))


def _trips_to_the_end(trial: Trial, loop: Loop, exits: list[Block]) -> Trips | None:
    """Returns None if an invented bound ends the loop at once or never, which says nothing of a real one."""
    if trial.has_cut(loop):
        trial = trial.launched.once(Trials).of(trial.case._replace(whole_loops=frozenset([loop])))
    trips = None if trial.has_cut(loop) else _counted_trips(trial, loop, exits)
    return trips if trips and (trips.splits or all(map(_has_constant_threshold, _tests_at(exits)))) else None


def _has_invented_scale(launched: Launched, exits: list[Block]) -> bool:
    uses, sources = launched.kernel.once(Uses), invented_inputs(launched, *(block.condition for block in exits))
    return any(source.op != "special" and uses.of(source).meaning is Meaning.REAL for source in sources)


def _tests_at(exits: list[Block]) -> list[Value]:
    return [test for block in exits if block.condition for test in comparisons(block.condition)]


def _has_constant_threshold(test: Value) -> bool:
    return any(operand.op == "const" for operand in test.args)


def _corrected_share(trips: Trips, trial: Trial, loop: Loop, share: float) -> float:
    """Corrects the share of a loop that the trial cut, and whose length it then assumed."""
    flow = trial.once(Flow)
    entries = flow.into(loop).warps
    if not entries or not trial.has_cut(loop):
        return share
    assumed = flow.through(loop.header).warps / entries * trial.repeats(loop.header) / trial.repeats(loop.preheader)
    corrected = share * trips.of_warp / assumed
    return corrected / (1 - share + corrected)


def _compares_counters(kernel: Kernel, loop: Loop, block: Block) -> bool:
    """The bound may be loaded anew in each iteration, as it is if a store might overwrite it."""
    sources = _sources_in(loop, block.condition) if block.condition else []
    phis = {source for source in sources if source.op == "phi"}
    loads = (source for source in sources if source.opcode.kind is Kind.LOAD)
    reads_a_sequence = any(not phis.isdisjoint(_sources_in(loop, load)) for load in loads)
    seeks_a_divisor = any(source.op == "rem" and not phis.isdisjoint(source.args[1:]) for source in sources)
    return bool(phis) and all(map(kernel.counters.linear, phis)) and not reads_a_sequence and not seeks_a_divisor


def _sources_in(loop: Loop, value: Value) -> list[Value]:
    """Returns what one iteration computes the value from."""

    def operands(user: Value) -> list[Value]:
        return [] if user.op == "phi" else [operand for operand in user.args if operand.block in loop]

    return list(walk([value], operands))


def _trips(run: Run, loop: Loop, exits: list[Block]) -> Trips | None:
    if isinstance(run, Trial) and run.has_cut(loop):
        counts = run.iterations_by_lane(loop)
        return Trips(fmean(counts), max(counts), len(set(counts)) - 1) if counts else None
    return _counted_trips(run, loop, exits)


def _counted_trips(run: Run, loop: Loop, exits: list[Block]) -> Trips | None:
    flow = run.once(Flow)
    guards = guards_of(loop)
    entries = flow.into(loop)
    arrivals = flow.through(guards[-1]) if guards else entries
    trips = flow.through(loop.header)
    if not entries.warps or not arrivals.lanes:
        return None
    splits = round(sum(map(flow.splits_at, exits))) / entries.warps
    return Trips(trips.lanes / arrivals.lanes, trips.warps / arrivals.warps, splits)
