"""Whether a stated launch is too small to gain from less traffic.

`Work` prices traffic for a GPU that is full. A few warps wait for their own results and not for the memory system, and
a launch that does little takes about as long as an empty one.
"""

from ptxlint.analysis.cases.loops import fixed_loops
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
    warp = duration.warp_cycles
    # Each further wavefront also delays its own warp by a cycle.
    before = duration.cycles(warp._replace(latency=warp.latency + duration.per_warp(excess.wavefronts)))
    after = duration.cycles(warp.without(duration.cycles_of(excess)))
    # Beside a loop that may be long, the time to start a kernel does not count.
    has_open_loops = not fixed_loops(launched).issuperset(launched.kernel.graph.loops)
    ignored = LAUNCH_CYCLES if has_open_loops else 0
    return saving(before - ignored, after - ignored)
