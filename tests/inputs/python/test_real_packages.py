"""Each front end with the package that it stands on: Triton, Warp, CuPy and torch."""

import os
import re
from pathlib import Path
from textwrap import dedent

import pytest

import ptxlint
from tests.inputs.python.test_strings import TORCH

TRITON = """
import triton
import triton.language as tl
from helpers import fetch

MEAN = tl.constexpr(1)

@triton.jit
def pick(a, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(a + i * 32, mask=i < n, other=0.0)  # expect: uncoalesced-access
    tl.store(out + i, x, mask=i < n)

@triton.autotune([triton.Config({"M": m, "N": 32}, num_warps=2) for m in (64, 32)], key=["k"])
@triton.heuristics({"EVEN": lambda arguments: arguments["k"] % 32 == 0})
@triton.jit
def product(a, b, c, k, stride_am, stride_ak, M: tl.constexpr, N: tl.constexpr, EVEN: tl.constexpr):
    rows, columns = tl.program_id(0).to(tl.int64) * M + tl.arange(0, M), tl.arange(0, N)
    total = tl.zeros((M, N), dtype=tl.float32)
    for start in range(0, k, N):
        left = tl.load(a + rows[:, None] * stride_am + (start + columns)[None, :] * stride_ak)
        total += tl.dot(left, tl.load(b + (start + columns)[:, None] * N + columns[None, :]))
    tl.store(c + rows[:, None] * N + columns[None, :], total)

@triton.jit
def embed(out, table, ids, width, eps, MODE: tl.constexpr, DTYPE: tl.constexpr, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    x = fetch(table, tl.load(ids + tl.program_id(0)) * width + columns)
    if MODE == MEAN:
        x -= tl.sum(x, axis=0) / width
    tl.store(columns + tl.program_id(0) * width + out, (x / tl.sqrt(tl.sum(x * x, axis=0) + eps)).to(DTYPE))

@triton.jit
def broken(a):
    tl.store(a + tl.program_id(0), undefined)  # expect: does-not-compile

def call(a, out, n):
    pick[(triton.cdiv(n, 256),)](a, out, n, BLOCK=256, num_warps=8)
"""
TRITON_HELPER = """
import triton, triton.language as tl
@triton.jit
def fetch(base, offsets):
    return tl.load(base + offsets)
"""
WARP = """
from typing import Any
import warp as wp
from helpers import twice

@wp.struct
class State:
    x: wp.array(dtype=wp.vec3)
    grid: wp.array2d(dtype=float)

@wp.kernel
def row_sums(a: wp.array2d(dtype=float), out: wp.array(dtype=float)):
    r = wp.tid()
    total = float(0.0)
    for k in range(a.shape[1]):
        total += a[r, k]  # expect: uncoalesced-access
    out[r] = total

@wp.kernel
def step(state: State, dt: float):
    i, j = wp.tid()
    state.grid[i, j] = twice(dt) + twice(state.x[i])[0]

@wp.kernel
def rotate(frames: wp.array(dtype=wp.mat33), by: wp.mat33):
    frames[wp.tid()] = by * frames[wp.tid()]

def make(scale):
    @wp.kernel
    def scaled(a: wp.array(dtype=Any)):
        a[wp.tid()] = a[wp.tid()] * wp.static(scale)
    return scaled

make(2.0)

@wp.kernel
def broken(a: wp.array(dtype=float)):
    a[0] = undefined  # expect: does-not-compile
"""
WARP_HELPER = """
import warp as wp
@wp.func
def twice(x: float):
    return 2.0 * x
@wp.func
def twice(x: wp.vec3):
    return 2.0 * x
"""


@pytest.fixture
def packages():
    """PACKAGES_PYTHON is a Python that has triton, warp-lang, cupy and torch."""
    return os.environ["PACKAGES_PYTHON"]


def check(text, helper="", **options):
    Path("my kérnels.py").write_text(dedent(text))
    Path("helpers.py").write_text(helper)
    return ptxlint.check(".", cache=False, jobs=1, **options)


def expected(text):
    lines = enumerate(dedent(text).split("\n"), 1)
    return [(rule, number) for number, line in lines for rule in re.findall(r"expect: (\S+)", line)]


@pytest.mark.system
@pytest.mark.parametrize(
    ("text", "helper", "checked", "term"),
    [
        (TRITON, TRITON_HELPER, {"pick", "product", "embed"}, "tl.arange"),
        (WARP, WARP_HELPER, {"row_sums", "step", "rotate", "scaled"}, "wp.tid()"),
    ],
    ids=["triton", "warp"],
)
def test_the_authors_fault_is_found_and_a_broken_kernel_is_named(project, packages, text, helper, checked, term):
    report = check(text, helper, python=packages)
    assert [re.search(r"`(\w+)` was not checked.*undefined", each.message)[1] for each in report.errors] == ["broken"]
    assert ({kernel.display_name for kernel in report.kernels}, report.skipped) == (checked, [])
    assert [(each.rule, each.line) for each in report.findings] == expected(text)
    assert (report.findings[0].path, term in report.findings[0].help) == ("my kérnels.py", True)


@pytest.mark.parametrize(
    ("text", "install"), [(TRITON, "pip install triton"), (WARP, "pip install warp-lang")], ids=["triton", "warp"]
)
def test_without_the_package_each_kernel_is_named(project, text, install):
    report = check(text)
    assert (len(report.errors), report.kernels) == (len(re.findall(r"@(?:triton.jit|wp.kernel)", text)), [])
    assert all(install in each.message for each in report.errors)


@pytest.mark.system
def test_cupys_headers_are_found(project, packages):
    text = '''
        import cupy as cp
        cp.RawKernel("""
        #include <cupy/complex.cuh>
        extern "C" __global__ void conjugate(complex<float>* a) {
            a[threadIdx.x * 32] = conj(a[0]);  // expect: uncoalesced-access
        }""", "conjugate")
        cp.ElementwiseKernel("complex64 x, float16 w", "float32 y", "y = norm(x) * w", "power")
    '''
    report = check(text, python=packages, select=["uncoalesced-access"])
    assert (report.errors, len(report.kernels)) == ([], 2)
    assert [(each.rule, each.line) for each in report.findings] == expected(text)


@pytest.mark.system
def test_a_kernel_that_needs_torchs_headers_is_compiled_with_them(project, packages):
    text = TORCH.replace("* STEP]", "* STEP] * sizeof(c10::Half)")
    report = check(text, python=packages, select=["uncoalesced-access"])
    assert (report.errors, [each.line for each in report.findings]) == ([], [6])


@pytest.mark.system
def test_what_this_triton_lacks_is_not_blamed_on_a_guess(project, packages):
    text = "import triton, triton.language as tl\n@triton.jit\ndef old(a):\n    tl.store(a, tl.gone(tl.program_id(0)))"
    (error,) = check(text, python=packages).errors
    assert re.search(r"this is Triton \d.*--python", error.message)
