"""The instructions of flat code, before registers have numbers. `native/form.h` says how operands are flattened."""

from collections.abc import Sequence

from ptxlint.execute.wire import Constant

Slot = str | Constant
"""A string is a register."""
SINK = "_"
UNSUPPORTED = "unsupported."
"""Begins the opcode of a step that ends the launch. The rest of it is what to quote."""


class Step:
    __slots__ = ("guard", "is_counted", "is_negated", "opcode", "results", "site", "sizes", "slots", "target")

    def __init__(
        self, opcode: str, operands: Sequence[Sequence[Slot]], site: int, results: int = 0, is_counted: bool = False
    ) -> None:
        self.opcode = opcode
        self.slots = [slot for operand in operands for slot in operand]
        self.sizes = tuple(map(len, operands))
        """How many slots each operand takes."""
        self.site = site
        self.results = results
        """How many of the first slots it writes."""
        self.is_counted = is_counted
        """True for the one step that stands for the site's instruction."""
        self.guard: Slot | None = None
        self.is_negated = False
        """True if it runs where the guard is false."""
        self.target = 0
        """For `bra`: a position among the function's steps."""

    def add_operand(self, slots: Sequence[Slot]) -> None:
        self.slots += slots
        self.sizes += (len(slots),)
