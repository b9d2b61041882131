"""Scratch projects whose PTX is made with no toolchain, so that tests can move, copy and comment faults freely.

In a source file, a line with `kernel NAME` (or `void NAME(`, `def NAME(`, `subroutine NAME(`) begins a kernel, a line
with `i * 32` is an uncoalesced store, and any other line with `= 1` is a sound one.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import ptxlint

RULE = "uncoalesced-access"
HEAD = ".version 8.0\n.target sm_80\n.address_size 64\n"
COMMAND = [sys.executable, "-m", "ptxlint"]

FAULTY = """\
__global__ void scale(float* a, float* b)
{
    int i = threadIdx.x;
    a[i * 32] = 1;
    b[i] = 1;
}
"""
SOUND = FAULTY.replace("i * 32", "i")


def entry(name, stores, first_loc=""):
    """`stores` are (the `.loc` line or "", the stride in bytes); each goes through a pointer of its own."""
    parameters = ", ".join(f".param .u64 {name}_param_{n}" for n in range(len(stores)))
    lines = [f".visible .entry {name}({parameters})", "{", f".reg .b32 %r<2>; .reg .b64 %rd<{4 * len(stores) + 1}>;"]
    lines += [first_loc, "mov.u32 %r1, %tid.x;"]
    for n, (loc, stride) in enumerate(stores):
        generic, base, offset, address = (f"%rd{4 * n + k}" for k in range(1, 5))
        lines += [
            loc,
            f"ld.param.u64 {generic}, [{name}_param_{n}];",
            f"cvta.to.global.u64 {base}, {generic};",
            f"mul.wide.u32 {offset}, %r1, {stride};",
            f"add.s64 {address}, {base}, {offset};",
            f"st.global.u32 [{address}], %r1;",
        ]
    return "\n".join([*filter(None, lines), "ret;", "}", ""])


def bare_ptx(*names, stride=128):
    """A module with no line information, and one store in each kernel."""
    return HEAD + "".join(entry(name, [("", stride)]) for name in names)


def ptx_of(source, name):
    kernels = []
    for number, line in enumerate(source.splitlines(), 1):
        if match := re.search(r"(?:void|def|subroutine) (\w+)\(", line):
            kernels.append((match[1], [], f".loc 1 {number} 0"))
        elif "= 1" in line:
            kernels[-1][1].append((f".loc 1 {number} 5", 128 if re.search(r"i ?\* ?32", line) else 4))
    return HEAD + "".join(entry(*kernel) for kernel in kernels) + f'.file 1 "{name}"\n'


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def build(path, source):
    """Writes a source file and its PTX, and gives the PTX's path."""
    write(path, source)
    return str(write(f"{path}.ptx", ptx_of(source, os.path.basename(path))))


def check(paths=".", **options):
    return ptxlint.check(paths, **{"ptxas": "off", "cache": False, "min_severity": "note", **options})


def places(report):
    return [(finding.rule, finding.path, finding.line) for finding in report.findings]


def inputs(report):
    return sorted({kernel.input for kernel in report.kernels})


def command(*arguments, env=None, **more):
    environment = {**os.environ, **(env or {})}
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, env=environment, **more)


def let_files_settle():
    """The cache distrusts a file that changed within a clock tick of the check's start."""
    time.sleep(0.03)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def script(path, body):
    write(path, f"#!/bin/sh\n{body}\n").chmod(0o755)
    return os.path.abspath(path)
