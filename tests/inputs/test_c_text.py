"""What is read from source text with no compiler: parameter names and launches."""

import pytest

from ptxlint.inputs.c_text import blank_comments
from ptxlint.inputs.cuda.launches import launch_shapes


@pytest.mark.parametrize(
    ("source", "shape"),
    [
        ("void f() { k<<<(n + 255) / 256, 256, 0, stream>>>(a); }", (256, 1, 1)),
        ("void f() { ns::k<float, 4><<<dim3(a, b), dim3(32, 8u)>>>(a); }", (32, 8, 1)),
        ("#define TILE 16\nvoid f() { dim3 block(TILE, TILE / 2); k<<<grid, block>>>(a); }", (16, 8, 1)),
        ("constexpr int W = 32;\nvoid f() { const int n = 4 * W; k<<<m / n, n>>>(a); }", (128, 1, 1)),
        ("void f() { auto block = dim3{8, 8, 4}; k<<<grid, block>>>(a); }", (8, 8, 4)),
        ("#define N 16 + 16\nvoid f() { k<<<1, 2 * N>>>(a); }", (48, 1, 1)),
        ("void g(int n) { n = 1; }\nvoid h() { int n = 2; }\nvoid f() { int n = 64; k<<<1, n>>>(a); }", (64, 1, 1)),
        ("void f() { /* k<<<1, 1>>>(a); */ k<<<1, 64>>>(a); k<<<2, 64>>>(b); }", (64, 1, 1)),
        ("void f() { k<<<1, 64>>>(a); k<<<1, 128>>>(a); }", None),
        ("void f(int n) { k<<<1, 64>>>(a); k<<<1, n>>>(a); }", None),
        ("const int n = 64;\nvoid f(int n) { k<<<1, n>>>(a); }", None),
        ("void f(int n = 64) { g(); k<<<1, n>>>(a); }", None),
        ("void f() { int n = 64; if (big) { n *= 2; } k<<<1, n>>>(a); }", None),
        ("void f() { for (int n = 32; n < 512; n += 32) k<<<1, n>>>(a); }", None),
        ("void f() { int n = 64; best_size(&n); k<<<1, n>>>(a); }", None),
        ("void f() { dim3 block(32); block.y = 8; k<<<1, block>>>(a); }", None),
        ("void f() { dim3 block; k<<<1, block>>>(a); }", None),
        ("#if A\n#define N 64\n#else\n#define N 128\n#endif\nvoid f() { k<<<1, N>>>(a); }", None),
        ("#ifndef OVERRIDDEN\n#define OVERRIDDEN 64\n#endif\nvoid f() { k<<<1, OVERRIDDEN>>>(a); }", None),
        ("#define N N * N * N\nvoid f() { k<<<1, N>>>(a); }", None),
        ("void f() { k<<<1, 2048>>>(a); }", None),
        ("void f() { k<<<1, 1 / 0>>>(a); k<<<1>>>(a); }", None),
    ],
)
def test_launch_shapes(source, shape):
    assert launch_shapes(blank_comments(source), {"OVERRIDDEN"}) == ({"k": shape} if shape else {})
