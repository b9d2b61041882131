"""The instructions of flat code, before registers have numbers. `native/form.h` says how operands are flattened."""

from dataclasses import dataclass

from ptxlint.execute.wire import Constant

Slot = str | Constant
"""A string is a register."""
SINK = "_"
UNSUPPORTED = "unsupported."
"""Begins the opcode of a step that ends the launch. The rest of it is what to quote."""


@dataclass(slots=True)
class Step:
    opcode: str
    operands: list[list[Slot]]
    site: int
    results: int = 0
    """How many of the first slots it writes."""
    guard: Slot | None = None
    is_negated: bool = False
    """True if it runs where the guard is false."""
    is_counted: bool = False
    """True for the one step that stands for the site's instruction."""
    target: int = 0
    """For `bra`: a position among the function's steps."""

    @property
    def slots(self) -> list[Slot]:
        return [slot for operand in self.operands for slot in operand]
