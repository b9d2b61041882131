"""Which of the calls that were not inlined lead to the user's code, which then goes unchecked."""

from collections.abc import Iterator

from ptxlint.analysis.ir.code import Code
from ptxlint.analysis.ir.inline import Unfollowed
from ptxlint.ptx.libraries import is_runtime_symbol
from ptxlint.ptx.model import Instruction


def unfollowed_calls(code: Code) -> Iterator[tuple[Instruction, Unfollowed]]:
    """The first reachable call of each function, and each call through a pointer."""
    seen = set()
    for call in code.values_of("call"):
        why = code.unfollowed.get(call.instruction) if call.instruction else None
        if call.instruction and why and (call.name, why) not in seen and not is_runtime_symbol(call.name):
            seen.add((call.name, why))
            yield call.instruction, why
