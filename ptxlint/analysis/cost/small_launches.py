"""Whether a stated launch is too small to gain from less traffic.

`Work` prices traffic for a GPU that is full. A few warps wait for their own results and not for the memory system, and
a launch that does little takes about as long as an empty one.
"""

from ptxlint.analysis.cases.loops import bounded_loops
from ptxlint.analysis.cost.demand import Demand
from ptxlint.analysis.cost.duration import LAUNCH_CYCLES, Duration, known_blocks, saving
from ptxlint.analysis.cost.traffic import Traffic
from ptxlint.analysis.kernel import Launched


def saving_in_launch(launched: Launched, space: str) -> float | None:
    """Returns the share of the launch's time that all wasted traffic in a space takes.

    None if the source does not state the grid. A launch that was observed or recorded may have a test's small sizes.
    """
    launch = launched.launch
    if known_blocks(launched) is None or not launched.is_known or launch.is_observed or launch.is_recorded:
        return None
    duration = launched.once(Duration)
    excess = sum((waste.excess for waste in launched.once(Traffic).wastes(space)), Demand())
    demand = duration.demand
    # Each further wavefront also delays its own warp by a cycle.
    before = duration.cycles(demand._replace(latency=demand.latency + duration.per_warp(excess.wavefronts)))
    after = duration.cycles(demand.without(duration.cycles_of(excess)))
    # Beside a loop that may be long, the time to start a kernel does not count.
    ignored = LAUNCH_CYCLES if _has_open_loops(launched) else 0
    return saving(before - ignored, after - ignored)


def _has_open_loops(launched: Launched) -> bool:
    fixed = {bounded.loop for bounded in launched.once(bounded_loops) if bounded.is_fixed}
    return not fixed.issuperset(launched.kernel.graph.loops)
