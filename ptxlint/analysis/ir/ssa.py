"""Builds SSA form over the graph: see `values` for what comes out.

Most registers are written once and need only a dictionary. For the others, the iterated dominance frontier says where a
phi may stand, and one is made only when a read reaches it.
"""

from collections import defaultdict
from collections.abc import Collection

from ptxlint.analysis.ir.budget import Budget
from ptxlint.analysis.ir.graph import Block, Graph, Loop
from ptxlint.analysis.ir.values import Op, Value
from ptxlint.ptx.constants import bits_of_real
from ptxlint.ptx.model import Address, Displaced, Group, Instruction, Negated, Operand, Pair, Real
from ptxlint.ptx.opcodes import Opcode, opcode
from ptxlint.ptx.operands import special_register

_BLOCK_SPAN = 1 << 24
"""Values are ordered by block, then by their place in it."""
_NOT, _SELECT, _ADD = opcode("not.pred"), opcode("selp"), opcode("add.s64")
_COMBINATIONS: tuple[Op, ...] = ("and", "or", "xor")


class Ssa:
    """Fills each block's `values` and `condition`."""

    def __init__(self, graph: Graph, variables: Collection[str], parameters: Collection[str], budget: Budget) -> None:
        self.graph = graph
        self.values: list[Value] = []
        """Every block's values, in order."""
        self.specials: dict[str, Value] = {}
        self._variables = variables
        self._parameters = parameters
        self._budget = budget
        self._entry = self._block = graph.blocks[0]
        self._order = 0
        self._undefined = Value("undefined", [], self._entry)
        self._constants: dict[int, Value] = {}
        self._loaded_parameters: dict[tuple[str, int, str], Value] = {}
        self._exits: dict[tuple[Value, Loop], Value] = {}
        self._single: dict[str, Value] = {}
        self._latest: dict[Block, dict[str, Value]] = {block: {} for block in graph.blocks}
        self._unfilled: list[tuple[Value, str]] = []
        self._written, self._rewritten, self._phi_names = _place_phis(graph, budget)
        for block in graph.blocks:
            self._translate(block)
        while self._unfilled:
            phi, name = self._unfilled.pop()
            phi.args = [self.seen_from(phi.block, self._look_up(name, source)) for source in phi.block.predecessors]
            phi.block.values.append(phi)
        for block in graph.blocks:
            if block in self._phi_names:
                block.values.sort(key=lambda value: value.order)
            self.values += block.values

    @property
    def parameters(self) -> Collection[Value]:
        """One for each place in a parameter, and each type, that the kernel loads."""
        return self._loaded_parameters.values()

    def seen_from(self, block: Block, value: Value) -> Value:
        """`value`, wrapped in an `exit` for each loop that holds it but not `block`."""
        loop = value.block.loop if value.loop is None else value.loop.parent
        while loop is not None and block not in loop:
            wrapped = self._exits.get((value, loop))
            if wrapped is None:
                last = loop.blocks[-1]
                wrapped = Value("exit", [value], value.block, (last.index + 1) * _BLOCK_SPAN - loop.depth)
                wrapped.loop, wrapped.instruction = loop, value.instruction
                self._exits[value, loop] = wrapped
            value, loop = wrapped, loop.parent
        return value

    def _translate(self, block: Block) -> None:
        self._block, self._order = block, block.index * _BLOCK_SPAN
        self._budget.spend(2 * len(block.instructions) + 1)
        for instruction in block.instructions:
            self._instruction(instruction)
        if block.branch is not None:
            guard = block.branch.guard
            if isinstance(guard, Negated):
                block.successors.reverse()
            block.condition = self._read(guard.name if isinstance(guard, Negated) else guard or "")

    def _instruction(self, instruction: Instruction) -> None:
        code, operands = instruction.opcode, instruction.operands
        target = operands[0] if code.writes and operands and type(operands[0]) is not Address else None
        args: list[Value] = []
        addresses: tuple[tuple[int, int], ...] = ()
        for operand in operands if target is None else operands[1:]:
            if type(operand) is str:
                args.append(self._read(operand))
            elif type(operand) is int:
                args.append(self._constants.get(operand) or self._constant(operand))
            elif type(operand) is Address and not operand.coordinates:
                addresses += ((len(args), operand.offset),)
                args.append(self._read(operand.base) if operand.base else self._constant(0))
            else:
                self._read_compound(operand, instruction, args)
        guard = None if instruction.guard is None else self._read_guard(instruction)
        op: Op = code.name
        if len(args) not in code.arity:
            op, code = "unknown", opcode("malformed")
        elif op == "mov":
            if len(args) == 1 and type(target) is str:
                return self._write(target, args[0], guard, instruction)
            op = self._move(args, target)
        elif op == "setp" and (len(args) > 2 or type(target) is Pair):
            return self._combined_comparison(instruction, args, guard)
        elif op == "ld" and code.space == "param" and args[0].op == "symbol" and args[0].name in self._parameters:
            return self._load_parameter(instruction, args[0].name, addresses[0][1] if addresses else 0, guard)
        value = self._emit(op, args, code, instruction)
        value.addresses, value.guard = addresses, guard
        if op == "call":
            value.name = str(operands[1])
        if type(target) is str:
            self._write(target, value, guard, instruction)
        elif target is not None:
            self._write_results(target, value, guard, instruction)
        return None

    @staticmethod
    def _move(args: list[Value], target: Operand | None) -> Op:
        if type(target) is not Group:
            return "pack"
        return "unpack" if len(args) == 1 else "unknown"

    def _emit(self, op: Op, args: list[Value], code: Opcode, instruction: Instruction) -> Value:
        self._order += 1
        value = Value(op, args, self._block, self._order, code, instruction)
        self._block.values.append(value)
        return value

    def _combined_comparison(self, instruction: Instruction, args: list[Value], guard: Value | None) -> None:
        code, target = instruction.opcode, instruction.operands[0]
        combination = next((name for name in _COMBINATIONS if name in code.qualifiers), None)
        comparison = self._emit("setp", args[:2], code, instruction)
        results = [(target.first if isinstance(target, Pair) else target, comparison)]
        if isinstance(target, Pair):
            results.append((target.second, self._emit("not", [comparison], _NOT, instruction)))
        for name, value in results:
            if combination and len(args) > 2:
                value = self._emit(combination, [value, args[2]], opcode(f"{combination}.pred"), instruction)
            self._write(str(name), value, guard, instruction)

    def _load_parameter(self, instruction: Instruction, name: str, offset: int, guard: Value | None) -> None:
        code, target = instruction.opcode, instruction.operands[0]
        for index, register in enumerate(target.items if isinstance(target, Group) else (target,)):
            key = name, offset + index * code.bits // 8, code.type
            if key not in self._loaded_parameters:
                value = self._loaded_parameters[key] = Value("param", [], self._entry, code=code)
                value.name, value.number = key[:2]
            self._write(str(register), self._loaded_parameters[key], guard, instruction)

    def _write_results(self, target: Operand, value: Value, guard: Value | None, instruction: Instruction) -> None:
        names = _destinations(target)
        if len(names) == 1 or (isinstance(target, Pair) and isinstance(target.first, str)):
            if value.op == "unpack":
                value.op = "pack"
            self._write(names[0], value, guard, instruction)
            parts = list(enumerate(names))[1:]
        else:
            parts = list(enumerate(names))
        for index, name in parts:
            part = self._emit("part", [value], value.opcode, instruction)
            part.number = index
            self._write(name, part, guard, instruction)

    def _write(self, name: str, value: Value, guard: Value | None, instruction: Instruction) -> None:
        if "." in name:
            name = name.partition(".")[0]
            value = self._emit("unknown", [], _SELECT, instruction)
        if name not in self._rewritten:
            self._single[name] = value
            return
        if guard is not None and (old := self._read(name)) is not self._undefined:
            value = self._emit("selp", [value, old, guard], _SELECT, instruction)
        self._latest[self._block][name] = value

    def _read_guard(self, instruction: Instruction) -> Value:
        guard = instruction.guard
        if isinstance(guard, Negated):
            return self._emit("not", [self._read(guard.name)], _NOT, instruction)
        return self._read(str(guard))

    def _read_compound(self, operand: Operand, instruction: Instruction, args: list[Value]) -> None:
        match operand:
            case str():
                args.append(self._read(operand))
            case int():
                args.append(self._constant(operand))
            case Real():
                args.append(self._constant(bits_of_real(operand, instruction.opcode.type)))
            case Negated(name):
                args.append(self._emit("not", [self._read(name)], _NOT, instruction))
            case Displaced(name, offset):
                args.append(self._emit("add", [self._read(name), self._constant(offset)], _ADD, instruction))
            case Group(items):
                for item in items:
                    self._read_compound(item, instruction, args)
            case Address(base, _, coordinates):
                parts = [self._read(base)] if base else []
                for coordinate in coordinates:
                    self._read_compound(coordinate, instruction, parts)
                args.append(self._emit("coordinates", parts, opcode("tex"), instruction))
            case _:
                args.append(self._emit("unknown", [], _SELECT, instruction))

    def _constant(self, number: int) -> Value:
        if number not in self._constants:
            self._constants[number] = Value("const", [], self._entry)
            self._constants[number].number = number
        return self._constants[number]

    def _read(self, name: str) -> Value:
        value = self._single.get(name)
        if value is None:
            value = self._look_up(name, self._block) if name in self._rewritten else self._unwritten(name)
        loop = value.block.loop
        return value if loop is None or loop is self._block.loop else self.seen_from(self._block, value)

    def _unwritten(self, name: str) -> Value:
        register, _, field = name.partition(".")
        if register not in self._written and (plain := special_register(name)):
            value = self.specials.setdefault(plain, Value("special", [], self._entry))
            value.name = plain
        elif name in self._variables or name in self._parameters:
            value = Value("symbol", [], self._entry)
            value.name = name
        else:
            # A field of a vector register, a slot of an opaque call, or a register that only a later iteration has.
            known_to_be_unwritten = name.startswith("%") and register not in self._written and not field
            return self._undefined if known_to_be_unwritten else Value("unknown", [], self._entry)
        self._single[name] = value
        return value

    def _look_up(self, name: str, start: Block) -> Value:
        """The value of a rewritten register at the end of `start`, or at the present point if that is within it."""
        walked = []
        block: Block | None = start
        value = self._undefined
        while block is not None:
            if found := self._latest[block].get(name):
                value = found
                break
            walked.append(block)
            if name in self._phi_names.get(block, ()):
                value = Value("phi", [], block, block.index * _BLOCK_SPAN)
                self._unfilled.append((value, name))
                self._budget.spend(len(block.predecessors))
                break
            block = block.dominator
        self._budget.spend(len(walked) // 4)
        for passed in walked[::-8]:
            self._latest[passed][name] = value
        return value


def _destinations(target: Operand) -> list[str]:
    if isinstance(target, Group):
        return [str(item) for item in target.items]
    if isinstance(target, Pair):
        return _destinations(target.first) + _destinations(target.second)
    return [str(target)]


def _place_phis(graph: Graph, budget: Budget) -> tuple[Collection[str], set[str], dict[Block, set[str]]]:
    """The registers that are written, those that may have several values, and where each of those may need a phi."""
    writers: dict[str, Block] = {}
    rewritten: dict[str, set[Block]] = defaultdict(set)
    for block in graph.blocks:
        for instruction in block.instructions:
            code = instruction.opcode
            if not code.writes or not instruction.operands:
                continue
            target = instruction.operands[0]
            # A lone copy in a loop may be what is left of a phi whose first value was undefined.
            is_partial = instruction.guard is not None or (block.loop is not None and code.name == "mov")
            for name in (target,) if type(target) is str else _destinations(target):
                if "." in name:
                    name = name.partition(".")[0]
                if is_partial or name in writers:
                    rewritten[name].update((block, writers.get(name, block)))
                writers[name] = block
    frontiers = _dominance_frontiers(graph, budget)
    phi_names: dict[Block, set[str]] = defaultdict(set)
    for name, blocks in rewritten.items():
        pending = list(blocks)
        while pending:
            frontier = frontiers.get(pending.pop(), ())
            budget.spend(len(frontier))
            for join in frontier:
                if name not in phi_names[join]:
                    phi_names[join].add(name)
                    pending.append(join)
    return writers.keys(), set(rewritten), phi_names


def _dominance_frontiers(graph: Graph, budget: Budget) -> dict[Block, list[Block]]:
    frontiers: dict[Block, list[Block]] = defaultdict(list)
    for join in graph.blocks:
        if len(join.predecessors) < 2:
            continue
        for source in join.predecessors:
            runner: Block | None = source
            while runner is not None and runner is not join.dominator and frontiers[runner][-1:] != [join]:
                frontiers[runner].append(join)
                runner = runner.dominator
                budget.spend(1)
    return frontiers
