"""The layout of a function's frame on each thread's stack.

A frame holds the function's results and arguments, the slots of its own calls, then its local variables. A callee's
frame starts where that ends, so a caller passes an argument by copying it past the end of its own frame.
"""

from collections.abc import Iterable
from itertools import accumulate

from ptxlint.core.gpu import rounded_up
from ptxlint.ptx.model import Body, Function

_SLOT_ALIGNMENT = 16
_FRAME_ALIGNMENT = 128
"""Compilers turn an addition into an `or` where a variable's alignment allows, so that must hold in every frame."""


def passing_offsets(sizes: Iterable[int]) -> list[int]:
    """Where each result and argument lies in the callee's frame, and then where they end."""
    return list(accumulate((rounded_up(max(size, 1), _SLOT_ALIGNMENT) for size in sizes), initial=0))


class FrameLayout:
    def __init__(self, function: Function, body: Body) -> None:
        passed = () if function.is_kernel else function.results + function.parameters
        slots = {name: variable for name, variable in body.variables.items() if variable.space == "param"}
        slots = {variable.name: variable for variable in passed} | slots | body.call_slots
        *offsets, end = passing_offsets(variable.size for variable in slots.values())
        self.offsets = dict(zip(slots, offsets, strict=True))
        """Of a parameter that is a register: where it arrives, or leaves."""
        self.variables = {name: variable for name, variable in slots.items() if variable.space == "param"}
        own = {name: variable for name, variable in body.variables.items() if variable.space == "local"}
        self.first_local = end = rounded_up(end, max((variable.alignment for variable in own.values()), default=1))
        for name, variable in own.items():
            self.offsets[name] = rounded_up(end, variable.alignment)
            end = self.offsets[name] + variable.size
        self.variables |= own
        self.local_bytes = end - self.first_local
        self.size = rounded_up(end, _FRAME_ALIGNMENT)
        self.outgoing_bytes = 0
        """The most that any of its calls passes."""
