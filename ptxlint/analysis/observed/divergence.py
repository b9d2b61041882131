"""Which branches split the warps of a real launch, and which loops their lanes left at different times.

The executor counts every branch of the PTX. Those that nobody should be told of, such as what ptxas predicates, are
left out by the same code as for an estimate.
"""

from collections.abc import Iterator

from ptxlint.analysis.cost.branches import branches_that_matter, guards_of
from ptxlint.analysis.cost.choices import lone_choice
from ptxlint.analysis.cost.deciders import Decider, decider_of
from ptxlint.analysis.cost.divergence import Divergence
from ptxlint.analysis.cost.flow import Flow, lanes_of
from ptxlint.analysis.cost.splits import BranchSplit
from ptxlint.analysis.cost.trips import LEAST_IDLE_SHARE, UnevenLoop, own_exits
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.ir.graph import Block, Loop
from ptxlint.analysis.run import Run
from ptxlint.execute.results import Count


def measured_divergence(run: Run) -> Divergence:
    kernel, splits = run.kernel, dict(_splits(run))
    loops = [found for loop in kernel.graph.loops if (found := _uneven(run, loop, splits))]
    branches = branches_that_matter(kernel, splits, loops, run.once(Work)) if splits else {}
    return Divergence(kernel, branches, loops, lambda block: lone_choice(kernel, block, splits[block]))


def _splits(run: Run) -> Iterator[tuple[Block, BranchSplit]]:
    if not any(count.splits for count in run.execution.counts):
        return
    for block in run.kernel.graph.blocks:
        count = run.once(Flow).at_branch(block)
        if count and count.splits and block.condition is not None and not _continues_a_jump_table(block):
            yield block, _split(block, count, decider_of(run.typical, block.condition))


def _continues_a_jump_table(block: Block) -> bool:
    """The graph has a test for each case of a `brx.idx`. The first stands for them all."""
    own, earlier = block.branch, block.dominator.branch if block.dominator else None
    return own is not None and earlier is not None and own.opcode.name == "brx" and own.line == earlier.line


def _split(block: Block, count: Count, decider: Decider) -> BranchSplit:
    stayed = count.split_lanes - count.split_taken_lanes
    idle_in_jump = stayed / (stayed + count.taken_lanes)
    idle_in_rest = count.split_taken_lanes / (count.split_taken_lanes + count.lanes - count.taken_lanes)
    active, jumped = lanes_of(count.example_active), lanes_of(count.example_taken)
    if block.jumping_side:
        idle, holds = (idle_in_rest, idle_in_jump), active & ~jumped
    else:
        idle, holds = (idle_in_jump, idle_in_rest), jumped
    return BranchSplit(decider, count.splits / count.runs, idle, holds, active, is_measured=True)


def _uneven(run: Run, loop: Loop, splits: dict[Block, BranchSplit]) -> UnevenLoop | None:
    """A loop that waits on an atomic is meant to be uneven, and so is the remainder of an unrolled one.

    A lane that makes no trip leaves at a guard, and waits as the others do.
    """
    guards, ways_out = guards_of(loop), [block for block in loop.exits if block.loop is loop]
    deciders = [splits[block].decider for block in (*ways_out, *guards) if block in splits]
    if not deciders or Decider.ATOMIC in deciders:
        return None
    kernel, flow = run.kernel, run.once(Flow)
    entries, trips = flow.along(loop.header.predecessors[0], loop.header), flow.through(loop.header)
    exits = own_exits(kernel, [block for block in ways_out if block in splits] or ways_out[-1:])
    if not exits or not entries.lanes or not trips.warps or kernel.counters.of(loop).is_remainder:
        return None
    arrivals = flow.through(guards[-1]) if guards else entries
    of_lane, of_warp = trips.lanes / arrivals.lanes, trips.warps / arrivals.warps
    idle_share = 1 - of_lane / of_warp
    decider = next((decider for decider in deciders if decider is not Decider.INDEX), Decider.INDEX)
    partings = sum(splits[block].share * flow.through(block).warps for block in exits if block in splits)
    # A grid-stride loop has at most two counts in a warp, so each warp parts once at the most.
    is_ragged_end = decider is Decider.INDEX and round(partings) <= entries.warps
    if idle_share < LEAST_IDLE_SHARE or is_ragged_end:
        return None
    cost = idle_share * run.once(Work).share_of_loop(loop)
    return UnevenLoop(loop, exits, decider, idle_share, cost, mean_trips=(of_lane, of_warp))
