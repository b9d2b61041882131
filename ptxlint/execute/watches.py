"""Picks the instructions whose operands the executor should look at, for a fault that no single instruction shows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ptxlint.ptx.model import Address, Instruction, Operand, Real

Watch = tuple[str, tuple[Operand, ...]]
"""The opcode and the operands of a step that goes before the instruction."""

_CARRY_AN_INDEX = frozenset(("add", "sub", "mul", "mad", "shl", "shr", "div", "cvt", "mov", "selp", "min", "max"))
"""A mask or a remainder is not among them: what wraps before one is a hash."""
_MAY_WRAP = frozenset(("add.s32", "sub.s32", "mul.lo.s32", "mad.lo.s32", "shl.b32"))


def find_watches(instructions: Sequence[Instruction]) -> dict[Instruction, Watch]:
    return dict(_indices(instructions)) | dict(_powers(instructions))


def _indices(instructions: Sequence[Instruction]) -> Iterator[tuple[Instruction, Watch]]:
    """The 32-bit arithmetic that some global address is computed from."""
    writers: dict[Operand, list[Instruction]] = defaultdict(list)
    wanted: list[Operand] = []
    for instruction in instructions:
        code, operands = instruction.opcode, instruction.operands
        if any(effect.space in (None, "global") for effect in code.effects):
            wanted += (operand.base for operand in operands if isinstance(operand, Address) and operand.base)
        elif code.name in _CARRY_AN_INDEX and not code.is_float and operands:
            writers[operands[0]].append(instruction)
    while wanted:
        for writer in writers.pop(wanted.pop(), ()):
            sources = writer.operands[1:]
            wanted += sources
            if writer.opcode.text in _MAY_WRAP:
                yield writer, (f"watch.{writer.opcode.name}", (*sources, 0)[:3])


def _powers(instructions: Sequence[Instruction]) -> Iterator[tuple[Instruction, Watch]]:
    """The product in `ex2.approx(lg2.approx(x) * y)`. A square has a sum in its place."""
    latest: dict[Operand, Instruction] = {}
    for instruction in instructions:
        code, operands = instruction.opcode, instruction.operands
        if code.type != "f32" or len(operands) < 2:
            continue
        product = latest.get(operands[1]) if code.name == "ex2" else None
        if product is not None and len(product.operands) == 3:
            _, left, right = product.operands
            for factor, other in ((left, right), (right, left)):
                logarithm = latest.get(factor)
                if logarithm is None or logarithm.opcode.name != "lg2":
                    continue
                if product.opcode.name == "mul":
                    yield product, ("watch.pow.f32", (logarithm.operands[1], other))
                elif product.opcode.name == "add" and left == right:
                    yield product, ("watch.pow.f32", (logarithm.operands[1], Real(2.0)))
        latest[operands[0]] = instruction
