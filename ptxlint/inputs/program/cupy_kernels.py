"""Compiles for the stand-in CuPy of a running program, as `check` compiles a string.

A request has `path` and `line` of the kernel's constructor, the `files` that its text may have been written in, the
program's `python`, and the `options`. Then come a raw module's `code`, `instances` and `translates_complex`, or else a
generated kernel's `kind` and the fields of `Launched`. The answer has `ptx`, its `description` and the `mapping` of the
instances to their symbols; or else an `error`, and whether that `is_in_code` or in the tools.
"""

import contextlib
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ptxlint.core.cache import Cache, default_folder
from ptxlint.core.errors import InputError
from ptxlint.core.fingerprints import code_version, file_status, may_have_changed
from ptxlint.core.settings import Settings, checking_settings
from ptxlint.inputs.c.compiling import SourceError
from ptxlint.inputs.cuda.build import build_key
from ptxlint.inputs.python.evaluate.source import Source, read_text
from ptxlint.inputs.python.strings.compiling import compile_form, first_that_compiles
from ptxlint.inputs.python.strings.dialects import Form, forms
from ptxlint.inputs.python.strings.launched import Launched, Operand, elementwise_kernel, reduction_kernel
from ptxlint.inputs.python.strings.lines import Lines, one_statement_a_line
from ptxlint.inputs.python.strings.messages import GENERATED, Program, generated
from ptxlint.inputs.python.strings.sites import COMPILERS
from ptxlint.inputs.unit import Dependency, Loaded, Remark, Unit

_GENERATORS = {"elementwise": elementwise_kernel, "reduction": reduction_kernel}
_COMPLEX_HEADER = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]cuComplex\.h[>"]', re.MULTILINE)
_INSTANCE = re.compile(r"^.*\bptxlint_instance_(\d+) = (?:generic\()?([\w$]+).*$", re.MULTILINE)
_DISTINCTIVE_LENGTH = 12
"""Of a line of code by which the file that it was written in is recognised."""


class _Cached(NamedTuple):
    statuses: dict[str, str]
    """Of each file that the compile read."""
    answer: dict[str, Any]


def compile_for_cupy(request: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """A suite may compile hundreds of kernels, so they are kept on disk, as CuPy keeps them."""
    path, text = request["path"], one_statement_a_line(_text(request))
    settings = replace(settings, python=request["python"])
    lines = Lines(_source(path), path, _files_with_any_line(request["files"], text))
    decisive = text, lines.align(text, request["line"]), path, request["line"], request["options"]
    key = repr((decisive, code_version(), os.getcwd(), build_key(path, settings), checking_settings(settings)))
    cache, started_ns = Cache(default_folder()), time.time_ns()
    cached = cache.get(key, _Cached) if settings.cache else None
    if cached and all(file_status(file)[0] == status for file, status in cached.statuses.items()):
        return cached.answer
    try:
        results = _compile(text, lines, request, settings)
    except InputError as error:
        is_in_code = isinstance(error, SourceError) and not error.missing_header
        return {"error": str(error).removeprefix(f"{path}: "), "is_in_code": is_in_code}
    answer = _answer(next((each for each in results if isinstance(each, Unit)), None), request)
    statuses = {each.path: file_status(each.path) for each in results if isinstance(each, Dependency)}
    is_transient = any(isinstance(each, Remark) and each.transient for each in results)
    is_unsettled = any(may_have_changed(changed_ns, started_ns) for _, changed_ns in statuses.values())
    if settings.cache and not (is_transient or is_unsettled):
        cache.put(key, _Cached({file: status for file, (status, _) in statuses.items()}, answer))
        cache.trim()
    return answer


def _compile(text: str, lines: Lines, request: Mapping[str, Any], settings: Settings) -> list[Loaded]:
    def compile_one(form: Form) -> list[Loaded]:
        return compile_form(request["path"], form, lines.align(form.text, request["line"]), settings)

    compiler = COMPILERS["cupy.RawModule" if "code" in request else "cupy.ElementwiseKernel"]
    program = Program(text, [*request["options"], "-DSTAND_IN_FOR_A_RUN"])
    return first_that_compiles(forms(program, compiler, is_extern_c=False), compile_one)


def _answer(unit: Unit | None, request: Mapping[str, Any]) -> dict[str, Any]:
    """Code with no kernel has no Unit."""
    if unit is None:
        return {"ptx": "", "description": {}, "mapping": {}}
    return {
        "ptx": _INSTANCE.sub("", unit.text),
        "description": _description(unit, request),
        "mapping": {request["instances"][int(index)]: symbol for index, symbol in _INSTANCE.findall(unit.text)},
    }


def _text(request: Mapping[str, Any]) -> str:
    if "code" not in request:
        operands = [Operand(**fields) for fields in request["operands"]]
        launched = Launched(request["parts"], operands, request["inputs"], request["types"], request["indexers"])
        return _GENERATORS[request["kind"]](launched)
    code: str = request["code"]
    if request["translates_complex"]:
        headers = '#include "cupy/complex.cuh"\n#include "cupy/cuComplex_bridge.h"'
        code = generated(headers) + _COMPLEX_HEADER.sub("", code)
    # The initialiser of each of these variables names the instance in the PTX.
    for index, name in enumerate(request["instances"]):
        code += "\n" + generated(f"__device__ void* ptxlint_instance_{index} = (void*)({name});")
    return code


def _source(path: str) -> Source:
    """Code that was typed, or that a notebook holds, has no file to read."""
    try:
        return Source(path, read_text(path))
    except (OSError, SyntaxError, ValueError):
        return Source(path, "")


def _files_with_any_line(paths: Iterable[str], text: str) -> Iterator[str]:
    own = (line.strip() for line in text.split("\n") if GENERATED not in line)
    distinctive = {line for line in own if len(line) >= _DISTINCTIVE_LENGTH}
    for path in paths:
        with contextlib.suppress(OSError):
            if any(map(read_text(path).__contains__, distinctive)):
                yield path


def _description(unit: Unit, request: Mapping[str, Any]) -> dict[str, Any]:
    """The keys are those of `Description`, in `runtime/python/device.py`."""
    return {
        "input": request["path"],
        "name": f"line {request['line']}",
        "language": unit.language,
        "fast_math_flag": unit.fast_math_flag,
        "ptxas": unit.ptxas,
        "ptxas_options": unit.ptxas_options,
        "library_folders": unit.library_folders,
        "kernels": {
            entry: {
                "parameter_names": [name.removeprefix("_raw_") for name in hints.parameter_names],
                "declared_types": hints.declared_types,
            }
            for entry, hints in unit.hints.items()
        },
    }
