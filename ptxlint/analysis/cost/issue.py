"""How many issue slots an instruction takes once ptxas has expanded it.

A slot is the issue of one plain instruction for one warp. The sizes are those of ptxas 13.0 for an H100, on the path
that ordinary numbers take. An instruction counts for more where its unit serves fewer than 32 lanes a cycle.
"""

from ptxlint.analysis.ir.graph import Block
from ptxlint.analysis.ir.values import Value
from ptxlint.ptx.libraries import is_power_routine
from ptxlint.ptx.opcodes import Opcode

_SPECIAL = 4
"""The special-function unit takes 8 slots for a warp, while other instructions go on."""
_DOUBLE = 2
_DOUBLE_CONVERSION = 8
_BY_NAME = {
    **dict.fromkeys(("mov", "cvta"), 0),
    **dict.fromkeys(("sin", "cos", "ex2", "lg2", "tanh", "popc", "clz", "bfind", "brev"), _SPECIAL),
    **dict.fromkeys(("shfl", "bar", "barrier"), 2),
    "mma": 8,
}
_ROOTS_AND_QUOTIENTS = ("div", "rcp", "sqrt", "rsqrt")
_EXACT_FLOAT = 14
_EXACT_DOUBLE = 30
_WIDE_INTEGERS = {"mul": 4, "mad": 4, "min": 4, "max": 4, "shl": 2, "shr": 2, "setp": 2, "selp": 2}
_RECIPROCAL = 20
"""An integer division first takes the divisor's reciprocal, which ptxas does before a loop if it can."""
_QUOTIENT = 16
_SIGNS = 8
_WIDE_DIVISION = 130
DOUBLE_POWER_SLOTS = 280
"""The body of the routine behind a `pow` of doubles, which is called and not inlined."""


def block_slots(block: Block) -> int:
    divisions = (
        value for value in block.values if _is_integer_division(value.opcode) and value.op == value.opcode.name
    )
    hoisted = sum(issue_slots(value.opcode) - division_slots(value) for value in divisions)
    written = sum(issue_slots(instruction.opcode) for instruction in block.instructions)
    called = sum(DOUBLE_POWER_SLOTS for value in block.values if value.op == "call" and is_power_routine(value.name))
    return written + called - hoisted + (block.branch is not None)


def division_slots(division: Value) -> int:
    """Returns the slots of one run of an integer `div` or `rem`, without what ptxas moves out of its loop."""
    loop, divisor = division.block.loop, division.args[1]
    is_hoisted = loop is not None and divisor.block not in loop and division.opcode.bits < 64
    return issue_slots(division.opcode) - (_RECIPROCAL if is_hoisted else 0)


def issue_slots(code: Opcode) -> int:
    if code.space == "param":
        return 0
    if code.name in _BY_NAME:
        return _BY_NAME[code.name]
    if _is_integer_division(code):
        return _WIDE_DIVISION if code.bits == 64 else _RECIPROCAL + _QUOTIENT + (_SIGNS if code.is_signed else 0)
    if code.name in _ROOTS_AND_QUOTIENTS:
        return _slots_of_root_or_quotient(code)
    if code.name == "cvt":
        return _slots_of_conversion(code)
    if code.bits != 64 or code.effects:
        return 1
    return _DOUBLE if code.is_float else _WIDE_INTEGERS.get(code.name, 1)


def _is_integer_division(code: Opcode) -> bool:
    return code.name in ("div", "rem") and not code.is_float


def _slots_of_root_or_quotient(code: Opcode) -> int:
    if code.bits == 64:
        return _SPECIAL if code.qualifiers >= {"approx", "ftz"} else _EXACT_DOUBLE
    return _EXACT_FLOAT if code.qualifiers.isdisjoint(("approx", "full")) else _SPECIAL


def _slots_of_conversion(code: Opcode) -> int:
    if "f64" in code.qualifiers:
        return _DOUBLE_CONVERSION
    rounds_to_integer = not code.qualifiers.isdisjoint(("rni", "rzi", "rmi", "rpi"))
    return _SPECIAL if rounds_to_integer else 1
