"""A named header of CUDA C++ or OpenCL C, or a HIP file: what no compiler here takes by itself."""

from collections.abc import Iterator

from ptxlint.core.errors import InputError
from ptxlint.core.settings import Settings
from ptxlint.core.sources import suffix
from ptxlint.inputs.c.census import HIP, is_hip, skipped_whole
from ptxlint.inputs.c.included import load_includers
from ptxlint.inputs.c.includers import possible_includers
from ptxlint.inputs.cuda.build import build_key
from ptxlint.inputs.cuda.loader import load_cuda
from ptxlint.inputs.opencl import load_opencl
from ptxlint.inputs.unit import FrontEnd, Loaded, Remark
from ptxlint.source.outline import Outline
from ptxlint.source.syntax import read_source
from ptxlint.toolchain.clang import clang_key


def _load(path: str, settings: Settings) -> Iterator[Loaded]:
    is_included = yield from load_includers(_compile, path, possible_includers(path, settings), settings)
    if is_included:
        return
    text = read_source(path)
    code = "\n".join(Outline(text, ".h").code_lines)
    # A header that only declares kernels has nothing to check, and often does not compile by itself.
    skips = list(skipped_whole(path, text, HIP if is_hip(path, text) else "is in a header that nothing includes"))
    if skips and "__global__" in code and not is_hip(path, text):
        yield Remark("no CUDA file in the project includes it, so it is compiled by itself")
        yield from load_cuda(path, settings)
    elif skips:
        yield from skips
    elif "__device__" in code:
        yield Remark("no CUDA file in the project includes it, so its device functions are not checked")


def _key(path: str, settings: Settings) -> str:
    """Changes when a file begins to include the header, which no Dependency of an earlier run could tell."""
    try:
        sources = [path, *possible_includers(path, settings)]
    except InputError as error:
        return str(error)
    return repr([(each, clang_key() if suffix(each) == ".cl" else build_key(each, settings)) for each in sources])


def _compile(path: str, settings: Settings) -> Iterator[Loaded]:
    return load_opencl(path, settings) if suffix(path) == ".cl" else load_cuda(path, settings)


FRONT_END = FrontEnd(_load, _key, is_lintable=lambda path, settings: False)
