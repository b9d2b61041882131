"""Which threads reach each block, given how each branch divides them."""

from collections.abc import Callable, Sequence

from ptxlint.analysis.ir.graph import Block


class ActiveThreads:
    """`blocks` are the whole graph or one loop, and `entering` reach the first.

    Only the branches that matter are asked. All who run a block also run its post-dominator, so the branches between
    the two are skipped.
    """

    def __init__(self, blocks: Sequence[Block], entering: int, sides: Callable[[Block, int], tuple[int, int]]) -> None:
        self._first = blocks[0].index
        self._sides = sides
        self._threads = {blocks[0]: entering}
        self._taken: dict[Block, tuple[int, ...]] = {}

    def of(self, block: Block) -> int:
        known, pending = self._threads, [block]
        while block not in known:
            current = pending[-1]
            above = current.dominator
            is_join = above is not None and above.post_dominator is current and above.loop is current.loop
            inherits = above is not None and above.index >= self._first and (is_join or current.is_irreducible)
            sources = [above] if above is not None and inherits else self._sources(current)
            if missing := [source for source in sources if source not in known]:
                pending += missing
                continue
            threads = 0
            for source in sources:
                threads |= known[source] if inherits else self._along(source, current)
            known[pending.pop()] = threads
        return known[block]

    def _sources(self, block: Block) -> list[Block]:
        return [source for source in block.predecessors if self._first <= source.index < block.index]

    def _along(self, source: Block, target: Block) -> int:
        active = self._threads[source]
        if source.condition is None or not active:
            return active
        if source not in self._taken:
            self._taken[source] = self._sides(source, active)
        when_true, when_false = self._taken[source]
        return (when_true if source.successors[0] is target else 0) | (
            when_false if source.successors[1] is target else 0
        )
