"""A configuration, and the check that it steers. No seed names a program, so no damaged one runs another."""

from tests.engine.project import HEAD
from tests.fuzz.checking import check_files
from tests.fuzz.damage import damaged_text

_SOURCE = "__global__ void k(float* a, int n, float x, bool up)\n{ extern __shared__ float s[]; }\n"
_PTX = f"""{HEAD}.extern .shared .align 4 .b8 s[];
.visible .entry k(.param .u64 a, .param .u32 n, .param .f32 x, .param .u8 up) {{
.reg .b32 %r<9>; .reg .b64 %rd<9>; .reg .f32 %f<9>; .reg .pred %p<2>;
.loc 1 1 0
ld.param.u64 %rd1, [a]; ld.param.u32 %r1, [n]; ld.param.f32 %f1, [x]; ld.param.u8 %r5, [up]; mov.u32 %r2, %tid.x;
.loc 1 2 3
mov.u32 %r6, %ctaid.x; mad.lo.s32 %r3, %r2, %r1, %r6; mov.u32 %r4, s; mad.lo.s32 %r4, %r3, 4, %r4;
st.shared.f32 [%r4], %f1; ld.shared.f32 %f2, [%r4+4]; sin.approx.f32 %f3, %f1; add.f32 %f2, %f2, %f3;
setp.lt.u32 %p1, %r2, %r5; mul.wide.s32 %rd2, %r3, 4; add.s64 %rd2, %rd1, %rd2; @%p1 st.global.f32 [%rd2], %f2; ret;
}}
.file 1 "k.cu"
"""
_FACTORY = """
import cupy
def make(tile, plan, dtype):
    code = f"__global__ void k({dtype}* a) {{\\n a[{tile}] = {plan.sizes[0]}; }}"
    cupy.RawKernel(code, "k", plan["flags"])((tile,), (plan.threads,), (None, tile))
"""
_SEEDS = (
    "[kernels.k]\nblock = [32, 8]\ngrid = [128, 2]\nshared-bytes = 4224\narguments = {n = 2, x = 0.5, up = true}\n",
    'strict = true\nall-sites = false\npython-memory = 2\nkernel = "k+"\narch = "sm_80"\nexclude = ["a/[bc]*"]\n'
    'per-file-ignores = {"*.h" = ["safety"]}\nseverity.launch = "note"\nkernels.k.signature = "void(int32)"\n',
    '[factories."ma*"]\narguments.tile = 16\narguments.plan = {threads = 64, sizes = [1, 2], flags = ["-DA"]}\n'
    'arguments.dtype = {python = "str(4 * 2)"}\n',
)
_WORDS = (
    *("true", "nan", "inf", "-inf", "[]", "{}", "[[1]]", '""', '"\\u0000"', "2024-01-02", "10:00:00", "{python = 1}"),
    *("9223372036854775807", "-9223372036854775808", "1e39", "9" * 400, "0x" + "f" * 5000, "[" * 2000, "(" * 300),
    *("k{99999999999}", "[z-a]", "!", "yield", "-" * 5000 + "1", "a." * 2000 + "a"),
)


def seeds():
    return list(_SEEDS)


def mutated(text, random):
    return damaged_text(text, random, _WORDS)


def check(text):
    files = {"k.py": _FACTORY} if "factories" in text else {"k.ptx": _PTX, "k.cu": _SOURCE}
    check_files({**files, "ptxlint.toml": text}, min_severity="note")
