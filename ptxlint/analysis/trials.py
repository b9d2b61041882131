"""The executions of one launch's invented cases. Each is made when it is first asked for, and kept."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum, auto
from functools import cached_property
from itertools import islice, pairwise
from math import ceil, isfinite, prod
from typing import NamedTuple

from ptxlint.analysis.cases.case import Case, Sizing, is_invented
from ptxlint.analysis.cases.comparisons import Steering, operands
from ptxlint.analysis.cases.grids import FIRST_BLOCK, blocks_of, grid_of, shared_bytes_of
from ptxlint.analysis.cases.inputs import Inputs
from ptxlint.analysis.cases.loops import MOST_ITERATIONS, BoundedLoop, Purpose, bounded_loops
from ptxlint.analysis.cases.reach import Frontier, Reach, cooperation
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value, is_arithmetic
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.programs import Program
from ptxlint.analysis.run import Run
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.execute.controls import Watch
from ptxlint.execute.results import Execution, Probe
from ptxlint.inputs.observed import Observed
from ptxlint.ptx.model import Instruction

_USUAL_ITERATIONS = 30
"""What a loop whose count is invented is taken to make."""
_MOST_TRIES, _MOST_TRIES_OF_A_BRANCH = 24, 3
_TOO_MANY_BRANCHES = f"some code was not run: reaching it takes over {_MOST_TRIES} invented inputs, ptxlint's limit"
_EARLY_ENDS = {
    "trapped": "traps",
    "assert-failed": "fails an assertion",
    "deadlocked": "waits for ever",
    "unsupported": "comes to what ptxlint cannot execute",
    "stack-overflow": "runs out of stack",
    "stopped": "passes ptxlint's limit on steps or memory",
}
_MOST_BEHIND_A_TEST = 32
_TWO_ITERATIONS = Watch(warps=1, runs=2)


class Trial(Run):
    """The execution of one case. A detector needs no more of it than of a real run."""

    is_real = False

    def __init__(
        self, launched: Launched, case: Case, inputs: Inputs, execution: Execution, bounds: Mapping[BoundedLoop, int]
    ) -> None:
        launch = launched.launch._replace(
            block=launched.shape, grid=grid_of(launched), shared_bytes=shared_bytes_of(launched)
        )
        observed = Observed(launch, inputs.parameters, tuple(inputs.pointers), 0, execution=execution)
        super().__init__(launched.kernel, observed, launched)
        self.launched = launched
        self.case = case
        self.numbers = inputs.numbers
        """Of the parameters and the loaded settings, by their values."""
        cuts = set(execution.cuts)
        self.cut_loops = {
            bounded: most
            for bounded, most in bounds.items()
            if cuts and any(block.branch and self.site(block.branch) in cuts for block in bounded.usual_exits)
        }
        """Those that lanes were made to leave, with the iterations after which they were."""

    @property
    def has_cut_a_fixed_loop(self) -> bool:
        return any(bounded.is_fixed for bounded in self.cut_loops)

    def has_reached_copies_of(self, operations: Iterable[Value]) -> bool:
        """True if it ran each of these accesses, or a copy that unrolling made of it."""
        return all(self._reach.has(value.instruction) for value in operations if value.instruction)

    def is_given(self, source: Value) -> bool:
        return not is_invented(self.launched, source)

    def probes(self, value: Value) -> Sequence[Probe]:
        """Returns what was watched of the value's instruction, in order. A counted case watches each comparison."""
        site = self.site(value.instruction) if value.instruction else None
        return self._probes.get(site, ())

    def repeats(self, block: Block) -> float:
        return prod(self._repeats.get(loop, 1) for loop in block.loops()) if self.cut_loops else 1

    def has_cut(self, loop: Loop) -> bool:
        return loop in self._repeats

    def iterations_by_lane(self, loop: Loop) -> list[int]:
        """For a loop that was cut, returns the count that each lane of one counted warp would have made.

        It is told by how fast the two sides of the loop's test approach each other. The list is empty if they do not.
        """
        for test in (test for bounded in self.cut_loops if bounded.loop is loop for test in _exit_tests(bounded)):
            probes = self.probes(test)
            gaps = [_gaps(test, probe) for probe in probes if probe.block == probes[-1].block]
            if len(gaps) == 2 and (counts := _extrapolated(*gaps)):
                return counts
        return []

    @cached_property
    def _reach(self) -> Reach:
        reach = Reach(self.kernel)
        reach.add(self.has_reached)
        return reach

    @cached_property
    def _probes(self) -> dict[object, list[Probe]]:
        found: dict[object, list[Probe]] = {}
        for probe in self.execution.probes:
            found.setdefault(probe.site, []).append(probe)
        return found

    @cached_property
    def _repeats(self) -> dict[Loop, float]:
        return {bounded.loop: max(self._iterations(bounded) / most, 1) for bounded, most in self.cut_loops.items()}

    def _iterations(self, bounded: BoundedLoop) -> float:
        counts = self.iterations_by_lane(bounded.loop) if bounded.is_fixed else []
        return max(counts, default=_USUAL_ITERATIONS)


class Cause(IntEnum):
    """What had to change for a case to reach some code. The later ones are rarer in real launches."""

    ARGUMENTS = auto()
    DATA = auto()
    EDGE = auto()
    """A size or the block, in a test of the thread's position. Few threads of a real launch go there."""


class Lead(NamedTuple):
    """A case that was made to reach code which the typical one does not."""

    trial: Trial
    cause: Cause
    blocks: frozenset[Block]
    """Those that no earlier case reached."""


class Trials:
    def __init__(self, launched: Launched) -> None:
        self._launched = launched
        self._kernel = launched.kernel
        self._by_case: dict[Case, Trial] = {}
        self._by_inputs: dict[object, list[Trial]] = {}
        self._first_rows: dict[tuple[Sizing, int], int] = {}

    @cached_property
    def typical(self) -> Trial:
        """Large sizes, with the counts of a block at no edge. If that one has little to do, of the first block."""
        trial = self.of(Case(is_counted=True))
        if 2 * len(trial.execution.counts) < len(trial.execution.reached):
            return self.of(Case(blocks=(FIRST_BLOCK,), is_counted=True))
        return trial

    @cached_property
    def leads(self) -> list[Lead]:
        """Each is counted too. Where the search is given up, or no case comes to its end, the kernel says so."""
        reach, leads = Reach(self._kernel), list[Lead]()
        reach.add(self.typical.has_reached)
        tried, tries = set[tuple[Block, int]](), 0
        frontiers = iter(reach.frontiers())
        while frontier := next(frontiers, None):
            if frontier[:2] in tried or not self.may_be_crossed(frontier):
                continue
            tried.add(frontier[:2])
            earlier = next((lead for lead in leads if frontier.branch in lead.blocks), None)
            start = earlier.trial if earlier else self.typical
            for case in islice(self._cases_across(frontier, start), _MOST_TRIES_OF_A_BRANCH):
                if (tries := tries + 1) > _MOST_TRIES:
                    self._kernel.left_out.setdefault(_TOO_MANY_BRANCHES, frontier.branch.branch)
                    return leads
                if blocks := reach.add(self.of(case).has_reached):
                    cause = _cause(self._kernel, frontier, start, case)
                    cause = max(cause, earlier.cause) if earlier else cause
                    leads.append(Lead(self.of(case), cause, frozenset(blocks)))
                    frontiers = iter(reach.frontiers())
                    break
        self._name_early_end([self.typical, *(lead.trial for lead in leads)], reach)
        return leads

    @property
    def counted(self) -> list[Trial]:
        """The typical trial, and then those of the leads."""
        return [self.typical, *(lead.trial for lead in self.leads)]

    def resized(self, trial: Trial, sizings: Iterable[Sizing] = Sizing) -> list[Trial]:
        """Returns the trial itself, then its case at each other size that makes a difference."""
        cases = (trial.case._replace(sizing=sizing, is_counted=False) for sizing in sizings)
        others = (self.of(case) for case in cases if case.sizing is not trial.case.sizing)
        return list(dict.fromkeys([trial, *others]))

    def of(self, case: Case) -> Trial:
        """Cases that come to the same inputs share a trial, as all sizes do where the launch gives them."""
        if case not in self._by_case:
            inputs = self._inputs(case)
            alike = self._by_inputs.setdefault((inputs.identity, case.effort, case.whole_loops), [])
            trial = next((trial for trial in alike if self._stands_for(trial, case)), None)
            if trial is None:
                alike.append(trial := self._execute(case, inputs, {}))
            self._by_case[case] = trial
        return self._by_case[case]

    def watching(self, trial: Trial, watches: Mapping[Value, Watch]) -> Trial:
        """Runs the trial again, and keeps these instructions' operands. The result is not kept."""
        case = trial.case._replace(is_counted=False)
        return self._execute(case, self._inputs(case), watches)

    def may_be_crossed(self, frontier: Frontier) -> bool:
        """False if the code and the launch decide the branch, so that its other side is dead."""
        launched, sources = self._launched, self._kernel.dependence.of(frontier.branch.condition)
        has_other_blocks = prod(grid_of(launched)) > len(blocks_of(launched, Case()))
        return any(
            is_invented(launched, source)
            or source in self._kernel.array_addresses
            or (has_other_blocks and source.name.startswith("%ctaid"))
            for source in sources
        )

    def unreached_cooperation(self, trials: Sequence[Trial]) -> Instruction | None:
        """Returns the first shared access or barrier that other inputs might reach, but no lead or trial has."""
        reach = Reach(self._kernel)
        for trial in (*trials, *(lead.trial for lead in self.leads)):
            reach.add(trial.has_reached)
        missed = [
            value for value in cooperation(self._kernel) if value.instruction and not reach.has(value.instruction)
        ]
        if missed and any(trial.execution.ending == "finished" for trial in trials):
            starts = [frontier.start for frontier in reach.frontiers() if self.may_be_crossed(frontier)]
            missed = [value for value in missed if any(start.dominates(value.block) for start in starts)]
        return min(missed, key=lambda value: value.order).instruction if missed else None

    def _name_early_end(self, trials: Sequence[Trial], reach: Reach) -> None:
        is_all_reached = all(reach.has(access.instruction) for access in self._kernel.accesses)
        if not is_all_reached and all(trial.execution.ending != "finished" for trial in trials):
            ending, actor = self.typical.execution.ending, self.typical.execution.ended_at
            reason = f"some code was not run: with invented inputs the kernel {_EARLY_ENDS[ending]} before it"
            self._kernel.left_out.setdefault(reason, self.typical.instruction(actor.site) if actor else None)

    def _cases_across(self, frontier: Frontier, start: Trial) -> Iterator[Case]:
        steering = Steering(self._launched, start.case, start.numbers, start.probes)
        cases = steering.cases(frontier.branch.condition, frontier.side == 0) if frontier.branch.condition else ()
        return (case for case in cases if case not in self._by_case)

    def _inputs(self, case: Case) -> Inputs:
        return Inputs(self._launched, case, self._kernel.once(Program).reserve)

    def _stands_for(self, trial: Trial, case: Case) -> bool:
        """For a trial with the same inputs: true if it has the blocks and the counts that the case asks for."""
        own, wanted = blocks_of(self._launched, trial.case), blocks_of(self._launched, case)
        return trial.case.is_counted and own == wanted if case.is_counted else set(wanted) <= set(own)

    def _execute(self, case: Case, inputs: Inputs, watches: Mapping[Value, Watch]) -> Trial:
        """Starts again past an instruction that the executor lacks, and with shorter loops if the steps run out."""
        launched, program = self._launched, self._kernel.once(Program)
        loops, row = launched.once(bounded_loops), self._first_rows.get((case.sizing, case.effort), 0)
        if case.is_counted:
            watches = dict.fromkeys(self._kernel.values_of("setp"), Watch())
            watches |= {test: _TWO_ITERATIONS for bounded in loops for test in _exit_tests(bounded)}
        while True:
            bounds = {bounded: _most_iterations(bounded, case, row) for bounded in loops}
            execution = program.execute(launched, case, inputs, bounds, watches)
            if execution.ending == "unsupported" and execution.ended_at and program.pass_over(execution.ended_at.site):
                continue
            if execution.ending != "stopped" or not loops or case.whole_loops or row == len(MOST_ITERATIONS) - 1:
                break
            row += 1
        if not case.pins and not case.whole_loops:
            self._first_rows[case.sizing, case.effort] = row
        return Trial(launched, case, inputs, execution, bounds)


def _most_iterations(bounded: BoundedLoop, case: Case, row: int) -> int:
    """Where arrays have ends, any loop of a fixed count may pass one in its last iteration."""
    if case.whole_loops:
        is_whole = bounded.loop in case.whole_loops
        return MOST_ITERATIONS[0][Purpose.FIXED] * case.effort if is_whole else MOST_ITERATIONS[-1][bounded.purpose]
    purpose = Purpose.FIXED if case.has_exact_arrays and bounded.is_fixed else bounded.purpose
    return MOST_ITERATIONS[row][purpose] * case.effort


def _exit_tests(bounded: BoundedLoop) -> list[Value]:
    return [test for block in bounded.usual_exits if block.condition for test in comparisons(block.condition)]


def _gaps(test: Value, probe: Probe) -> dict[int, float]:
    """For each active lane, how far apart the compared numbers are."""
    lanes = [lane for lane in range(WARP_SIZE) if probe.mask >> lane & 1]
    gaps = {lane: left - right for lane, left, right in zip(lanes, *operands(test, probe), strict=True)}
    return gaps if all(map(isfinite, gaps.values())) else {}


def _extrapolated(first: Mapping[int, float], second: Mapping[int, float]) -> list[int]:
    """Each lane's iterations, from its gaps in the first two. The list is empty unless all the gaps are closing."""
    steps = {lane: first[lane] - second[lane] for lane in first.keys() & second.keys()}
    if not steps or any(not step or first[lane] / step < 0 for lane, step in steps.items()):
        return []
    return [1 + ceil(gap / steps[lane]) if lane in steps else 1 for lane, gap in first.items()]


def _cause(kernel: Kernel, frontier: Frontier, start: Trial, after: Case) -> Cause:
    before = start.case
    changed = set(after.pins) - set(before.pins)
    if after.real_scale != before.real_scale or any(not pin.is_everywhere for pin in changed):
        return Cause.DATA
    tests = comparisons(frontier.branch.condition) if frontier.branch.condition else []
    for test in tests:
        sources = list(behind(test, is_arithmetic, _MOST_BEHIND_A_TEST))
        bounds = [pin for pin in changed if pin.value in sources and not _is_an_offset(kernel, pin.value, test)]
        is_moved = bool(bounds) or after.blocks != before.blocks
        if is_moved and any(map(_is_a_position, sources)) and not _tests_a_remainder(start, test):
            return Cause.EDGE
    return Cause.ARGUMENTS


def _tests_a_remainder(trial: Trial, test: Value) -> bool:
    """True for `(x + y) % 2 == colour`, which compares the same numbers in every block, and so holds at no edge."""
    compared = {probe.block: [set(side) for side in operands(test, probe)] for probe in trial.probes(test)}
    is_alike = len(compared) > 1 and all(one == other for one, other in pairwise(compared.values()))
    return is_alike and test.opcode.comparison in ("eq", "ne")


def _is_an_offset(kernel: Kernel, number: Value, test: Value) -> bool:
    """True if the test adds it to the thread's position, as `i + first < 1024` does. It then moves every thread."""
    addresses = kernel.addresses
    for side in test.args[:2]:
        added = addresses.values_in(term for term in addresses.of(side).terms if term[1] > 0)
        if number in added and any(map(_is_a_position, added)):
            return test.opcode.comparison not in ("eq", "ne")
    return False


def _is_a_position(value: Value) -> bool:
    return value.name.startswith(("%tid", "%ctaid"))
