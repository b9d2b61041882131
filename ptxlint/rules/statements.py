"""The user's statement that an instruction comes from, for advice that quotes it."""

import re
from itertools import product
from typing import NamedTuple

from ptxlint.analysis.ir.values import Value
from ptxlint.analysis.kernel import Kernel
from ptxlint.core.language import Language
from ptxlint.core.sources import suffix
from ptxlint.ptx.model import Instruction, Location
from ptxlint.rules.wording import approximating_flag
from ptxlint.source.expressions import Number, c_numbers, is_whole_python_statement, python_numbers

C_LANGUAGES = (Language.CUDA, Language.OPENCL)
_MOST_LINES = 8
_PYTHON_QUOTING = re.compile(r"""\\n|["']""")
_C_END = re.compile(r"[;{}]|^\s*(?:#|$)|\*/\s*$|^\s*(?:if|else|for|while)\b")
"""A line that no statement continues past."""


class Statement(NamedTuple):
    file: int
    line: int
    text: str


def statement_of(kernel: Kernel, instruction: Instruction | None) -> Statement | None:
    """None where the source cannot be read, or is in a language other than C, C++ and Numba's Python."""
    return statement_at(kernel, instruction.location if instruction else None)


def statement_at(kernel: Kernel, location: Location | None) -> Statement | None:
    if location is None or kernel.language not in (*C_LANGUAGES, Language.NUMBA):
        return None
    frame = next((it for it in location.chain() if kernel.source_line(it) is not None), None)
    if frame is None:
        return None

    path = kernel.module.files.get(frame.file, "")
    is_in_a_string = kernel.language is Language.CUDA and suffix(path) in (".py", ".ipynb")

    def text(first: int, last: int) -> str:
        lines = "\n".join(kernel.source_line(Location(frame.file, line, 0)) or "" for line in range(first, last + 1))
        return _PYTHON_QUOTING.sub(" ", lines) if is_in_a_string else lines

    def ends_c_statement(line: int) -> bool:
        return line < 1 or _C_END.search(text(line, line).partition("//")[0]) is not None

    # An operator has its own line, which may lie in the middle of a statement.
    firsts, lasts = range(frame.line, frame.line - _MOST_LINES, -1), range(frame.line, frame.line + _MOST_LINES)
    if kernel.language in C_LANGUAGES:
        first = next((first for first in firsts if ends_c_statement(first - 1)), frame.line)
        last = next(filter(ends_c_statement, lasts), frame.line)
    else:
        spans = (span for span in product(firsts, lasts) if is_whole_python_statement(text(*span)))
        first, last = next(spans, (frame.line, frame.line))
    return Statement(frame.file, first, text(first, last))


def numbers_in(kernel: Kernel, statement: Statement) -> list[Number]:
    return c_numbers(statement.text) if kernel.language in C_LANGUAGES else python_numbers(statement.text)


def is_intrinsic_call(kernel: Kernel, approximation: Value, intrinsic: str) -> bool:
    """True if the user wrote `intrinsic`, in a build where the plain function is accurate. Fast math sets `.ftz`."""
    if kernel.language is not Language.CUDA or approximating_flag(kernel, is_division=approximation.op == "div"):
        return False
    if "ftz" in approximation.opcode.qualifiers and not kernel.fast_math_flag:
        return False
    statement = statement_of(kernel, approximation.instruction)
    return statement is not None and re.search(rf"\b{intrinsic}\s*\(", statement.text) is not None
