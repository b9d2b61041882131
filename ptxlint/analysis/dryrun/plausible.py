"""Made-up values for the integer parameters that are no sizes, told by how the kernel uses them.

A large number would make `x >> bits` zero, keep `i ^ span` out of the warp, never equal `(x + y) % 2`, and lie above
all the data that it is a threshold for.
"""

from ptxlint.analysis.ir.code import Code
from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.ir.walk import walk

_SHIFT, _PARTNER_DISTANCE, _CHOICE = 14, 4, 1
_AMID_THE_DATA = 2048
_MOST_DERIVED = 8


def plausible_value(code: Code, parameter: Value) -> int | None:
    """None for what may be a size."""

    def derived(value: Value) -> list[Value]:
        return [user for user in code.users[value] if _is_nearly_a_copy(user)]

    copies = set(walk([parameter], derived, _MOST_DERIVED))
    uses = [user for copy in copies for user in code.users[copy] if user not in copies]
    if any(use.op in ("shl", "shr") and use.args[1] in copies for use in uses):
        return _SHIFT
    if any(use.op == "xor" and use.opcode.bits > 1 and not any(it.op == "const" for it in use.args) for use in uses):
        return _PARTNER_DISTANCE if all(use.op not in ("mul", "mad", "div", "rem") for use in uses) else None
    tests = [use for use in uses if use.op not in ("st", "selp", "phi")]
    if tests and all(use.op == "setp" and any(it.op == "ld" for it in use.args) for use in tests):
        return _AMID_THE_DATA
    return _CHOICE if uses and all(map(_makes_a_choice, uses)) else None


def _is_nearly_a_copy(value: Value) -> bool:
    is_offset = value.op in ("add", "sub", "min", "max") and any(it.op == "const" for it in value.args)
    return value.op in ("cvt", "neg") or is_offset


def _makes_a_choice(use: Value) -> bool:
    """An equality that ends no loop: that of a flag, a mode or a colour."""
    return use.op == "setp" and use.opcode.comparison in ("eq", "ne") and not use.block.is_loop_exit
