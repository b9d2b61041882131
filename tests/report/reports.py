"""Reports made directly, so that the formats are tested apart from the rules."""

import dataclasses
import os
from pathlib import Path

from ptxlint.core.finding import Evidence, Finding, Frame, Label, Severity
from ptxlint.core.report import CheckedKernel, Report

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
