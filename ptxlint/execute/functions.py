"""Translates one function's body to flat steps, in the order that the executor needs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise, zip_longest

from ptxlint.execute.calls import Calls, read_call
from ptxlint.execute.names import GROUP_SCRATCH, SPECIAL, Names, Unsupported
from ptxlint.execute.order import order_blocks
from ptxlint.execute.results import Site
from ptxlint.execute.steps import SINK, UNSUPPORTED, Slot, Step
from ptxlint.execute.symbols import Symbols
from ptxlint.execute.watches import find_watches
from ptxlint.execute.wire import Constant
from ptxlint.ptx.body import quoted, syntax_error
from ptxlint.ptx.model import Address, Instruction, Negated, Operand, Variable
from ptxlint.ptx.opcodes import Kind, Opcode

_ALL_LANES = Constant(0xFFFFFFFF)


class FlatFunction:
    def __init__(
        self, symbols: Symbols, number: int, sites: list[Site], place: Callable[[object, Variable], Constant]
    ) -> None:
        """Adds a Site to `sites` for each instruction. Raises InputError."""
        self._module, self._function = symbols.functions[number]
        self._module_name = symbols.modules[self._module].name
        self._body = self._function.read_body()
        self._sites = sites
        self.names = Names(symbols, self._module, self._function, self._body, place)
        self._calls = Calls(symbols, self.names)
        self._watches = find_watches(self._body.instructions)
        self.calls_indirectly = False
        try:
            self._refuse_registers_of_a_kernel()
            self.blocks = self._translate()
        except Unsupported as error:
            cause = f"{quoted(str(error))} cannot be a parameter of {quoted(self._function.name)}"
            raise syntax_error(self._module_name, self._function.line, cause) from None

    def _refuse_registers_of_a_kernel(self) -> None:
        for formal in self._function.results + self._function.parameters:
            if self._function.is_kernel and formal.space == "reg":
                raise Unsupported(f".reg {formal.name}")

    def _translate(self) -> list[list[Step]]:
        instructions = self._body.instructions
        ends = (index + 1 for index, instruction in enumerate(instructions) if instruction.opcode.kind is Kind.CONTROL)
        starts = sorted({0, *self._body.labels.values(), *ends, len(instructions)})
        # Block 0 receives the parameters, and the last one returns.
        stretches = [[], *(instructions[start:end] for start, end in pairwise(starts)), []]
        numbers = {start: number for number, start in enumerate(starts, 1)}
        successors = [self._successors(stretch, number, numbers) for number, stretch in enumerate(stretches)]
        successors[-1] = []
        order = order_blocks(successors)
        self._enter_site(self._function.line, "entry")
        blocks: list[list[Step]] = []
        jumps: list[tuple[Step, list[int]]] = []
        for number, following in zip_longest(order, order[1:]):
            self.names.steps = []
            if number == 0:
                self._emit(self._calls.receive(self._function.parameters))
            elif number == len(stretches) - 1:
                self._emit([*self._calls.hand_back(self._function.results), Step("ret", [], self.names.site)])
            stretch = stretches[number] if number < len(stretches) else []
            for instruction in stretch:
                self._instruction(instruction)
            jumps += self._end_block(stretch, successors[number], following)
            blocks.append(self.names.steps)
        self._resolve(jumps, order, blocks)
        return blocks

    def _successors(self, stretch: Sequence[Instruction], number: int, numbers: dict[int, int]) -> list[int]:
        """The targets of its jump, then the block that it may fall into."""
        if not stretch or stretch[-1].opcode.kind is not Kind.CONTROL:
            return [number + 1]
        last = stretch[-1]
        labels: Sequence[object] = ()
        if last.opcode.name == "bra":
            labels = last.operands[:1] or [""]
        elif last.opcode.name == "brx":
            labels = self._body.jump_tables.get(str(last.operands[-1] if last.operands else "")) or [""]
        for label in labels:
            if label not in self._body.labels:
                raise syntax_error(self._module_name, last.line, f"there is no label {quoted(str(label))}")
        targets = [numbers[self._body.labels[str(label)]] for label in labels]
        return targets if last.guard is None else [*targets, number + 1]

    def _end_block(
        self, stretch: Sequence[Instruction], successors: list[int], following: int | None
    ) -> Iterator[tuple[Step, list[int]]]:
        """Adds a jump where the next block is not the one to fall into. Yields each jump with its targets."""
        steps, last = self.names.steps, stretch[-1] if stretch else None
        is_control = last is not None and last.opcode.kind is Kind.CONTROL
        falls = bool(successors) and (last is None or not is_control or last.guard is not None)
        if is_control and (targets := successors[: -1 if falls else None]):
            yield steps[-1], targets
        if falls and successors[-1] != following:
            steps.append(Step("bra", [], self.names.site))
            yield steps[-1], successors[-1:]
        elif following is None:
            steps.append(Step("exit", [], self.names.site))

    @staticmethod
    def _resolve(jumps: list[tuple[Step, list[int]]], order: list[int], blocks: list[list[Step]]) -> None:
        positions, position = {}, 0
        for number, steps in zip(order, blocks, strict=True):
            positions[number] = position
            position += len(steps)
        for step, targets in jumps:
            if step.opcode == "brx":
                step.add_operand([Constant(positions[target]) for target in targets])
            else:
                step.target = positions[targets[0]]

    def _enter_site(self, line: int, opcode: str, guard: Operand | None = None) -> None:
        self.names.site = len(self._sites)
        self._sites.append(Site(self._module, self._function.name, line, opcode, guard))

    def _instruction(self, instruction: Instruction) -> None:
        self._enter_site(instruction.line, instruction.opcode.text, instruction.guard)
        guard, slot = instruction.guard, None
        try:
            if guard is None and instruction not in self._watches and (step := self._plain_step(instruction)):
                self.names.steps.append(step)
                return
            slot = self.names.named(guard.name if isinstance(guard, Negated) else guard) if guard else None
            self._emit(self._steps(instruction), slot, isinstance(guard, Negated))
        except Unsupported as error:
            self._emit(
                [Step(f"{UNSUPPORTED}{error}", [], self.names.site, is_counted=True)], slot, isinstance(guard, Negated)
            )

    def _plain_step(self, instruction: Instruction) -> Step | None:
        """Most instructions compute one register from registers and numbers, and this is the short way for those."""
        code, operands = instruction.opcode, instruction.operands
        if not _is_plain(code) or not operands or type(operands[0]) is not str:
            return None
        slots: list[Sequence[Slot]] = []
        for operand in operands:
            if type(operand) is int:
                slots.append(_number(operand))
            elif type(operand) is str and self.names.is_scalar_register(operand):
                slots.append((operand,))
            else:
                return None
        return Step(code.text, slots, self.names.site, results=1, is_counted=True)

    def _emit(self, steps: Iterable[Step], guard: Slot | None = None, is_negated: bool = False) -> None:
        for step in steps:
            step.guard, step.is_negated = guard, is_negated
            self.names.steps.append(step)

    def _steps(self, instruction: Instruction) -> Iterator[Step]:
        code, names = instruction.opcode, self.names
        if watch := self._watches.get(instruction):
            yield Step(watch[0], [[names.scalar(operand, code)] for operand in watch[1]], names.site)
        if code.kind is Kind.CALL:
            call = read_call(instruction)
            self.calls_indirectly |= call.is_indirect
            yield from self._calls.call(call)
        elif code.kind is Kind.CONTROL:
            if code.name == "ret":
                yield from self._calls.hand_back(self._function.results)
            index = [[names.scalar(instruction.operands[0], code)]] if code.name == "brx" else []
            yield Step(code.name, index, names.site, is_counted=True)
        elif code.name == "mov":
            yield from self._moves(instruction)
        else:
            yield self._step(instruction)

    def _moves(self, instruction: Instruction) -> Iterator[Step]:
        code, names = instruction.opcode, self.names
        match instruction.operands:
            case (str(result), str(source)) if code.vector == 1 and _is_computed(source):
                yield Step(f"special.{source[1:]}", [[names.named(result)]], names.site, results=1, is_counted=True)
            case (result, source) if code.vector > 1:
                values = [names.computed("mov.b64", slot) for slot in names.slots(source, code)]
                for position, (item, value) in enumerate(zip(names.slots(result, code), values, strict=False)):
                    yield Step("mov.b64", [[item], [value]], names.site, results=1, is_counted=position == 0)
            case _:
                yield self._step(instruction)

    def _step(self, instruction: Instruction) -> Step:
        code, text, given = instruction.opcode, instruction.opcode.text, instruction.operands
        if text.startswith("v") and code.kind is Kind.PURE:
            text, given = _without_selectors(text, given)
        operands = [self.names.slots(operand, code) for operand in given]
        results = operands[0] if code.writes and operands and not isinstance(given[0], Address) else []
        if not all(isinstance(slot, str) for slot in results):
            raise Unsupported(text)
        if code.name in ("shfl", "match", "elect") and len(results) == 1:
            results.append(SINK)
        if code.name in ("shfl", "vote") and "sync" not in code.qualifiers:
            operands.append([_ALL_LANES])
        if text.startswith("cp.async") and len(given) > 3 and given[3] in self._predicates:
            text += ".pred"
        return Step(text, operands, self.names.site, results=len(results), is_counted=True)

    @cached_property
    def _predicates(self) -> set[Operand]:
        """The same operand of `cp.async` may be a size or a predicate, and registers' types are not kept."""
        return {
            instruction.operands[0]
            for instruction in self._body.instructions
            if instruction.opcode.result_type == "pred" and instruction.operands
        }


@lru_cache(maxsize=1 << 12)
def _is_plain(code: Opcode) -> bool:
    return code.kind is Kind.PURE and code.vector == 1 and code.bits != 128 and not code.text.startswith("v")


@lru_cache(maxsize=1 << 12)
def _number(number: int) -> tuple[Constant]:
    return (Constant(number),)


def _without_selectors(text: str, operands: Sequence[Operand]) -> tuple[str, tuple[Operand, ...]]:
    """Moves a video instruction's signs and selectors into its qualifiers."""
    plain = []
    for position, operand in enumerate(operands):
        if isinstance(operand, Negated):
            text, operand = f"{text}.{position}=-", operand.name
        if isinstance(operand, str) and "." in operand:
            operand, _, selector = operand.partition(".")
            text += f".{position}={selector}"
        plain.append(operand)
    return text, tuple(plain)


def _is_computed(name: str) -> bool:
    """True of a special register, unless it stands for an address that is fixed by translation."""
    return bool(SPECIAL.fullmatch(name)) and name != GROUP_SCRATCH.name
