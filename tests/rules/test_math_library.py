"""The math library's inlined code draws no finding, with any toolkit, and the user's own code beside it still does."""

import os
import re

import pytest

import ptxlint
from ptxlint.toolchain.find import find_tool
from ptxlint.toolchain.process import run_tool

COMMON = """acos acosh asin asinh atan atanh cbrt cos cosh cospi erf erfc erfcinv erfinv exp exp10 exp2 expm1 j0 j1
    lgamma log log10 log1p log2 normcdf normcdfinv rcbrt rsqrt sin sinh sinpi sqrt tan tanh tgamma y0 y1"""
CALLS = [f"{name}@(x)" for name in COMMON.split()]
CALLS += [f"{name}@(x, y)" for name in ("atan2", "fmod", "hypot", "pow", "remainder")]
CALLS += [
    "sinh@(x) / cosh@(fmin@(fabs@(y), 9.0@))",
    "erfc@(exp@(x))",
    "asinh@(exp@(x))",
    "erf@(x) / erf@(y)",
    "pow@(exp@(x), y)",
]
RARE_CALLS = ["erfcx@(x)", "ldexp@(x, (int)y)", "yn@(3, x)", "cyl_bessel_i0@(x)", "nextafter@(x, y)"]

USERS_CODE = """\
__global__ void by_index(float* a) {
    int i = threadIdx.x;
    a[i] = i % 2 ? sinf(a[i]) : logf(a[i]);  // expect: divergent-branch
}
__global__ void by_size(float* a) {
    float x = a[threadIdx.x];
    if (fabsf(x) < 3)  // expect: divergent-branch
        x = sinf(x);
    else
        x = acoshf(x);
    a[threadIdx.x] = x;
}
__global__ void power(float* a, float mean) {
    float x = a[threadIdx.x];
    a[threadIdx.x] = sinhf(x) + __powf(x - mean, 3.0f);  // expect: fast-pow-domain
}
"""


@pytest.fixture(params=["found", pytest.param("CUDA 12", marks=pytest.mark.system)])
def nvcc(request):
    """CUDA12_HOME is a toolkit's folder, such as a conda environment with cuda-nvcc-impl and cuda-cccl."""
    return find_tool("nvcc") if request.param == "found" else os.path.join(os.environ["CUDA12_HOME"], "bin", "nvcc")


def kernels_for(calls):
    return "".join(
        f"__global__ void k{number}({kind}* a, {kind}* b) {{ int i = threadIdx.x; {kind} x = a[i], y = b[i]; "
        f"a[i] = {call.replace('@', suffix)}; }}\n"
        for number, call in enumerate(calls)
        for kind, suffix in (("float", "f"), ("double", ""))
    )


def found_in(path, **options):
    report = ptxlint.check(path, cache=False, jobs=1, ptxas="off", **options)
    assert report.kernels
    assert not report.errors
    return {(finding.rule, finding.line) for finding in report.findings}


def test_accurate_functions_are_silent_and_the_users_own_code_is_not(nvcc, tmp_path):
    source = tmp_path / "k.cu"
    source.write_text(USERS_CODE + kernels_for(CALLS + RARE_CALLS))
    marked = enumerate(USERS_CODE.splitlines(), 1)
    expected = {(rule, number) for number, line in marked for rule in re.findall(r"expect: (\S+)", line)}
    assert found_in(source, nvcc=nvcc, min_severity="note") == expected


def test_common_functions_raise_no_warning_in_ptx_with_no_source(nvcc, tmp_path):
    (tmp_path / "k.cu").write_text(kernels_for(CALLS))
    assert run_tool([nvcc, "-ptx", str(tmp_path / "k.cu"), "-o", str(tmp_path / "k.ptx")], timeout=120).returncode == 0
    assert found_in(tmp_path / "k.ptx") == set()
