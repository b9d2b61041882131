"""Tells whether a string that nvcc rejects would fail in the user's program too, where NVRTC may compile it."""

import ctypes
import re
from collections.abc import Sequence

from ptxlint.core.finding import Frame
from ptxlint.core.report import Uncompiled
from ptxlint.inputs.c.compiling import SourceError
from ptxlint.inputs.python.strings.messages import Code
from ptxlint.inputs.python.strings.sites import Site
from ptxlint.toolchain.libraries import Libraries

_FROM_HOST_HEADERS = re.compile(
    r"already been (?:defined|declared)|redeclar|redefin|incompatible with|linkage|more than one instance|ambiguous"
    r"|__host__|host function|in device code|cannot overload|#error|expected an identifier"
)
"""nvcc includes the host's headers with their macros, and tells host code from device code. NVRTC does neither."""
_UNDEFINED = re.compile(r'identifier "(\w+)" is undefined')


def rejected_string(error: SourceError, site: Site, code: Code, kernels: Sequence[str], path: str) -> Uncompiled | None:
    """None where a guess, a missing header or the choice of compiler may be at fault."""
    is_guessed = code.has_guessed_text or code.failure or (code.guessed and not _is_for_any_types(error.reason, code))
    if is_guessed or error.missing_header or error.frame is None or _may_suit_nvrtc(error.reason, site, code):
        return None
    if error.frame.path != path and not Libraries(path, ()).is_own(error.frame.path):
        return None
    return Uncompiled(
        names=tuple(kernels),
        start=Frame(path, site.line),
        compiler="nvcc",
        reason=error.reason,
        advice="correct this line of the kernel's text",
        frames=(error.frame,),
        assumes=("the program compiles this text with the options that ptxlint found, and adds nothing to it",),
    )


def _may_suit_nvrtc(reason: str, site: Site, code: Code) -> bool:
    """PyCUDA itself compiles with nvcc."""
    if site.compiler.dialect == "pycuda":
        return False
    text = code.programs[0].text
    return "__CUDACC_RTC__" in text or _FROM_HOST_HEADERS.search(reason) is not None or _has_a_hidden_struct(text)


def _has_a_hidden_struct(text: str) -> bool:
    """A function of the C library hides a struct of its name, such as `time`."""
    library = ctypes.CDLL(None)
    return any(hasattr(library, name) for name in re.findall(r"\b(?:struct|class|enum) ([a-z]\w*)", text))


def _is_for_any_types(reason: str, code: Code) -> bool:
    """True of an undefined variable. A function or a template may come with a type, as `conj` does with `complex`."""
    name = _UNDEFINED.fullmatch(reason)
    return name is not None and not re.search(rf"\b{name[1]}\s*[(<:]", code.programs[0].text)
