"""Which of the calls that were not inlined lead to the user's code, which then goes unchecked."""

import re
from collections.abc import Iterator

from ptxlint.analysis.ir.code import Code
from ptxlint.analysis.ir.inline import Unfollowed
from ptxlint.ptx.model import Instruction

_RUNTIME = re.compile(
    r"(?:vprintf|malloc|free|mem(?:cpy|set)|__assert_?fail|__cxa_\w+|__cuda\w+|cuda[A-Z]\w+|cnp\w+|_optix_\w+|NRT_\w+"
    r"|__numba_\w+|_Z(?:n[wa]m|d[la]Pvm?)|_Z\d+(?:get_\w+j|barrierj))$"
)
"""What the driver, the device runtime or a language's own runtime provides."""


def unfollowed_calls(code: Code) -> Iterator[tuple[Instruction, Unfollowed]]:
    """The first reachable call of each function, and each call through a pointer."""
    seen = set()
    for call in code.values_of("call"):
        why = code.unfollowed.get(call.instruction) if call.instruction else None
        if call.instruction and why and (call.name, why) not in seen and not _RUNTIME.match(call.name):
            seen.add((call.name, why))
            yield call.instruction, why
