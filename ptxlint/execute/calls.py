"""Translates calls, and the entry and the returns of a function whose parameters are registers. See `frames.py`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptxlint.execute.frames import passing_offsets
from ptxlint.execute.names import Names, Unsupported
from ptxlint.execute.steps import SINK, Slot, Step
from ptxlint.execute.symbols import Symbols
from ptxlint.execute.wire import Base, Constant
from ptxlint.ptx.model import Group, Instruction, Operand, Variable
from ptxlint.ptx.opcodes import opcode, type_bits

_REGISTER_BYTES = 8
_BUILTINS = frozenset(("vprintf", "__assertfail", "malloc", "free"))
_GRID_HANDLE, _GRID_SYNC = "cudaCGGetIntrinsicHandle", "cudaCGSynchronize"


class Call(NamedTuple):
    results: Sequence[Operand]
    callee: str
    arguments: Sequence[Operand]
    is_indirect: bool


def read_call(instruction: Instruction) -> Call:
    match instruction.operands:
        case (Group(results), str(callee), *rest):
            pass
        case (str(callee), *rest):
            results = ()
        case _:
            raise Unsupported(instruction.opcode.text)
    arguments = rest[0].items if rest and isinstance(rest[0], Group) else ()
    # An indirect call ends with a prototype or a list of targets.
    return Call(results, callee, arguments, bool(rest) and isinstance(rest[-1], str))


class Calls:
    """Each method yields steps, which its caller guards and emits one by one."""

    def __init__(self, symbols: Symbols, names: Names) -> None:
        self._symbols = symbols
        self._names = names

    def receive(self, parameters: Sequence[Variable]) -> Iterator[Step]:
        for formal in parameters:
            if formal.space == "reg":
                yield self._fetch(formal.name, self._names.frame.offsets[formal.name], formal)

    def hand_back(self, results: Sequence[Variable]) -> Iterator[Step]:
        for formal in results:
            if formal.space == "reg":
                yield self._pass(formal.name, self._names.frame.offsets[formal.name], formal)

    def call(self, call: Call) -> Iterator[Step]:
        names, frame = self._names, self._names.frame
        target = names.named(call.callee)
        actuals = [*call.results, *call.arguments]
        if isinstance(target, Constant) and target.base is Base.FUNCTION:
            _, callee = self._symbols.functions[target.number]
            formals = [*callee.results, *callee.parameters]
            if (len(callee.results), len(callee.parameters)) != (len(call.results), len(call.arguments)):
                raise Unsupported(f"call {call.callee}")
        elif call.is_indirect:
            formals = list(map(self._formal_like, actuals))
        else:
            yield from self._call_of_the_driver(call)
            return
        *offsets, end = passing_offsets(formal.size for formal in formals)
        frame.outgoing_bytes = max(frame.outgoing_bytes, end)
        places = list(zip(actuals, (frame.size + offset for offset in offsets), formals, strict=True))
        for place in places[len(call.results) :]:
            yield self._pass(*place)
        yield Step("call", [[target]], names.site, is_counted=True)
        for place in places[: len(call.results)]:
            yield self._fetch(*place)

    def _call_of_the_driver(self, call: Call) -> Iterator[Step]:
        names, site = self._names, self._names.site
        result: Slot = Constant(0)
        if call.callee in _BUILTINS:
            operands: list[list[Slot]] = [[result := names.temporary()]]
            for argument in call.arguments:
                if argument in names.frame.variables:
                    operands.append([value := names.temporary()])
                    yield self._fetch(value, names.frame.offsets[str(argument)], self._formal_like(argument))
                else:
                    operands.append([names.scalar(argument, opcode("mov.b64"))])
            yield Step(f"builtin.{call.callee}", operands, site, results=1, is_counted=True)
        elif call.callee == _GRID_SYNC:
            yield Step("bar.grid", [[Constant(0)]], site, is_counted=True)
        elif call.callee == _GRID_HANDLE:
            yield Step("mov.b64", [[result := names.temporary()], [Constant(1)]], site, results=1, is_counted=True)
        else:
            raise Unsupported(f"call {call.callee}")
        for actual in call.results:
            if actual in names.frame.variables:
                place = names.in_frame(names.frame.offsets[str(actual)])
                yield Step("st.param.b64", [place, [result]], site)
            else:
                yield Step("mov.b64", [[names.scalar(actual, opcode("mov.b64"))], [result]], site, results=1)

    def _formal_like(self, actual: Operand) -> Variable:
        return self._names.frame.variables.get(str(actual)) or Variable(SINK, "reg", "b64", 8, _REGISTER_BYTES, 0)

    def _pass(self, actual: Operand, offset: int, formal: Variable) -> Step:
        """Copies `actual` to a place in the frame."""
        names = self._names
        if slot := names.frame.variables.get(str(actual)):
            return self._copy(offset, names.frame.offsets[str(actual)], min(slot.size, formal.size))
        code = opcode(f"st.param{_qualifiers(formal)}")
        return Step(code.text, [names.in_frame(offset), names.slots(actual, code)], names.site)

    def _fetch(self, actual: Operand, offset: int, formal: Variable) -> Step:
        names = self._names
        if slot := names.frame.variables.get(str(actual)):
            return self._copy(names.frame.offsets[str(actual)], offset, min(slot.size, formal.size))
        code = opcode(f"ld.param{_qualifiers(formal)}")
        results = names.slots(actual, code)
        return Step(code.text, [results, names.in_frame(offset)], names.site, results=len(results))

    def _copy(self, to: int, source: int, size: int) -> Step:
        return Step("frame.copy", [[Constant(to)], [Constant(source)], [Constant(max(size, 1))]], self._names.site)


def _qualifiers(formal: Variable) -> str:
    """For moving it whole between the frame and registers."""
    if formal.extents:
        return f".b{8 * min(formal.size, _REGISTER_BYTES)}"
    vector = f".v{formal.vector}" if formal.vector > 1 else ""
    return f"{vector}.{formal.type if type_bits(formal.type) >= 8 else 'b8'}"
