"""The wording of `launch-limit` for a kernel that is called like a function."""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Kernel
from ptxlint.core.calls import Convention
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.language import Language
from ptxlint.rules.rule import Advice, Decision, Diagnosis

_MESSAGE = "the kernel is called like a function, with no launch"
_LABEL = "this call raises"
_ADVICE = Advice(
    "give it a grid and a block: `kernel((blocks,), (threads,), (...))` in CuPy, or "
    "`kernel(..., block=(threads, 1, 1), grid=(blocks, 1))` in PyCUDA",
    numba="give it a grid and a block, as in `kernel[blocks, threads](...)`, or use `kernel.forall(n)(...)`",
    triton="give it a grid, as in `kernel[grid](...)`",
)
_RAISES = {Language.NUMBA: "Numba raises ValueError", Language.TRITON: "Triton raises an error"}


def calls_without_launch(kernel: Kernel) -> Iterator[Diagnosis]:
    raises = _RAISES.get(kernel.language, "the library raises an error")
    for call in kernel.calls:
        if call.convention is Convention.NO_LAUNCH:
            yield Diagnosis(
                call.frame,
                Confidence.PROVEN,
                _MESSAGE,
                _ADVICE,
                _LABEL,
                related=[(None, "the kernel")],
                evidence=(Evidence("note", f"{raises} when the host calls a kernel with no launch configuration"),),
                cause=Decision(call.frame, "no launch", _MESSAGE, _ADVICE, _LABEL),
                holds_for_any_types=True,
            )
