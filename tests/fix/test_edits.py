"""What each fixer writes, and where it must write nothing. No compiler runs: the cause is placed by hand."""

import os

import pytest

from ptxlint.core.remedy import (
    AddBarrier,
    AddRestrict,
    PadArray,
    SelectSign,
    StoreUnderIf,
    SwapAxes,
    UseAccurateCall,
    UseFloat32,
    WidenIndex,
)
from tests.engine.project import write
from tests.fix.drafting import drafts, fixed, kernel, numba

PAD = PadArray("t", 32, 1)


@pytest.mark.parametrize(
    ("remedy", "old", "new"),
    [
        (AddBarrier(), "§a[0] = 1;", "__syncthreads();\n    a[0] = 1;"),
        (AddBarrier("warp"), "n++; §a[0] = 1;", "n++; __syncwarp(); a[0] = 1;"),
        (AddBarrier(), "if (n) §a[0] = 1; else n++;", "if (n) { __syncthreads(); a[0] = 1; } else n++;"),
        (
            AddBarrier(),
            "while (n--)  // each\n        §a[n] = 1;  // one",
            "while (n--) {  // each\n        __syncthreads();\n        a[n] = 1;  // one\n    }",
        ),
        (
            AddBarrier(),
            "// Sum.\n#pragma unroll\n    for (; §a[n];) n++;",
            "__syncthreads();\n    // Sum.\n#pragma unroll\n    for (; a[n];) n++;",
        ),
        (
            AddBarrier(),
            "if (n) n++;\n    else if (§a[0]) n--;",
            "__syncthreads();\n    if (n) n++;\n    else if (a[0]) n--;",
        ),
        (AddBarrier(), "auto f = [&] { §a[0] = 1; };", None),
        (UseAccurateCall("pow"), "§x = __powf(x, 3) + __expf(x);", "x = powf(x, 3) + __expf(x);"),
        (UseAccurateCall("pow"), "§x = POWER(x);  // __powf(x, 3)", None),
        (UseAccurateCall("log1p"), "§x = __logf(1.f - x * x) + logf(x);", "x = log1pf(-(x * x)) + logf(x);"),
        (UseAccurateCall("sin"), "§x = __sinf(100000 + n);", "x = sinf(100000 + n);"),
        (SelectSign(), "§x *= 2 * __powf(-1.f, (float)(n + 1));", "x *= 2 * ((n + 1) & 1 ? -1.0f : 1.0f);"),
        (SelectSign(), "§x = __powf(-2.f, n);", None),
        (StoreUnderIf(), "§a[n] = (x < 1) ? a[ n ] : x;  // keep", "if (!(x < 1)) a[n] = x;  // keep"),
        (StoreUnderIf(), "if (n) §a[n] = x ? 1 : a[n]; else n++;", "if (n) { if (x) a[n] = 1; } else n++;"),
        (StoreUnderIf(), "§a[n++] = x ? 1 : a[n++];", None),
        (StoreUnderIf(), "§a[n] = x ? 1 /* hot */ : a[n];", None),
        (StoreUnderIf(), "§x = a[n] = x ? 1 : a[n];", None),
        (WidenIndex(), "§a[rows[0] * n + 1] = x * n;", "a[(long long)rows[0] * n + 1] = x * n;"),
        (WidenIndex(), "§a += (blockIdx.x * n + 1) * n;", "a += ((size_t)blockIdx.x * n + 1) * n;"),
        (
            WidenIndex(),
            "§int i = blockIdx.x * n;\n    int j = i + 1;\n    if (j < n) a[j] = 0;",
            "long long i = (long long)blockIdx.x * n;\n    long long j = i + 1;\n    if (j < n) a[j] = 0;",
        ),
        (WidenIndex(), '§int i = blockIdx.x * n;\n    printf("%d", i);', None),
        (WidenIndex(), "§int i = blockIdx.x * n - 1;\n    if (i < gridDim.x) a[i] = 0;", None),
        (WidenIndex(), "§int i = blockIdx.x * n, j = 0;", None),
        (WidenIndex(), "§return blockIdx.x * n;", None),
        (WidenIndex(), "§a[blockIdx.x * n % 7] = 0;", None),
        (UseFloat32(), "§x = -0.5 * x\n        + 1e3 + 2.f + 7;", "x = -0.5f * x\n        + 1e3f + 2.f + 7;"),
        (UseFloat32(), "§x = x * 1e-300;", None),
    ],
)
def test_a_statement_of_cuda(remedy, old, new):
    assert fixed(remedy, kernel(old)) == (new and kernel(new))


def test_a_barrier_is_tried_outside_its_if_next_and_never_in_host_code():
    assert fixed(AddBarrier(), kernel("if (n) { §a[0] = 1; }"), draft=1) == kernel(
        "__syncthreads();\n    if (n) { a[0] = 1; }"
    )
    assert not drafts(AddBarrier(), "#define BOTH __host__ __device__\nBOTH void f(int* a) { §a[0] = 1; }")


@pytest.mark.parametrize(
    ("use", "before", "is_padded"),
    [
        ("t[n][1] += sqrtf(t[1][n]); atomicAdd(&t[0][n], x);", "", True),
        ("T(0, n) = 1;", "#define T(i, j) t[i][j]\n", True),
        ("a = t[0];", "", False),
        ("a = &t[0][0];", "", False),
        ("a = (float*)&(t[0][0]);", "", False),
        ("n = sizeof(t);", "", False),
        ("f(t);", "", False),
        ("float& first = t[0][0];", "", False),
        ("reinterpret_cast<float4&>(t[n][0]).x = 1;", "", False),
        ("WIDE(t[n][0]).x = 1;", "#define WIDE(v) (*(float4*)&(v))\n", False),
        ("FLAT[n] = 1;", '#include "flat.h"\n', False),
        ("a = &T(0, 0);", "#define T(i, j) t[i][j]\n", False),
        ("next(t[0][0]);", "__device__ float next(float& v) { return (&v)[32]; }\n", False),
        ("\n#if 0\n    a = *t;\n#endif", "", False),
    ],
)
def test_only_a_tile_that_is_only_subscripted_is_padded(use, before, is_padded):
    write("flat.h", "#define FLAT ((float*)t)\n")
    source = kernel(f"__shared__ float §t[32][32], u[32][32]; {use}", before)
    assert fixed(PAD, source) == (source.replace("§t[32][32]", "t[32][32 + 1]") if is_padded else None)


def test_padding_does_not_change_what_a_macro_means():
    assert "t[N][(N) + 1]" in fixed(PAD, kernel("__shared__ float §t[N][N];", "#define N 1 << 5\n"))


def test_declarations():
    source, both = "§__global__ void k(float *a, const float* b) {}\n", AddRestrict(("a", "b"))
    assert "(float *__restrict__ a, const float* __restrict__ b)" in fixed(both, source)
    assert not drafts(both, source + "void f(float* p) { k<<<1, 32>>>(p, p); }")


ROWS = "§int r = blockIdx.x * blockDim.x + threadIdx.x, c = threadIdx.y;"
COLUMNS = "int r = blockIdx.y * blockDim.y + threadIdx.y, c = threadIdx.x;"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("k<<<n, dim3(8, 32)>>>();", "k<<<dim3(1, n), dim3(32, 8)>>>();"),
        (
            "dim3 b(8, 32), g(n / b.x, 2); k<<<g, b>>>();",
            "dim3 b(32, 8), g(2, n / b.y); k<<<g, b>>>();",
        ),
        (
            "dim3 b(16, 16); dim3 g(n, 2); k<<<g, b>>>(); other<<<g, b>>>();",
            "dim3 b(16, 16); dim3 g(n, 2); k<<<dim3(g.y, g.x, g.z), b>>>(); other<<<g, b>>>();",
        ),
        ("", None),
        ("k<<<n, 32>>>(); cudaLaunchKernel((void*)k, 1, 1, 0);", None),
        ("k<<<sizes(), 32>>>();", None),
    ],
)
def test_axes_are_swapped_with_every_launch(old, new):
    host = "void f(int n) { %s }\n"
    assert fixed(SwapAxes(), kernel(ROWS) + host % old) == (new and kernel(COLUMNS) + host % new)


def test_axes_are_swapped_in_other_files_but_not_under_a_helper_or_a_shuffle():
    write("main.cu", '#include "k.cuh"\nvoid f() { k<<<dim3(1, 2), dim3(8, 32)>>>(); }\n')
    write("namesake.cu", "__global__ void k() {}\nvoid f() { k<<<dim3(1, 2), 32>>>(); }\n")
    [proposal] = drafts(SwapAxes(), kernel(ROWS), "k.cuh")
    assert sorted(map(os.path.basename, proposal.contents)) == ["k.cuh", "main.cu"]
    assert b"k<<<dim3(2, 1), dim3(32, 8)>>>" in proposal.contents[os.path.realpath("main.cu")]
    assert not drafts(SwapAxes(), kernel(f"{ROWS} x = __shfl_down_sync(~0, x, 1);"), "k.cuh")
    assert not drafts(SwapAxes(), kernel(f"{ROWS} own();", "__device__ int own() { return threadIdx.x; }\n"), "k.cuh")


@pytest.mark.parametrize(
    ("remedy", "old", "new"),
    [
        (AddBarrier(), "# Sum.\n    §a[0] = 1", "cuda.syncthreads()\n    # Sum.\n    a[0] = 1"),
        (
            AddBarrier("warp"),
            "if n:\n        n += 1\n    §elif a[0]:\n        n -= 1",
            "cuda.syncwarp()\n    if n:\n        n += 1\n    elif a[0]:\n        n -= 1",
        ),
        (SelectSign(), "§x = 2 * (-1.0) ** (n + 1)", "x = 2 * (-1.0 if (n + 1) & 1 else 1.0)"),
        (UseAccurateCall("log1p"), "§x = math.log(x + float32(1))", "x = math.log1p(x)"),
        (StoreUnderIf(), "§a[n] = a[n] if x < 1 else x  # é", "if not (x < 1):\n        a[n] = x  # é"),
        (StoreUnderIf(), "§a[n] = cuda.selp(x, cuda.atomic.add(a, 0, 1), a[n])", None),
        (WidenIndex(), "§a[int32(n * n)] = int32(x)", "a[int(n * n)] = int32(x)"),
        (
            UseFloat32(("n",)),
            "i = cuda.grid(1)\n    §a[2 * i] = 2 * math.pi * x**2 / n + (i + 1) * float32(0.5)",
            "i = cuda.grid(1)\n    a[2 * i] = float32(2 * math.pi) * x**2 / float32(n) + float32(i + 1) * float32(0.5)",
        ),
        (UseFloat32(), "s = 0\n    §s += a[0]", "s = float32(0)\n    s += a[0]"),
    ],
)
def test_a_statement_of_numba(remedy, old, new):
    assert fixed(remedy, numba(old), "k.py") == (new and numba(new))


@pytest.mark.parametrize(
    ("use", "is_padded"),
    [
        ("t[n - 1, n] = t[0][n]; cuda.atomic.add(t, (0, n), x)", True),
        ("f(t)", False),
        ("n = t.shape[1]", False),
        ("row = t[0]", False),
        ("row = t[0, :]", False),
        ("t[0, -1] = x", False),
        ("left = n - 1; t[0, left] = x", False),
    ],
)
def test_a_numba_tile_gets_a_constant_for_its_pitch(use, is_padded):
    source = numba(f"§t = cuda.shared.array((N, N), float32)\n    {use}", "N = 32  # side\n")
    padded = source.replace("§", "").replace("(N, N)", "(N, T_PITCH)").replace("side\n", "side\nT_PITCH = N + 1\n")
    assert fixed(PAD, source, "k.py") == (padded if is_padded else None)


def test_an_equal_product_is_widened_too_in_the_second_draft():
    source = kernel("§x = a[n * rows[0]];\n    a[n * rows[0] + 1] = a[2 * n];")
    assert fixed(WidenIndex(), source, draft=1) == source.replace("§", "").replace("[n *", "[(long long)n *")


@pytest.mark.parametrize(
    ("other", "is_swapped"),
    [
        ("import math\nfor k in range(3): pass", True),
        ("import package\nrun = package.k", False),
        ("from package import (\n    j,\n    k,\n)", False),
        ("from package import j, \\\n    k", False),
        ("from package import *\nk[1, 1]()", False),
    ],
)
def test_only_a_module_that_can_reach_the_kernel_stops_a_swap(other, is_swapped):
    write("other.py", other)
    assert bool(drafts(SwapAxes(), numba("§i, j = cuda.grid(2)") + "k[(1, 2), (8, 32)]()\n", "own.py")) is is_swapped


def test_numba_axes_are_swapped_with_every_launch():
    old, new = (
        numba(f"{it} = cuda.grid(2)\n    n = cuda.threadIdx.{axis}") for it, axis in (("§i, j", "x"), ("j, i", "y"))
    )
    host = "block = (8, 32)\ngrid = (64 // block[0], 2)\nk[grid, block]()\n"
    swapped = "block = (8, 32)\ngrid = (2, 64 // block[0])\nk[grid, (block[1], block[0])]()\n"
    assert fixed(SwapAxes(), old + host, "k.py") == new + swapped
    assert not drafts(SwapAxes(), old, "k.py")
    write("user.py", "from k import k\n")
    assert not drafts(SwapAxes(), old + host, "k.py")


@pytest.mark.parametrize(
    ("remedy", "old", "new"),
    [
        (
            AddBarrier(),
            'r"""\n__global__ void k(int* a) {\n  §a[0] = 1;\n}"""',
            'r"""\n__global__ void k(int* a) {\n  __syncthreads();\n  a[0] = 1;\n}"""',
        ),
        (
            AddBarrier(),
            'f"""__global__ void k({T}* a) {{\n  for (;;) §a[{N}] = 1;\n}}"""',
            'f"""__global__ void k({T}* a) {{\n  for (;;) {{ __syncthreads(); a[{N}] = 1; }}\n}}"""',
        ),
        (
            AddBarrier(),
            '("__global__ void k(int* a) {\\n"\n "  §a[0] = 1;\\n"\n "}")',
            '("__global__ void k(int* a) {\\n"\n "  __syncthreads(); a[0] = 1;\\n"\n "}")',
        ),
        (
            PAD,
            '"""__global__ void k() {\n __shared__ float §t[%(N)d][%(N)d];\n t[0][1 %% 2] = 1;\n}""" % sizes',
            '"""__global__ void k() {\n __shared__ float t[%(N)d][(%(N)d) + 1];\n t[0][1 %% 2] = 1;\n}""" % sizes',
        ),
        (
            PAD,
            'f"""\n// t is a tile\n__global__ void k() {{\n __shared__ float §t[{N}][{N}];\n}}"""',
            'f"""\n// t is a tile\n__global__ void k() {{\n __shared__ float t[{N}][({N}) + 1];\n}}"""',
        ),
        (PAD, '"""__global__ void k() {\n __shared__ float §t[32][32];\n""" + "f(t); }"', None),
        (PAD, 'f"""__global__ void k() {{\n __shared__ float §t[32][32];\n {body}\n}}"""\nbody = "f(t);"', None),
        (
            UseFloat32(),
            "ElementwiseKernel('T x', 'T y', §'y = 0.5 * x;', 'k')",
            "ElementwiseKernel('T x', 'T y', 'y = 0.5f * x;', 'k')",
        ),
        (
            SwapAxes(),
            f'RawKernel("""{kernel(ROWS)}""", "k")\ncode((1, 2), (8, 32), ())',
            f'RawKernel("""{kernel(COLUMNS)}""", "k")\ncode((2, 1), (32, 8), ())',
        ),
    ],
)
def test_cuda_in_a_string(remedy, old, new):
    assert fixed(remedy, f"code = {old}\n", "k.py") == (new and f"code = {new}\n")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_line_ends_and_encoding_are_kept(newline, encoding):
    def saved(text):
        return text.replace("\n", newline)

    old, new = (
        kernel("/* é */ n++;\n    §a[0] = 1;  // ü"),
        kernel("/* é */ n++;\n    __syncthreads();\n    a[0] = 1;  // ü"),
    )
    assert fixed(AddBarrier(), saved(old), encoding=encoding) == saved(new)
    if (newline, encoding) == ("\r", "latin-1"):
        return  # Python finds no coding line in such a file.
    cookie = "# coding: latin-1\n" if encoding == "latin-1" else ""
    old, new = (cookie + numba(f"é = {it} * x") for it in ("§0.5", "float32(0.5)"))
    assert fixed(UseFloat32(), saved(old), "k.py", encoding) == saved(new)


def test_nothing_is_proposed_outside_the_project_or_under_exclude():
    source = kernel("§a[0] = 1;")
    write("ptxlint.toml", 'exclude = ["generated/"]\n')
    os.mkdir("generated")
    os.symlink("../outside.cu", "link.cu")
    os.symlink("generated/k.cu", "inner.cu")
    for name in ("../outside.cu", "link.cu", "generated/k.cu", "inner.cu"):
        assert not drafts(AddBarrier(), source, name), name
    assert drafts(AddBarrier(), source, "own.cu")
