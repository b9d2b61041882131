import pytest

from ptxlint.source.extents import declared_extents


@pytest.mark.parametrize(
    ("text", "extents"),
    [
        ("__shared__ float tile[32][33];", (32, 33)),
        ("#define N 16\n__shared__ float other[4], tile[N][N + 1];", (16, 17)),
        ("constexpr int W = 8, H = W * 2;\n__shared__ float tile[H][W];", (16, 8)),
        ("const int N = 8;\nconst int N = 16;\n__shared__ float tile[N][4];", (None, 4)),
        ("template <int N>\n__shared__ float tile[N][sizeof(T)];", (None, None)),
        ("#define N N\n__shared__ float tile[N];", (None,)),
        ("extern __shared__ float tile[];", ()),
        ("N = 16  # rows\ntile = cuda.shared.array((N, N // 2), float32)", (16, 8)),
        ("tile = cuda.shared.array(shape=64, dtype=float32)", (64,)),
    ],
)
def test_extents(text, extents):
    assert declared_extents("tile", text.split("\n")) == extents
