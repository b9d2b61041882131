"""The message and advice for an uneven loop, with the kind of edit that the advice asks for."""

from typing import NamedTuple

from ptxlint.analysis.cost.deciders import Decider
from ptxlint.analysis.cost.trips import UnevenLoop
from ptxlint.analysis.cost.unrolling import unroll_factor
from ptxlint.analysis.kernel import Kernel
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.rules.rule import Advice, Decision, EditKind


class LoopEdit(NamedTuple):
    kind: EditKind
    advice: str


def loop_cause(kernel: Kernel, loop: UnevenLoop) -> Decision:
    if loop.decider is Decider.RANDOM:
        message = "a random number ends this loop, so each warp repeats it until its unluckiest lane is done"
    else:
        message = "lanes leave this loop at different times, and each warp waits for its slowest lane"
    # Warp has no way for lanes to share a loop.
    is_by_count = loop.is_counted and loop.decider is not Decider.INDEX
    advice = Advice(loop_edit(kernel, loop).advice, warp="sort the items by count" if is_by_count else "")
    return Decision(loop.exits[0].branch, "trips", message, advice, "each lane has its own trip count")


def loop_edit(kernel: Kernel, loop: UnevenLoop) -> LoopEdit:
    if loop.decider is Decider.RANDOM and not loop.is_counted:
        return LoopEdit(
            EditKind.STRUCTURAL,
            "give each thread many samples and merge this loop with the loop over them, so that a lane that is done "
            "starts its next sample; or draw by a direct formula, if there is one",
        )
    if not loop.is_counted:
        return LoopEdit(
            EditKind.NONE,
            "if the counts are large and differ much, give each thread many items, and start the next inside this loop",
        )
    if loop.decider is Decider.INDEX:
        return LoopEdit(
            EditKind.LOCAL,
            "renumber the items so that the count follows from the warp's index, and a warp's lanes get equal counts",
        )
    # With fewer trips than lanes, a warp that shared one item's loop would be idle for most of it.
    if loop.is_invented:
        return LoopEdit(
            EditKind.STRUCTURAL,
            f"sort the items by count; only if most have {WARP_SIZE} trips or more, let a warp share each item's loop",
        )
    if loop.trips.of_lane * unroll_factor(kernel, loop.loop) >= WARP_SIZE:
        return LoopEdit(EditKind.STRUCTURAL, "let a warp share each item's loop, or sort the items by count")
    is_long = loop.trips.of_warp * unroll_factor(kernel, loop.loop) >= WARP_SIZE
    return LoopEdit(
        EditKind.STRUCTURAL if is_long else EditKind.NONE,
        "sort the items by count; most have too few trips for a warp to share one item's loop",
    )
