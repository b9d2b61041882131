"""Asks an execution whether threads that have a reason to differ at a branch compute one value after all.

`threads.variation` cannot see that both sides of a join bring the same number, or that all the slots of a shared array
hold one. An execution can. Its evidence counts only if the threads' own data took both sides of each test on the way,
since invented data may well pass a test in every thread.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from ptxlint.analysis.cases.comparisons import operands
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.proofs.splits import Certainty, Split
from ptxlint.analysis.threads.variation import Reason
from ptxlint.analysis.threads.vectors import members
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.core.block import MAX_BLOCK_THREADS
from ptxlint.core.gpu import warp_count
from ptxlint.execute.controls import Watch
from ptxlint.execute.results import Probe
from ptxlint.ptx.opcodes import Kind

_EVERY_WARP = Watch(warps=warp_count(MAX_BLOCK_THREADS), runs=4)
_MOST_BEHIND_A_TEST = 64


class Agreement:
    def __init__(self, launched: Launched) -> None:
        self._launched = launched
        self._answers: dict[tuple[Value, bool], bool] = {}

    def certainty(self, claimed: Certainty, split: Split | None) -> Certainty:
        """Returns what is left of the certainty of a fault that rests on `split`."""
        if claimed is Certainty.POSSIBLE or split is None or split.variation is None:
            return claimed
        key = split.fork.condition, split.divides_a_warp
        if key not in self._answers:
            self._answers[key] = self._threads_agree(split)
        return Certainty.POSSIBLE if self._answers[key] else claimed

    def _threads_agree(self, split: Split) -> bool:
        variations, trials = split.facts.variations, self._launched.once(Trials)
        tests = [test for test in comparisons(split.fork.condition) if variations.of(test).is_explained]
        if not tests:
            return False
        reaching = next((trial for trial in _counted(trials) if any(map(trial.probes, tests))), None)
        if reaching is None or not _are_equal(reaching, tests, within_warps=True):
            return False
        sources = walk(tests, partial(_unshared_inputs, split), _MOST_BEHIND_A_TEST)
        earlier = [value for value in sources if value.op == "setp" and value not in tests]
        of_data = [test for test in earlier if variations.of(test).reason is Reason.DATA]
        trial = trials.watching(reaching, dict.fromkeys([*tests, *of_data], _EVERY_WARP))
        is_chance = any(len(_outcomes(trial.probes(test))) == 1 for test in of_data)
        return not is_chance and _are_equal(trial, tests, within_warps=split.divides_a_warp)


def _counted(trials: Trials) -> Iterator[Trial]:
    """These have the first warp's operands of every comparison."""
    yield trials.typical
    yield from (lead.trial for lead in trials.leads)


def _are_equal(trial: Trial, tests: Sequence[Value], *, within_warps: bool) -> bool:
    """True if the threads of each warp, or of each block, compared the same numbers each time."""
    compared: dict[object, set[object]] = defaultdict(set)
    runs = Counter[object]()
    for test in tests:
        for probe in trial.probes(test):
            warp = test, probe.block, probe.warp
            runs[warp] += 1
            group = warp if within_warps else (test, probe.block)
            compared[group, runs[warp]].update(zip(*operands(test, probe), strict=True))
    return all(len(pairs) == 1 for pairs in compared.values())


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
