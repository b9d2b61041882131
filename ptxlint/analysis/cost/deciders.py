"""What makes a value differ between the lanes of a warp: their index, their data or an atomic.

A launch shows that lanes differ, and the code says why. The walk goes back through each operand that is not known to be
the same for a whole warp, with the conditions of the joins and loops on its way.
"""

from enum import Enum, auto

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.kernel import Launched
from ptxlint.ptx.opcodes import Kind

_MOST_FOLLOWED = 256


class Decider(Enum):
    """What makes the lanes of a warp disagree."""

    INDEX = auto()
    """The thread's index, or nothing at all."""
    SMOOTH = auto()
    """A floating-point function of the index, on which neighbours mostly agree."""
    DATA = auto()
    ATOMIC = auto()


def decider_of(launched: Launched, value: Value) -> Decider:
    lanes = launched.facts.lanes

    def differing_operands(value: Value) -> list[Value]:
        operands = () if value.opcode.kind is Kind.LOAD else lanes.inputs(value)
        return [operand for operand in operands if not lanes.of(operand).is_warp_uniform]

    if lanes.of(value).is_warp_uniform:
        return Decider.INDEX
    sources = list(walk([value], differing_operands, _MOST_FOLLOWED))
    if any(_is_set_by_other_threads(launched, source) for source in sources):
        return Decider.ATOMIC
    if any(source.opcode.kind is Kind.LOAD or source.op in ("call", "tex") for source in sources):
        return Decider.DATA
    return Decider.SMOOTH if any(source.opcode.is_float for source in sources) else Decider.INDEX


def _is_set_by_other_threads(launched: Launched, value: Value) -> bool:
    """Old code marks shared memory volatile only to keep the lanes of a warp in step."""
    accesses = launched.kernel.accesses_of.get(value, ())
    return any(it.kind is Kind.ATOMIC or (not it.is_plain and it.space != "shared") for it in accesses)
