"""What some code asks of a multiprocessor, and how long an H100 takes to serve it.

Time is in issue slots, of which a multiprocessor has four a cycle. Its schedulers, L1, L2 and DRAM work at once, but
never overlap perfectly. So their times are joined as the root of the sum of their squares: the busiest counts most,
and a saving on another is worth less. The time in which all warps wait is added. `docs/costs.md` has the evidence.
"""

from dataclasses import dataclass
from math import hypot

SLOTS_A_CYCLE = 4
_WAVEFRONT_SLOTS = SLOTS_A_CYCLE
_L2_SLOTS = SLOTS_A_CYCLE
"""L1 and shared memory serve one wavefront a cycle, and L2 one sector."""
DRAM_SLOTS = 11
"""A sector takes this long at a multiprocessor's part of 2.9 TB/s."""
_WAIT_SLOTS = 24
"""What other warps do not hide of one warp's wait. This one is fitted."""


@dataclass(frozen=True, slots=True)
class Demand:
    slots: float = 0
    """The issue slots of instructions, as `issue.py` counts them."""
    wavefronts: float = 0
    """The wavefronts of shared memory and of L1."""
    l2_sectors: float = 0
    """The sectors that L1 lacks, and all that are written."""
    dram_sectors: float = 0
    """The sectors that a block moves for the first time."""
    waits: float = 0
    """How often a warp waits at a barrier, or for loads that miss L1. The loads of one block of code wait together."""

    def __add__(self, other: "Demand") -> "Demand":
        return Demand(
            self.slots + other.slots,
            self.wavefronts + other.wavefronts,
            self.l2_sectors + other.l2_sectors,
            self.dram_sectors + other.dram_sectors,
            self.waits + other.waits,
        )

    def __mul__(self, factor: float) -> "Demand":
        return Demand(
            factor * self.slots,
            factor * self.wavefronts,
            factor * self.l2_sectors,
            factor * self.dram_sectors,
            factor * self.waits,
        )

    @property
    def time(self) -> float:
        return hypot(*self._busy_times) + _WAIT_SLOTS * self.waits

    def time_of(self, part: "Demand") -> float:
        """Returns the time that `part` has of this demand. Those of all its parts add up to `time`."""
        products = (whole * own for whole, own in zip(self._busy_times, part._busy_times, strict=True))
        return sum(products) / max(hypot(*self._busy_times), 1) + _WAIT_SLOTS * part.waits

    def time_without(self, part: "Demand") -> float:
        """Unlike `time_of`, this knows that another resource takes over once the busiest is relieved."""
        left = (max(whole - own, 0) for whole, own in zip(self._busy_times, part._busy_times, strict=True))
        return hypot(*left) + _WAIT_SLOTS * max(self.waits - part.waits, 0)

    @property
    def _busy_times(self) -> tuple[float, float, float, float]:
        return (
            self.slots,
            _WAVEFRONT_SLOTS * self.wavefronts,
            _L2_SLOTS * self.l2_sectors,
            DRAM_SLOTS * self.dram_sectors,
        )
