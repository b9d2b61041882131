"""The kernels that CuPy and PyCUDA write around the operation of an `ElementwiseKernel`, for contiguous arrays."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..signature.arguments import Argument, dtype_named
from .messages import generated

C_TYPES = {
    "bool": "bool",
    "boolean": "bool",
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned int",
    "int64": "long long",
    "uint64": "unsigned long long",
    "float16": "float16",
    "float32": "float",
    "float64": "double",
    "complex64": "complex<float>",
    "complex128": "complex<double>",
}
_RAW_ARRAY = """
template <typename T, int Axes> struct RawArray : CArray<T, Axes, true, true> {
  using Base = CArray<T, Axes, true, true>;
  using Base::operator[];
  __device__ T& operator[](ptrdiff_t index) const { return const_cast<T*>(&Base::operator[](0))[index]; }
};
"""
"""A load that the compiler places in this operator is reported at the call, where baselines have it."""
_NAMES_OF_HEADERS = {
    "complex.cuh": r"\b(?:complex|thrust)\b",
    "float16.cuh": r"\bfloat16\b",
    "atomics.cuh": r"\batomic(?:Add|Max|Min)\b",
    "math_constants.h": r"\bCUDART_(?:INF|NAN)",
}
"""CuPy includes them all, but that takes seconds."""
_OWN_ATOMIC = re.compile(r"\b(?:float|double|long)\s+atomic(?:Add|Max|Min)\s*\(")
_PYCUDA_NAMES = {
    "tid": "threadIdx.x",
    "cta_start": "(size_t)blockIdx.x * blockDim.x",
    "total_threads": "(size_t)gridDim.x * blockDim.x",
}
_PYCUDA_RANGE = ("start", "stop", "step")
"""Parameters of the kernel for a call with `range` or `slice`."""
_FIRST_INDEX = "(long long)blockIdx.x * blockDim.x + threadIdx.x"
_STEP = "(long long)gridDim.x * blockDim.x"
_AXES = re.compile(r"\bndim\b|\b_ind\s*\.\s*[gs]et\b")


class _Parameter(NamedTuple):
    name: str
    type: str
    """NumPy's name for it, or the one letter of a placeholder."""
    is_raw: bool
    is_output: bool
    is_constant: bool
    passed: Argument


def pycuda_kernel(given: Mapping[str, str]) -> str:
    code = "\n".join(given.values())
    own = given["arguments"]
    bounds = (name for name in _PYCUDA_RANGE if _uses(name, code) and not (_declares(name, code) or _uses(name, own)))
    parameters = [" ".join(own.split()), "size_t n", *(f"long {name}" for name in bounds)]
    head = f'extern "C" __global__ void {given.get("name", "kernel")}({", ".join(parameters)}) {{ size_t i;'
    head += "".join(
        f" size_t {name} = {value};"
        for name, value in _PYCUDA_NAMES.items()
        if not _declares(name, given.get("loop_prep", "")) and not _uses(name, own)
    )
    loop = f"for (i = {_FIRST_INDEX}; i < n; i += {_STEP}) {{"
    header = '#include "pycuda-complex.hpp"' if _uses("pycuda", code) else ""
    return generated(header) + around_operation(given, head, loop)


def _uses(name: str, code: str) -> bool:
    return re.search(rf"\b{name}\b", code) is not None


def _declares(name: str, code: str) -> bool:
    return re.search(rf"\b(?!return\b|else\b)\w+[ \t]+{name}\b", code) is not None


def cupy_kernels(given: Mapping[str, str], passed: Sequence[Argument]) -> tuple[list[str], str]:
    """The texts to try, and what they assume. `passed` is what a call shows of the arguments."""
    parameters: list[_Parameter] = []
    for key in ("in_params", "out_params"):
        for *keywords, kind, name in (each.split() for each in given[key].split(",") if each.strip()):
            argument = passed[len(parameters)] if len(parameters) < len(passed) else Argument()
            is_output = key == "out_params"
            is_constant = not is_output and "_non_const" not in keywords
            parameters.append(_Parameter(name, kind, "raw" in keywords, is_output, is_constant, argument))
    known = {each.type: each.passed.dtype for each in parameters if len(each.type) == 1 and each.passed.is_array}
    open_types = sorted({each.type for each in parameters if len(each.type) == 1 and not known.get(each.type)})
    open_inputs = [each.name for each in parameters if _may_be_either(each)]
    subscripts = set(re.findall(r"\w+", " ".join(re.findall(r"\[((?:[^\[\]]|\[[^\[\]]*\])*)\]", given["operation"]))))
    index_types = {each.type for each in parameters if each.name in subscripts} | subscripts

    texts = []
    for real, is_second in (("float32", False), ("float64", True), ("int32", False), ("int64", True)):
        types = {
            letter: known.get(letter) or ("int32" if letter in index_types else real)
            for letter in (*known, *open_types)
        }
        texts.append(_cupy_kernel(given, parameters, types, is_second))
    guessed = [f"the type {letter}" for letter in open_types]
    guessed += (
        [f"whether {', '.join(f'`{name}`' for name in open_inputs)} is an array or a scalar"] if open_inputs else []
    )
    guessed += ["the number of axes"] if _AXES.search(_code_of(given)) else []
    return list(dict.fromkeys(texts)), f"no call shows {' or '.join(guessed)}" if guessed else ""


def _may_be_either(parameter: _Parameter) -> bool:
    return parameter.is_constant and not (parameter.is_raw or parameter.passed.is_array or parameter.passed.ndim == 0)


def _cupy_kernel(
    given: Mapping[str, str], parameters: Sequence[_Parameter], types: Mapping[str, str], is_second: bool
) -> str:
    declarations, elements = [], []
    code = _code_of(given)
    axes = _fewest_axes(code) + is_second if _AXES.search(code) else 1
    for each in parameters:
        dtype = types.get(each.type) or dtype_named(each.type) or each.type
        kind, constant = C_TYPES.get(dtype, dtype), "const " if each.is_constant else ""
        array = f"RawArray<{kind}, {each.passed.ndim or _axes_in_preamble(given) or axes}>"
        if _is_scalar(each, dtype, code, is_second) and not (each.is_raw and _is_passed_whole(each.name, given)):
            declarations.append(f"{constant}{kind} {each.name}")
        elif each.is_raw:
            declarations.append(f"{array} {each.name}")
        else:
            whole = f"_raw_{each.name}"
            declarations.append(f"{array} {whole}" if _uses(whole, code) else f"{constant}{kind}* {whole}")
            # CuPy's is always a reference. A copy keeps the load off the user's lines, but has another address.
            is_reference = not each.is_constant or re.search(rf"(?<![&\w])&\s*\(?{each.name}\b", code)
            elements.append(f"{constant}{kind}{'&' if is_reference else ''} {each.name} = {whole}[i];")
    aliases = " ".join(f"typedef {C_TYPES.get(dtype, dtype)} {letter};" for letter, dtype in types.items())
    declarations.append(f"CIndexer<{axes}, true> _ind")
    head = f'extern "C" __global__ void {given.get("name", "kernel")}({", ".join(declarations)}) {{'
    loop = f"#pragma unroll 1\nfor (ptrdiff_t i = {_FIRST_INDEX}; i < _ind.size(); i += {_STEP}) {{ _ind.set(i);"
    body = around_operation(given, head, f"{loop} {' '.join(elements)}")
    return with_cupy_headers(generated(_RAW_ARRAY + aliases) + body)


def with_cupy_headers(kernel: str) -> str:
    headers = [header for header, names in _NAMES_OF_HEADERS.items() if re.search(names, kernel)]
    if "atomics.cuh" in headers and _OWN_ATOMIC.search(kernel):  # It was written for a CuPy that lacked them.
        headers.remove("atomics.cuh")
    return generated("\n".join(f'#include "cupy/{name}"' for name in ("carray.cuh", *headers))) + kernel


def _code_of(given: Mapping[str, str]) -> str:
    return " ".join(given.get(key, "") for key in ("loop_prep", "operation", "after_loop"))


def _is_scalar(parameter: _Parameter, dtype: str, code: str, is_second: bool) -> bool:
    if parameter.is_raw:  # `raw` may be written of a scalar too.
        is_indexed = re.search(rf"\b{parameter.name}\s*[\[.]|\bdecltype\(\s*{parameter.name}\b", code)
        return not (parameter.is_output or parameter.passed.is_array or is_indexed)
    if _uses(f"_raw_{parameter.name}", code):
        return False
    if _may_be_either(parameter):
        # Integers are most often sizes. The second text takes the opposite of each such guess.
        return ("int" in dtype or dtype == "boolean") != is_second
    return not parameter.is_output and parameter.passed.ndim == 0


def _is_passed_whole(name: str, given: Mapping[str, str]) -> bool:
    """True if `name` is an argument of a function, and the preamble has one that takes an array."""
    is_argument = re.search(rf"[(,]\s*{name}\s*[,)]", _code_of(given)) is not None
    return is_argument and _uses("CArray", given.get("preamble", ""))


def _fewest_axes(code: str) -> int:
    """Enough for every constant index, whichever array it is into, since that may be a copy of `_ind.get()`."""
    return max([2, *(int(digit) + 1 for digit in re.findall(r"\[\s*([0-7])\s*\]", code))])


def _axes_in_preamble(given: Mapping[str, str]) -> int | None:
    declared = re.search(r"\bCArray\s*<[^,;]+,\s*(\d+)", given.get("preamble", ""))
    return int(declared[1]) if declared else None


def around_operation(given: Mapping[str, str], head: str, loop: str) -> str:
    preamble, before, operation, after = (
        given.get(key, "") for key in ("preamble", "loop_prep", "operation", "after_loop")
    )
    opening, closing = generated(f";\n{loop}"), generated("; }")
    return f"{preamble}\n{generated(head)}{before}\n{opening}{operation}\n{closing}{after}\n{closing}"
