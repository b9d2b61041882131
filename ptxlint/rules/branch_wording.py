"""The messages, advice and causes of the three rules about branches. A branch's cause may be another rule's finding."""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.analysis.cost.branches import DivergentBranch
from ptxlint.analysis.cost.choices import Choice
from ptxlint.analysis.cost.deciders import Decider
from ptxlint.analysis.cost.divergence import Divergence
from ptxlint.analysis.cost.trips import UnevenLoop
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.phrases import counted
from ptxlint.rules.causes import differs_from
from ptxlint.rules.rule import Advice, Decision, Diagnosis, EditKind
from ptxlint.rules.severity import WORTH_A_STRUCTURAL_EDIT
from ptxlint.rules.wording import ptxas_assumptions

_BY_WHAT = {
    Decider.DATA: "each lane's own data decides, so lanes split wherever their data differs",
    Decider.SMOOTH: "a floating-point function of the index decides, so only warps at its edge split",
    Decider.ATOMIC: "the result of each lane's atomic or volatile access decides",
}


class Words(NamedTuple):
    message: str
    advice: Advice
    label: str


def reported_branches(divergence: Divergence) -> Iterator[DivergentBranch]:
    """Leaves out a leader and the branches inside it, unless it would pay to share the leader's work among lanes."""
    for branch in divergence.branches.values():
        root = divergence.branches.get(branch.outer or branch.block)
        if root is None or not root.has_leader or root.cost_with_copies >= WORTH_A_STRUCTURAL_EDIT:
            yield branch


def branch_diagnosis(
    divergence: Divergence, branch: DivergentBranch, confidence: Confidence, edit: EditKind
) -> Diagnosis:
    message, advice, label = _branch_words(divergence, branch)
    return Diagnosis(
        branch.instruction,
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
        saving=branch.cost_with_copies,
    )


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
        return loop_cause(next(loop for loop in divergence.loops if branch.outer in loop.exits))
    root = branches[branch.outer or branch.block]
    return Decision(root.instruction, "condition", *_branch_words(divergence, root))


def loop_cause(loop: UnevenLoop) -> Decision:
    advice = (
        "give every lane the same number of trips, by pairing a long item with a short one or by sharing each"
        if loop.decider is Decider.INDEX
        else "if the counts are large and differ much, let a warp share each item's loop, or sort the items by count"
    )
    message = "lanes leave this loop at different times, and each warp waits for its slowest lane"
    return Decision(loop.exits[0].branch, "trips", message, Advice(advice), "each lane has its own trip count")


def _branch_words(divergence: Divergence, branch: DivergentBranch) -> Words:
    """The label counts first the instructions of the lanes that the picture marks."""
    choice = divergence.choice_at(branch.block)
    marked, other = choice.arms
    looping = ", some in a loop" if marked.loops or other.loops else ""
    if choice.is_two_sided:
        label = f"{counted(marked.size, 'instruction')} on one side, {other.size} on the other{looping}"
        return Words(*_for_two_arms(choice), label)
    return Words(*_for_one_arm(branch), f"{counted(marked.size, 'instruction')} for some lanes{looping}")


def _for_two_arms(choice: Choice) -> tuple[str, Advice]:
    if choice.split.is_by_data:
        return "lanes take different paths by their data, and a warp that splits runs both", Advice(
            "move the work that both arms share out of them, or sort the elements so that neighbours agree"
        )
    who = "even and odd lanes" if choice.lanes in ((0, 1) * 16, (1, 0) * 16) else "lanes"
    return (
        f"{who} take different paths, so {'every' if choice.split.share == 1 else 'a split'} warp runs both",
        Advice("let each thread handle one element of each kind, or give each kind to whole warps"),
    )


def _for_one_arm(branch: DivergentBranch) -> tuple[str, Advice]:
    if branch.split.is_by_data:
        return "only some lanes run this code, by their data, while the rest of their warp waits", Advice(
            "if few elements pass, gather their indices into a list first and give each to a thread"
        )
    message = "only some lanes of a warp run this code, while the rest wait"
    if branch.has_leader or branch.is_bound:
        return message, Advice("if this is hot, share the work among all the lanes of a warp")
    return message, Advice("give the work to consecutive threads, so that whole warps either work or skip it")
