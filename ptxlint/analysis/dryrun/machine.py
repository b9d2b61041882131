"""Executes the instructions of one block of code, for all threads at once, and records their events.

Every lane computes every value, active or not. In SSA form that harms none: a mask matters only to phis and to memory.
"""

from dataclasses import replace
from math import prod

import numpy as np

from ptxlint.analysis.dryrun.collectives import collective
from ptxlint.analysis.dryrun.inputs import Arguments, Inputs, Poison, Register, lane_count, special_register
from ptxlint.analysis.dryrun.matrices import pieces
from ptxlint.analysis.dryrun.memory import LOCAL_WINDOW, SHARED_WINDOW, OnChip, made_up_data, scrambled, space_of
from ptxlint.analysis.dryrun.operations import (
    Array,
    Function,
    is_integer_type,
    is_real_type,
    uniform,
    writer,
)
from ptxlint.analysis.dryrun.plausible import plausible_value
from ptxlint.analysis.dryrun.program import Program, sync_operands
from ptxlint.analysis.dryrun.taint import (
    ATOMIC,
    BLOCK,
    BOUND,
    CHOSEN,
    DATA,
    LANE_DATA,
    LOADED,
    OWN_DATA,
    PARAMETER,
    PER_LANE,
    POINTER,
    SCALED,
    SMOOTH,
    UNKNOWN,
    as_choice,
)
from ptxlint.analysis.dryrun.trace import Mask, Sync, Touch, Trace, Visit, varies_in_a_warp
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.memory.accesses import Access
from ptxlint.analysis.ranges.counters import is_range_select
from ptxlint.analysis.threads.vectors import WARP_SIZE
from ptxlint.core.language import Language
from ptxlint.ptx.model import Group
from ptxlint.ptx.opcodes import Form, Kind

_PRODUCTS = frozenset(("mul", "mad", "shl", "mul24", "mad24"))
_REFINED = _PRODUCTS | {"setp", "set", "testp"}
_EXTREMES: dict[str, np.ufunc] = {"min": np.minimum, "max": np.maximum}
_ZERO = uniform(0)
_UNWRAPPED: dict[int, Function] = {2: np.multiply, 3: lambda a, b, c: a * b + c}


class Machine:
    def __init__(self, program: Program, trace: Trace) -> None:
        inputs: Inputs = trace.inputs
        self._program = program
        self._events = trace.events
        self._inputs = inputs
        self._lanes = lane_count(inputs.shape)
        self.everyone: Mask = np.arange(self._lanes) < prod(inputs.shape)
        self.values = trace.values
        self._arguments = Arguments(program.kernel.parameters, inputs)
        self._memories: dict[str, OnChip] = {}
        self._second_results: dict[Value, Array] = {}
        self._loads: dict[Value, tuple[Touch, Poison | None]] = {}
        """The last execution of each load, and its poison."""
        self._bases: dict[Value, tuple[Array, Array]] = {}

    def read(self, value: Value) -> Register:
        return self.values.get(value) or self._leaf(value)

    def spread(self, vector: Array) -> Array:
        """With an item for every lane."""
        return vector if vector.size > 1 else vector.repeat(self._lanes)

    def execute(self, visit: Visit) -> None:
        values, leaf, functions = self.values, self._leaf, self._program.functions
        for value in self._program.steps[visit.block]:
            code, op, function = value.opcode, value.op, functions.get(value)
            if function is None:
                self._other(value, visit)
                continue
            taint, operands = 0, []
            for argument in value.args:
                vector, own = values.get(argument) or leaf(argument)
                operands.append(vector)
                taint |= own
            if taint and op in _REFINED:
                taint = self._refined(value, operands, taint)
            elif op == "cvt" and not code.is_float and is_real_type(code.result_type) and not taint & LANE_DATA:
                taint |= SMOOTH * varies_in_a_warp(operands[0])
            if taint & SCALED and code.result_bits > code.bits == 32 and _has_overflowed(value, operands[0]):
                function = np.positive if op == "cvt" else _UNWRAPPED[len(operands)]
            values[value] = function(*operands), taint

    def smear(self, access: Access, taint: int) -> None:
        """`access` may have written anywhere in its array."""
        for space in ("shared", "local") if access.space == "generic" else (access.space,):
            if space in ("shared", "local"):
                symbols = [it.name for it in self._program.kernel.pointers.of(access.base) if it.op == "symbol"]
                self._memory(space).smear(
                    taint, self._program.layout.placed.get(symbols[0]) if len(symbols) == 1 else None
                )

    def _leaf(self, value: Value) -> Register:
        op = value.op
        if op == "const":
            register = uniform(value.number), 0
        elif op == "special":
            register = special_register(value.name, self._inputs)
        elif op == "param":
            plausible = plausible_value(self._program.kernel, value)
            register = self._arguments.of(value, is_pointer=value in self._program.pointers, plausible=plausible)
        elif op == "symbol":
            register = uniform(self._program.layout.placed[value.name].address), 0
        elif op == "undefined":
            register = _ZERO, 0
        else:
            return _ZERO, UNKNOWN
        self.values[value] = register
        return register

    def _refined(self, value: Value, operands: list[Array], taint: int) -> int:
        if value.op not in _PRODUCTS:
            if taint & PER_LANE and not taint & ATOMIC and not any(map(varies_in_a_warp, operands)):
                taint &= ~PER_LANE
            # A lane's own data is arbitrary already.
            taint &= ~UNKNOWN if taint & LOADED else -1
            return taint | BOUND if taint & (PARAMETER | BLOCK) == PARAMETER else taint
        if not taint & SCALED and not value.opcode.is_float:
            for factor, index in ((0, 1), (1, 0)):
                is_sampled = self.read(value.args[factor])[1] & (PARAMETER | DATA | UNKNOWN)
                if is_sampled and varies_in_a_warp(operands[index]) and not varies_in_a_warp(operands[factor]):
                    return taint | SCALED
        return taint

    def _other(self, value: Value, visit: Visit) -> None:
        op, program = value.op, self._program
        if op == "selp":
            self.values[value] = self._select(value)
        elif op == "part":
            self.values[value] = self._part(value)
        elif value in program.accesses or value in program.syncs:
            self._effect(value, visit)
        elif op in ("pack", "unpack") and value.opcode.bits <= 64:
            width, packed, taint = value.opcode.bits // len(value.args), _ZERO, 0
            for index, (vector, own) in enumerate(map(self.read, value.args)):
                packed, taint = (
                    packed | (vector & (1 << width) - 1 if width < 64 else vector) << index * width,
                    taint | own,
                )
            self.values[value] = packed, taint
        else:
            self.values[value] = self._opaque(value)

    def _select(self, value: Value) -> Register:
        (yes, yes_taint), (no, no_taint), (condition, taint) = map(self.read, value.args)
        if taint & PER_LANE and self._program.kernel.language is Language.NUMBA and is_range_select(value):
            return yes, yes_taint
        chosen = np.count_nonzero(condition)
        if chosen in (0, condition.size) and not taint & PER_LANE:
            return (yes, yes_taint | as_choice(taint)) if chosen else (no, no_taint | as_choice(taint))
        return np.where(condition, yes, no), yes_taint | no_taint | as_choice(taint)

    def _part(self, value: Value) -> Register:
        whole = value.args[0]
        if whole in self._loads and whole.op in ("ld", "ldu"):
            return self._result(whole, value, value.number)
        vector, taint = self.read(whole)
        if whole in self._second_results:
            return self._second_results[whole], 0 if whole.op == "shfl" and whole.args[1].op == "const" else taint
        target = whole.instruction.operands[0] if whole.instruction else None
        if whole.op == "unpack" and whole.opcode.bits <= 64 and isinstance(target, Group):
            return vector >> value.number * (whole.opcode.bits // len(target.items)), taint
        return made_up_data(vector + value.number, self._type_of(value)), taint

    def _opaque(self, value: Value) -> Register:
        """Equal operands, in any order, give equal results, and nothing else is known."""
        keys, taint = uniform(len(value.opcode.text)), 0
        for vector, own in map(self.read, value.args):
            keys, taint = keys + scrambled(vector & 0xFFFFFFFF), taint | own
        if value.opcode.kind not in (Kind.PURE, Kind.CALL) and value.op not in ("addc", "subc", "madc"):
            # Such as a matrix product, which mixes lanes in a way that is not followed.
            keys, taint = np.arange(self._lanes) + value.order, taint | UNKNOWN
        if value.op in ("tex", "tld4", "suld"):
            taint |= DATA | OWN_DATA | LOADED * varies_in_a_warp(keys)
        return made_up_data(keys, self._type_of(value)), taint if taint & DATA else taint | UNKNOWN

    def _type_of(self, value: Value) -> str:
        program, code = self._program, value.opcode
        if value in program.pointers:
            return "pointer"
        if value in program.floats and not code.is_float and code.result_bits in (16, 32, 64):
            return f"f{code.result_bits}"
        return code.result_type

    def _effect(self, value: Value, visit: Visit) -> None:
        mask, may, control = visit.mask, visit.may, visit.control
        if value.guard is not None:
            guard, taint = self.read(value.guard)
            mask, control = np.logical_and(mask, guard), control | taint
            may = may if taint & (LANE_DATA | ATOMIC) else np.logical_and(may, guard)
        is_needed, is_run = value in self._program.needed, value.guard is None or mask.any()
        for access in self._program.accesses.get(value, ()):
            touch = self._touch(access, visit, mask, may, control)
            if access.kind is not Kind.STORE:
                poisons = self._inputs.poisons
                self._loads[value] = touch, poisons.get(len(self._events)) if poisons and is_run else None
                if is_needed:
                    self.values[value] = self._result(value, value, 0)
            if is_run:
                self._events += [touch] if access.form is Form.SCALAR else self._pieces(touch)
                if access.kind is not Kind.LOAD:
                    self._write(touch, is_needed)
        if value in self._program.syncs:
            given = [self.read(operand) for operand in sync_operands(value)]
            if is_run:
                operands, taints = tuple(self.spread(it[0]) for it in given), tuple(it[1] for it in given)
                self._events.append(Sync(visit, mask, control, value, operands, taints))
            if is_needed:
                self.values[value] = self._collective(value, mask, control)

    def _collective(self, value: Value, mask: Mask, control: int) -> Register:
        given = [self.read(argument) for argument in value.args]
        is_modelled = value.opcode.kind in (Kind.COLLECTIVE, Kind.BARRIER)
        results = collective(value.opcode, [self.spread(it[0]) for it in given], mask) if is_modelled else None
        if results is None:
            return self._opaque(value)
        self._second_results[value] = results[1]
        taint = 0
        for _, own in given:
            taint |= own
        if value.op == "shfl":
            return results[0], taint
        # A lane's own bit of a ballot is its own data again, but the other results are the same in each lane.
        taint = as_choice(taint | control)
        return results[0], taint if "ballot" in value.opcode.qualifiers or value.op == "match" else taint & ~PER_LANE

    def _touch(self, access: Access, visit: Visit, mask: Mask, may: Mask, control: int) -> Touch:
        vector, taint = self.read(access.base)
        space = access.space
        if space == "generic":
            space = space_of(int(vector[mask.argmax() if vector.size > 1 else 0]))
        known = self._bases.get(access.base)
        if known is None or known[0] is not vector:
            # An on-chip address may be held in 32 bits.
            bases = vector & 0xFFFFFFFF if access.space in ("shared", "local", "const") else vector
            known = self._bases[access.base] = vector, self.spread(bases)
        return Touch(visit, mask, control, access, space, may, known[1], taint)

    def _pieces(self, whole: Touch) -> list[Touch]:
        access = whole.access
        extent, taint = self.read(access.extent) if access.extent else (None, 0)
        # What a copy's extent says is who takes part, and not where.
        address_taint, control = (0, taint) if access.form is Form.COPY else (taint | SCALED * bool(taint), 0)
        return [
            replace(
                whole,
                bases=bases,
                mask=whole.mask & lanes,
                may=whole.may & lanes,
                taint=whole.taint | address_taint,
                control=whole.control | control,
            )
            for bases, lanes in pieces(access, whole.bases, extent if extent is None else self.spread(extent))
        ]

    def _result(self, load: Value, result: Value, field: int) -> Register:
        touch, poison = self._loads[load]
        vector, taint = self._loaded(touch, result, field)
        if poison is not None:
            garbage = uniform(poison.byte * 0x0101010101010101)
            vector = np.where(poison.threads, _extended(garbage, load), vector)
        return vector, taint

    def _memory(self, space: str) -> OnChip:
        if space not in self._memories:
            end, is_shared = self._program.layout.ends[space], space == "shared"
            self._memories[space] = (
                OnChip(SHARED_WINDOW, end, 1) if is_shared else OnChip(LOCAL_WINDOW, end, self._lanes)
            )
        return self._memories[space]

    def _loaded(self, touch: Touch, result: Value, field: int) -> Register:
        access, code = touch.access, touch.access.value.opcode
        is_own = varies_in_a_warp(touch.bases)
        is_uniform = not is_own and touch.space != "local" and not np.count_nonzero(touch.bases != touch.bases[0])
        addresses = (touch.bases[:1] if is_uniform else touch.bases) + (access.offset + field * (code.bits // 8))
        if access.kind is Kind.ATOMIC:
            return made_up_data(addresses, code.type) + np.cumsum(touch.mask), DATA | OWN_DATA | ATOMIC
        if touch.space not in ("shared", "local") or access.form is not Form.SCALAR or code.bits > 64:
            taint = DATA | touch.taint & (ATOMIC | UNKNOWN) | LOADED * is_own | OWN_DATA * (not is_uniform)
            taint |= ATOMIC * (not access.is_plain and touch.space == "global")
            return made_up_data(addresses, self._type_of(result), self._inputs.data_range), taint
        numbers, taint = self._memory(touch.space).load(addresses, code.bits // 8, touch.mask)
        taint |= touch.taint & ~SCALED | DATA * bool(touch.visit.detour)
        if touch.space == "shared":
            taint = taint | LOADED * bool(taint & DATA and not taint & CHOSEN) if is_own else taint & ~PER_LANE
            taint = taint & ~OWN_DATA if is_uniform else taint | OWN_DATA * bool(taint & DATA)
        return _extended(numbers, access.value), taint

    def _write(self, touch: Touch, has_data: bool) -> None:
        access, value = touch.access, touch.access.value
        size, is_plain = value.opcode.bits // 8, value.op == "st" and value.opcode.bits <= 64
        if has_data:
            given = [self.read(argument) for argument in access.data]
            touch.data = tuple(self.spread(vector) for vector, _ in given)
            for _, taint in given:
                touch.data_taint |= taint
        if touch.space not in ("shared", "local") or (is_plain and not has_data):
            return
        doubt = as_choice(touch.control | touch.taint) & ~POINTER
        if not is_plain or touch.visit.detour or touch.taint & (DATA | UNKNOWN):
            self.smear(access, doubt | DATA)
        if touch.data and not touch.visit.detour and access.kind is Kind.ATOMIC and is_integer_type(value.opcode.type):
            # The winner is often unpacked into an index, which the start value would not make a valid one.
            for extreme in (_EXTREMES[name] for name in value.opcode.qualifiers & _EXTREMES.keys()):
                self._memory(touch.space).keep_extreme(
                    touch.bases + access.offset, touch.mask, touch.data[0], value.opcode.type, extreme
                )
        if is_plain and not touch.visit.detour:
            if self._inputs.with_data and touch.space == "shared" and touch.data_taint & (DATA | ATOMIC) == DATA:
                starts, memory = touch.bases + access.offset, self._memory("shared")
                olds = (memory.load(starts + field * size, size, touch.mask)[0] for field in range(len(touch.data)))
                touch.unchanged = np.all(
                    [old == new.astype(old.dtype) for old, new in zip(olds, touch.data, strict=True)], axis=0
                )
            for field, data in enumerate(touch.data):
                addresses, taint = touch.bases + (access.offset + field * size), touch.data_taint | doubt
                self._memory(touch.space).store(addresses, size, touch.mask, data, taint, is_certain=not doubt & DATA)


def _extended(numbers: Array, load: Value) -> Array:
    code = load.opcode
    return writer(code.type if is_integer_type(code.type) else f"u{min(code.bits, 64)}")(numbers)


def _has_overflowed(widening: Value, index: Array) -> bool:
    """A product of several made-up sizes has left too few bits to keep a warp's lanes apart. Real sizes would not."""
    if index.size == 1 or widening.opcode.is_float or is_real_type(widening.opcode.result_type):
        return False
    lanes = set(index[:WARP_SIZE].tolist())
    return len({lane & 0xFFFFFFFF for lane in lanes}) < len(lanes)
