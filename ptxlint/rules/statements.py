"""The user's statement that an instruction comes from, for advice that quotes it."""

from dataclasses import dataclass, field

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.core.language import Language
from ptxlint.ptx.model import Instruction
from ptxlint.rules.wording import approximating_flag
from ptxlint.source.queries.line import Line

C_LANGUAGES = (Language.CUDA, Language.OPENCL)


@dataclass(frozen=True)
class Statement:
    """The lines of one statement compare equal, since an operator has its own line in the middle of a long one."""

    file: int
    first_line: int
    source: Line = field(compare=False)


def statement_of(kernel: Kernel, instruction: Instruction | None) -> Statement | None:
    """None where the source cannot be read, or is in a language other than C, C++ and Numba's Python."""
    if instruction is None or instruction.location is None or kernel.language not in (*C_LANGUAGES, Language.NUMBA):
        return None
    for frame in instruction.location.chain():
        if line := kernel.source(frame):
            return Statement(frame.file, line.first_line, line)
    return None


def is_intrinsic_call(kernel: Kernel, approximation: Value, intrinsic: str) -> bool:
    """True if the user wrote `intrinsic`, in a build where the plain function is accurate. Fast math sets `.ftz`."""
    if kernel.language is not Language.CUDA or approximating_flag(kernel, is_division=approximation.op == "div"):
        return False
    if "ftz" in approximation.opcode.qualifiers and not kernel.fast_math_flag:
        return False
    statement = statement_of(kernel, approximation.instruction)
    return statement is not None and intrinsic in statement.source.calls()
