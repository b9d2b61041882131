"""Asks an execution whether threads that have a reason to differ at a branch compute one value after all.

`threads.variation` cannot see that both sides of a join bring the same number, or that all the slots of a shared array
hold one. An execution can. It counts only if the agreement is not by chance: threads that have the reason to differ
must have met there, and their own data must have taken both sides of each test on the way.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ptxlint.analysis.cases.comparisons import operands
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.leads import find_leads
from ptxlint.analysis.proofs.splits import Split
from ptxlint.analysis.threads.variation import Reason, Variations
from ptxlint.analysis.threads.vectors import members
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.block import MAX_BLOCK_THREADS
from ptxlint.core.finding import Confidence
from ptxlint.core.gpu import WARP_SIZE, warp_count
from ptxlint.execute.controls import Watch
from ptxlint.execute.results import Probe
from ptxlint.ptx.opcodes import Kind

_EVERY_WARP = Watch(warps=warp_count(MAX_BLOCK_THREADS), runs=4)
_MOST_BEHIND_A_TEST = 64


class Agreement:
    def __init__(self, launched: Launched) -> None:
        self._launched = launched
        self._answers: dict[tuple[Value, bool], bool] = {}

    def confidence(self, claimed: Confidence, split: Split | None) -> Confidence:
        """Returns what is left of the confidence of a fault that rests on `split`."""
        if claimed is Confidence.POSSIBLE or split is None or split.variation is None:
            return claimed
        key = split.fork.condition, split.divides_a_warp
        if key not in self._answers:
            self._answers[key] = self._threads_agree(split)
        return Confidence.POSSIBLE if self._answers[key] else claimed

    def _threads_agree(self, split: Split) -> bool:
        variations, trials = split.facts.variations, self._launched.once(Trials)
        tests = [test for test in comparisons(split.fork.condition) if variations.of(test).is_explained]
        if not tests:
            return False
        with_own_data = _with_own_data(self._launched, variations)
        reaching = next((trial for trial in with_own_data if any(map(trial.probes, tests))), None)
        if reaching is None or any(len(meeting.operands) > 1 for meeting in _meetings(reaching, tests, by_warp=True)):
            return False
        sources = walk(tests, partial(_unshared_inputs, split), _MOST_BEHIND_A_TEST)
        earlier = [value for value in sources if value.op == "setp" and value not in tests]
        of_data = [test for test in earlier if variations.of(test).reason is Reason.DATA]
        trial = trials.watching(reaching, dict.fromkeys([*tests, *of_data], _EVERY_WARP))
        meetings = _meetings(trial, tests, by_warp=split.divides_a_warp)
        classes = variations.of(split.fork.condition).classes.items
        have_met = any(len({classes[thread] for thread in meeting.threads}) > 1 for meeting in meetings)
        is_chance = not have_met or any(len(_outcomes(trial.probes(test))) == 1 for test in of_data)
        return not is_chance and all(len(meeting.operands) == 1 for meeting in meetings)


class _Meeting(NamedTuple):
    """One run of a comparison by a warp or a block."""

    threads: set[int]
    operands: set[object]


def _with_own_data(launched: Launched, variations: Variations) -> Iterator[Trial]:
    """Yields the counted trials, but for those that were led by giving all threads' data one value."""
    yield launched.once(Trials).typical
    for lead in launched.once(find_leads):
        if not any(pin.is_everywhere and variations.of(pin.value).is_explained for pin in lead.trial.case.pins):
            yield lead.trial


def _meetings(trial: Trial, tests: Sequence[Value], *, by_warp: bool) -> list[_Meeting]:
    meetings: dict[object, _Meeting] = defaultdict(lambda: _Meeting(set(), set()))
    runs = Counter[object]()
    for test in tests:
        for probe in trial.probes(test):
            warp = test, probe.block, probe.warp
            runs[warp] += 1
            meeting = meetings[warp if by_warp else (test, probe.block), runs[warp]]
            meeting.threads.update(members(probe.mask << probe.warp * WARP_SIZE))
            meeting.operands.update(zip(*operands(test, probe), strict=True))
    return list(meetings.values())


def _outcomes(probes: Sequence[Probe]) -> set[int]:
    return {probe.slots[0][lane] for probe in probes for lane in members(probe.mask)}


def _unshared_inputs(split: Split, value: Value) -> Sequence[Value]:
    """A join that may bring a constant counts as a select, and so its conditions count too."""
    if value.opcode.kind in (Kind.COLLECTIVE, Kind.LOAD):
        return ()
    if value.is_loop_phi:
        return value.args[:1]
    is_select = value.op == "phi" and any(argument.op == "const" for argument in value.args)
    return split.facts.lanes.inputs(value) if is_select else value.args
