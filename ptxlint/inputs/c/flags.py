"""Picks out of a compiler's command line what decides the device code."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ptxlint.core.errors import InputError
from ptxlint.toolchain.find import find_tool
from ptxlint.toolchain.options import code_changing_ptxas_options

OUTPUT_OPTIONS = {
    "-o": ("--output-file",),
    "-odir": ("--output-directory",),
    "-MF": ("--dependency-output",),
    "-MT": ("--dependency-target-name",),
    "-keep-dir": ("--keep-dir",),
    "-time": ("--time",),
    "-fdevice-time-trace": ("--fdevice-time-trace",),
    "-run-args": ("--run-args",),
}
# The options that take a value, by every spelling. Those of clang are here because it too builds CUDA.
_SPELLINGS = {
    "-I": ("--include-path",),
    "-isystem": ("--system-include",),
    "-iquote": (),
    "-include": ("--pre-include",),
    "-D": ("--define-macro",),
    "-U": ("--undefine-macro",),
    "-std": ("--std",),
    "-arch": ("--gpu-architecture", "--cuda-gpu-arch", "--offload-arch"),
    "-gencode": ("--generate-code",),
    "-code": ("--gpu-code",),
    "-ccbin": ("--compiler-bindir",),
    "-optf": ("--options-file",),
    "-Xcompiler": ("--compiler-options",),
    "-Xptxas": ("--ptxas-options",),
    "-maxrregcount": ("--maxrregcount",),
    "-rdc": ("--relocatable-device-code",),
    "-ftz": ("--ftz",),
    "-prec-div": ("--prec-div",),
    "-prec-sqrt": ("--prec-sqrt",),
    "-fmad": ("--fmad",),
    "-default-stream": ("--default-stream",),
    "-jtd": ("--jump-table-density",),
    "-static-global-template-stub": ("--static-global-template-stub",),
    # Known only so that their values are not taken for options.
    "-Xlinker": ("--linker-options",),
    "-Xcudafe": ("--cudafe-options",),
    "-Xclang": (),
    "-Xcicc": ("--cicc-options",),
    "-Xfatbin": ("--fatbin-options",),
    "-Xnvlink": ("--nvlink-options",),
    "-Xnvprune": ("--nvprune-options",),
    "-Xarchive": ("--archive-options",),
    "-Xtileiras": ("--tileiras-options",),
    "-Werror": ("--Werror",),
    **dict.fromkeys(("--sysroot", "-isysroot", "-idirafter", "-imacros", "-B"), ()),
    **OUTPUT_OPTIONS,
}
_CANONICAL = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others)}
_VALUE_ONLY_IN_NVCC = ("-Werror", "-time")
_FOLDERS = ("-iquote", "-I", "-isystem")
PREPROCESSOR_OPTIONS = (*_FOLDERS, "-include", "-D", "-U")
_CLANG_FLUSHES = ("-fgpu-flush-denormals-to-zero", "-fcuda-flush-denormals-to-zero")
_KEPT_AS_THEY_ARE = re.compile(
    r"-(?:rdc|ftz|prec-div|prec-sqrt|fmad|default-stream|jtd|static-global-template-stub|maxrregcount)"
    r"|--?(?:use_fast_math|restrict|extra-device-vectorization|allow-unsupported-compiler)"
    r"|--?(?:expt-relaxed-constexpr|(?:expt-)?extended-lambda|enable-tile)"
)
_TRANSLATED = {
    **dict.fromkeys(("-dc", "--device-c", "-fgpu-rdc"), "-rdc=true"),
    **dict.fromkeys(_CLANG_FLUSHES, "-ftz=true"),
}
_STANDARDS = {"98": "03", "0x": "11", "1y": "14", "1z": "17", "2a": "20", "2b": "23", "2c": "26"}
# Host options that define macros which headers test, such as _OPENMP and __AVX2__.
_HOST_MACROS = re.compile(r"-fopenmp|-pthread|-m(?:arch=|cpu=|avx|sse|ssse|fma|f16c|bmi)[\w.+-]*")
# nvcc splits at a comma that is neither quoted nor escaped. One that no macro's name follows can only be text.
_LIST_ITEM = re.compile(r'(?:"(?:\\.|[^"\\])*"|\\,|[^,])+')
_MACRO_ITEM = re.compile(r'(?:"(?:\\.|[^"\\])*"|\([^()]*\)|\\,|,(?![A-Za-z_]\w*(?:[=,]|$))|[^,])+')
_MAX_RESPONSE_DEPTH = 8


class Option(NamedTuple):
    name: str
    """The shortest spelling."""
    value: str | None
    words: tuple[str, ...]
    """As it was written."""


def read_options(words: Iterable[str], folder: str, *, is_nvcc: bool, depth: int = 0) -> Iterator[Option]:
    """Pairs options with their values, and expands response files and nvcc's lists. Paths start from `folder`."""
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if name in _CANONICAL and equals:
            option = Option(_CANONICAL[name], value, (word,))
        elif name in _CANONICAL and (is_nvcc or name not in _VALUE_ONLY_IN_NVCC):
            value = next(remaining, "")
            option = Option(_CANONICAL[name], value, (word, value))
        elif glued := next((each for each in (*_FOLDERS, "-D", "-U", "@") if word.startswith(each)), None):
            option = Option("-optf" if glued == "@" else glued, word.removeprefix(glued), (word,))
        else:
            option = Option(word, None, (word,))
        if option.name == "-optf":
            for path in (option.value or "").split(","):
                inner = _response_file(os.path.join(folder, path), depth)
                yield from read_options(inner, folder, is_nvcc=is_nvcc, depth=depth + 1)
        elif option.name == "-Xcompiler":
            inner = [word for item in _items(_LIST_ITEM, option.value) for word in split_command(item, "-Xcompiler")]
            for host in read_options(inner, folder, is_nvcc=False, depth=depth):
                if host.name in PREPROCESSOR_OPTIONS:
                    yield host
                else:
                    yield Option("-Xcompiler", " ".join(host.words), tuple(f"-Xcompiler={each}" for each in host.words))
        elif option.name in ("-D", "-U"):
            values = _items(_MACRO_ITEM, option.value) if is_nvcc else [option.value or ""]
            yield from (option._replace(value=value) for value in values if value)
        elif option.name in PREPROCESSOR_OPTIONS:
            paths = [each.strip('"') for each in _items(_LIST_ITEM, option.value)] if is_nvcc else [option.value or ""]
            is_file = option.name == "-include"
            yield from (option._replace(value=_absolute(path, folder, is_file=is_file)) for path in paths if path)
        else:
            yield option


def device_flags(options: Iterable[Option]) -> Iterator[str]:
    """The options of a build that bear on device code, in nvcc's words. Outputs, warnings and -G are left out.

    So is `-ffast-math`: nvcc gives it to the host only, and clang's does not pick the intrinsics that nvcc's own does.
    """
    for name, value, _ in options:
        if name in ("-I", "-iquote", "-D", "-U"):
            yield f"{'-I' if name == '-iquote' else name}{value}"
        elif name in ("-isystem", "-include") or (name == "-ccbin" and _exists(value or "")):
            yield f"{name}={value}"
        elif name == "-std" and (year := re.fullmatch(r"(?:c|gnu)\+\+(\w\w)", value or "")):
            yield f"-std=c++{_STANDARDS.get(year[1], year[1])}"
        elif _HOST_MACROS.fullmatch(host := (value or "") if name == "-Xcompiler" else name):
            yield f"-Xcompiler={host}"
        elif _KEPT_AS_THEY_ARE.fullmatch(name):
            yield name if value is None else f"{name}={value}"
        elif name in _TRANSLATED:
            yield _TRANSLATED[name]


def architectures(options: Iterable[Option]) -> list[str]:
    """`native` and `all` name none."""
    values = [value or "" for name, value, _ in options if name in ("-arch", "-gencode")]
    return [f"sm_{match[1]}" for value in values if (match := re.search(r"(?:compute|sm)_(\d+[af]?)", value))]


def include_folders(options: Iterable[Option]) -> list[str]:
    """In the order of the search."""
    options = list(options)
    return [value for kind in _FOLDERS for name, value, _ in options if name == kind and value]


def fast_math_flag(options: Iterable[Option]) -> str | None:
    """The option that asks for approximate math, as it was written."""
    by_meaning = {(option.name.lstrip("-"), option.value): " ".join(option.words) for option in options}
    meanings = [("use_fast_math", None), ("prec-div", "false"), ("ftz", "true")]
    meanings += [(flag.lstrip("-"), None) for flag in _CLANG_FLUSHES]
    return next((by_meaning[meaning] for meaning in meanings if meaning in by_meaning), None)


def host_optimization(options: Iterable[Option]) -> tuple[str, ...]:
    """The last level that is asked for, if any is."""
    words = (value or "" if name == "-Xcompiler" else name for name, value, _ in options)
    return tuple(f"-Xcompiler={word}" for word in words if re.fullmatch(r"-O[0-3sg]?", word))[-1:]


def ptxas_options(options: Iterable[Option]) -> tuple[str, ...]:
    words = []
    for name, value, _ in options:
        if name == "-Xptxas":
            words += _split_list(value)
        elif name in ("-maxrregcount", "-fmad"):
            words.append(f"{name}={value}")
    return code_changing_ptxas_options(words)


def split_command(text: str, origin: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"{origin}: a command cannot be split into words ({error}); regenerate it") from None


def _response_file(path: str, depth: int) -> list[str]:
    if depth >= _MAX_RESPONSE_DEPTH:
        raise InputError(f"{path}: response files are nested more than {_MAX_RESPONSE_DEPTH} deep")
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            return split_command(file.read(), path)
    except OSError as error:
        raise InputError(
            f"{path}: this response file cannot be read ({error.strerror}); reconfigure the build"
        ) from None


def _absolute(path: str, folder: str, *, is_file: bool) -> str:
    joined = os.path.normpath(os.path.join(folder, path))
    # A forced include that is not in the working folder is looked for on the include path.
    return path if is_file and not os.path.exists(joined) else joined


def _exists(compiler: str) -> bool:
    return os.path.isdir(compiler) or find_tool(compiler, compiler) is not None


def _items(pattern: re.Pattern[str], value: str | None) -> list[str]:
    return [item.replace("\\,", ",") for item in pattern.findall(value or "")]


def _split_list(value: str | None) -> list[str]:
    return re.findall(r"[^,\s\"']+", value or "")
