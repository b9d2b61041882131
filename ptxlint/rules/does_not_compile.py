"""A Python kernel fails to compile, for its known types or for any, so its first launch raises an error.

## What it finds

A Numba, Triton or Warp kernel, or the string of a CuPy or PyCUDA one, that its compiler rejects at a line of yours. The
finding stands at that line, with the compiler's reason.

It is an error where the types are known, from a signature, a launch or annotations, and where no type could matter: an
undefined name, a call of a plain Python function, a returned value. It is a warning where the types were guessed and
every guess fails at the same line, where another release of the package may have the name, and for a string, which
ptxlint compiles with nvcc and not NVRTC.

Where a wrong guess, a missing package or a missing header may be the cause, there is no finding. The kernel is then
only named as not checked.

No other rule can look at such a kernel, so it counts as not checked and the exit status is 2. Once the finding is
suppressed, in the baseline or ignored by name, the kernel is listed as skipped instead.

## Why it matters

These compilers run at a kernel's first launch. Tests that run with no GPU, or on Numba's simulator, never reach that,
so the error is first seen by a user.

## Measured cost

The launch raises an exception, and the kernel does not run.

## Bad

```python
tile = cuda.shared.array(width, float32)  # `width` is an argument
```

## Good

```python
tile = cuda.shared.array(WIDTH, float32)  # `WIDTH` is a global
```

## When to ignore it

When a test expects the failure. If the kernel is written for another release of its package, name a Python that has
that one with `--python`.
"""

from ptxlint.core.finding import Confidence, Evidence, Finding, Impact
from ptxlint.core.report import Uncompiled
from ptxlint.rules.rule import Checks
from ptxlint.rules.severity import severity_for

NAME = "does-not-compile"


def finding_for(input: str, kernel: Uncompiled) -> Finding:
    confidence = Confidence.LIKELY if kernel.assumes else Confidence.PROVEN
    failing, *calls = kernel.frames
    return Finding(
        rule=NAME,
        severity=severity_for(confidence, Impact.HIGH),
        confidence=confidence,
        impact=Impact.HIGH,
        message=f"{kernel.compiler} cannot compile this: {kernel.reason}",
        help=kernel.advice,
        input=input,
        kernels=kernel.names,
        path=failing.path,
        line=failing.line,
        column=failing.column,
        inlined_at=tuple(calls),
        assumes=kernel.assumes,
        label="does not compile",
        evidence=tuple(Evidence("note", text) for text in kernel.remarks),
    )


CHECKS = Checks()
"""There is no PTX to look at. The loaders report the failure, and the engine has it worded here."""
