"""A launch from Python passes arguments that do not fit the kernel's parameters.

## What it finds

In CuPy and PyCUDA it is an error where the kernel gets a wrong value, or the launch raises:

- A number of another type: a Python `float` or an `np.float64` for a `float`, an `np.float32` for a `double`, an
  integer for a float, or a float for an integer.
- Too few arguments, a number for a pointer, an array for a number, or a NumPy array for a pointer.
- An array whose elements are narrower than the pointer's, such as `float32` for `double*`.
- In PyCUDA, a bare Python number, and an integer whose width moves the arguments after it. The format that is given to
  `prepare` is checked likewise.

It is a warning where programs sometimes survive:

- Any other array whose dtype is not the pointer's, such as the `float64` of `cp.zeros(n)` for `float*`, or the `int64`
  of `cp.arange(n)` for `int*`. Where either type is unsigned it is a note, unless the dtype is one of those two.
- An `np.int32` for a `long long` or a `size_t`, and too many arguments.
- A Python float that only an annotation shows, as in `def scale(values, factor: float)`.

Numba converts numbers, so there only the count is checked, and the dtypes of the arrays of a kernel with one signature.

In CuPy a Python `int` for an `int` is harmless, and so is a zero. Nothing is said of arrays of bytes, of pointers to
bytes, `void`, vectors or structs, of a pointer that the kernel casts, or of an argument whose type the source does not
show. `ptxlint run` sees the type of every argument of CuPy's.

## Why it matters

Neither CuPy nor PyCUDA looks at the kernel's parameters, or converts anything. The kernel reads the bytes that it is
given, so `2.5` reaches a `float` as the low half of a double, which is 0. No sanitizer reports that.

## Measured cost

On an H200 a kernel that scales 1,024 values by a `float`, and is passed `2.5`, gets all of them wrong, and
compute-sanitizer's memcheck reports nothing. With `np.float32(2.5)` all are right. A `3` or an `np.int32(3)` for a
`float`, an `np.float32` for a `double` and a `3.0` for an `int` arrive as 0 or as a denormal too. An `np.int16(3)` for
an `int`, an `np.int32(3)` for a `size_t` and an extra argument did no harm there, which is why they are warnings.

## Bad

```python
scale = cp.RawKernel('extern "C" __global__ void scale(float* values, float factor) { ... }', "scale")
scale((8,), (128,), (values, 2.5))
```

## Good

```python
scale((8,), (128,), (values, np.float32(2.5)))
```

## When to ignore it

When the kernel is meant to read an array's bits as another type. Pass `array.view(dtype)` to say so.
"""

from collections.abc import Iterator

from ptxlint.analysis.kernel import Kernel
from ptxlint.analysis.proofs.argument_types import Fault, Mismatch, mismatches
from ptxlint.analysis.run import Run
from ptxlint.core.calls import Call, Convention, Holder, Passed
from ptxlint.core.finding import Confidence, Evidence
from ptxlint.core.phrases import counted
from ptxlint.rules.rule import Advice, Checks, Decision, Diagnosis, Harm

_OF_THE_COUNT = (Fault.TOO_FEW, Fault.TOO_MANY)
_MESSAGES = {
    Fault.OUT_OF_ORDER: "{given} is passed for {parameter}, and the arguments look out of order",
    Fault.BARE_NUMBER: "{given} is passed for {parameter}, and PyCUDA raises TypeError for a Python number",
    Fault.HOST_ARRAY: "{given} in the host's memory is passed for {parameter}",
    Fault.NUMBER_FOR_POINTER: "{given} is passed for {parameter}, so the kernel takes a number for an address",
    Fault.POINTER_FOR_NUMBER: "{given} is passed for {parameter}, so the kernel takes its address for the number",
    Fault.OTHER_BITS: "{given} is passed for {parameter}, so the kernel reads a wrong value",
    Fault.TOO_LARGE: "{number:,} is passed for {parameter}, which cannot hold it",
    Fault.TOO_NARROW: "{given} is passed for {parameter}, so the kernel reads bytes that were not passed",
    Fault.MOVES_THE_REST: "{given} is passed for {parameter}, so the arguments do not lie where the kernel reads them",
    **dict.fromkeys(
        (Fault.SHORT_ELEMENTS, Fault.OTHER_ELEMENTS, Fault.PACKED_ELEMENTS),
        "{given} is passed for {parameter}, so the kernel reads and writes its bytes as {wanted}",
    ),
}
_HARMS = {
    **dict.fromkeys((Fault.TOO_MANY, Fault.TOO_NARROW, Fault.OTHER_ELEMENTS), Harm.FORGIVEN),
    Fault.PACKED_ELEMENTS: Harm.MAY_BE_MEANT,
}
_FORMAT_CODES = {
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "boolean": "?",
    "int64": "q",
    "uint64": "Q",
    "float16": "e",
    "float32": "f",
    "float64": "d",
    "complex64": "F",
    "complex128": "D",
}
_PYTHON_TYPES = {"int64": "int", "uint64": "int", "float64": "float", "complex128": "complex", "boolean": "bool"}


def check(kernel: Kernel) -> Iterator[Diagnosis]:
    for call in kernel.calls:
        if call.convention is not Convention.NO_LAUNCH:
            yield from _diagnoses(kernel, call)


def check_run(run: Run) -> Iterator[Diagnosis]:
    if run.observed.call:
        yield from _diagnoses(run.kernel, run.observed.call)


def _diagnoses(kernel: Kernel, call: Call) -> Iterator[Diagnosis]:
    for mismatch in mismatches(kernel, call):
        is_count = mismatch.fault in _OF_THE_COUNT
        message, advice = _of_count(kernel, call) if is_count else _of_argument(kernel, call, mismatch)
        label = "the count is wrong" if is_count else f"argument {mismatch.position + 1} does not fit"
        passed = mismatch.passed
        key = "count" if is_count else f"{mismatch.fault.name.lower()}: {passed.dtype} for {mismatch.declared.dtype}"
        assumes = (f"`{passed.spelling}` is the Python float that its annotation says",) if passed.is_annotated else ()
        yield Diagnosis(
            call.frame,
            Confidence.LIKELY if assumes else Confidence.PROVEN,
            message,
            advice,
            label,
            related=[(None, "the kernel")],
            evidence=(Evidence("note", _evidence(call, mismatch)),),
            assumes=assumes,
            cause=Decision(call.frame, key, message, advice, label),
            holds_for_any_types=call.convention is Convention.NUMBA,
            harm=_HARMS.get(mismatch.fault, Harm.BREAKS),
        )


def _of_count(kernel: Kernel, call: Call) -> tuple[str, Advice]:
    passes = "this format has" if call.convention is Convention.PYCUDA_FORMAT else "this launch passes"
    arguments, parameters = counted(len(call.arguments), "argument"), counted(len(_names(kernel)), "parameter")
    message = f"{passes} {arguments}, and the kernel has {parameters}"
    return message, Advice(f"pass one argument for each of {_parameters(kernel)}")


def _names(kernel: Kernel) -> list[str | None]:
    """Returns the names of the source's parameters."""
    names = {parameter.position: parameter.name for parameter in kernel.parameters.values()}
    return [names.get(position) for position in range(max(len(names), len(kernel.declared_types)))]


def _parameters(kernel: Kernel) -> str:
    names = _names(kernel)
    return ", ".join(f"`{name}`" for name in names) if names and all(names) else "the kernel's parameters"


def _of_argument(kernel: Kernel, call: Call, mismatch: Mismatch) -> tuple[str, Advice]:
    name = _names(kernel)[mismatch.position]
    declaration = " ".join(filter(None, (mismatch.declared.spelling, name)))
    parameter = f"`{declaration}`" if name else f"parameter {mismatch.position + 1}"
    if mismatch.declared.spelling and not name:
        parameter += f" (`{declaration}`)"
    passed = mismatch.passed
    given = f"`{passed.spelling}`" if _is_format_code(call, passed) else _described(passed)
    words = {"given": given, "parameter": parameter, "number": passed.number, "wanted": mismatch.declared.dtype}
    is_order = mismatch.fault is Fault.OUT_OF_ORDER
    edit = f"pass them in the order of {_parameters(kernel)}" if is_order else _edit(call, mismatch)
    return _MESSAGES[mismatch.fault].format(**words), Advice(edit)


def _is_format_code(call: Call, passed: Passed) -> bool:
    return call.convention is Convention.PYCUDA_FORMAT and bool(passed.spelling)


def _described(passed: Passed) -> str:
    if passed.holder is Holder.PYTHON_NUMBER:
        return f"a Python {_PYTHON_TYPES.get(passed.dtype, 'number')}"
    if passed.holder is Holder.NUMPY_NUMBER:
        return f"an `{_numpy_type(passed.dtype)}`"
    if passed.holder is Holder.TYPED:
        return f"a value of dtype {passed.dtype}"
    return f"an array of {passed.dtype}" if passed.dtype else "an array"


def _edit(call: Call, mismatch: Mismatch) -> str:
    fault, _, passed, declared = mismatch
    argument, wanted = passed.spelling or "...", _numpy_type(declared.dtype)
    if _is_format_code(call, passed):
        return f"write `{'P' if declared.is_pointer else _FORMAT_CODES.get(declared.dtype, '...')}` in its place"
    if fault is Fault.HOST_ARRAY:
        copy = "cp.asarray" if call.convention is Convention.CUPY else "gpuarray.to_gpu"
        return f"copy it to the device, with `{copy}({argument})`"
    if call.convention is Convention.NUMBA:
        return f"make the array with `dtype={wanted}`, or write {passed.dtype} in the signature"
    if fault is Fault.TOO_LARGE:
        return "declare the parameter as `long long`"
    if declared.is_pointer and passed.holder in (Holder.PYTHON_NUMBER, Holder.NUMPY_NUMBER):
        is_address = fault is Fault.BARE_NUMBER and passed.dtype == "int64"
        return "pass an array on the device" + (", or `np.intp(address)`" if is_address else ", or check the order")
    if declared.is_pointer:
        return f"make the array with `dtype={wanted}`, or declare the pointer for {passed.dtype}"
    if not declared.dtype:
        return "pass a NumPy number of the parameter's type, such as `np.int32(n)`"
    if fault is Fault.POINTER_FOR_NUMBER:
        return f"check the order of the arguments; for an array of one number, pass `{wanted}({argument}.get())`"
    is_cast = passed.holder is Holder.NUMPY_NUMBER and argument.endswith(")") and passed.dtype in argument
    return f"use `{wanted}` in place of `{_numpy_type(passed.dtype)}`" if is_cast else f"pass `{wanted}({argument})`"


def _evidence(call: Call, mismatch: Mismatch) -> str:
    if call.convention is Convention.NUMBA:
        is_count = mismatch.fault in _OF_THE_COUNT
        return "Numba needs one argument for each parameter" if is_count else "Numba converts numbers, but not arrays"
    is_cupy = call.convention is Convention.CUPY
    library, passed = "CuPy" if is_cupy else "PyCUDA", mismatch.passed
    if mismatch.fault in _OF_THE_COUNT:
        return f"{library} does not compare the arguments with the kernel's parameters"
    subject = f"argument {mismatch.position + 1}" + (f" is `{passed.spelling}`" if passed.spelling else "")
    if mismatch.fault is Fault.BARE_NUMBER:
        return f"{subject}; PyCUDA takes only NumPy's numbers, whose width it knows"
    if mismatch.fault is Fault.HOST_ARRAY:
        outcome = "raises TypeError for a NumPy array of several elements" if is_cupy else "passes its bytes by value"
        return f"{subject}; {library} {outcome}"
    if passed.holder is Holder.PYTHON_NUMBER:
        return f"{subject}; CuPy passes it as {passed.dtype}, and converts nothing"
    return f"{subject}; {library} converts nothing"


def _numpy_type(dtype: str) -> str:
    return "np.bool_" if dtype == "boolean" else f"np.{dtype}"


CHECKS = Checks(check=check, check_run=check_run)
