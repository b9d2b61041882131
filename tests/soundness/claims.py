"""Holds what the analysis says of a generated kernel against what its threads held in real runs."""

import math
import operator
import struct
from collections import Counter, defaultdict

from ptxlint.analysis.facts import Provenance
from ptxlint.analysis.ir.inline import inline_calls
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.core.launch import Launch
from ptxlint.ptx.reader import read_module
from tests.soundness.interpreter import run

_ROUNDING = 1e-5
_EXACT = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "mad": lambda a, b, c: a * b + c,
    "shl": lambda a, count: a << count % 128,
}


def analysed(text):
    module = read_module(text, "generated.ptx")
    return Kernel(inline_calls(module, module.kernels[0]), Provenance())


def judge(case):
    """Raises AssertionError at the first false claim. Counts the claims that could have been false, by kind."""
    kernel = analysed(case.text)
    facts = Launched(kernel, Launch(case.block), case.block).facts
    by_line = defaultdict(list)
    for value in kernel.ssa.values:
        if value.instruction is not None and value.op == value.instruction.opcode.name:
            by_line[value.instruction.line].append(value)
    tested = Counter()
    for launch in case.launches:
        for step in run(case.text, launch)[0]:
            if step.function == "kernel" and len(found := by_line[step.statement.line]) == 1:
                if _overflows_an_index(kernel, found[0], step):
                    break
                _judge_step(kernel, facts, found[0], step, tested)
    return tested


def _overflows_an_index(kernel, value, step):
    """The analysis states that it assumes this away, so the rest of such a run tests nothing."""
    code, operands = value.opcode, step.statement.operands[1:]
    if value.op not in _EXACT or code.is_float or "hi" in code.qualifiers or not kernel.ranges.integer(value).is_index:
        return False
    columns = [step.before.get(text) or [int(text, 0)] * len(step.threads) for text in operands]
    rows = ([_signed(number, code.bits) for number in row] for row in zip(*columns, strict=True) if None not in row)
    return any(_signed(result := _EXACT[value.op](*row), code.result_bits) != result for row in rows)


def _signed(number, bits):
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def _judge_step(kernel, facts, value, step, tested):
    where = f"line {step.statement.line}: {step.statement.opcode} {', '.join(step.statement.operands)}"
    possible = facts.possible(value.block)
    assert all(possible >> thread & 1 for thread in step.threads), f"{where}: a thread came that was ruled out"
    tested["absent threads"] += possible != facts.threads.all
    for held, numbers, kind in _observations(value, step):
        seen = {thread: number for thread, number in zip(step.threads, numbers, strict=True) if number is not None}
        bits = 1 if kind == "pred" else int(kind[1:])
        _judge_lanes(facts.lanes.of(held), seen, bits, f"{where}: {held}", tested)
        if kind[0] == "f":
            _judge_real(kernel.ranges.real(held, value.block, bits), seen, bits, f"{where}: {held}", tested)
        elif kind[0] in "su":
            _judge_integer(kernel.ranges.integer(held, value.block, bits), seen, bits, f"{where}: {held}", tested)


def _observations(value, step):
    """Its result, and the operands of plain arithmetic, which is where phis and values after a loop are read."""
    target, *operands = step.statement.operands
    code = value.opcode
    if target in step.after and not step.statement.guard and len(step.statement.opcode.split(".")) > 1:
        is_combined = value.op == "setp" and len(operands) > 2
        if code.result_type[:1] in "psubf" and code.result_type and not is_combined:
            yield value, step.after[target], code.result_type
    if value.op in ("add", "sub", "mul", "min", "max", "setp", "and", "or", "xor") and len(operands) == 2:
        for operand, argument in zip(operands, value.args, strict=True):
            if operand in step.before:
                yield argument, step.before[operand], code.type


def _judge_lanes(claim, seen, bits, where, tested):
    rests = {thread: (number - claim.base - claim.offsets.items[thread]) % 2**bits for thread, number in seen.items()}
    if claim.unknown is None:
        assert not any(rests.values()), f"{where} is not exactly {claim}"
        tested["exact"] += not claim.is_constant
        return
    by_class = defaultdict(set)
    for thread, rest in rests.items():
        by_class[claim.unknown.items[thread]].add(rest)
        assert rest % 2 ** min(claim.zero_bits, bits) == 0, f"{where} has other low bits than {claim}"
    assert all(len(held) == 1 for held in by_class.values()), f"{where} differs within a class of {claim}"
    tested["uniform"] += len(by_class) < len(seen)
    tested["low bits"] += claim.zero_bits > 0


def _judge_integer(span, seen, bits, where, tested):
    for number in seen.values():
        signed = _signed(number, bits)
        assert span.low <= signed <= span.high, f"{where} is {signed}, outside {span}"
    tested["integer range"] += 0 < span.high - span.low < 2**bits - 1


def _judge_real(interval, seen, bits, where, tested):
    for pattern in seen.values():
        (number,) = struct.unpack(">f" if bits == 32 else ">d", (pattern % 2**bits).to_bytes(bits // 8))
        if math.isinf(number):
            assert (interval.high if number > 0 else -interval.low) > 3e38, f"{where} is {number}, outside {interval}"
        elif not math.isnan(number):
            slack = _ROUNDING * max([1, *(abs(end) for end in interval if math.isfinite(end))])
            assert interval.low - slack <= number <= interval.high + slack, f"{where} is {number}, outside {interval}"
    tested["float range"] += interval.low != interval.high and any(map(math.isfinite, interval))
