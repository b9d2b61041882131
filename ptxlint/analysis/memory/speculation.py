"""Which loads only some threads make use of, because a select discards the result in the others.

    if (tid == 0) total += s[0];        becomes        v = ld s[0];  total = tid == 0 ? total + v : total

The compiler may do this wherever the address is safe to load from. The idle threads' loads race with nothing.
Only selects in the load's own block are seen.
"""

from typing import NamedTuple

from ptxlint.analysis.ir.code import Code
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk
from ptxlint.ptx.opcodes import Kind

_MOST_DERIVED = 12


class Speculation(NamedTuple):
    load: Value
    condition: Value
    is_kept_if: bool


def speculation(code: Code, load: Value) -> Speculation | None:
    """None unless all that is computed from `load` ends on one side of selects with one condition."""

    def passes(value: Value) -> bool:
        is_computed = value.op == "part" or (value.opcode.kind is Kind.PURE and value.op not in ("selp", "setp"))
        return value is load or (is_computed and value.opcode.result_type != "pred")

    derived = set(walk([load], lambda value: code.users[value] if passes(value) else (), _MOST_DERIVED))
    ends = {value for value in derived if not passes(value)}
    if len(derived) >= _MOST_DERIVED or any(end.op != "selp" or end.block is not load.block for end in ends):
        return None
    sides = {(end.args[2], side == 0) for end in ends for side in (0, 1) if end.args[side] in derived - ends}
    return Speculation(load, *sides.pop()) if len(sides) == 1 else None
