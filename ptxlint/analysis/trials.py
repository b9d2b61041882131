"""The executions of one launch's invented cases. Each is made when it is first asked for, and kept."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from math import ceil, isfinite, prod

from ptxlint.analysis.cases.case import Case, Sizing, is_invented
from ptxlint.analysis.cases.comparisons import operands
from ptxlint.analysis.cases.grids import FIRST_BLOCK, blocks_of, grid_of, shared_bytes_of
from ptxlint.analysis.cases.inputs import Inputs
from ptxlint.analysis.cases.loops import MOST_ITERATIONS, BoundedLoop, Purpose, bounded_loops
from ptxlint.analysis.cases.reach import Reach
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.programs import Program
from ptxlint.analysis.run import Run
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.execute.controls import Watch
from ptxlint.execute.results import Execution, Probe, Site
from ptxlint.inputs.observed import Observed

USUAL_ITERATIONS = 30
"""The iterations assumed for a loop whose count is invented."""
_TWO_ITERATIONS = Watch(warps=1, runs=2)


class Trial(Run):
    """The execution of one case. A detector needs no more of it than of a real run."""

    is_real = False

    def __init__(
        self, launched: Launched, case: Case, inputs: Inputs, execution: Execution, bounds: Mapping[BoundedLoop, int]
    ) -> None:
        launch = launched.launch._replace(
            block=launched.shape, grid=grid_of(launched, case), shared_bytes=shared_bytes_of(launched)
        )
        observed = Observed(launch, inputs.parameters, tuple(inputs.pointers), 0, execution=execution)
        super().__init__(launched.kernel, observed, launched)
        self.launched = launched
        self.case = case
        self.numbers = inputs.numbers
        """The number that each parameter and each loaded setting has in this case."""
        cuts = {site.key for site in execution.cuts}
        self.cut_loops = {
            bounded: most
            for bounded, most in bounds.items()
            if cuts and any(site and site.key in cuts for site in self._usual_exits(bounded))
        }
        """The loops that lanes were forced to leave, each with the iterations that it was allowed."""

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

    def _usual_exits(self, bounded: BoundedLoop) -> list[Site | None]:
        return [self.site(block.branch) for block in bounded.usual_exits if block.branch]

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
        return max(counts, default=USUAL_ITERATIONS)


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

    def has_run(self, case: Case) -> bool:
        return case in self._by_case

    def watching(self, trial: Trial, watches: Mapping[Value, Watch]) -> Trial:
        """Runs the trial again, and keeps these instructions' operands. The result is not kept."""
        case = trial.case._replace(is_counted=False)
        return self._execute(case, self._inputs(case), watches)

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
