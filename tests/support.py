"""Small kernels written in PTX, for tests that need no toolchain.

A body may use the registers declared in `module`, and these, which are already loaded:

    %tid, %ctaid   `%t` is the thread's index in its block, `%i` in the grid, and `%lane` in its warp
    parameters     `%a`, `%b` and `%c` are global pointers; `%n` and `%m` are 32-bit integers; `%x` is a float
"""

import ptxlint
from ptxlint.analysis.facts import Provenance
from ptxlint.analysis.ir.inline import inline_calls
from ptxlint.analysis.kernel import Kernel, Launched
from ptxlint.core.launch import Launch
from ptxlint.ptx.reader import read_module

HEAD = ".version 8.0\n.target sm_90\n.address_size 64\n"
PROLOGUE = """\
.reg .pred %p<40>; .reg .b16 %h<40>; .reg .b32 %r<200>, %t, %i, %lane, %n, %m; .reg .b64 %rd<200>, %a, %b, %c;
.reg .f32 %f<200>, %x; .reg .f64 %fd<100>;
ld.param.u64 %rd197, [k_param_0]; cvta.to.global.u64 %a, %rd197;
ld.param.u64 %rd198, [k_param_1]; cvta.to.global.u64 %b, %rd198;
ld.param.u64 %rd199, [k_param_2]; cvta.to.global.u64 %c, %rd199;
ld.param.u32 %n, [k_param_3]; ld.param.u32 %m, [k_param_4]; ld.param.f32 %x, [k_param_5];
mov.u32 %t, %tid.x; mov.u32 %r198, %ctaid.x; mov.u32 %r199, %ntid.x;
mad.lo.s32 %i, %r198, %r199, %t; and.b32 %lane, %t, 31;
"""
TYPES = ("u64", "u64", "u64", "u32", "u32", "f32")


def module(body, before="", directives=""):
    """`before` stands at module scope."""
    parameters = ", ".join(f".param .{kind} k_param_{index}" for index, kind in enumerate(TYPES))
    return f"{HEAD}{before}\n.visible .entry k({parameters}) {directives}\n{{\n{PROLOGUE}{body}\nret;\n}}\n"


def kernel(body, **parts):
    read = read_module(module(body, **parts), "k.ptx")
    return Kernel(inline_calls(read, read.kernels[0]), Provenance())


def launched(body, block=(256, 1, 1), launch=None, **parts):
    return Launched(kernel(body, **parts), launch or Launch(block), block)


def findings(body, rule=None, before="", directives="", **options):
    """All that `rule` says, notes included. ptxas is off unless `ptxas="on"` is passed."""
    options = {"ptxas": "off", "min_severity": "note", "select": [rule] if rule else [], **options}
    report = ptxlint.check_ptx(module(body, before, directives), **options)
    assert not report.errors, report.errors
    return report.findings


def severities(body, rule=None, **options):
    return [finding.severity.value for finding in findings(body, rule, **options)]
