"""Reads the message that tells of one launch."""

import math
import os
import re
import struct
from collections.abc import Sequence

import msgspec

from ptxlint.core.calls import Call, Convention, Holder, Passed
from ptxlint.core.finding import Frame
from ptxlint.core.launch import Launch
from ptxlint.execute.results import read_execution
from ptxlint.inputs.observed import Observed, Pointer
from ptxlint.inputs.program.limits import read_configuration
from ptxlint.inputs.program.messages import Message, unpacked
from ptxlint.inputs.program.modules import LoadedKernel
from ptxlint.ptx.model import Function, Variable
from ptxlint.ptx.names import parameter_types

_PYTEST_PHASE = re.compile(r" \((?:setup|call|teardown)\)$")
_FLOATS = {"f32": "f", "f64": "d", "float": "f", "double": "d"}
_WHOLE_NUMBER = re.compile(r"(?:(?:un)?signed )?(?:bool|char|short|int|long|long long)")
_LARGEST_SIZE = 1 << 40


class _Details(msgspec.Struct):
    arguments: tuple[int | float | None, ...] | None = None
    shapes: tuple[tuple[int, ...] | None, ...] = ()
    elements: int | None = None
    passed: tuple[tuple[Holder, str, int | float | None, int | None], ...] | None = None


def read_launch(kernel: LoadedKernel, how: bytes, parts: Message) -> Observed:
    outcome, numbers, pointer_fields, path, test, details, *parameters = parts
    *configured, number, line = unpacked(numbers)
    grid, block, shared_bytes, _ = read_configuration(configured)
    fields, width = unpacked(pointer_fields), len(Pointer._fields)
    pointers = tuple(Pointer(*fields[start : start + width]) for start in range(0, len(fields), width))
    known = msgspec.json.decode(details, type=_Details) if details else _Details()
    launch = Launch(
        block,
        grid,
        shared_bytes,
        arguments=_scalars(kernel.function, parameters, pointers) if known.arguments is None else known.arguments,
        shapes=known.shapes,
        elements=known.elements,
        frame=Frame(os.fsdecode(path), line) if path and line else None,
        is_observed=True,
    )
    execution = read_execution(outcome, kernel.translated.sites) if how == b"executed" else None
    passed = (Passed(holder, dtype, "", value, size) for holder, dtype, value, size in known.passed or ())
    return Observed(
        launch,
        tuple(parameters),
        pointers,
        number,
        test=_PYTEST_PHASE.sub("", os.fsdecode(test)),
        execution=execution,
        refusal=outcome.decode() if how == b"refused" else "",
        frames_elsewhere=tuple(kernel.frames_elsewhere(execution).items()) if execution else (),
        call=None if known.passed is None else Call(launch.frame, Convention.CUPY, tuple(passed)),
    )


def _scalars(
    function: Function, parameters: Sequence[bytes], pointers: Sequence[Pointer]
) -> tuple[int | float | None, ...]:
    types = parameter_types(function.name)
    if len(types) != len(parameters):
        types = [""] * len(parameters)
    addresses = {pointer.parameter for pointer in pointers}
    return tuple(
        None if position in addresses else _scalar(variable, types[position], parameters[position])
        for position, variable in enumerate(function.parameters)
    )


def _scalar(variable: Variable, cpp_type: str, data: bytes) -> int | float | None:
    """`cpp_type` is empty for an `extern "C"` kernel."""
    if code := _FLOATS.get(cpp_type) or _FLOATS.get(variable.type):
        number: float = struct.unpack(code, data)[0] if len(data) == struct.calcsize(code) else math.nan
        return number if math.isfinite(number) else None
    if _WHOLE_NUMBER.fullmatch(cpp_type):
        return int.from_bytes(data, "little", signed=not cpp_type.startswith("unsigned"))
    # Untyped bits may be a float or a struct, and a wide number that is null or huge may be a pointer.
    if "*" in cpp_type or not variable.type.startswith(("u", "s")):
        return None
    whole = int.from_bytes(data, "little", signed=True)
    return whole if len(data) < 8 or 0 < abs(whole) < _LARGEST_SIZE else None
