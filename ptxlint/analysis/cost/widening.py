"""What a kernel would save if the narrow accesses of some elements were wide ones.

A wide access asks for what one narrow access does. L1 has served the repeated loads, so only a store saves sectors of
L2, and nothing changes in DRAM: a kernel that only streams gains little.
"""

from collections.abc import Sequence
from functools import cached_property

from ptxlint.analysis.cost.demand import Demand
from ptxlint.analysis.cost.paths import Paths
from ptxlint.analysis.cost.work import Work
from ptxlint.analysis.kernel import Launched
from ptxlint.analysis.patterns.elements.element import SplitElement
from ptxlint.ptx.opcodes import Kind

_BROADCAST_BYTES = 8
"""What one wavefront can give to all lanes."""


class Widening:
    """One edit, which widens all of `elements`."""

    def __init__(self, launched: Launched, elements: Sequence[SplitElement]) -> None:
        self._launched = launched
        self._elements = elements

    def share(self, element: SplitElement, work: Work) -> float:
        """Returns the element's part of the share of the time that the edit saves."""
        return self._scale * work.share_of(self._removed(element, work))

    @cached_property
    def _scale(self) -> float:
        work = self._launched.once(Work)
        removed = sum((self._removed(element, work) for element in self._elements), Demand())
        return work.saved_fraction(removed)

    def _removed(self, element: SplitElement, work: Work) -> Demand:
        first = element.fields[0]
        requests = sum(work.runs(field.value.block) for field in element.fields)
        traffic = sum(map(work.traffic, element.fields), Demand())
        if self._launched.once(Paths).to(first.base).load is not None:
            # Invented data scatters a gather. Real data may pick from a few elements, so only that much counts.
            traffic = Demand(wavefronts=min(traffic.wavefronts, requests), l2_sectors=min(traffic.l2_sectors, requests))
        kept = element.wide_count / element.narrow_count
        wide_wavefronts = kept * max(traffic.wavefronts, requests * element.wide_bytes / _BROADCAST_BYTES)
        # Each byte of a record also takes an instruction that joins it to its number, or extracts it.
        slots_each = 1 if element.record is None else 2
        return Demand(
            slots=(1 - kept) * requests * slots_each,
            wavefronts=max(traffic.wavefronts - wide_wavefronts, 0),
            l2_sectors=(1 - kept) * traffic.l2_sectors if first.kind is Kind.STORE else 0,
        )
