"""Makes of a string what its library would compile, in a form that nvcc accepts."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ptxlint.inputs.python.strings.default_device import on_device_by_default
from ptxlint.inputs.python.strings.messages import Program, generated
from ptxlint.inputs.python.strings.sites import Compiler, Dialect
from ptxlint.source.definitions import definitions
from ptxlint.source.outline import Outline

_STAND_INS = os.path.join(os.path.dirname(__file__), "include")
_LIBRARY_HEADER = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"](?:cupy/|pycuda-)', re.MULTILINE)
_TORCH_HEADERS = "#include <torch/types.h>\n#include <cuda.h>\n#include <cuda_runtime.h>"
_HOST_HEADER = re.compile(
    r'^[ \t]*#[ \t]*include[ \t]*[<"](?:torch|ATen|c10|pybind11)/.*|^using namespace (?:torch|at)\b.*', re.MULTILINE
)
_DEVICE_HEADERS = "\n".join(
    f"#include <{name}>" for name in ("algorithm", "cfloat", "cmath", "cstdint", "limits", "cuda_fp16.h", "cuda_bf16.h")
)
_DEVICE_FUNCTION = re.compile(r"\b__(?:global|device)__\b")
_MAY_BE_ON_DEVICE = re.compile(r"\bconstexpr\b|\b[A-Z_]{6,}\s+\w+\s+\w+\s*\(")
"""A constant function, or one whose qualifiers are a macro."""
_HOST_PROTOTYPE = re.compile(r"^\w[\w:<> ]*\s\w+\s*\([^;{}()]*\b(?:torch|at)::[^;{}()]*\)\s*;", re.MULTILINE)
# NVRTC has no standard headers, so programs declare these themselves.
_OWN_INTEGER = re.compile(
    r"\btypedef\s[\w\s]+?\b(u?int(?:8|16|32|64|ptr)_t|s?size_t|ptrdiff_t|ulong)\s*;|\busing\s+(u?int\d+_t|s?size_t)\s*="
)
# NVRTC has none of the macros of those headers either.
_OWN_CONSTANT = re.compile(
    r"\b(?:float|double|int|long|unsigned|const)\s+(M_[A-Z\d_]+|[A-Z]+_(?:MAX|MIN)|INFINITY|NAN|EOF)\s*="
)
_MACRO_OPTION = re.compile(r"\s*(?:-D\s*|--define-macro[=\s]\s*)(?!NDEBUG|CUDA|CCCL)([A-Za-z]\w*)(?:=([^\n\\]*))?")
"""Those that are left out are meant for the headers."""
# CUDA 12 removed texture references, for which a texture object stands in.
_TEXTURE_REFERENCES = """
template <typename T, int Dimensions = 1, int Mode = 0> struct TextureReference { cudaTextureObject_t object; };
template <typename T, int Mode> struct Texel { typedef T type; };
template <typename T> struct Texel<T, 1> { typedef float type; };
template <> struct Texel<uchar4, 1> { typedef float4 type; };
"""
_FETCH = """
template <typename T, int D, int M, typename... At> __device__ auto NAME(TextureReference<T, D, M>& from, At... at) {
  return NAME<typename Texel<T, M>::type>(from.object, at...);
}
"""
_FETCHES = ("tex1Dfetch", "tex1D", "tex2D", "tex3D", "tex1DLayered", "tex2DLayered")


class Form(NamedTuple):
    text: str
    options: list[str]
    stand_ins: str | None
    """The folder of ptxlint's stand-ins for the library's headers, if they are to be used."""


def forms(program: Program, compiler: Compiler, *, is_extern_c: bool) -> list[Form]:
    """What to try, in order. An ElementwiseKernel is thus checked alike whether or not its library is installed."""
    folders: list[str | None] = [None]
    if _LIBRARY_HEADER.search(program.text) and not uses_torch(program.text, compiler.dialect):
        folders.insert(0 if compiler.is_elementwise else 1, _STAND_INS)
    options, macros = _options(program, compiler.dialect), ""
    if compiler.dialect == "cupy":
        options, macros = _without_macros(options)
    texts = [macros + text for text in _texts(program, compiler.dialect, is_extern_c)]
    return [Form(text, options, folder) for folder in folders for text in texts]


def _options(program: Program, dialect: Dialect) -> list[str]:
    options = list(program.options)
    if dialect == "torch":  # It joins them into a shell command, so one item may hold several.
        options = [word for each in options for word in re.split(r"\s+(?=-)", each)]
    if uses_torch(program.text, dialect) and not any(re.match("--?std\\b", word) for word in options):
        options.append("-std=c++20")
    return [*options, "-ftz=true"] if dialect == "cupy" else options


def _without_macros(options: list[str]) -> tuple[list[str], str]:
    """Also returns them as text, which follows the headers that only nvcc includes. `-DT=double` would break those."""
    if any(option.lstrip().startswith(("-U", "--undef", "-include", "--pre-include")) for option in options):
        return options, ""
    macros = filter(None, map(_MACRO_OPTION.fullmatch, options))
    lines = (f"#define {macro[1]} {'1' if macro[2] is None else macro[2]}" for macro in macros)
    return [option for option in options if not _MACRO_OPTION.fullmatch(option)], generated("\n".join(lines))


def _texts(program: Program, dialect: Dialect, is_extern_c: bool) -> Iterator[str]:
    text = program.text
    before, after = "", ""
    if re.search(r"^\s*texture\s*<", text, re.MULTILINE):
        before += generated(_TEXTURE_REFERENCES + "".join(_FETCH.replace("NAME", name) for name in _FETCHES))
        before += generated("#define texture __constant__ TextureReference")
    if dialect in ("cupy", "plain"):
        names = {typedef or alias for typedef, alias in _OWN_INTEGER.findall(text)}
        before += generated("\n".join(f"#define {name} own_{name}" for name in sorted(names)))
        before += generated("\n".join(f"#undef {name}" for name in _OWN_CONSTANT.findall(text)))
    if is_extern_c:
        before, after = before + generated('extern "C" {'), generated("}")
    for index, name in enumerate(program.instances):
        after += generated(f"void* instance_{index} = (void*){name.lstrip('&')};")
    if uses_torch(text, dialect):
        yield f"{generated(_DEVICE_HEADERS)}{before}{_without_torch(text)}\n{after}"
        yield f"{generated(_TORCH_HEADERS)}{before}{text}\n{after}"
        return
    yield f"{before}{text}\n{after}"
    if dialect in ("cupy", "plain") and (marked := on_device_by_default(text)) != text:
        yield f"{before}{marked}\n{after}"


def uses_torch(text: str, dialect: Dialect) -> bool:
    return dialect == "torch" or (
        dialect == "plain" and re.search(r"\b(?:torch|at)::|<(?:torch|ATen)/", text) is not None
    )


def _without_torch(text: str) -> str:
    """torch's headers take most of a minute to compile, and kernels seldom need them.

    Host functions are hidden from the device's compiler only, so their launches are still read.
    """
    lines = _HOST_HEADER.sub("", text).split("\n")
    for function in definitions(Outline("\n".join(lines), ".cu").code_lines):
        if not _DEVICE_FUNCTION.search(function.head) and not _MAY_BE_ON_DEVICE.search(function.head):
            lines[function.first - 1] = generated("#ifndef __CUDA_ARCH__") + lines[function.first - 1]
            lines[function.last - 1] += "\n" + generated("#endif")
    return _HOST_PROTOTYPE.sub("", "\n".join(lines))
