"""Orders a function's blocks so that lanes which diverge meet again as early as they can.

The executor runs the lowest instruction at which any lane of a warp stands. So every edge must lead forward, unless it
closes a loop; a loop's blocks must stand together; and all ways back must pass through its last block, where lanes
that `continue` early wait for the others. But a `do ... while` that opens a loop's body shares its header, and is a
loop of its own: the lanes that are done wait after it.

        A          B and C come before D, and E, the way out of the loop, after all of it.
       / \\
      B   C -> E
       \\ /
        D -> A
"""

from collections.abc import Iterable, Iterator, Sequence

from ptxlint.core.errors import LimitError
from ptxlint.core.graphs import reverse_postorder
from ptxlint.core.limits import MAX_NESTING


def order_blocks(successors: list[list[int]]) -> list[int]:
    """The blocks that block 0 reaches. A loop may gain an empty last block, which is added to `successors`."""
    order: list[int] = []
    _Orderer(successors, order).place(0, set(range(len(successors))), 0)
    return order


class _Orderer:
    def __init__(self, successors: list[list[int]], order: list[int]) -> None:
        self._successors = successors
        self._order = order

    def place(self, entry: int, blocks: set[int], depth: int) -> list[list[int]]:
        """Places what `entry` reaches among `blocks`, and gives its strongly connected components."""
        if depth > MAX_NESTING:
            raise LimitError(f"loops nest over {MAX_NESTING} deep, which is ptxlint's limit")
        components = list(self._components(entry, blocks))
        for component in components:
            header = component[0]
            if component[1:]:
                self._place_loop(header, component, depth)
            else:
                self._order.append(header)
        return components

    def _place_loop(self, header: int, loop: Sequence[int], depth: int) -> None:
        start = len(self._order)
        last = self.place(header, set(loop[1:]), depth + 1)[-1]
        inner = self._inner_latch(self._order[start:])
        latches = [block for block in loop if header in self._successors[block] and block != inner]
        if latches != last or last[0] in self._successors[last[0]]:
            latch = len(self._successors)
            self._successors.append([header])
            self._order.append(latch)
            for block in latches:
                self._successors[block] = [latch if target == header else target for target in self._successors[block]]

    def _inner_latch(self, loop: Sequence[int]) -> int | None:
        """Returns the first of several ways back, if every path from the header passes through it."""
        latches = [place for place, block in enumerate(loop) if loop[0] in self._successors[block]]
        if len(latches) < 2:
            return None
        body = set(loop[: latches[0] + 1])
        is_closed = all(body.issuperset(self._successors[block]) for block in loop[: latches[0]])
        return loop[latches[0]] if is_closed else None

    def _components(self, entry: int, blocks: set[int]) -> Iterator[list[int]]:
        """In topological order, each with the block first through which the search entered it (Kosaraju)."""
        reached = reverse_postorder(entry, lambda block: self._within(block, blocks))
        predecessors: dict[int, list[int]] = {block: [] for block in reached}
        for block in reached:
            for target in self._within(block, blocks):
                predecessors[target].append(block)
        unplaced = set(reached)
        for root in reached:
            if root in unplaced:
                unplaced.remove(root)
                component = [root]
                for block in component:
                    sources = [source for source in dict.fromkeys(predecessors[block]) if source in unplaced]
                    unplaced.difference_update(sources)
                    component += sources
                yield component

    def _within(self, block: int, blocks: set[int]) -> Iterable[int]:
        return [target for target in self._successors[block] if target in blocks]
