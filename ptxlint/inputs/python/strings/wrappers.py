"""The kernels that CuPy and PyCUDA write around the operation of an `ElementwiseKernel`, for contiguous arrays."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..signature.arguments import Argument, dtype_named
from .messages import generated

_C_TYPES = {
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
_CUPY_TYPES = """
template <typename T> struct RawArray {
  T* elements; int count, lengths[4], steps[4];
  __device__ T& operator[](long long index) const { return elements[index]; }
  __device__ T* data() const { return elements; }
  __device__ int size() const { return count; }
  __device__ const int* shape() const { return lengths; }
  __device__ const int* strides() const { return steps; }
};
struct Elements { int count; __device__ int size() const { return count; } };
"""
_NEEDS_CUPY_HEADERS = re.compile(r"\b(?:complex|float16|CArray|CIndexer|thrust)\b")
_FIRST_INDEX = "(long long)blockIdx.x * blockDim.x + threadIdx.x"
_STEP = "(long long)gridDim.x * blockDim.x"


class _Parameter(NamedTuple):
    name: str
    type: str
    """NumPy's name for it, or the one letter of a placeholder."""
    is_raw: bool
    is_output: bool
    passed: Argument


def pycuda_kernel(given: Mapping[str, str]) -> str:
    head = (
        f'extern "C" __global__ void {given.get("name", "kernel")}({" ".join(given["arguments"].split())}, size_t n) {{'
    )
    loop = f"for (i = {_FIRST_INDEX}; i < n; i += {_STEP}) {{"
    header = '#include "pycuda-complex.hpp"' if "pycuda::" in "".join(given.values()) else ""
    return generated(header) + _around_operation(given, f"{head} size_t i;", loop)


def cupy_kernels(given: Mapping[str, str], passed: Sequence[Argument]) -> tuple[list[str], str]:
    """The texts to try, and what they assume. `passed` is what a call shows of the arguments."""
    parameters: list[_Parameter] = []
    for key in ("in_params", "out_params"):
        for *keywords, kind, name in (each.split() for each in given[key].split(",") if each.strip()):
            argument = passed[len(parameters)] if len(parameters) < len(passed) else Argument()
            parameters.append(_Parameter(name, kind, "raw" in keywords, key == "out_params", argument))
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
    return list(dict.fromkeys(texts)), f"no call shows {' or '.join(guessed)}" if guessed else ""


def _may_be_either(parameter: _Parameter) -> bool:
    return not (parameter.is_raw or parameter.is_output or parameter.passed.is_array or parameter.passed.ndim == 0)


def _cupy_kernel(
    given: Mapping[str, str], parameters: Sequence[_Parameter], types: Mapping[str, str], is_second: bool
) -> str:
    declarations, elements = [], []
    code = " ".join(given.get(key, "") for key in ("loop_prep", "operation", "after_loop"))
    for each in parameters:
        dtype = types.get(each.type) or dtype_named(each.type) or each.type
        kind, constant = _C_TYPES.get(dtype, dtype), "" if each.is_output else "const "
        # Integers are most often sizes. The second text takes the opposite of each such guess.
        is_scalar = (
            ("int" in dtype or dtype == "boolean") != is_second if _may_be_either(each) else each.passed.ndim == 0
        )
        if each.is_raw:
            # `raw` may be written of a scalar too.
            is_scalar = not (each.is_output or each.passed.is_array or re.search(rf"\b{each.name}\s*[\[.]", code))
        if each.is_raw and not is_scalar:
            declarations.append(f"RawArray<{kind}> {each.name}")
        elif is_scalar and not each.is_output:
            declarations.append(f"const {kind} {each.name}")
        else:
            declarations.append(f"{constant}{kind}* _raw_{each.name}")
            elements.append(f"{constant}{kind}{'&' if each.is_output else ''} {each.name} = _raw_{each.name}[i];")
    aliases = " ".join(f"typedef {_C_TYPES.get(dtype, dtype)} {letter};" for letter, dtype in types.items())
    head = f'extern "C" __global__ void {given.get("name", "kernel")}({", ".join(declarations)}, Elements _ind) {{'
    loop = f"#pragma unroll 1\nfor (long long i = {_FIRST_INDEX}; i < _ind.size(); i += {_STEP}) {{"
    kernel = generated(_CUPY_TYPES + aliases) + _around_operation(given, head, f"{loop} {' '.join(elements)}")
    headers = ("complex", "carray", "float16", "atomics") if _NEEDS_CUPY_HEADERS.search(kernel) else ()
    return generated("\n".join(f'#include "cupy/{name}.cuh"' for name in headers)) + kernel


def _around_operation(given: Mapping[str, str], head: str, loop: str) -> str:
    preamble, before, operation, after = (
        given.get(key, "") for key in ("preamble", "loop_prep", "operation", "after_loop")
    )
    opening, closing = generated(f";\n{loop}"), generated("; }")
    return f"{preamble}\n{generated(head)}{before}\n{opening}{operation}\n{closing}{after}\n{closing}"
