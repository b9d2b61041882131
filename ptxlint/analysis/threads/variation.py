"""Why a value differs between the threads of a block, and between which of them.

`uniformity` proves that threads agree, and a value that it cannot prove uniform may be so all the same. This is the
opposite bound: it names a reason to differ, or says that it has none. So a finding never rests on a failed proof.

    x[tid]                   data: each thread has its own
    route[tid / 32]          data: each warp has its own
    x[gid / width]           unknown: `width` may be the block's size

A reason is no proof: the data may happen to be equal. Nothing is followed through local memory or a call.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from ptxlint.analysis.ir.solver import Solver
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.threads.shuffles import gathered_classes, shuffle_sources
from ptxlint.analysis.threads.uniformity import Lanes
from ptxlint.analysis.threads.vectors import Vector
from ptxlint.ptx.integers import as_signed
from ptxlint.ptx.opcodes import Kind

_LONGEST_SLICE = 400
_ROUNDINGS = frozenset(("rni", "rzi", "rmi", "rpi"))


class Reason(IntEnum):
    """Of two that meet in one instruction, the later describes the result."""

    UNIFORM = 0
    UNKNOWN = 1
    INDEX = 2
    """The thread's index, perhaps with a value that is known only at run time."""
    DATA = 3
    ATOMIC = 4
    EXCHANGE = 5
    """The value went through a butterfly shuffle, which may be a full reduction and so cancel every other reason."""


class Variation(NamedTuple):
    reason: Reason
    classes: Vector
    """Threads of different classes have that reason to differ."""
    source: Value | None = None
    """The load or atomic, for those reasons."""

    @property
    def is_explained(self) -> bool:
        return Reason.INDEX <= self.reason <= Reason.ATOMIC


class Variations(Solver[Variation]):
    def __init__(self, lanes: Lanes) -> None:
        super().__init__(lanes.threads.budget)
        self._lanes, self._threads = lanes, lanes.threads
        self._uniform, self._unknown = (
            Variation(reason, lanes.threads.by_block) for reason in (Reason.UNIFORM, Reason.UNKNOWN)
        )

    def inputs(self, value: Value) -> Sequence[Value]:
        if self._has_known_differences(value):
            return ()
        is_join = value.op == "phi" and not value.block.is_header
        return value.args + self._lanes.code.gates.choosers(value) if is_join else self._lanes.inputs(value)

    def transfer(self, value: Value) -> Variation:
        fact = self._lanes.of(value)
        if fact.is_block_uniform:
            return self._uniform
        classes = self._lanes.math.classes(fact)
        if self._has_known_differences(value):
            return Variation(Reason.INDEX, classes)
        operands = [self.facts[source] for source in self.inputs(value) if source in self.facts]
        if value.op == "phi" and value in self.facts:
            operands.insert(0, self.facts[value])
        found = self._of_result(value, self._combined(operands))
        if not found.is_explained:
            return found if found.reason is Reason.EXCHANGE else self._unknown
        classes = self._threads.merge(found.classes, classes)
        return self._unknown if classes.is_constant and value.op != "phi" else found._replace(classes=classes)

    def block_registers(self, value: Value, *, past_remainders: bool = True) -> set[str]:
        """The registers that tell blocks apart, such as `%ctaid.x`, from which `value` is computed."""

        def sources(source: Value) -> Sequence[Value]:
            is_on_chip = source.opcode.kind is Kind.LOAD and self._lanes.pointers.space_of(source) != "global"
            return () if is_on_chip or (source.op == "rem" and not past_remainders) else self._lanes.inputs(source)

        names = {source.name for source in walk([value], sources, _LONGEST_SLICE) if source.op == "special"}
        return {name for name in names if name.startswith(("%ctaid", "%clusterid", "%cluster_cta"))}

    def _has_known_differences(self, value: Value) -> bool:
        unknown = self._lanes.of(value).unknown
        return unknown is None or unknown.is_constant

    def _combined(self, operands: list[Variation]) -> Variation:
        strongest = max(operands, key=lambda operand: operand.reason, default=self._unknown)
        classes = self._threads.by_block
        for operand in operands:
            classes = self._threads.meet(classes, operand.classes)
        return strongest._replace(classes=classes)

    def _of_result(self, value: Value, operands: Variation) -> Variation:
        op, kind = value.op, value.opcode.kind
        if op in ("phi", "exit", "pack", "unpack", "coordinates", "selp"):
            return operands
        if op == "part":
            return self._unknown if value.args[0].op in ("shfl", "elect") else operands
        if kind is Kind.ATOMIC:
            return Variation(Reason.ATOMIC, self._threads.by_thread, value)
        if kind is Kind.LOAD or op in ("tex", "tld4"):
            is_common = op in ("tex", "tld4") or self._lanes.pointers.space_of(value) in ("global", "shared", "const")
            return (
                Variation(Reason.DATA, operands.classes, value)
                if operands.is_explained and is_common
                else self._unknown
            )
        if op == "shfl" and "bfly" in value.opcode.qualifiers:
            return Variation(Reason.EXCHANGE, self._threads.by_block)
        if op == "shfl" and "idx" in value.opcode.qualifiers:
            operands = self._after_broadcast(value, operands)
        if kind is Kind.COLLECTIVE:
            return self._unknown if operands.reason is Reason.INDEX else operands
        if kind is not Kind.PURE or (operands.reason is Reason.INDEX and self._may_cancel_index(value)):
            return self._unknown
        if op == "setp" and operands.reason is Reason.DATA and self._compares_index(value):
            return operands._replace(reason=Reason.INDEX, source=None)
        return operands

    def _after_broadcast(self, shuffle: Value, operands: Variation) -> Variation:
        """Lanes differ as those that they ask for do, and agree if they have no reason to ask for different ones."""
        lanes, threads, lane = self._lanes, self._threads, self.facts[shuffle.args[1]]
        if sources := shuffle_sources(lanes.math, shuffle, lanes.of(shuffle.args[1]), lanes.of(shuffle.args[2])):
            return operands._replace(classes=threads.memoised(gathered_classes, operands.classes, sources))
        if lanes.of(shuffle.args[1]).is_warp_uniform:
            return operands
        askers = threads.meet(threads.by_warp, lane.classes) if lane.is_explained else threads.by_warp
        return operands._replace(classes=threads.merge(operands.classes, askers))

    def _compares_index(self, test: Value) -> bool:
        """As `start[warp] + lane < end[warp]` does: the loaded numbers only place the bound."""
        sides = [self._lanes.of(side) for side in test.args]
        return all(side.has_known_spread for side in sides) and not all(side.is_warp_uniform for side in sides)

    def _may_cancel_index(self, value: Value) -> bool:
        """Whether the operation can give neighbouring threads one result, as `gid / width` and `gid - lane` do."""
        op, code, last = value.op, value.opcode, value.args[-1]
        if op == "cvt":
            return not code.qualifiers.isdisjoint(_ROUNDINGS)
        if code.is_float or code.bits == 1:
            return False
        if op == "setp" and last.op == "const":
            # Such as the test for the least integer, which Numba makes before it divides.
            span = self._lanes.ranges.integer(value.args[0], value.block, code.bits)
            is_ordered_alike = code.is_signed or span.low >= 0 or code.comparison in ("eq", "ne")
            return is_ordered_alike and not span.low <= as_signed(last.number, code.bits) <= span.high
        if op == "sub" and all(self.facts[side].reason is not Reason.UNIFORM for side in value.args):
            is_remainder = last.op == "mul" and last.args[1].op == "const" and not self.facts[last].is_explained
            return not is_remainder
        if op in ("rem", "and", "or", "xor"):
            # A floor division tests the sign of `index ^ divisor`, which is the same in every thread.
            return last.op != "const" or (op == "and" and not last.number & 1)
        return op in ("div", "shr", "bfe", "shf", "prmt", "clz", "bfind") or "hi" in code.qualifiers
