"""Leads cases to the code that the typical one does not reach, by meeting the comparisons that stand before it."""

from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from itertools import islice, pairwise
from math import prod
from typing import NamedTuple

from ptxlint.analysis.cases.case import Case, is_invented
from ptxlint.analysis.cases.comparisons import Steering, operands
from ptxlint.analysis.cases.grids import blocks_of, grid_of
from ptxlint.analysis.cases.reach import Frontier, Reach, cooperation
from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.predicates import comparisons
from ptxlint.analysis.ir.values import Value, is_arithmetic
from ptxlint.analysis.ir.walk import behind
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.analysis.trials import Trial, Trials
from ptxlint.ptx.model import Instruction

_MOST_TRIES, _MOST_TRIES_OF_A_BRANCH = 24, 3
_MOST_INSTRUCTIONS_TRIED = 160_000
"""A counted trial keeps about a kilobyte for each instruction, so a very long kernel gets fewer tries."""
_TOO_MANY_BRANCHES = "some code was not run: reaching it takes more invented inputs than ptxlint's limit of {}"
_MOST_IS_UNREACHED = "most of the code was not run: no invented input leads here"
_EARLY_ENDS = {
    "trapped": "traps",
    "assert-failed": "fails an assertion",
    "deadlocked": "waits for ever",
    "unsupported": "comes to what ptxlint cannot execute",
    "stack-overflow": "runs out of stack",
    "stopped": "passes ptxlint's limit on steps or memory",
}
_MOST_BEHIND_A_TEST = 32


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
    """The blocks of code that no earlier case reached."""


def find_leads(launched: Launched) -> list[Lead]:
    """Returns counted cases that reach new code. `kernel.left_out` says if the search gave up, or no case finished."""
    kernel, trials = launched.kernel, launched.once(Trials)
    reach, leads = Reach(kernel), list[Lead]()
    reach.add(trials.typical.has_reached)
    tried, tries = set[tuple[Block, int]](), 0
    most_tries = min(_MOST_TRIES, max(_MOST_INSTRUCTIONS_TRIED // (len(kernel.body.instructions) + 1), 1))
    frontiers = iter(reach.frontiers())
    while frontier := next(frontiers, None):
        if frontier[:2] in tried or not _may_be_crossed(launched, frontier):
            continue
        tried.add(frontier[:2])
        earlier = next((lead for lead in leads if frontier.branch in lead.blocks), None)
        start = earlier.trial if earlier else trials.typical
        for case in islice(_cases_across(frontier, start), _MOST_TRIES_OF_A_BRANCH):
            if (tries := tries + 1) > most_tries:
                kernel.left_out.setdefault(_TOO_MANY_BRANCHES.format(most_tries), frontier.branch.branch)
                return leads
            if blocks := reach.add(trials.of(case).has_reached):
                cause = _cause(kernel, frontier, start, case)
                cause = max(cause, earlier.cause) if earlier else cause
                leads.append(Lead(trials.of(case), cause, frozenset(blocks)))
                frontiers = iter(reach.frontiers())
                break
    _name_early_end(trials.typical, leads, reach)
    _name_unreached_work(launched, reach)
    return leads


def typical_and_led(launched: Launched) -> list[Trial]:
    """Returns the typical trial, and then those of the leads."""
    return [launched.once(Trials).typical, *(lead.trial for lead in launched.once(find_leads))]


def far_block(typical: Trial) -> Trial | None:
    """Runs the block that leads to the most unreached code, if moving the block is the likeliest way there."""
    reach = Reach(typical.kernel)
    reach.add(typical.has_reached)
    case = next((case for frontier in reach.frontiers()[:1] for case in _proposals(frontier, typical)), None)
    if case is None or case.pins or not case.blocks:
        return None
    return typical.launched.once(Trials).of(case._replace(is_counted=False))


def _may_be_crossed(launched: Launched, frontier: Frontier) -> bool:
    """False if the code and the launch decide the branch, so that its other side is dead."""
    sources = launched.kernel.dependence.of(frontier.branch.condition)
    has_other_blocks = prod(grid_of(launched)) > len(blocks_of(launched, Case()))
    return any(
        is_invented(launched, source)
        or source in launched.kernel.array_addresses
        or (has_other_blocks and source.name.startswith("%ctaid"))
        for source in sources
    )


def unreached_cooperation(launched: Launched, trials: Sequence[Trial]) -> Instruction | None:
    """Returns the first shared access or barrier that other inputs might reach, but no lead or trial has."""
    kernel, reach = launched.kernel, Reach(launched.kernel)
    for trial in (*trials, *typical_and_led(launched)):
        reach.add(trial.has_reached)
    missed = [value for value in cooperation(kernel) if value.instruction and not reach.has(value.instruction)]
    if missed and any(trial.execution.ending == "finished" for trial in trials):
        starts = [frontier.start for frontier in reach.frontiers() if _may_be_crossed(launched, frontier)]
        missed = [value for value in missed if any(start.dominates(value.block) for start in starts)]
    return min(missed, key=lambda value: value.order).instruction if missed else None


def _name_early_end(typical: Trial, leads: Sequence[Lead], reach: Reach) -> None:
    kernel, trials = typical.kernel, [typical, *(lead.trial for lead in leads)]
    is_all_reached = all(reach.has(access.instruction) for access in kernel.accesses)
    if not is_all_reached and all(trial.execution.ending != "finished" for trial in trials):
        ending, actor = typical.execution.ending, typical.execution.ended_at
        reason = f"some code was not run: with invented inputs the kernel {_EARLY_ENDS[ending]} before it"
        kernel.left_out.setdefault(reason, typical.instruction(actor.site) if actor else None)


def _name_unreached_work(launched: Launched, reach: Reach) -> None:
    """A rare branch is not worth a line, but most of a kernel's accesses are."""
    kernel = launched.kernel
    missed = [access for access in kernel.accesses if not reach.has(access.instruction)]
    if 2 * len(missed) > len(kernel.accesses):
        starts = [frontier.start for frontier in reach.frontiers() if _may_be_crossed(launched, frontier)]
        missed = [access for access in missed if any(start.dominates(access.value.block) for start in starts)]
    if 2 * len(missed) > len(kernel.accesses):
        kernel.left_out.setdefault(_MOST_IS_UNREACHED, missed[0].instruction)


def _cases_across(frontier: Frontier, start: Trial) -> Iterator[Case]:
    return (case for case in _proposals(frontier, start) if not start.launched.once(Trials).has_run(case))


def _proposals(frontier: Frontier, start: Trial) -> Iterator[Case]:
    steering = Steering(start.launched, start.case, start.numbers, start.probes)
    if frontier.branch.condition:
        yield from steering.cases(frontier.branch.condition, frontier.side == 0)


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
