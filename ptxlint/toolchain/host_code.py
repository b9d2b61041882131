"""Asks the host compiler for the constants in each `kernel<<<grid, block, bytes>>>`.

cudafe++ turns a launch into a call of `__cudaPushCallConfiguration`, and then one of the kernel's host stub, which has
the kernel's mangled name. The first call is replaced by an `asm` comment that holds whichever sizes are constant after
optimisation, and the stub is the first kernel that the assembly then names.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ptxlint.core.launch import Extent
from ptxlint.ptx.names import readable_name
from ptxlint.toolchain.compiler_output import read_output
from ptxlint.toolchain.nvcc import NvccCommand, Scratch, scratch_for
from ptxlint.toolchain.process import ToolError

_DECLARATION = re.compile(r'extern "C"[^;{}]*\b__cudaPushCallConfiguration\([^;]*;')
_REPLACEMENT = """
#define PTXLINT_SIZE(x) "i"(__builtin_constant_p(x) ? (long)(x) : -1L)
static inline __attribute__((always_inline))
unsigned ptxlint_launch(int line, dim3 grid, dim3 block = 1, size_t bytes = 0, void* = 0) {
    asm volatile("/* ptxlint-launch %0 %1 %2 %3 %4 %5 %6 %7 */" ::PTXLINT_SIZE(line), PTXLINT_SIZE(block.x),
        PTXLINT_SIZE(block.y), PTXLINT_SIZE(block.z), PTXLINT_SIZE(grid.x), PTXLINT_SIZE(grid.y), PTXLINT_SIZE(grid.z),
        PTXLINT_SIZE(bytes));
    return 0;
}
#define __cudaPushCallConfiguration(...) ptxlint_launch(__LINE__, __VA_ARGS__)
"""
# Threading copies a launch onto paths that may never be taken, and merged tails would join two launches' calls.
_OPTIONS = ("-O2", "-S", "-w", "-fno-thread-jumps", "-fno-crossjumping", "-fno-tree-tail-merge", "-fno-ipa-icf")
_MARKER = "ptxlint-launch"
_LABEL = re.compile(r"\.L\d+\b")


class HostLaunch(NamedTuple):
    line: int
    block: Extent
    grid: Extent
    shared_bytes: int | None


def host_launches(
    command: NvccCommand, entries: Sequence[str], *, is_whole_program: bool
) -> dict[str, list[HostLaunch]]:
    """By entry name. Nothing is found if a tool fails, as one that is not GCC will."""
    with scratch_for(command) as scratch:
        try:
            assembly = _assembly(command, scratch, is_whole_program)
        except ToolError:
            return {}
    launches: dict[str, list[HostLaunch]] = {}
    for entry, launch in _read_assembly(assembly.split("\n"), {_plain_name(entry): entry for entry in entries}):
        launches.setdefault(entry, []).append(launch)
    return launches


def _assembly(command: NvccCommand, scratch: Scratch, is_whole_program: bool) -> str:
    """Runs the first two steps of `nvcc -cuda`, and none of those that make device code."""
    steps = scratch.steps(
        [*scratch.nvcc_words(), f"-arch={command.arch}", "-cuda", "--keep", "--keep-dir", scratch.path("")]
    )
    path = next((step.removeprefix("PATH=") for step in steps if step.startswith("PATH=")), os.environ.get("PATH", ""))
    index = next((index for index, step in enumerate(steps) if step.startswith("cudafe++")), 0)
    if not index:
        raise ToolError("nvcc does not run cudafe++")
    preprocess, translate = map(shlex.split, steps[index - 1 : index + 1])

    def run(words: list[str]) -> str:
        result = scratch.run(words, PATH=path)
        if result.returncode:
            raise ToolError(result.stderr)
        return result.stdout

    run(preprocess)
    # A stub that was inlined would no longer be called by name.
    mark = "__attribute__((global))"
    scratch.write(translate[-1], read_output(translate[-1]).replace(mark, f"{mark} __attribute__((noipa))"))
    run(translate)
    host_file, stub_file = (translate[translate.index(each) + 1] for each in ("--gen_c_file_name", "--stub_file_name"))
    scratch.write(stub_file, "")
    scratch.write(host_file, _DECLARATION.sub(lambda _: _REPLACEMENT, read_output(host_file), count=1))
    kept = [word for word in preprocess if re.match(r"-std=|-m|-fopenmp|-I.", word)]
    return run([preprocess[0], *kept, *_OPTIONS, *["-fwhole-program"] * is_whole_program, host_file, "-o", "-"])


def _read_assembly(lines: list[str], entries: Mapping[str, str]) -> Iterator[tuple[str, HostLaunch]]:
    labels = {line[:-1]: index for index, line in enumerate(lines) if _LABEL.fullmatch(line[:-1])}
    for index, line in enumerate(lines):
        if _MARKER in line:
            numbers = [int(each) for each in re.findall(r"-?\d+", line.partition(_MARKER)[2])]
            _, bx, by, bz, gx, gy, gz, shared_bytes = (None if each < 0 else each for each in numbers)
            if entry := _launched(lines, labels, index + 1, entries):
                yield entry, HostLaunch(numbers[0], (bx, by, bz), (gx, gy, gz), shared_bytes)


def _launched(lines: list[str], labels: Mapping[str, int], start: int, entries: Mapping[str, str]) -> str | None:
    """The one of `entries` whose stub every path from `start` calls before any other launch."""
    called, pending, seen = set(), [start], set()
    while pending:
        index = pending.pop()
        if index in seen or index >= len(lines):
            continue
        seen.add(index)
        mnemonic, target, *_ = [*lines[index].split(), "", ""]
        if _MARKER in lines[index]:
            return None
        if mnemonic in ("call", "bl", "jmp", "b") and (entry := entries.get(_plain_name(target.partition("@")[0]))):
            called.add(entry)
        elif mnemonic not in ("ret", ".cfi_endproc"):
            pending += [labels[each] for each in _LABEL.findall(lines[index]) if each in labels]
            pending += [index + 1] * (mnemonic not in ("jmp", "b"))
    return called.pop() if len(called) == 1 else None


def _plain_name(symbol: str) -> str:
    """A stub's name differs from its entry's in linkage, and in what an anonymous namespace is called."""
    return readable_name(symbol).replace("(anonymous namespace)::", "")
