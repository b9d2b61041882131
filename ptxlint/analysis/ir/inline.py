"""Inlines un-inlined calls, so that argument facts reach a callee and its barriers reach the caller.

A `.param` slot that passes an argument or a result becomes a register named `slot+offset`. A callee that is recursive,
external, indirect, part of libdevice or past the size limit stays a `call`: an opaque instruction whose operands are
its results, the callee and its arguments.
"""

from collections.abc import Callable
from enum import Enum, auto
from functools import cache, partial
from typing import NamedTuple

from ptxlint.core.limits import MAX_CALL_DEPTH, MAX_INLINED_STATEMENTS
from ptxlint.ptx.model import Address, Body, Function, Group, Instruction, Location, Module, Negated, Operand
from ptxlint.ptx.opcodes import Kind, opcode
from ptxlint.ptx.operands import renamed, renamed_guard

LIBDEVICE = ("__internal_", "__nv_", "__cuda_")
_STATIC_SPACES = ("shared", "global", "const")
"""A function has one copy of such a variable, however often it is called."""


class Unfollowed(Enum):
    INDIRECT = auto()
    EXTERNAL = auto()
    RECURSIVE = auto()
    PAST_LIMIT = auto()


class Inlined(NamedTuple):
    module: Module
    function: Function
    body: Body
    """With the callees in place."""
    callees: set[str]
    unfollowed: dict[Instruction, Unfollowed]
    """The calls that remain, but for those of libdevice."""


def inline_calls(module: Module, kernel: Function) -> Inlined:
    body = kernel.read_body()
    if not any(instruction.opcode.kind is Kind.CALL for instruction in body.instructions):
        return Inlined(module, kernel, body, set(), {})
    inliner = _Inliner(module, kernel, body)
    inliner.emit(body, (kernel.name,), lambda name: name, None, None)
    return Inlined(module, kernel, inliner.flat, inliner.inlined, inliner.unfollowed)


class _Inliner:
    def __init__(self, module: Module, kernel: Function, body: Body) -> None:
        self.flat = Body(first_location=body.first_location)
        self.inlined: set[str] = set()
        self.unfollowed: dict[Instruction, Unfollowed] = {}
        self._module = module
        self._kernel_parameters = {parameter.name for parameter in kernel.parameters} | body.variables.keys()
        self._body_of = cache(lambda name: module.functions[name].read_body())
        self._room = MAX_INLINED_STATEMENTS
        self._calls = 0
        self._first_suffixes: dict[str, str] = {}

    def emit(
        self, body: Body, stack: tuple[str, ...], rename: Callable[[str], str], site: Location | None, end: str | None
    ) -> None:
        flat, starts = self.flat, []
        relocate = cache(partial(_inlined_at, site))
        for original in body.instructions:
            starts.append(len(flat.instructions))
            instruction = original
            if end is not None:
                kept = _direct_callee(original)
                operands = tuple(each if each is kept else renamed(each, rename) for each in original.operands)
                guard, location = renamed_guard(original.guard, rename), relocate(original.location)
                instruction = Instruction(original.opcode, operands, guard, original.line, location)
            if instruction.opcode.kind is Kind.CALL:
                self._call(instruction, stack)
            elif instruction.opcode.name == "ret" and end is not None:
                self._add(instruction, "bra", end)
            elif instruction.opcode.space != "param" or not self._pass_by_register(instruction):
                flat.instructions.append(instruction)
        starts.append(len(flat.instructions))
        flat.labels.update({rename(label): starts[index] for label, index in body.labels.items()})
        flat.jump_tables.update({rename(name): tuple(map(rename, table)) for name, table in body.jump_tables.items()})
        flat.variables.update({rename(name): variable for name, variable in body.variables.items()})
        flat.not_unrolled.update(starts[index] for index in body.not_unrolled)

    def _add(self, like: Instruction, name: str, *operands: Operand) -> None:
        self.flat.instructions.append(Instruction(opcode(name), operands, like.guard, like.line, like.location))

    def _pass_by_register(self, instruction: Instruction) -> bool:
        code, operands = instruction.opcode, instruction.operands
        if code.kind not in (Kind.LOAD, Kind.STORE) or len(operands) != 2:
            return False
        slot, data = operands if code.kind is Kind.STORE else operands[::-1]
        if not isinstance(slot, Address) or slot.base is None or slot.base in self._kernel_parameters:
            return False
        if code.kind is Kind.LOAD and slot.base.startswith("%r"):
            return False
        for index, item in enumerate(data.items if isinstance(data, Group) else (data,)):
            register = f"{slot.base}+{slot.offset + index * code.bits // 8}"
            if code.kind is Kind.STORE:
                self._add(instruction, f"mov.{code.type}", register, item)
            elif code.bits < 32 and not code.is_float:
                self._add(instruction, f"cvt.s32.{code.type.replace('b', 'u')}", item, register)
            else:
                self._add(instruction, f"mov.{code.type}", item, register)
        return True

    def _call(self, call: Instruction, stack: tuple[str, ...]) -> None:
        operands = list(call.operands)
        first = operands.pop(0) if operands and isinstance(operands[0], Group) else Group(())
        results = first.items if isinstance(first, Group) else ()
        name = operands[0] if operands and isinstance(operands[0], str) else "_"
        arguments = operands[1].items if len(operands) > 1 and isinstance(operands[1], Group) else ()
        callee = self._module.functions.get(name)
        if name.startswith(LIBDEVICE):
            why = None
        elif callee is None or (len(callee.parameters), len(callee.results)) != (len(arguments), len(results)):
            # An indirect call ends with a prototype or a list of targets.
            why = Unfollowed.INDIRECT if operands[1:] and isinstance(operands[-1], str) else Unfollowed.EXTERNAL
        elif name in stack:
            why = Unfollowed.RECURSIVE
        elif len(stack) > MAX_CALL_DEPTH or len(self._body_of(name).instructions) >= self._room:
            why = Unfollowed.PAST_LIMIT
        else:
            self._inline(call, callee, arguments, results, stack)
            return
        self._add(call, "call", Group(tuple(map(_first_slot, results))), name, *map(_first_slot, arguments))
        if why is not None:
            self.unfollowed[self.flat.instructions[-1]] = why

    def _inline(
        self,
        call: Instruction,
        callee: Function,
        arguments: tuple[Operand, ...],
        results: tuple[Operand, ...],
        stack: tuple[str, ...],
    ) -> None:
        body, module = self._body_of(callee.name), self._module
        self._room -= len(body.instructions) + 1
        self._calls += 1
        self.inlined.add(callee.name)
        suffix = f"@{self._calls}"
        static_suffix = self._first_suffixes.setdefault(callee.name, suffix)
        formals = zip(callee.parameters + callee.results, arguments + results, strict=True)
        slots = {formal.name: actual for formal, actual in formals if formal.space == "param" and type(actual) is str}

        def rename(name: str) -> str:
            if name in module.variables or name in module.functions:
                return name
            if name in body.variables and body.variables[name].space in _STATIC_SPACES:
                return name + static_suffix
            return slots.get(name) or name + suffix

        if call.guard is not None:
            skip = call.guard.name if isinstance(call.guard, Negated) else Negated(call.guard)
            self.flat.instructions.append(
                Instruction(opcode("bra"), (f"skip{suffix}!",), skip, call.line, call.location)
            )
        always = Instruction(call.opcode, (), None, call.line, call.location)
        for formal, actual in zip(callee.parameters, arguments, strict=True):
            if formal.name not in slots:
                register = rename(formal.name) + ("+0" if formal.space == "param" else "")
                self._add(always, f"mov.{formal.type}", register, actual)
        self.emit(body, (*stack, callee.name), rename, call.location, f"end{suffix}!")
        self.flat.labels[f"end{suffix}!"] = len(self.flat.instructions)
        for formal, actual in zip(callee.results, results, strict=True):
            if formal.name not in slots:
                self._add(always, f"mov.{formal.type}", actual, rename(formal.name))
        self.flat.labels[f"skip{suffix}!"] = len(self.flat.instructions)


def _direct_callee(instruction: Instruction) -> Operand | None:
    """It may be external, and so in no table of the module. An indirect call also names a prototype or its targets."""
    names = (
        [each for each in instruction.operands if isinstance(each, str)] if instruction.opcode.kind is Kind.CALL else []
    )
    return names[0] if len(names) == 1 else None


def _first_slot(operand: Operand) -> Operand:
    """Compilers declare a call's `.param` slots in a scope of their own, which marks their names."""
    return f"{operand}+0" if isinstance(operand, str) and "#" in operand and operand[0] != "%" else operand


def _inlined_at(site: Location | None, location: Location | None) -> Location | None:
    if location is None:
        return site
    for frame in reversed(location.chain()):
        site = Location(frame.file, frame.line, frame.column, site)
    return site
