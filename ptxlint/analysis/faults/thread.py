"""What one thread of a launch computes from its indices and the launch's arguments alone."""

from functools import cached_property

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value, inside
from ptxlint.analysis.ir.walk import walk
from ptxlint.analysis.run import Run
from ptxlint.core.block import index_of
from ptxlint.core.gpu import WARP_SIZE
from ptxlint.ptx.integers import semantics

_DEEPEST = 48


class Thread:
    def __init__(self, run: Run, block: int, thread: int, knows_invented_arguments: bool) -> None:
        self._run = run
        self._knows_invented_arguments = knows_invented_arguments
        self._numbers: dict[Value, int | None] = {}
        launch = run.launch
        registers = {
            "%tid": index_of(thread, launch.block),
            "%ctaid": index_of(block, launch.grid),
            "%ntid": launch.block,
            "%nctaid": launch.grid,
        }
        self._specials = {
            f"{name}.{axis}": number for name, own in registers.items() for axis, number in zip("xyz", own, strict=True)
        }
        self._specials["%laneid"] = thread % WARP_SIZE

    def outcome(self, condition: Value) -> bool | None:
        """None where data or a loop has a say."""
        number = self.number(condition)
        return None if number is None else bool(number & 1)

    def number(self, value: Value) -> int | None:
        """None where data or a loop has a say."""
        return self._number(value, _DEEPEST)

    def may_run(self, block: Block) -> bool:
        return block in self._blocks

    def may_go(self, source: Block, target: Block) -> bool:
        return self.may_run(source) and target in self._successors(source)

    @cached_property
    def _blocks(self) -> set[Block]:
        return set(walk(self._run.kernel.graph.blocks[:1], self._successors))

    def _successors(self, block: Block) -> list[Block]:
        outcome = None if block.condition is None else self.outcome(block.condition)
        return block.successors if outcome is None else [block.successors[not outcome]]

    def _number(self, value: Value, depth: int) -> int | None:
        value = inside(value)
        if value not in self._numbers:
            self._numbers[value] = self._computed(value, depth) if depth else None
        return self._numbers[value]

    def _computed(self, value: Value, depth: int) -> int | None:
        if value.op == "const":
            return value.number
        if value.op == "special":
            return self._specials.get(value.name)
        if value.op == "param":
            if not (self._knows_invented_arguments or self._run.is_given(value)):
                return None
            bits = self._run.parameter_bytes.get(value.name, b"")[value.number :][: value.opcode.bits // 8]
            return int.from_bytes(bits, "little", signed=value.opcode.is_signed) if bits else None
        if value.op == "selp":
            choice = self._number(value.args[2], depth - 1)
            return None if choice is None else self._number(value.args[not choice & 1], depth - 1)
        operation = semantics(value.opcode) if value.op == value.opcode.name else None
        if operation is None:
            return None
        known = []
        for argument in value.args:
            if (number := self._number(argument, depth - 1)) is not None:
                known.append(number)
            elif value.opcode.type != "pred":
                return None
        return operation.evaluate(known) if len(known) == len(value.args) else _decided_by_one(value, known)


class StartingThread(Thread):
    """A thread in the first iteration of each loop."""

    def _computed(self, value: Value, depth: int) -> int | None:
        if value.op != "phi":
            return super()._computed(value, depth)
        source = value.block.predecessors[0] if value.is_loop_phi else self._way_into(value.block, depth - 1)
        return None if source is None else self._number(value.args[value.block.predecessors.index(source)], depth - 1)

    def _way_into(self, join: Block, depth: int) -> Block | None:
        """Returns the predecessor that the thread comes from, unless data or a loop lies on the way."""
        block = join.dominator
        while block is not None and block.loop is join.loop and block.successors:
            outcome = 1 if block.condition is None else self._number(block.condition, depth)
            if outcome is None:
                return None
            following = block.successors[not outcome & 1]
            if following is join:
                return block
            block = following if following.index > block.index else None
        return None


def _decided_by_one(value: Value, known: list[int]) -> int | None:
    """One false operand settles an `and` of predicates, and one true operand an `or`."""
    if value.op not in ("and", "or") or not known:
        return None
    return known[0] if known[0] & 1 == (value.op == "or") else None
