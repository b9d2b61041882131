"""CUDA C++ to PTX with line information.

nvcc pastes its arguments into shell commands, and splits them at commas. So free text (macros and paths) goes to the
host's preprocessor in a response file, which nvcc never opens, and any other flag must be harmless to a shell.
"""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ptxlint.toolchain.compiler_environment import FLAG_VARIABLES, compiler_environment
from ptxlint.toolchain.compiler_output import (
    HEADER_VARIABLES,
    Compiled,
    CompileError,
    SearchPath,
    environment_key,
    read_dependencies,
    read_output,
    split_search_path,
)
from ptxlint.toolchain.find import find_tool, tool_key
from ptxlint.toolchain.mirror import Mirror
from ptxlint.toolchain.options import DEFAULT_ARCH, arch_distance
from ptxlint.toolchain.process import ToolError, ToolResult, run_tool

RELOCATABLE = "-rdc=true"

# Without it, the name of an anonymous namespace can hold nvcc's process id. Older releases lack the option.
_SAME_NAMES_EVERY_RUN = "--frandom-seed=1"
_SHELL_SYNTAX = re.compile(r'[$`"\n]' if os.sep == "\\" else r'[$`"\n\\]')
_PLAIN_FLAG = re.compile(r"[\w.,:=+/@%\[\] -]*" if os.sep == "/" else r"[\w.,:=+/@\[\]\\() -]*")
_FOR_THE_PREPROCESSOR = re.compile(r"(?:(-[IDU])|(-isystem|-idirafter)=)(.*)", re.DOTALL)
_WITH_SPECIAL_INSTRUCTIONS = ("sm_90a", "sm_100a", "sm_120a")


class NvccCommand(NamedTuple):
    nvcc: str
    source: str
    """An absolute path."""
    flags: tuple[str, ...]
    """A macro or a path is one word, with no list in it: `-DA=1,2`, `-I/a`, `-isystem=/b`, `-include=c.h`."""
    arch: str
    timeout: float


class Scratch:
    """A temporary folder, in which nvcc and its tools are run."""

    def __init__(self, folder: str, command: NvccCommand) -> None:
        self._folder = folder
        self._command = command
        self.mirror = Mirror(folder, command.source, command.flags)

    def path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def write(self, name: str, text: str) -> str:
        with open(self.path(name), "wb") as file:
            file.write(os.fsencode(text))
        return self.path(name)

    def run(self, words: list[str], **variables: str) -> ToolResult:
        result = self._run_in_mirror(words, variables)
        stdout, stderr = map(self.mirror.unmirrored, (result.stdout, result.stderr))
        return result._replace(
            stdout=stdout, stderr=stderr.replace(self._folder + os.sep, "") if result.returncode else stderr
        )

    def steps(self, words: list[str]) -> list[str]:
        """Returns the commands that nvcc would run. They keep the mirror's paths, so that they read the overlay."""
        return re.findall(r"^#\$ (.*)", self._run_in_mirror([*words, "--dryrun"], {}).stderr, re.MULTILINE)

    def _run_in_mirror(self, words: list[str], variables: Mapping[str, str]) -> ToolResult:
        environment = {**variables, **compiler_environment(self._folder), "LC_ALL": "C"}
        return run_tool(words, timeout=self._command.timeout, env=environment)

    def nvcc_words(self, *for_the_preprocessor: str) -> list[str]:
        """The command, but for its architecture and what it is to make."""
        nvcc, source, flags = self._command.nvcc, self.mirror.source, self.mirror.flags
        words, host = [nvcc, "-w"], list(for_the_preprocessor)
        for flag in flags:
            if option := _FOR_THE_PREPROCESSOR.fullmatch(flag):
                host += [option[1] or option[2], option[3]]
            elif flag.startswith("-include="):
                words.append(f'-include="{self._including(flag.partition("=")[2], f"forced{len(words)}.h")}"')
            else:
                refuse_shell_syntax(flag)
                words.append(flag)
        quoted = ("'" + re.sub(r"(['\\])", r"\\\1", word) + "'\n" for word in host)
        words += ["-Xcompiler", f'"@{self.write("host.rsp", "".join(quoted))}"']
        is_plain = not _SHELL_SYNTAX.search(source + os.path.realpath(source))
        return [*words, "-x", "cu", source if is_plain else self._including(source, "source.cu")]

    def _including(self, path: str, name: str) -> str:
        """A file with a harmless name that includes `path`."""
        if '"' in path or "\n" in path:
            raise ToolError("nvcc cannot compile a file whose path has a double quote or a newline; rename it")
        return self.write(name, f'#include "{path}"\n')


def refuse_shell_syntax(flag: str) -> None:
    if not _PLAIN_FLAG.fullmatch(flag):
        raise ToolError(f"the flag `{flag}` is refused, since nvcc would hand it to a shell; remove it")


@contextlib.contextmanager
def scratch_for(command: NvccCommand) -> Iterator[Scratch]:
    import tempfile

    with tempfile.TemporaryDirectory(prefix="ptxlint-") as folder:
        yield Scratch(folder, command)


def compile_cuda(command: NvccCommand) -> Compiled:
    """Compiles for the command's architecture, or for the nearest that this nvcc knows and the code allows."""
    with scratch_for(command) as scratch:
        output, makefile = scratch.path("out.ptx"), scratch.path("out.d")
        # nvcc's own -MD would preprocess a second time, and as the host sees the code.
        words = [*scratch.nvcc_words("-Wp,-v", "-MD", "-MF", makefile), "-ptx", "-lineinfo", _SAME_NAMES_EVERY_RUN]
        words += ["-o", output, "--keep", "--keep-dir", scratch.path("")]
        search_path, arch = _run_adapting(scratch, command, words)
        if not (os.path.isfile(output) and os.path.isfile(makefile)):
            raise ToolError(f"{command.nvcc} wrote no PTX; check --nvcc and --nvcc-flag")
        read = scratch.mirror.real_files(read_dependencies(makefile))
        files = [path for path in read if not path.startswith(scratch.path(""))]
        preprocessed = "".join(map(read_output, glob.glob(glob.escape(scratch.path("")) + "*.cpp1.ii")))
        text, preprocessed = map(scratch.mirror.unmirrored, (read_output(output), preprocessed))
        return Compiled(text, arch, files, search_path, preprocessed)


def build_executable(command: NvccCommand, libraries: Mapping[str, str], output: str) -> Compiled:
    """Compiles and links a program with PTX and the shared runtime. The result has no text, and lists no files.

    `libraries` are found before the toolkit's own, each under a name such as `libcudart.so`.
    """
    import shutil

    with scratch_for(command) as scratch:
        for name, path in libraries.items():
            os.symlink(path, scratch.path(name))
        words = scratch.nvcc_words("-Wp,-v")
        if words[-1].endswith(".cu"):
            del words[-3:-1]  # `-x cu` would also apply to the other sources, objects and archives among the flags.
        words[1:1] = [f"-L{scratch.path('')}"]
        words += ["-lineinfo", _SAME_NAMES_EVERY_RUN, "-cudart=shared", "-o", scratch.path("program")]
        words += ["-Xlinker=--allow-shlib-undefined,--as-needed", "-lcuda"]
        # Machine code takes long to make, and only a device link needs it.
        is_relocatable = RELOCATABLE in command.flags
        words += [] if is_relocatable else ["--no-device-link", "-cudadevrt=none"]
        search_path, arch = _run_adapting(scratch, command, words, "sm" if is_relocatable else "compute")
        if not os.path.isfile(scratch.path("program")):
            raise ToolError(f"{command.nvcc} wrote no program; check --nvcc and --nvcc-flag")
        shutil.move(scratch.path("program"), output)
        return Compiled("", arch, [], search_path)


def preprocess_for_host(command: NvccCommand) -> str:
    """The code as the host compiler sees it, or "" if it is refused."""
    with scratch_for(command) as scratch:
        result = scratch.run([*scratch.nvcc_words("-U__CUDA_ARCH__"), "-E", f"-arch={command.arch}"])
    return "" if result.returncode else result.stdout


def nvcc_key(nvcc: str | None) -> str:
    """Text that changes with the compiler, its host compiler, and the environment that they read."""
    variables = environment_key(*FLAG_VARIABLES, "NVCC_CCBIN", *HEADER_VARIABLES)
    return f"{tool_key(nvcc)} {tool_key(find_tool('gcc', os.environ.get('NVCC_CCBIN', 'gcc')))} {variables}"


def _run_adapting(
    scratch: Scratch, command: NvccCommand, words: list[str], target: str = "sm"
) -> tuple[SearchPath, str]:
    """Runs nvcc until it accepts the options and the architecture, and gives the one that it took."""
    arch = command.arch
    special = [each for each in _WITH_SPECIAL_INSTRUCTIONS if arch in (DEFAULT_ARCH, each[:-1])]
    has_fallen_back, first_failure = False, None
    while True:
        result = scratch.run([*words, f"-arch={arch.replace('sm', target)}"])
        search_path, messages = split_search_path(result.stderr)
        if result.returncode == 0:
            return search_path, arch
        failure = CompileError(result._replace(stderr=messages))
        if "frandom-seed" in messages and _SAME_NAMES_EVERY_RUN in words:
            words.remove(_SAME_NAMES_EVERY_RUN)
        elif "not supported on .target" in messages and special:
            arch, first_failure = special.pop(0), first_failure or failure
        elif re.search("Unsupported gpu arch|option 'gpu-arch", messages) and not (has_fallen_back or first_failure):
            arch, has_fallen_back = _nearest_arch(command, scratch), True
        elif "for option 'std'" in messages and (newer := [w for w in words if re.fullmatch(r"-std=c\+\+2[3-9]", w)]):
            words = ["-std=c++20" if word in newer else word for word in words]
        else:
            raise first_failure or failure


def _nearest_arch(command: NvccCommand, scratch: Scratch) -> str:
    known = scratch.run([command.nvcc, "--list-gpu-code"]).stdout.split()
    return min(known, key=lambda each: arch_distance(each, command.arch), default=command.arch)
