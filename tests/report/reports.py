"""Reports made directly, so that the formats are tested apart from the rules."""

import dataclasses
import os
import re
from pathlib import Path

from ptxlint.core.finding import Evidence, Finding, Frame, Label, Severity
from ptxlint.core.report import CheckedKernel, Notice, Report, Unchecked

RELAX = """\
// Relaxes a grid.

__global__ void relax(float* a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int odd = i % 2;
    float x = a[i];

    if (odd == 0) {  // the even lanes
        x = smooth(x);
    }
    a[i] = x;
}
"""

PTX_EXCERPT = (
    (37, "\tand.b32 \t%r6, %r1, 1;"),
    (38, "\tsetp.eq.b32 \t%p2, %r6, 1;"),
    (39, "\t.loc\t1 9 5"),
    (40, "\t@%p2 bra \t$L__BB0_3;"),
    (41, ""),
    (42, "\tmul.f32 \t%f2, %f1, 0f3FB8AA3B;"),
    (43, "\tex2.approx.f32 \t%f3, %f2;"),
)


def branch_finding(name="relax.cu", source=RELAX, **changes):
    """A divergent branch in a file that is written to the working folder, unless `source` is None."""
    path = os.path.abspath(name)
    if source is not None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(source if isinstance(source, bytes) else source.encode())
    finding = Finding(
        rule="divergent-branch",
        severity=Severity.WARNING,
        message="even and odd lanes take different paths, so every warp runs both",
        help="let each thread handle one even and one odd element",
        input=name,
        kernels=("_Z5relaxPfi",),
        path=path,
        line=9,
        column=5,
        ptx_line=40,
        fingerprint="0123456789abcdef",
        label="84 instructions on one side, 131 on the other",
        related=(Label(Frame(path, 6, 15), "differs between lanes from here"),),
        evidence=(Evidence("lanes", "8 of 8 warps, block 256", (1, 0) * 16),),
        ptx_excerpt=PTX_EXCERPT,
    )
    return dataclasses.replace(finding, **changes)


def report_of(*findings, **changes):
    report = Report(
        findings=list(findings),
        kernels=[CheckedKernel("relax.cu", "_Z5relaxPfi", "relax(float*, int)")],
        files=1,
        exit_code=2 if changes.get("errors") else int(bool(findings)),
        roots=(os.getcwd(),),
    )
    return dataclasses.replace(report, **changes)


ODD_NAMES = [
    "100%25 %0A, done",
    "::error::forged",
    "two\n::error::lines\r",
    "\x1b[2J\x1b]0;title\x07\x9b",
    "</script><img src=x onerror=document.title=1><!--<script>",
    "caf\udce9",
    "right\u202eto left\u2028",
    "a|b `c` [d](e) *f* {0} $policy &lt; #?",
]


def odd_report(odd):
    """The odd text is in a file's name, a kernel's name, a source line and every message."""
    name = f"{odd}.cu"
    code = re.sub("[\r\n]", " ", odd).encode(errors="surrogateescape")
    finding = branch_finding(
        name,
        b"x = y; // " + code + b"\n",
        line=1,
        column=1,
        kernels=("entry",),
        message=odd,
        help=odd,
        label=odd,
        assumes=(odd,),
        related=(Label(Frame(name, 1), odd), Label(Frame(f"absent {name}", 1), odd)),
        inlined_at=(Frame(name, 2),),
        evidence=(Evidence("lanes", odd, (1, 0) * 16), Evidence("range", odd)),
        ptx_excerpt=((40, f"bra L; // {code.decode(errors='replace')}"),),
    )
    return report_of(
        finding,
        kernels=[CheckedKernel(name, "entry", odd)],
        errors=[Unchecked(name, f"{name}:1: cannot be read")],
        notices=[Notice(name, odd)],
    )


def annotations(log):
    """(level, properties, message) for each workflow command, read as the Actions runner reads them."""

    def unescape(text, codes):
        return re.sub(f"%({codes})", lambda match: chr(int(match[1], 16)), text)

    commands = []
    for line in log.splitlines():
        if command := re.fullmatch(r"\s*::(\w+) ?(.*?)::(.*)", line):
            pairs = (pair.split("=", 1) for pair in command[2].split(",") if pair)
            properties = {key: unescape(value, "25|0D|0A|3A|2C") for key, value in pairs}
            commands.append((command[1], properties, unescape(command[3], "25|0D|0A")))
    return commands
