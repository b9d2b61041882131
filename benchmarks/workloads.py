"""Generated inputs for `speed`, whose size can be chosen."""

from pathlib import Path

_HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
_KERNEL = """
.visible .entry k{number}(.param .u64 a, .param .u32 n)
{{
    .reg .pred %p<{size}>;
    .reg .b32 %r<{size}>, %t, %n;
    .reg .f32 %f<{size}>, %sum;
    .reg .b64 %rd<{size}>, %a;
    ld.param.u64 %a, [a];
    ld.param.u32 %n, [n];
    mov.u32 %t, %tid.x;
    mov.f32 %sum, 0f00000000;
{steps}
    mul.wide.u32 %rd0, %t, 4;
    add.s64 %rd0, %a, %rd0;
    st.global.f32 [%rd0], %sum;
    ret;
}}
"""
_STEP = """
    mad.lo.s32 %r{k}, %n, {k}, %t;
    mul.wide.s32 %rd{k}, %r{k}, {stride};
    add.s64 %rd{k}, %a, %rd{k};
    ld.global.f32 %f{k}, [%rd{k}];
    setp.lt.f32 %p{k}, %f{k}, %sum;
    @%p{k} bra SKIP{k};
    div.rn.f32 %sum, %sum, %f{k};
SKIP{k}:
    add.f32 %sum, %sum, %f{k};
"""
_NUMBA_FILE = """
import math

from numba import cuda, float32


@cuda.jit("{signature}")
def smooth(image, out):
    x, y = cuda.grid(2)
    if {radius} <= x < image.shape[1] - {radius} and y < image.shape[0]:
        total = float32(0)
        for k in range(-{radius}, {radius} + 1):
            total += image[y, x + k] * math.exp(float32(-k * k))
        out[y, x] = total
"""
_SIGNATURE = "void(float32[:, ::1], float32[:, ::1])"
_COMPILE_ALL = f"""
import pathlib, sys
from numba import cuda
cuda.jit = lambda signature: lambda function: function
for path in sorted(pathlib.Path(sys.argv[1]).glob("*.py")):
    names = {{"__name__": path.stem}}
    exec(compile(path.read_text(), str(path), "exec"), names)
    cuda.compile_ptx(names["smooth"], "{_SIGNATURE}", cc=(9, 0), lineinfo=True)
"""


def write_module(path: Path, kernels: int, steps: int) -> Path:
    """Each step is a load, some of them strided, and a branch on its value."""
    body = "".join(_STEP.format(k=k, stride=(4, 4, 128)[k % 3]) for k in range(1, steps + 1))
    path.write_text(_HEADER + "".join(_KERNEL.format(number=n, size=steps + 1, steps=body) for n in range(kernels)))
    return path


def write_numba_project(folder: Path, files: int) -> list[str]:
    """Gives Python's arguments for compiling the same kernels in one process."""
    folder.mkdir()
    for number in range(files):
        (folder / f"filter_{number}.py").write_text(_NUMBA_FILE.format(signature=_SIGNATURE, radius=number + 1))
    return ["-c", _COMPILE_ALL, str(folder)]
