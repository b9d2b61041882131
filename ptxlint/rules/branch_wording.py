"""The messages, advice and causes of the three rules about branches. A branch's cause may be another rule's finding."""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.cost.branches import DivergentBranch
from ptxlint.analysis.cost.choices import Choice
from ptxlint.analysis.cost.deciders import Decider
from ptxlint.analysis.cost.divergence import Divergence
from ptxlint.analysis.cost.idlers import has_needless_threads, idles_one_parity, idles_partners, walks_a_shared_array
from ptxlint.analysis.cost.splits import splitting_comparison
from ptxlint.analysis.cost.switches import Switch
from ptxlint.analysis.patterns.divisions import remainder_that_picks_threads
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.phrases import counted
from ptxlint.ptx.model import Instruction
from ptxlint.rules.causes import PICKS_THREADS, differs_from
from ptxlint.rules.loop_wording import loop_cause
from ptxlint.rules.rule import Advice, Decision, Diagnosis, EditKind
from ptxlint.rules.severity import WORTH_A_STRUCTURAL_EDIT
from ptxlint.rules.wording import ptxas_assumptions

_BY_WHAT = {
    Decider.DATA: "each lane's own data decides, so lanes split wherever their data differs",
    Decider.RANDOM: "random steps decide, so lanes take different numbers of them whatever the data",
    Decider.SMOOTH: "a floating-point function of the index decides, so only warps at its edge split",
    Decider.ATOMIC: "the result of each lane's atomic or volatile access decides",
}
_PARITIES = ((0, 1) * 16, (1, 0) * 16)
_FOR_KINDS = Advice("let each thread handle one element of each kind, or give each kind to whole warps")
_SHARE_THE_DRAW = "if the samples may be correlated, let a warp share this one draw"
_QUEUE = "otherwise list the items by outcome, and run each list with consecutive threads"
_FOR_RANDOM = Advice(
    f"{_SHARE_THE_DRAW}; {_QUEUE}",
    cuda=f"{_SHARE_THE_DRAW}, with `__shfl_sync(mask, r, 0)`; {_QUEUE}",
    numba=f"{_SHARE_THE_DRAW}, with `cuda.shfl_sync(mask, r, 0)`; {_QUEUE}",
    warp=f"if the samples may be correlated, seed this one draw with `wp.tid() // 32`; {_QUEUE}",
)
_SPREAD = "if this is a sum, a minimum or a maximum, let each lane take a part, and combine the parts"
_FOR_SERIAL_SUM = Advice(
    f"{_SPREAD} in a tree", cuda=f"{_SPREAD} with `__shfl_down_sync`", numba=f"{_SPREAD} with `cuda.shfl_down_sync`"
)


class Words(NamedTuple):
    message: str
    advice: Advice
    label: str


def reported_branches(divergence: Divergence) -> Iterator[DivergentBranch]:
    """Leaves out a leader and the branches inside it, unless it would pay to share the leader's work among lanes."""
    for branch in divergence.branches.values():
        root = divergence.branches.get(branch.outer or branch.block)
        is_minor_leader = root is not None and root.has_leader and root.cost_with_copies < WORTH_A_STRUCTURAL_EDIT
        if not is_minor_leader or branch.block in divergence.halos:
            yield branch


def branch_diagnosis(
    divergence: Divergence, branch: DivergentBranch, confidence: Confidence, edit: EditKind
) -> Diagnosis:
    message, advice, label = _branch_words(divergence, branch)
    halo = divergence.halos.get(branch.block)
    return Diagnosis(
        _deciding_test(branch),
        confidence,
        message,
        advice,
        label=label,
        related=differs_from(divergence.launched, branch.condition, branch.instruction),
        evidence=(lanes_at_branch(divergence, branch),),
        assumes=ptxas_assumptions(divergence.kernel),
        cost=branch.cost,
        cause=_branch_cause(divergence, branch),
        depends_on_data=branch.split.is_invented,
        edit=edit,
        saving=halo.cost if halo else branch.cost_with_copies,
    )


def _deciding_test(branch: DivergentBranch) -> Instruction:
    """A compiler may join the test with a bounds guard above it, and give their one branch the guard's line."""
    comparison = splitting_comparison(branch.split, branch.condition)
    test = comparison.instruction if comparison else None
    own, written = branch.instruction.location, test.location if test else None
    if test is None or own is None or written is None:
        return branch.instruction
    is_in_same_function = written.file == own.file and written.lines[1:] == own.lines[1:]
    return test if is_in_same_function and written.line > own.line else branch.instruction


def who_decides(decider: Decider) -> Evidence:
    return Evidence("note", _BY_WHAT[decider])


def lanes_at_branch(divergence: Divergence, branch: DivergentBranch) -> Evidence:
    if branch.split.is_invented:
        return who_decides(branch.split.decider)
    choice = divergence.choice_at(branch.block)
    text = "every warp splits" if choice.split.share == 1 else f"{min(choice.split.share, 0.99):.0%} of warps split"
    return Evidence("lanes", text, choice.lanes, sides=_sides(choice))


def _sides(choice: Choice) -> tuple[str, str]:
    """An arm goes by its length unless it is surely the first: a lone one may follow an early `return`."""
    marked, other = (f"run the {counted(arm.size, 'instruction')}" for arm in choice.arms)
    if choice.further_test == 0:
        return "go on to the next test", "skip that test"
    if choice.further_test == 1:
        return marked, "go on to the next test"
    if not choice.is_two_sided:
        return marked, "wait"
    return ("run the first arm", "run the second") if choice.is_ordered else (marked, other)


def _branch_cause(divergence: Divergence, branch: DivergentBranch) -> Decision:
    """The outermost condition that splits the warp."""
    branches = divergence.branches
    if branch.outer is not None and branch.outer not in branches:
        return loop_cause(divergence.kernel, next(loop for loop in divergence.loops if branch.outer in loop.exits))
    root = branches[branch.outer or branch.block]
    if halo := divergence.halos.get(root.block):
        root = halo.first_side
    words = _branch_words(divergence, root)
    if division := remainder_that_picks_threads(divergence.kernel, root.condition):
        return Decision(division.instruction, PICKS_THREADS, *words)
    return Decision(_deciding_test(root), "condition", *words)


def _branch_words(divergence: Divergence, branch: DivergentBranch) -> Words:
    """The label counts first the instructions of the lanes that the picture marks."""
    if branch.switch:
        return _for_switch(branch, branch.switch)
    choice = divergence.choice_at(branch.block)
    marked, other = choice.arms
    looping = ", some in a loop" if marked.loops or other.loops else ""
    if choice.is_two_sided:
        label = f"{counted(marked.size, 'instruction')} on one side, {other.size} on the other{looping}"
        return Words(*_for_two_arms(choice), label)
    return Words(*_for_one_arm(divergence, branch), f"{counted(marked.size, 'instruction')} for some lanes{looping}")


def _for_switch(branch: DivergentBranch, switch: Switch) -> Words:
    ways, sizes = len(switch.arms), [arm.size for arm in switch.arms.values()]
    label = f"{ways} arms of up to {counted(max(sizes), 'instruction')}"
    if branch.split.decider is Decider.RANDOM:
        return Words(f"a random number picks one of {ways} arms, so a warp runs them all", _FOR_RANDOM, label)
    if branch.split.is_by_data:
        return Words(
            f"each lane's data picks one of {ways} arms, so a warp of mixed elements runs them all",
            Advice("sort the elements, or a list of their indices, by this value, so that each warp holds one kind"),
            label,
        )
    return Words(f"the index picks one of {ways} arms, so a warp runs them all", _FOR_KINDS, label)


def _for_two_arms(choice: Choice) -> tuple[str, Advice]:
    if choice.split.decider is Decider.RANDOM:
        return "a random number sends lanes down different paths, so a warp runs both", _FOR_RANDOM
    if choice.split.is_by_data:
        return "lanes take different paths by their data, and a warp that splits runs both", Advice(
            "move the work that both arms share out of them, or sort the elements so that neighbours agree"
        )
    who = "even and odd lanes" if choice.lanes in _PARITIES else "lanes"
    return (
        f"{who} take different paths, so {'every' if choice.split.share == 1 else 'a split'} warp runs both",
        _FOR_KINDS,
    )


def _for_one_arm(divergence: Divergence, branch: DivergentBranch) -> tuple[str, Advice]:
    if branch.split.decider is Decider.RANDOM:
        return "a random number picks the lanes that run this code, while the rest of their warp waits", _FOR_RANDOM
    if branch.split.is_by_data:
        return "only some lanes run this code, by their data, while the rest of their warp waits", Advice(
            "if few elements pass, gather their indices into a list first and give each to a thread"
        )
    if idles_partners(divergence.kernel, branch):
        return "one thread of each pair does the pair's work, while the other is idle", Advice(
            "launch half as many threads, one for each pair: at distance `d`, thread `t` takes `2 * t - t % d` and "
            "the element `d` further on"
        )
    if branch.block in divergence.halos:
        return "the lanes at each edge of the tile compute its halo in turn, while the rest wait", Advice(
            "fill the tile and its halo in one loop, in which consecutive threads take consecutive elements"
        )
    message = "only some lanes of a warp run this code, while the rest wait"
    if idles_one_parity(divergence.kernel, branch):
        fewer = "launch half as many threads along x" if branch.is_whole_job else "use the first half of the block here"
        return "every second lane runs this code, while the others are idle", Advice(
            f"{fewer}, and let thread `t` take element `2 * t + parity`, with the parity that passes this test"
        )
    if has_needless_threads(divergence.kernel, branch):
        return message, Advice(
            "launch only the threads that pass this test, and compute the element from the new index"
        )
    if branch.has_leader and walks_a_shared_array(divergence.kernel, branch):
        return "one lane goes through a shared array alone, while the rest of its warp waits", _FOR_SERIAL_SUM
    if branch.has_leader or branch.is_bound:
        return message, Advice(
            "if this is hot, share the work among all the lanes of a warp",
            warp="if this is hot, move it to a kernel of its own, with one thread for each part of the work",
        )
    return message, Advice("give the work to consecutive threads, so that whole warps either work or skip it")
