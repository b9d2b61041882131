"""CUDA C++ to PTX with line information."""

import os
import re
from collections.abc import Sequence

from ptxlint.toolchain.compiler_output import (
    HEADER_VARIABLES,
    Compiled,
    CompileError,
    environment_key,
    read_dependencies,
)
from ptxlint.toolchain.find import find_tool, tool_key
from ptxlint.toolchain.options import arch_distance
from ptxlint.toolchain.process import ToolError, run_tool

# Without it, the name of an anonymous namespace can hold nvcc's process id. Older releases lack the option.
_SAME_NAMES_EVERY_RUN = "--frandom-seed=1"
_SHELL_SYNTAX = re.compile(r'[$`"\n]' if os.sep == "\\" else r'[$`"\n\\]')


def compile_cuda(nvcc: str, source: str, flags: Sequence[str], arch: str, timeout: float) -> Compiled:
    """Compiles for `arch`, or for the nearest that this nvcc knows. `source` is absolute."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="ptxlint-") as scratch:
        output, makefile = os.path.join(scratch, "out.ptx"), os.path.join(scratch, "out.d")
        command = [nvcc, "-ptx", "-lineinfo", "-w", _SAME_NAMES_EVERY_RUN, *flags, "-MD", "-MF", makefile, "-o", output]
        command += ["-x", "cu", source if is_safe_for_nvcc(source) else _including_stub(source, scratch)]
        has_fallen_back = False
        while True:
            # With TMPDIR, what a killed nvcc leaves behind goes with the scratch folder.
            result = run_tool([*command, f"-arch={arch}"], timeout=timeout, env={"TMPDIR": scratch, "LC_ALL": "C"})
            if result.returncode == 0:
                break
            if "frandom-seed" in result.stderr and _SAME_NAMES_EVERY_RUN in command:
                command.remove(_SAME_NAMES_EVERY_RUN)
            elif re.search("Unsupported gpu arch|option 'gpu-arch", result.stderr) and not has_fallen_back:
                arch, has_fallen_back = _nearest_arch(nvcc, arch, timeout), True
            else:
                raise CompileError(result._replace(stderr=result.stderr.replace(scratch + os.sep, "")))
        if not (os.path.isfile(output) and os.path.isfile(makefile)):
            raise ToolError(f"{nvcc} wrote no PTX; check --nvcc and --nvcc-flag")
        with open(output, encoding="utf-8", errors="replace") as file:
            text = file.read()
        return Compiled(text, arch, [path for path in read_dependencies(makefile) if not path.startswith(scratch)])


def is_safe_for_nvcc(path: str) -> bool:
    """nvcc pastes paths into shell commands, where a file named `$(x).cu` would run `x`."""
    return not _SHELL_SYNTAX.search(path + os.path.realpath(path))


def nvcc_key(nvcc: str | None) -> str:
    """Text that changes with the compiler, its host compiler, and the environment that they read."""
    variables = environment_key("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", *HEADER_VARIABLES)
    return f"{tool_key(nvcc)} {tool_key(find_tool('gcc', os.environ.get('NVCC_CCBIN', 'gcc')))} {variables}"


def _including_stub(source: str, scratch: str) -> str:
    """A file with a harmless name that includes `source`."""
    if '"' in source or "\n" in source:
        raise ToolError("nvcc cannot compile a file whose path has a double quote or a newline; rename it")
    stub = os.path.join(scratch, "source.cu")
    with open(stub, "wb") as file:
        file.write(os.fsencode(f'#include "{source}"\n'))
    return stub


def _nearest_arch(nvcc: str, arch: str, timeout: float) -> str:
    known = run_tool([nvcc, "--list-gpu-code"], timeout=timeout).stdout.split()
    return min(known, key=lambda each: arch_distance(each, arch), default=arch)
