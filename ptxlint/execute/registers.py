"""Numbers a function's registers. PTX has thousands, and each takes 256 bytes a warp, so short-lived ones share."""

from collections.abc import Sequence
from heapq import heappop, heappush

from ptxlint.execute.steps import Step


class Registers:
    """A register shares its number if it lives within one block, whose first mention of it writes every active lane."""

    def __init__(self, blocks: Sequence[Sequence[Step]]) -> None:
        self.read: set[str] = set()
        """Those that some step reads."""
        lasting: dict[str, None] = {}
        lives = [self._lives(block, lasting) for block in blocks]
        seen: set[str] = set()
        for of_block in lives:
            lasting |= dict.fromkeys(name for name in of_block if name in seen)
            seen.update(of_block)
        self.numbers = {name: number for number, name in enumerate(lasting)}
        self.count = len(lasting)
        for of_block in lives:
            self._share(of_block, len(lasting))

    def _lives(self, block: Sequence[Step], lasting: dict[str, None]) -> dict[str, list[int]]:
        """The first and the last step of each register that the block writes. Adds to `lasting` what it inherits."""
        lives: dict[str, list[int]] = {}
        for position, step in enumerate(block):
            for name in (*step.slots[step.results :], step.guard):
                if type(name) is str:
                    self.read.add(name)
                    if name in lives:
                        lives[name][1] = position
                    else:
                        lasting[name] = None
            for name in step.slots[: step.results]:
                if type(name) is str:
                    if step.guard is not None and name not in lives:
                        lasting[name] = None
                    lives.setdefault(name, [position, position])[1] = position
        return lives

    def _share(self, lives: dict[str, list[int]], first_number: int) -> None:
        # A heap of the numbers that the block has used, each with the last step that needs it.
        taken: list[tuple[int, int]] = []
        for name, (first, last) in lives.items():
            if name not in self.numbers:
                is_free = taken and taken[0][0] < first
                self.numbers[name] = heappop(taken)[1] if is_free else first_number + len(taken)
                heappush(taken, (last, self.numbers[name]))
        self.count = max(self.count, first_number + len(taken))
