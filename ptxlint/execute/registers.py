"""Numbers a function's registers. PTX has thousands, and each takes 256 bytes a warp, so short-lived ones share."""

from collections.abc import Sequence

from ptxlint.execute.steps import Step


class Registers:
    """A register shares its number if it lives within one block, whose first mention of it writes every active lane."""

    def __init__(self, blocks: Sequence[Sequence[Step]]) -> None:
        self.numbers: dict[str, int] = {}
        self.read: set[str] = set()
        """Those that some step reads."""
        self._home: dict[str, int | None] = {}
        self._last_mention: dict[str, Step] = {}
        for number, block in enumerate(blocks):
            for step in block:
                self._note(number, step)
        for name, home in self._home.items():
            if home is None:
                self.numbers[name] = len(self.numbers)
        self.count = len(self.numbers)
        self._free: list[int] = []
        for block in blocks:
            for step in block:
                self._share(step)

    def _note(self, block: int, step: Step) -> None:
        slots = step.slots
        for name in (*slots[step.results :], step.guard):
            if type(name) is str:
                self.read.add(name)
                self._last_mention[name] = step
                if self._home.get(name) != block:
                    self._home[name] = None
        for name in slots[: step.results]:
            if type(name) is str:
                self._last_mention[name] = step
                if self._home.setdefault(name, block if step.guard is None else None) != block:
                    self._home[name] = None

    def _share(self, step: Step) -> None:
        ending = []
        for name in (*step.slots, step.guard):
            if type(name) is not str or self._home[name] is None:
                continue
            if name not in self.numbers:
                self.numbers[name] = self._free.pop() if self._free else self._fresh()
            if self._last_mention[name] is step and self.numbers[name] not in ending:
                ending.append(self.numbers[name])
        self._free += ending

    def _fresh(self) -> int:
        self.count += 1
        return self.count - 1
