"""Dominators (Cooper, Harvey and Kennedy), over either direction of the edges."""

from collections.abc import Callable, Sequence

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.graph import Block

Edges = Callable[[Block], Sequence[Block]]


def immediate_dominators(order: list[Block], incoming: Edges, budget: Budget) -> dict[Block, Block]:
    """For each block of `order` but its first."""
    rank = {block: index for index, block in enumerate(order)}
    # Latest first: the walk then climbs a chain of early exits once, not once for each.
    sources = [sorted((rank[source] for source in incoming(block) if source in rank), reverse=True) for block in order]
    parents = [0] + [-1] * (len(order) - 1)
    changed = True
    while changed:
        changed, steps = False, len(order)
        for index in range(1, len(order)):
            common = -1
            for source in sources[index]:
                if parents[source] < 0:
                    continue
                while common >= 0 and source != common:
                    steps += 1
                    if source > common:
                        source = parents[source]
                    else:
                        common = parents[common]
                common = source
            if parents[index] != common:
                parents[index], changed = common, True
        budget.spend(steps // 8)
    return {block: order[parent] for block, parent in zip(order[1:], parents[1:], strict=True)}
